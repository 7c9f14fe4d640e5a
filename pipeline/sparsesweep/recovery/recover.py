"""ℓ1 recovery under an ℓα constraint on the residual."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix, nonnegative, vector
from sparsesweep.core.errors import InfeasibleError, UnprovedError
from sparsesweep.recovery.arguments import Solver, checked_solver
from sparsesweep.recovery.norms import checked_alpha, norm
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import ROUNDING, TOLERANCE, prove
from sparsesweep.recovery.solvers import cvxpy_models as reference
from sparsesweep.recovery.solvers.active_sets import guess
from sparsesweep.recovery.solvers.interior.crossover import solve_cold
from sparsesweep.recovery.solvers.linear_algebra import column_span
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.euclidean import euclidean
from sparsesweep.recovery.solvers.polish import polish


@dataclass(frozen=True)
class Recovery:
    """A solution with its proof."""

    x: Floats  # n entries, exactly zero off its support
    p: Floats  # m entries: the dual solution
    gap: float  # relative duality gap
    solver: str  # which one answered


def recover(
    Phi: ArrayLike,
    y: ArrayLike,
    tau: float = 0.0,
    alpha: float | str = 2,
    solver: Solver = "fast",
) -> Recovery:
    """Solve min ‖x‖₁ subject to ‖Φx − y‖_α ≤ τ; τ = 0 is basis pursuit.

    Phi is m×n, y has m entries, and α lies in [1, ∞]. Raises `InfeasibleError` if τ is below the
    smallest residual, and `UnprovedError` if no solver proves an answer to 1e-9.
    """
    Phi = matrix(Phi, "Phi")
    y = vector(y, "y", len(Phi), "row of Phi")
    tau, alpha, solver = nonnegative(tau, "tau"), checked_alpha(alpha), checked_solver(solver)
    if norm(y, alpha) <= tau:
        return Recovery(np.zeros(Phi.shape[1]), np.zeros(len(y)), 0.0, solver)
    problem = Problem.of_recovery(Phi, y, tau, alpha if tau else 2.0)
    with np.errstate(all="ignore"):
        solution = _solve_fast(problem) if solver == "fast" else None
        if solution is None:
            _refuse_if_infeasible(problem.with_alpha(alpha))
            solution = reference.solve(problem)
    if solution is None:
        raise UnprovedError(f"neither solver could prove a solution for alpha = {alpha:g}")
    return Recovery(solution.x, solution.p, solution.gap, solution.solver)


def _solve_fast(problem: Problem) -> Solution | None:
    m, n = problem.Phi.shape
    if problem.alpha == 2 and not (problem.y @ problem.Phi).any():
        return None
    if problem.tau > 0:
        quick = euclidean(problem, ActiveColumns(problem.Phi)) if problem.alpha == 2 else None
        return quick or solve_cold(problem)
    if m <= n:
        return _sparse_basis_pursuit(problem) or solve_cold(problem)
    span, _ = column_span(problem.Phi)
    reduced = _solve_fast(problem.on_rows(span))
    return reduced and prove(problem, reduced.x, span @ reduced.p)


def _sparse_basis_pursuit(problem: Problem) -> Solution | None:
    """Try the face that a small τ leads to, which is quick and right when x is sparse enough."""
    tau = 1e-4 * norm(problem.y, 2)
    near = euclidean(replace(problem, tau=tau), ActiveColumns(problem.Phi), len(problem.y) / 2)
    if near is None:
        return None
    return polish(guess(problem, near.x, near.p))


def _refuse_if_infeasible(problem: Problem) -> None:
    """Raise if some p with Φᵀp = 0 has ⟨y, p⟩ > τ‖p‖_β, for then ‖y − Φx‖_α > τ for every x."""
    y, (span, _) = problem.y, column_span(problem.Phi)
    p = y - span @ (y @ span)
    if norm(p, 2) <= ROUNDING * norm(y, 2):
        return
    # The best p has least norm subject to spanᵀp = 0 and ⟨y, p⟩ = constant: a certificate.
    columns = np.column_stack((span, p / norm(p, 2)))
    s = np.arange(columns.shape[1]) == span.shape[1]
    best = Problem(columns, 0 * y, 1.0, problem.alpha, np.ones_like(s), 1.0 * s, True)
    if solution := solve_cold(best) or reference.solve(best):
        p = solution.p - span @ (solution.p @ span)
    smallest = float(y @ p) / norm(p, problem.beta)
    if smallest > problem.tau * (1 + TOLERANCE):
        raise InfeasibleError(
            f"infeasible: tau = {problem.tau:g} is below the smallest residual, {smallest:.9g}"
        )
