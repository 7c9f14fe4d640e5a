"""One lasso of any size, proved by its duality gap."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Numbers, check_finite, positive, vector_or_columns
from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import Array, LinearMap, MatrixLike, Stored, linear_map
from sparsesweep.dictionary.duality_gap import GAP_TOLERANCE, DualPoint, Lasso
from sparsesweep.dictionary.lasso.rounds import Estimate, Rounds
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import GroupProblem
from sparsesweep.recovery.real_map import RealMap
from sparsesweep.recovery.regularisers import L1, Regulariser, checked_regulariser
from sparsesweep.recovery.solvers.groups.strategy import lasso_estimates
from sparsesweep.recovery.stated import Setting

_SETTLED = 1e-12  # a relative fall of the cost, below which the dual point is what lacks

Judged = Iterator[tuple[Estimate, DualPoint]]


@dataclass(frozen=True)
class LassoSolution:
    """A solution with its proof: no x costs less than Re⟨y, dual⟩ − ½‖dual‖² = (1 − gap)·cost."""

    x: Numbers  # a row for each column of Φ, exactly zero off its support
    cost: float  # ½‖y − Φx‖² + λR(x)
    dual: Numbers  # near y − Φx; Φᴴ·dual is a subgradient of λR at 0: for ℓ1, ‖Φᴴ·dual‖∞ ≤ λ
    gap: float  # relative duality gap


def lasso(
    Phi: MatrixLike, y: ArrayLike, lam: float, regulariser: Regulariser | None = None
) -> LassoSolution:
    """Minimise ½‖y − Φx‖₂² + λR(x) over x, where R is the `regulariser`: by default ‖x‖₁.

    Phi is m×n, real or complex: dense, SciPy-sparse or an operator. y has m entries, and λ > 0.
    If y is m×c, then x is n×c and its rows are the groups. Raises `UnprovedError` unless the
    duality gap is at most 1e-9 of the cost.

    >>> solution = ss.lasso(np.eye(3), [2.0, -1.0, 0.25], lam=0.5)
    >>> solution.x, solution.gap < 1e-9
    (array([ 1.5, -0.5,  0. ]), True)
    >>> ss.lasso(np.eye(3), [2.0, -1.0, 0.25], 0.5, ss.L1([1, 1, 0], nonnegative=True)).x
    array([1.5 , 0.  , 0.25])
    """
    Phi = linear_map(Phi, "Phi", finite=False)
    y, lam = vector_or_columns(y, "y", Phi.shape[0], "row of Phi"), positive(lam, "lam")
    least = math.inf
    with np.errstate(all="ignore"):
        for setting in _settings(Phi, y, checked_regulariser(regulariser)):
            solve = _by_rounds if _is_a_real_matrix(setting) else _by_groups
            for (x, _, _, cost), (theta, gap) in solve(setting, setting.our_rows(y), lam):
                if gap <= GAP_TOLERANCE:
                    return LassoSolution(
                        setting.users_signal(x), cost, setting.users_rows(theta), gap
                    )
                least = min(least, gap)
    raise UnprovedError(
        f"the lasso could not be proved: its relative duality gap is {least:.1e}, above "
        f"{GAP_TOLERANCE:g}. The columns of Phi are too nearly dependent for so small a lam, "
        "or the values are too large or too small for float64"
    )


def _settings(Phi: LinearMap, y: Array, regulariser: Regulariser) -> Iterator[Setting]:
    """Yield the problem on real vectors, in each form that is worth a try."""
    is_real_vector = not Phi.is_complex and y.dtype.kind != "c" and y.ndim == 1
    if is_real_vector and isinstance(Phi, Stored) and isinstance(regulariser, L1):
        # The rounds take any weights, so that Φ needs no scaled copy.
        entries, _, weights, nonnegative = regulariser.grouping(Phi.shape[1])
        yield Setting(RealMap(Phi, 1, False, False), Penalty(entries, weights, nonnegative))
        return
    if isinstance(Phi, Stored) and Phi.is_dense:
        check_finite(Phi.matrix, "Phi")
    yield from Setting.of(Phi, y, regulariser).forms(products_are_quick=True)


def _is_a_real_matrix(setting: Setting) -> bool:
    Phi = setting.Phi
    is_sparse_and_real = isinstance(Phi.source, Stored) and not Phi.complex_y
    return setting.penalty.entrywise and (Phi.is_dense or is_sparse_and_real)


def _by_rounds(setting: Setting, y: Floats, lam: float) -> Judged:
    Phi, penalty = setting.Phi, setting.penalty
    matrix, bounds = Stored(Phi.block) if Phi.complex_y else Phi.source, lam * penalty.weights
    assert isinstance(matrix, Stored)
    rounds = Rounds(matrix, y, bounds, penalty.nonnegative)
    if not math.isfinite(rounds.slopes.lengths.sum()) and matrix.is_dense:
        check_finite(matrix.matrix, "Phi")  # only now, which saves a pass over Φ
    problem = Lasso(
        Phi, y, Penalty(penalty.group_of, bounds, penalty.nonnegative), rounds.slopes.lengths
    )
    for estimate in rounds.estimates():
        yield estimate, problem.judged(estimate)
        yield from ((estimate, point) for point in problem.tightened(estimate))


def _by_groups(setting: Setting, y: Floats, lam: float) -> Judged:
    Phi, penalty = setting.Phi, replace(setting.penalty, weights=lam * setting.penalty.weights)
    problem = Lasso(Phi, y, penalty, Phi.lengths)
    last = problem.estimate(np.zeros(Phi.shape[1]))
    yield last, problem.judged(last)
    for x, _ in lasso_estimates(GroupProblem.of_recovery(Phi, y, 0.0, 2.0, setting.penalty), lam):
        estimate = problem.estimate(x)
        yield estimate, problem.judged(estimate)
        if abs(last.cost - estimate.cost) <= _SETTLED * last.cost:
            yield from ((estimate, point) for point in problem.tightened(estimate))
        last = estimate
