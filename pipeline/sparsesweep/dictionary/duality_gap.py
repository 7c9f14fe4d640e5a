"""The proof of every lasso: a dual point θ, and its duality gap.

If Φᵀθ is a subgradient of λR at 0, no x costs less than ⟨y, θ⟩ − ½‖θ‖². That falls short of the
cost of x by the gap ½‖y − Φx − θ‖² + λR(x) − ⟨x, Φᵀθ⟩.

A group is free if its bound λw_g is 0, or is lost in the rounding of its slopes. Float64 cannot
meet such a bound, so slopes at the level of rounding count as meeting it. The proof is then exact
for a Φ whose free columns differ in their last digits.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse.linalg import LinearOperator, lsqr

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.rounds import Estimate
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.real_map import RealMap

# The proof.
GAP_TOLERANCE = 1e-9
_ROUNDING = 2e-16  # of a slope ⟨φ_j, θ⟩, times ‖φ_j‖‖θ‖
_FREE = 64  # times that rounding: the least bound that is held to
# Times ‖y‖²: the least cost that a gap is relative to if R(x) = 0. The residual errs by 1e-16·‖y‖,
# so a smaller cost is itself not known to GAP_TOLERANCE.
_EXACT_FIT = 1e-14
_LEAST_COST = 1e-290  # below it, the terms of the gap underflow

# Heuristics, which find a dual point for the proof to judge.
_MARGIN = 3  # times its rounding: how far below its bound a slope is aimed
_ATTEMPTS, _REFINEMENTS = 5, 2
_NEAR = 1e-3  # relative to its bound: a group's slopes are then right but for their length
_DEPENDENT = 1e-13  # a unit column's distance from the span of others
_DENSE_ENTRIES, _LSQR_STEPS, _LSQR_GAIN = 2**22, 2000, 1e-10


class DualPoint(NamedTuple):
    theta: Floats
    gap: float  # relative to the cost


@dataclass(frozen=True)
class Lasso:
    """min ½‖y − Φx‖² + `penalty`(x) on real vectors. The penalty's weights include λ."""

    Phi: RealMap
    y: Floats
    penalty: Penalty
    lengths: Floats  # of Φ's columns, for each entry of x

    def estimate(self, x: Floats) -> Estimate:
        residual = self.y - self.Phi @ x
        cost = float(residual @ residual) / 2 + self.penalty.value(x)
        return Estimate(x, residual, residual @ self.Phi, cost)

    def judged(self, estimate: Estimate) -> DualPoint:
        """Take the residual for θ."""
        return self._judged(estimate, estimate.residual, estimate.slopes)

    def tightened(self, estimate: Estimate) -> Iterator[DualPoint]:
        """Take the nearest θ whose slopes are at their bounds, on the support and where they pass.

        The residual's rounding error is relative to y, which is too much for a small bound.
        """
        theta, slopes = estimate.residual, estimate.slopes
        tight, tried = self.penalty.sizes(estimate.x) > 0, 0
        for _ in range(_ATTEMPTS):
            if tight.sum() > tried and np.isfinite(slopes).all():
                theta, tried = self._moved(estimate.x, theta, slopes, tight), tight.sum()
                slopes = theta @ self.Phi
                yield self._judged(estimate, theta, slopes)
            limits = np.maximum(self.penalty.weights, _FREE * self._rounding(theta))
            tight |= self._steepness(slopes) > limits

    def _steepness(self, slopes: Floats) -> Floats:
        return slopes if self.penalty.nonnegative else self.penalty.sizes(slopes)

    def _rounding(self, theta: Floats) -> Floats:
        return _ROUNDING * math.sqrt(theta @ theta) * self.penalty.sizes(self.lengths)

    def _judged(self, estimate: Estimate, theta: Floats, slopes: Floats) -> DualPoint:
        """The proof: shrink θ until it is feasible, and add up the gap. NaN fails it."""
        (x, residual, _, cost), penalty = estimate, self.penalty
        sizes, rounding = penalty.sizes(x), self._rounding(theta)
        shrink, slack, leak = _shrunk(
            x, slopes, penalty.group_of, sizes, self._steepness(slopes), penalty.weights, rounding
        )
        dual, value = shrink * theta, penalty.weights @ sizes
        if shrink == 1 and theta is residual and not x.any():  # λ ≥ λ_max
            return DualPoint(dual, gap=0.0)
        miss = residual - dual
        gap = (np.sqrt(miss @ miss) + (leak and leak / np.sqrt(theta @ theta))) ** 2 / 2 + slack
        if value == 0:
            cost = max(cost, _EXACT_FIT * float(self.y @ self.y))
        is_allowed = not penalty.nonnegative or x.min() >= 0
        is_in_range = _LEAST_COST < cost < math.inf
        return DualPoint(dual, float(abs(gap) / cost) if is_allowed and is_in_range else math.inf)

    def _moved(self, x: Floats, theta: Floats, slopes: Floats, tight: Mask) -> Floats:
        """Move θ least, so that the slopes of the tight groups are just within their bounds."""
        penalty, entries = self.penalty, np.flatnonzero(self.penalty.by_entry(tight))
        sizes = np.maximum(penalty.weights - _MARGIN * self._rounding(theta), 0)
        is_near = np.abs(self._steepness(slopes) - sizes) < _NEAR * sizes
        guide = np.where(penalty.by_entry(is_near | (penalty.sizes(x) == 0)), slopes, x)
        directions = guide / penalty.by_entry(penalty.sizes(guide))
        aims, lengths = (directions * penalty.by_entry(sizes))[entries], self.lengths[entries]
        units, columns = 1 / np.where(lengths > 0, lengths, 1), self.Phi.on_entries(entries)

        def what_counts(errors: Floats) -> Floats:
            """Turning a group's slopes hardly changes their length."""
            group_of, along = penalty.group_of[entries], directions[entries]
            radial = along * np.bincount(group_of, along * errors)[group_of]
            return np.where(is_near[group_of], radial, errors)

        if penalty.entrywise and (columns.is_dense or math.prod(columns.shape) <= _DENSE_ENTRIES):
            least_move = _by_factors(columns.block * units)
        else:
            least_move = functools.partial(_by_products, columns, units, what_counts)
        for _ in range(_REFINEMENTS):
            theta = theta + least_move(units * what_counts(aims - theta @ columns))
        return theta


