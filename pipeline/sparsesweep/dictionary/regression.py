"""One lasso of any size, proved by its duality gap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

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
_ROUNDING = 2e-16  # of a slope ⟨φ_j, θ⟩, times ‖φ_j‖‖θ‖
_LEAST_COST = 1e-290  # below it, the terms of the gap underflow

# Heuristics, which find a dual point for the proof to judge.
_MARGIN = 3  # times its rounding: how far below λ a slope is aimed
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
            for point in _dual_points(Phi, estimate, lam):
                solution = _with_gap(estimate, point, lam)
                if solution.gap <= GAP_TOLERANCE:
                    return solution
                least = min(least, solution.gap)
    raise UnprovedError(
        f"the lasso could not be proved: its relative duality gap is {least:.1e}, above "
        f"{GAP_TOLERANCE:g}. The columns of Phi are too nearly dependent for so small a lam, "
        "or the values are too large or too small for float64"
    )


class DualPoint(NamedTuple):
    theta: Floats
    slopes: Floats  # Φᵀθ
    rounding: Floats  # of the slopes on the support


def _dual_points(Phi: Matrix, estimate: Estimate, lam: float) -> Iterator[DualPoint]:
    """Yield the residual, and then the nearest θ whose active slopes are ±λ.

    The residual's rounding error is relative to y, which is too much if λ is small.
    """
    x, theta, slopes, _ = estimate
    support = x.nonzero()[0]
    active = Phi.T[support]
    rounding = _ROUNDING * np.sqrt((active * active).sum(axis=1)) * math.sqrt(theta @ theta)
    yield DualPoint(theta, slopes, rounding)
    if 0 < len(support) <= len(theta):
        aims = np.sign(x[support]) * (lam - _MARGIN * rounding)
        factor = np.linalg.qr(dense(active).T, mode="r"), False  # Cholesky's, with no Gram matrix
        for _step in range(_REFINEMENTS):
            theta = theta + cho_solve(factor, aims - active @ theta, check_finite=False) @ active
        yield DualPoint(theta, Phi.T @ theta, rounding)


def _with_gap(estimate: Estimate, point: DualPoint, lam: float) -> LassoSolution:
    """The proof. With θ shrunk until ‖Φᵀθ‖∞ ≤ λ, the gap is ½‖y − Φx − θ‖² + λ‖x‖₁ − ⟨x, Φᵀθ⟩."""
    (x, residual, _, cost), (theta, slopes, rounding) = estimate, point
    support, steepness = x.nonzero()[0], np.abs(slopes)
    steepness[support] += rounding
    shrink = lam / steepness.max(initial=lam)
    dual = shrink * theta
    if shrink == 1 and not len(support):  # λ ≥ λ_max
        return LassoSolution(x, cost, dual, gap=0.0)
    miss, sizes = residual - dual, np.abs(x[support])
    gap = float(miss @ miss / 2 + sizes @ (lam + rounding) - shrink * (x @ slopes))
    is_in_range = _LEAST_COST < cost < math.inf
    return LassoSolution(x, cost, dual, abs(gap) / cost if is_in_range else math.inf)
