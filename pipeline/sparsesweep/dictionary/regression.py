"""One lasso of any size, proved by its duality gap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve

from sparsesweep.core.arrays import Floats, positive, vector
from sparsesweep.core.errors import UnprovedError
from sparsesweep.dictionary.checks import dense_or_sparse
from sparsesweep.dictionary.lasso.rounds import Estimate, Rounds
from sparsesweep.dictionary.lasso.working_set import Matrix, dense

# The proof.
GAP_TOLERANCE = 1e-9
_LEAST_COST = 1e-290  # below it, the terms of the gap underflow

# Heuristics, which find a dual point for the proof to judge.
_MARGIN = 1e-15  # times ‖φ_j‖‖θ‖: how far below λ a slope is aimed, lest rounding lift it above
_REFINEMENTS = 2


@dataclass(frozen=True)
class LassoSolution:
    """A solution with its proof: no x costs less than ⟨y, dual⟩ − ½‖dual‖² = (1 − gap)·cost."""

    x: Floats  # n entries, exactly zero off its support
    cost: float  # ½‖y − Φx‖² + λ‖x‖₁
    dual: Floats  # m entries, near y − Φx, with ‖Φᵀ·dual‖∞ ≤ λ
    gap: float  # relative duality gap


def lasso(Phi: ArrayLike, y: ArrayLike, lam: float) -> LassoSolution:
    """Minimise ½‖y − Φx‖₂² + λ‖x‖₁ over x.

    Phi is m×n, dense or SciPy-sparse, y has m entries, and λ > 0. Raises `UnprovedError` unless
    the duality gap on Phi and y is at most 1e-9 of the cost.

    >>> solution = ss.lasso(np.eye(3), [2.0, -1.0, 0.25], lam=0.5)
    >>> solution.x, solution.gap < 1e-9
    (array([ 1.5, -0.5,  0. ]), True)
    """
    Phi = dense_or_sparse(Phi, "Phi")
    y, lam = vector(y, "y", Phi.shape[0], "row of Phi"), positive(lam, "lam")
    least = math.inf
    with np.errstate(all="ignore"):
        for estimate in Rounds(Phi, y, lam).estimates():
            for theta, slopes in _dual_points(Phi, estimate, lam):
                solution = _with_gap(estimate, theta, slopes, lam)
                if solution.gap <= GAP_TOLERANCE:
                    return solution
                least = min(least, solution.gap)
    raise UnprovedError(
        f"the lasso could not be proved: its relative duality gap is {least:.1e}, above "
        f"{GAP_TOLERANCE:g}. The columns of Phi are too nearly dependent for so small a lam, "
        "or the values are too large or too small for float64"
    )


def _dual_points(Phi: Matrix, estimate: Estimate, lam: float) -> Iterator[tuple[Floats, Floats]]:
    """Yield θ and Φᵀθ: the residual, and then the nearest θ whose active slopes are ±λ.

    The residual's rounding error is relative to y, which is too much if λ is small.
    """
    x, theta = estimate.x, estimate.residual
    yield theta, estimate.slopes
    support = np.flatnonzero(x)
    if not 0 < len(support) <= len(theta):
        return
    active = dense(Phi.T[support])
    margins = _MARGIN * np.linalg.norm(active, axis=1) * np.linalg.norm(theta)
    aims = np.sign(x[support]) * (lam - margins)
    factor = np.linalg.qr(active.T, mode="r"), False  # Cholesky's, without squaring the condition
    for _ in range(_REFINEMENTS):
        theta = theta + cho_solve(factor, aims - active @ theta, check_finite=False) @ active
    yield theta, Phi.T @ theta


def _with_gap(estimate: Estimate, theta: Floats, slopes: Floats, lam: float) -> LassoSolution:
    """The proof. With θ shrunk until ‖Φᵀθ‖∞ ≤ λ, the gap is ½‖y − Φx − θ‖² + λ‖x‖₁ − ⟨x, Φᵀθ⟩."""
    x, residual, _, cost = estimate
    shrink = lam / np.maximum(lam, np.abs(slopes).max())
    dual = shrink * theta
    if shrink == 1 and not x.any():  # λ ≥ λ_max
        return LassoSolution(x, cost, dual, gap=0.0)
    miss = residual - dual
    gap = float(miss @ miss / 2 + lam * np.abs(x).sum() - shrink * (x @ slopes))
    return LassoSolution(
        x, cost, dual, abs(gap) / cost if _LEAST_COST < cost < math.inf else math.inf
    )
