"""Solutions started from their neighbours: outwards from α = 2, or along y and τ."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.interior.tableau import iteration_costs
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.method import settle
from sparsesweep.recovery.solvers.simplex import from_vertex


class Point(NamedTuple):
    alpha: float
    x: Floats
    p: Floats
    eta: Floats

    @classmethod
    def of(cls, alpha: float, found: Solution) -> Self:
        """Scale x alike for every α, so that neighbouring points can be extrapolated."""
        return cls(alpha, found.x / np.abs(found.x).sum(), found.p, found.eta)


class Branch:
    """The path of certificates on one side of α = 2."""

    def __init__(self, problem: Problem, columns: ActiveColumns, start: Solution) -> None:
        self.problem, self.columns = problem, columns
        self.points = [Point.of(2.0, start)]
        self.in_step = False  # whether `columns` holds the active set of the last point

    def reach(self, problem: Problem, found: Solution | Stop) -> Solution | Stop:
        """Make `found` the last point, if it is a solution."""
        if found:
            self.points, self.in_step = [self.points[-1], Point.of(problem.alpha, found)], False
        return found

    def waypoints(self, alpha: float) -> Iterator[float]:
        """Yield stops on the way to a distant `alpha`, if J is so small that walking pays."""
        last, x, *_ = self.points[-1]
        likely = int(tuning.LIKELY_GROWTH * np.count_nonzero(x))
        walking = iteration_costs(self.problem, likely)[0] + tuning.WALK_OVERHEAD
        pays = walking <= tuning.WALK_SHARE * min(iteration_costs(self.problem, len(x)))
        while pays and last == self.points[-1][0] and abs(1 / alpha - 1 / last) > tuning.NEAR:
            last = 1 + (last - 1) * math.exp(math.copysign(tuning.WALKING_STEP, alpha - 2))
            if (alpha - last) * (alpha - 2) > 0:
                yield last

    def step(self, problem: Problem) -> Solution | Stop:
        """Run Newton's method from the last points."""
        last, x, *_ = self.points[-1]
        if abs(math.log((problem.alpha - 1) / (last - 1))) > tuning.LONGEST_STEP:
            return Stop("no neighbouring alpha is near")
        self.columns.set_precision(double=False)
        if not self.in_step:
            self.columns.reset(problem.active_columns(x != 0))
        found = self.reach(problem, settle(problem, self.columns, *self._predict(problem.alpha)))
        self.in_step = bool(found)
        return found

    def _predict(self, alpha: float) -> tuple[Floats, Floats, Floats]:
        """Extrapolate x, p and η linearly in 1/α from the last two points."""
        before, last = self.points[0], self.points[-1]
        step = 1 / last.alpha - 1 / before.alpha
        share = min((1 / alpha - 1 / last.alpha) / step, tuning.MOST_EXTRAPOLATION) if step else 0.0
        x, p, eta = (b + share * (b - a) for a, b in zip(before[1:], last[1:], strict=True))
        return np.where(last.x != 0, x, 0.0), p, eta

    def estimate(self, alpha: float) -> tuple[Floats, Floats, float]:
        """Return an x and p for `alpha`, and the distance in 1/α to the last point."""
        last = self.points[-1]
        distance = abs(1 / alpha - 1 / last.alpha)
        x, p = self._predict(alpha)[:2] if distance < tuning.NEAR else (last.x, last.p)
        return x, p, distance


def pays_to_continue(problem: Problem, alphas: Sequence[float]) -> bool:
    """Whether α = 2 helps. It does not for one distant α, if all columns cost as little as some."""
    if len(set(alphas)) != 1 or min(iteration_costs(problem, len(problem.s))) > tuning.OVERHEAD:
        return True
    return alphas[0] > 1 and abs(math.log(alphas[0] - 1)) <= tuning.LONGEST_STEP


def from_nearby(problem: Problem, x: Floats, p: Floats) -> Solution | Stop:
    """Solve a recovery problem from the solution (x, p) for another y or τ."""
    if problem.linear:
        found = from_vertex(problem, x, p)
    else:
        columns = ActiveColumns(problem.Phi)
        columns.reset(np.flatnonzero(x))
        found = settle(problem, columns, x, p)
    # Which of several solutions is returned must not depend on the start.
    if found and not (found.sharp and found.injective):
        return Stop("the solution may not be unique")
    return found
