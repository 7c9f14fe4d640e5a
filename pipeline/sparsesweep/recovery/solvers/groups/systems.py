"""Solves with C + AᵀWA, where A holds the active columns and C and W are `Blocks`.

Conjugate gradients need only products. Once they have cost as much as a Cholesky factor would,
that factor is taken, if it fits in memory, and becomes their preconditioner.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Stored
from sparsesweep.recovery.numerics.linear_algebra import cholesky_solve
from sparsesweep.recovery.numerics.norms import lp_norm
from sparsesweep.recovery.numerics.tolerances import SUM_ERROR
from sparsesweep.recovery.real_map import RealMap
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.blocks import Blocks, add_to, times_rows

Preconditioner = Callable[[Floats], Floats]
IDENTITY = Blocks.scalar(1.0)


class Systems:
    """The linear systems of one Φ."""

    def __init__(self, Phi: RealMap) -> None:
        self.Phi, self.entries, self.iterations = Phi, np.full(1, -1), 0
        self.stalled_at = math.inf  # the fewest unknowns for which the diagonal was too weak

    @property
    def exhausted(self) -> bool:
        return self.iterations > tuning.BUDGET

    def choose(self, entries: Indices) -> RealMap:
        """Make A the columns of these entries of x, and return it."""
        if len(entries) != len(self.entries) or (entries != self.entries).any():
            self.entries, self.A = entries, self.Phi.on_entries(entries)
            self.lengths = self.Phi.lengths[entries]
            self.factor: Preconditioner | None = None
        return self.A

    def solve(self, C: Blocks, W: Blocks, b: Floats, tolerance: Floats) -> tuple[Floats, Floats]:
        """Return dx and A·dx, where each equation misses by its tolerance at most, if possible."""
        dx, du, left = np.zeros(len(b)), np.zeros(self.Phi.shape[0]), b.copy()
        if len(b) == 0:
            return dx, du
        descend = partial(self._descend, C, W, tolerance, dx, du, left)
        cost = self._factor_cost()
        if self.factor or len(b) < self.stalled_at or cost == math.inf:
            limit = int(min(cost, tuning.MOST_ITERATIONS))
            if descend(self.factor or self._diagonal(C, W), limit) or cost == math.inf:
                return dx, du
            self.stalled_at = min(self.stalled_at, len(b) / 2)
        self.factor = self._cholesky(C, W)
        if self.factor:
            descend(self.factor, tuning.REFINEMENTS)
        return dx, du

    def fit(self, target: Floats, x: Floats, exactly: bool = False) -> tuple[Floats, Floats]:
        """Return a least-squares solution of Ax = target near x, and its residual.

        If only an exact one is of use, give up as soon as there seems to be none.
        """
        r = target - self.A @ x
        for share in tuning.FIT_ACCURACIES[not exactly :]:
            before, floor = lp_norm(r, 2.0), SUM_ERROR * lp_norm(self.lengths * x, 2.0)
            accuracy = max(share * before, floor / 10) / math.sqrt(len(r))
            x = x + self.solve(Blocks.scalar(0.0), IDENTITY, r @ self.A, accuracy * self.lengths)[0]
            r = target - self.A @ x
            if not floor < lp_norm(r, 2.0) < before / tuning.FIT_GAIN:
                break
        return x, r

    def _descend(
        self,
        C: Blocks,
        W: Blocks,
        tolerance: Floats,
        dx: Floats,
        du: Floats,
        left: Floats,
        precondition: Preconditioner,
        limit: int,
    ) -> bool:
        """Conjugate gradients, in place; tell whether they met the tolerance."""
        A, direction, previous = self.A, np.zeros(len(dx)), 1.0
        done = _within(left, tolerance)
        for _ in range(limit):
            if done:
                break
            z = precondition(left)
            previous = _turn(direction, z, left, previous)
            image = A @ direction
            pushed = W.times(image) @ A + C.times(direction)
            self.iterations += 1
            if not _advance(dx, du, left, direction, image, pushed, previous):
                break
            done = _within(left, tolerance)
        return done

    def _diagonal(self, C: Blocks, W: Blocks) -> Preconditioner:
        """Take AᵀWA to be diagonal, but for W's spike."""
        squares = self.lengths**2 * (W.along + W.across).mean() / 2
        if C.is_scalar:
            return partial(np.multiply, 1 / (C.along[0] + squares))
        squares = np.bincount(C.group_of, squares) / np.bincount(C.group_of)
        inverse = C.with_values(1 / (C.along + squares), 1 / (C.across + squares))
        if W.weight:
            spike = inverse.times(image := W.spike @ self.A)
            inverse = inverse._replace(
                spike=spike, weight=-1 / (1 / W.weight + float(spike @ image))
            )
        return inverse.times

    def _cholesky(self, C: Blocks, W: Blocks) -> Preconditioner | None:
        Bt, channels = np.ascontiguousarray(self.A.block.T), self.A.channels
        size, m = Bt.shape
        if W.is_scalar:
            grams = [blas.dsyrk(W.along[0], Bt.T, trans=1, lower=1)] * channels
        else:
            d, along, across = (v.reshape(channels, -1) for v in (W.d, W.along**0.5, W.across**0.5))
            weighted = (
                times_rows(W.group_of[:m], d[i], along[i], across[i], Bt) for i in range(channels)
            )
            grams = [blas.dsyrk(1.0, rows.T, trans=1, lower=1) for rows in weighted]
        matrix = grams[0] if channels == 1 else np.zeros((channels * size,) * 2, order="F")
        for i, gram in enumerate(grams if channels > 1 else ()):
            matrix[i * size : (i + 1) * size, i * size : (i + 1) * size] = gram
        if W.weight:
            blas.dsyr(W.weight, W.spike @ self.A, a=matrix, lower=1, overwrite_a=1)
        add_to(matrix.T, *C[:4])
        diagonal = matrix.diagonal() + C.along[0] * C.is_scalar
        for ridge in tuning.RIDGES:
            np.fill_diagonal(matrix, np.where(diagonal > 0, (1 + ridge) * diagonal, 1.0))
            lower, failed = lapack.dpotrf(matrix, lower=1, clean=0)
            if not failed:
                return partial(cholesky_solve, lower.T)
        return None

    def _factor_cost(self) -> float:
        """Return the cost of a factor in iterations, which is infinite if it is too large."""
        (M, size), source, channels = self.A.shape, self.A.source, self.A.channels
        copied = M * size / channels**2
        if size > tuning.MOST_FACTORED or (copied > tuning.MOST_COPIED and not self.A.is_dense):
            return math.inf
        flops = copied * size + size**3 / 3
        cost = tuning.FACTOR_CALL_COST + tuning.COPY_COST * copied + tuning.FLOP_COST * flops
        if not isinstance(source, Stored):
            iteration = tuning.CALL_COST + tuning.OPERATOR_ENTRY_COST * self.Phi.shape[1]
            return float(cost / iteration + source.shape[1] / 2)
        entry_cost = tuning.DENSE_ENTRY_COST if source.is_dense else tuning.SPARSE_ENTRY_COST
        entries = source.matrix.size * (1 + self.A.complex_y) * math.sqrt(channels)
        return float(cost / (tuning.CALL_COST + entry_cost * entries))


@compiled
def _within(left: Floats, tolerance: Floats) -> bool:
    misses = 0
    for j in range(len(left)):
        misses += not abs(left[j]) <= tolerance[j]
    return misses == 0


@compiled
def _turn(direction: Floats, z: Floats, left: Floats, previous: float) -> float:
    """Make the direction conjugate to the last; return the energy ⟨z, left⟩."""
    energy = 0.0
    for j in range(len(z)):
        energy += z[j] * left[j]
    for j in range(len(z)):
        direction[j] = z[j] + energy / previous * direction[j]
    return energy


@compiled
def _advance(
    dx: Floats,
    du: Floats,
    left: Floats,
    direction: Floats,
    image: Floats,
    pushed: Floats,
    energy: float,
) -> bool:
    curvature = 0.0
    for j in range(len(dx)):
        curvature += direction[j] * pushed[j]
    step = energy / curvature
    if not 0 < step < math.inf:
        return False
    for j in range(len(dx)):
        dx[j] += step * direction[j]
        left[j] -= step * pushed[j]
    for i in range(len(du)):
        du[i] += step * image[i]
    return True
