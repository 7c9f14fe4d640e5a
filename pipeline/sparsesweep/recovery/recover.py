"""Recovery under an ℓα constraint on the residual."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Numbers, nonnegative
from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import MatrixLike
from sparsesweep.recovery.arguments import Solver, checked_measurements, checked_solver
from sparsesweep.recovery.numerics.norms import checked_alpha
from sparsesweep.recovery.regularisers import Regulariser
from sparsesweep.recovery.solvers import dispatch
from sparsesweep.recovery.solvers.active_sets import Pair
from sparsesweep.recovery.solvers.costless import costless_fit
from sparsesweep.recovery.stated import Setting


@dataclass(frozen=True)
class Recovery:
    """A solution with its proof."""

    x: Numbers  # n entries or rows, exactly zero off its support
    p: Numbers  # the dual solution, shaped like y
    gap: float  # relative duality gap
    solver: str  # which one answered


def recover(
    Phi: MatrixLike,
    y: ArrayLike,
    tau: float = 0.0,
    alpha: float | str = 2,
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
    start: Recovery | None = None,
) -> Recovery:
    """Solve min R(x) subject to ‖Φx − y‖_α ≤ τ; τ = 0 is basis pursuit.

    Phi is m×n, y has m entries, α lies in [1, ∞], and R is ‖x‖₁ unless `regulariser` gives another.
    If y has several columns, so has x, and they share one support. Raises `InfeasibleError` if τ
    is below the smallest residual, and `UnprovedError` if no solver proves an answer to 1e-9.

    `start`, the answer for a nearby y or τ, can save time. It does not change the answer.

    >>> ss.recover([[1, 0, 1], [0, 1, 1]], [2, 2]).x
    array([0., 0., 2.])
    """
    Phi, data = checked_measurements(Phi, y)
    tau, alpha, solver = nonnegative(tau, "tau"), checked_alpha(alpha), checked_solver(solver)
    given = Setting.of(Phi, data, regulariser)
    near = None if start is None else _near(given, start, data.shape)

    def solve(setting: Setting) -> Recovery:
        problem = setting.of_recovery(data, tau, alpha)
        if (x := costless_fit(setting.Phi, problem, solver)) is not None:
            return Recovery(setting.users_signal(x), setting.users_rows(0 * problem.y), 0.0, solver)
        if found := dispatch.recovery(problem, solver, near):
            x, p = setting.users_signal(found.x), setting.users_rows(found.p)
            return Recovery(x, p, found.gap, found.solver)
        hint = setting.advice("Use a larger tau" if tau else "Use tau > 0")
        what = f"a solution for {alpha = :g}" if tau else "a solution of basis pursuit"
        raise UnprovedError(f"could not prove {what} ({found.reason}){hint}")

    return given.first_answer(solve, solver == "fast" and (alpha == 2 or tau == 0))


def _near(setting: Setting, start: Recovery, y_shape: tuple[int, ...]) -> Pair | None:
    Phi = setting.Phi
    if start.p.shape != y_shape or len(start.x) != Phi.source.shape[1]:
        raise ValueError(
            f"start must be an answer for a matrix of shape {Phi.source.shape} "
            f"and a y of shape {y_shape}"
        )
    same_kind = (np.iscomplexobj(start.x), np.iscomplexobj(start.p)) == (
        Phi.complex_x,
        Phi.complex_y,
    )
    if not (same_kind and start.x.any() and start.p.any()):
        return None
    return setting.our_signal(start.x), setting.our_rows(start.p)
