"""Certificates for many α, each started from its neighbours, outwards from α = 2."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.identifiability import Identifiability, decide
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.solvers import cvxpy_models as reference
from sparsesweep.recovery.solvers.flat_rows import settle_flat_rows
from sparsesweep.recovery.solvers.interior.crossover import (
    OVERHEAD,
    solve_cold,
    solve_on_working_set,
)
from sparsesweep.recovery.solvers.interior.tableau import iteration_costs
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.euclidean import euclidean
from sparsesweep.recovery.solvers.newton.method import settle

# Steps are measured in log(α − 1), which is symmetric between α and β.
LONGEST_STEP = 1.0


def solve_path(
    problem: Problem, alphas: Sequence[float], solver: Solver
) -> dict[float, Solution] | Identifiability:
    """Return the solutions that could be proved, or the verdict if x⁰ is not identifiable.

    Each α is tried by Newton's method from a neighbour, then by interior point, then by cvxpy.
    """
    columns, found = ActiveColumns(problem.Phi), {}
    start = euclidean(problem, columns) if solver == "fast" else None
    if start is None and not (verdict := decide(problem, solver)).identifiable:
        return verdict
    if start is None and solver == "fast":
        start = solve_cold(problem)
    if start is not None:
        found[2.0] = start
        above, below = {a for a in alphas if a > 2}, {a for a in alphas if a < 2}
        for side in filter(None, (sorted(above), sorted(below, reverse=True))):
            found.update(Branch(problem, columns, start).follow(side))
    proved = {}
    for alpha in set(alphas):
        at_alpha = problem.with_alpha(alpha)
        solution = found.get(alpha) or reference.solve(at_alpha)
        if solution := solution and settle_flat_rows(at_alpha, solution):
            proved[alpha] = solution
    return proved


class Branch:
    """The path of certificates on one side of α = 2."""

    def __init__(self, problem: Problem, columns: ActiveColumns, start: Solution) -> None:
        self.problem, self.columns = problem, columns
        self.points = [(2.0, start.x / np.abs(start.x).sum(), start.p)]
        self.in_step = False  # whether `columns` holds the active set of the last point

    def follow(self, alphas: Sequence[float]) -> Iterator[tuple[float, Solution]]:
        """Solve for `alphas`, which lead away from 2."""
        for alpha in alphas:
            self._approach(alpha)
            if solution := self._solve(alpha):
                yield alpha, solution

    def _solve(self, alpha: float) -> Solution | None:
        problem = self.problem.with_alpha(alpha)
        solution = None if problem.linear else self._step(problem)
        if solution := solution or solve_on_working_set(problem, *self._closeness(alpha)):
            # Scaled alike, neighbouring points can be extrapolated.
            self.points = [
                self.points[-1],
                (alpha, solution.x / np.abs(solution.x).sum(), solution.p),
            ]
        return solution

    def _approach(self, alpha: float) -> None:
        """Walk towards a distant `alpha`, if J is so small that this beats starting afresh."""
        likely = int(1.7 * np.count_nonzero(self.points[-1][1]))
        walking = iteration_costs(self.problem, likely)[0] + 20 * OVERHEAD
        if walking > 0.45 * min(iteration_costs(self.problem, len(self.problem.s))):
            return
        while abs(1 / alpha - 1 / (last := self.points[-1][0])) > 0.06:
            waypoint = 1 + (last - 1) * math.exp(math.copysign(0.7, alpha - last))
            if (alpha - waypoint) * (alpha - last) <= 0 or not self._solve(waypoint):
                return

    def _step(self, problem: Problem) -> Solution | None:
        last, x, _ = self.points[-1]
        solution = None
        if abs(math.log((problem.alpha - 1) / (last - 1))) <= LONGEST_STEP:
            self.columns.set_precision(double=False)
            if not self.in_step:
                self.columns.reset(problem.active_columns(x != 0))
            solution = settle(problem, self.columns, *self._predict(problem.alpha))
        self.in_step = solution is not None
        return solution

    def _predict(self, alpha: float) -> tuple[Floats, Floats]:
        """Extrapolate (x, p) linearly in 1/α from the last two points."""
        last, x, p = self.points[-1]
        if len(self.points) == 1:
            return x, p
        before, x_before, p_before = self.points[0]
        share = min((alpha - last) / (last - before) * before / alpha, 1.5)
        return np.where(x != 0, x + share * (x - x_before), 0.0), p + share * (p - p_before)

    def _closeness(self, alpha: float) -> tuple[Floats, float]:
        """Estimate |η| at `alpha`, and how far that may be off."""
        last, _, p = self.points[-1]
        return np.abs(p @ self.problem.Phi), min(1.7 * math.sqrt(abs(1 / alpha - 1 / last)), 0.6)
