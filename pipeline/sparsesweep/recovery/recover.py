"""ℓ1 recovery under an ℓα constraint on the residual."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, nonnegative, vector
from sparsesweep.core.errors import UnprovedError
from sparsesweep.recovery.arguments import Solver, checked_matrix, checked_solver
from sparsesweep.recovery.conditioning import advice
from sparsesweep.recovery.norms import checked_alpha, norm
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import strategy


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
    *,
    start: Recovery | None = None,
) -> Recovery:
    """Solve min ‖x‖₁ subject to ‖Φx − y‖_α ≤ τ; τ = 0 is basis pursuit.

    Phi is m×n, y has m entries, and α lies in [1, ∞]. Raises `InfeasibleError` if τ is below the
    smallest residual, and `UnprovedError` if no solver proves an answer to 1e-9.

    `start`, the answer for a nearby y or τ, can save time. It does not change the answer.

    >>> ss.recover([[1, 0, 1], [0, 1, 1]], [2, 2]).x
    array([0., 0., 2.])
    """
    Phi = checked_matrix(Phi)
    y = vector(y, "y", len(Phi), "row of Phi")
    tau, alpha, solver = nonnegative(tau, "tau"), checked_alpha(alpha), checked_solver(solver)
    if start is not None and (len(start.p), len(start.x)) != Phi.shape:
        raise ValueError(f"start must be an answer for a matrix of shape {Phi.shape}")
    near = (start.x, start.p) if start is not None and start.x.any() else None
    if norm(y, alpha) <= tau:
        return Recovery(np.zeros(Phi.shape[1]), np.zeros(len(y)), 0.0, solver)
    with np.errstate(all="ignore"):
        if found := strategy.recovery(Problem.of_recovery(Phi, y, tau, alpha), solver, near):
            return Recovery(found.x, found.p, found.gap, found.solver)
        hint = advice(Phi, "Use a larger tau" if tau else "Use tau > 0")
    what = f"a solution for {alpha = :g}" if tau else "a solution of basis pursuit"
    raise UnprovedError(f"could not prove {what} ({found.reason}){hint}")
