"""One lasso of any size, proved by its duality gap."""

from __future__ import annotations

import math
import sys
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
from sparsesweep.recovery.stated import Setting, column_scale

_SETTLED = 1e-12  # a relative fall of the cost, below which the dual point is what lacks
_NEGLIGIBLE = (1e-10, 1e-7, 1e-5)  # shares of ‖φ‖‖y‖: to ignore such a bound costs about its square
_OUT_OF_REACH = 10  # times ‖φ‖‖y‖: a group with such a bound is zero

Judged = Iterator[tuple[Estimate, DualPoint]]


@dataclass(frozen=True)
class LassoSolution:
    """A solution with its proof: no x costs less than Re⟨y, dual⟩ − ½‖dual‖² = (1 − gap)·cost.

    Float64 sets two limits. If λw is 0 for a column φ, or below 1e-14·‖φ‖‖dual‖, the proof is for
    a φ that differs in its last digits, which moves the cost by up to about 1e-14·‖φ‖‖dual‖·|x_φ|.
    And if R(x) = 0, `gap` is relative to the cost or to 1e-14·‖y‖², whichever is larger.
    """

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
    relative duality gap of `LassoSolution` is at most 1e-9.

    >>> solution = ss.lasso(np.eye(3), [2.0, -1.0, 0.25], lam=0.5)
    >>> solution.x, solution.gap < 1e-9
    (array([ 1.5, -0.5,  0. ]), True)
    >>> ss.lasso(np.eye(3), [2.0, -1.0, 0.25], 0.5, ss.L1([1, 1, 0], nonnegative=True)).x
    array([1.5 , 0.  , 0.25])
    """
    Phi = linear_map(Phi, "Phi", finite=False)
    y, lam = vector_or_columns(y, "y", Phi.shape[0], "row of Phi"), positive(lam, "lam")
    regulariser, least = checked_regulariser(regulariser), math.inf
    with np.errstate(all="ignore"):
        for form in _forms(Phi, y, lam, regulariser):
            rows = form.our_rows(y)
            found = _by_rounds(form, rows) if _is_a_real_matrix(form) else _by_groups(form, rows)
            for (x, _, _, cost), (theta, gap) in found:
                if gap <= GAP_TOLERANCE:
                    return LassoSolution(form.users_signal(x), cost, form.users_rows(theta), gap)
                least = min(least, gap)
    raise UnprovedError(
        f"the lasso could not be proved: its relative duality gap is {least:.1e}, above "
        f"{GAP_TOLERANCE:g}. The columns of Phi are too nearly dependent for so small a lam, "
        "or the values are too large or too small for float64"
    )


def _forms(Phi: LinearMap, y: Array, lam: float, regulariser: Regulariser) -> Iterator[Setting]:
    """Yield the problem on real vectors, with the weights λw and with Φ unscaled."""
    group_of, names, weights, nonnegative = regulariser.grouping(Phi.shape[1])
    bounds = np.minimum(lam * weights, sys.float_info.max)  # inf·0 would be NaN
    is_real_vector = not Phi.is_complex and y.dtype.kind != "c" and y.ndim == 1
    if is_real_vector and isinstance(Phi, Stored) and isinstance(regulariser, L1):
        yield Setting(RealMap(Phi, 1, False, False), Penalty(group_of, bounds, nonnegative))
        return
    if isinstance(Phi, Stored) and Phi.is_dense:
        check_finite(Phi.matrix, "Phi")
    setting = Setting.of(Phi, y, replace(regulariser, weights=None))
    bounds = bounds if setting.names is None else bounds[names.searchsorted(setting.names)]
    setting = replace(setting, penalty=replace(setting.penalty, weights=bounds))
    yield from setting.forms(products_are_quick=True)


def _is_a_real_matrix(form: Setting) -> bool:
    is_stored_and_real = isinstance(form.Phi.source, Stored) and not form.Phi.complex_y
    return form.penalty.entrywise and (is_stored_and_real or form.Phi.is_dense)


def _by_rounds(form: Setting, y: Floats) -> Judged:
    matrix = Stored(form.Phi.block) if form.Phi.complex_y else form.Phi.source
    assert isinstance(matrix, Stored)
    rounds = Rounds(matrix, y, form.penalty.weights, form.penalty.nonnegative)
    if not math.isfinite(rounds.slopes.lengths.sum()) and matrix.is_dense:
        check_finite(matrix.matrix, "Phi")  # only now, which saves a pass over Φ
    problem = Lasso(form.Phi, y, form.penalty, rounds.slopes.lengths)
    for estimate in rounds.estimates():
        yield estimate, problem.judged(estimate)
        yield from ((estimate, point) for point in problem.tightened(estimate))


def _by_groups(form: Setting, y: Floats) -> Judged:
    problem = Lasso(form.Phi, y, form.penalty, form.Phi.lengths)
    best = problem.estimate(np.zeros(form.Phi.shape[1]))
    yield best, problem.judged(best)
    for bounds in _bounds_to_try(problem):
        for x in _group_estimates(problem, bounds):
            estimate = problem.estimate(x)
            yield estimate, problem.judged(estimate)
            if abs(best.cost - estimate.cost) <= _SETTLED * best.cost:
                yield from ((estimate, point) for point in problem.tightened(estimate))
            best = estimate if estimate.cost < best.cost else best
        yield from ((best, point) for point in problem.tightened(best))


def _bounds_to_try(problem: Lasso) -> Iterator[Floats]:
    """Yield λw, and then bounds that spread less and have nearly the same solution."""
    bounds = tried = problem.penalty.weights
    yield bounds
    reach = problem.penalty.sizes(problem.lengths) * math.sqrt(problem.y @ problem.y)  # of slopes
    for share in _NEGLIGIBLE:
        milder = np.where(bounds < share * reach, 0, np.minimum(bounds, _OUT_OF_REACH * reach))
        if (milder != tried).any():
            yield (tried := milder)


def _group_estimates(problem: Lasso, bounds: Floats) -> Iterator[Floats]:
    """The solver for groups wants weights of 1 or 0, so it gets scaled columns."""
    Phi, penalty, lam = problem.Phi, problem.penalty, float(bounds.max()) or 1.0
    n, parts = Phi.source.shape[1], 1 + Phi.complex_x
    scale, weights = np.ones(n), penalty.by_entry(bounds / lam)[: parts * n : parts]
    if not (weights == 1).all():
        scale = column_scale(Phi.source, weights)
        Phi = replace(Phi, source=Phi.source.scaled(columns=scale))
    unit = replace(penalty, weights=np.sign(bounds))
    for x, _ in lasso_estimates(GroupProblem.of_recovery(Phi, problem.y, 0.0, 2.0, unit), lam):
        yield x * Phi.by_entry(scale)