@compiled
def _shrunk(
    x: Floats,
    slopes: Floats,
    group_of: Indices,
    sizes: Floats,
    steepness: Floats,
    bounds: Floats,
    rounding: Floats,
) -> tuple[float, float, float]:
    """Return the factor that makes θ feasible, λR(x) − ⟨x, Φᵀθ⟩ after it, and a leak.

    The part of that difference which is the rounding of free groups is the leak: the change of
    their columns that makes their slopes exact moves Φx by at most leak/‖θ‖.
    """
    shrink, slack, leak, products = 1.0, 0.0, 0.0, np.zeros(len(bounds))
    for j in range(len(x)):
        products[group_of[j]] += x[j] * slopes[j]
    for g in range(len(bounds)):
        highest = steepness[g] + (rounding[g] if sizes[g] > 0 else 0.0)
        if not highest < np.inf:
            return np.nan, np.nan, np.nan
        if highest > bounds[g] and not highest <= _FREE * rounding[g] < np.inf:
            shrink = min(shrink, bounds[g] / highest)
    for g in range(len(bounds)):
        if sizes[g] > 0 and max(bounds[g], abs(steepness[g])) < _FREE * rounding[g]:
            leak += sizes[g] * (bounds[g] + abs(steepness[g]))
        elif sizes[g] > 0:
            slack += sizes[g] * (bounds[g] + rounding[g]) - shrink * products[g]
    return shrink, slack, leak


def _by_factors(A: Floats) -> Callable[[Floats], Floats]:
    """Return what gives the least δ with Aᵀδ = b, on independent columns of A."""
    Q, R, order = scipy.linalg.qr(A, mode="economic", pivoting=True, check_finite=False)
    rank = np.count_nonzero(np.abs(R.diagonal()) > _DEPENDENT)
    Q, R, order = Q[:, :rank], R[:rank, :rank], order[:rank]
    return lambda b: Q @ scipy.linalg.solve_triangular(R, b[order], "T", check_finite=False)


def _by_products(
    columns: RealMap, units: Floats, project: Callable[[Floats], Floats], b: Floats
) -> Floats:
    """Return the least δ with units·project(Φᵀδ) = b."""
    operator = LinearOperator(
        columns.shape[::-1],
        matvec=lambda delta: units * project(delta @ columns),
        rmatvec=lambda u: columns @ project(units * u),
        dtype=float,
    )
    size = np.abs(b).max() or 1.0
    delta, *_ = lsqr(operator, b / size, atol=_LSQR_GAIN, btol=_LSQR_GAIN, iter_lim=_LSQR_STEPS)
    return np.asarray(size * delta)
