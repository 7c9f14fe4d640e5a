"""Solves with Φ_JᵀWΦ_J while J and the diagonal W keep changing.

One Cholesky factor, taken at earlier weights and updated as columns come and go, preconditions
conjugate gradients. It is renewed once the extra iterations have cost as much as a new one.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics import linear_algebra as la
from sparsesweep.recovery.numerics.linear_algebra import Matrix
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.solvers import tuning

HOLE = -1


class Move(NamedTuple):
    dx: Floats  # by slot
    du: Floats  # Φ_J dx
    dp: Floats  # q − W du
    left: Floats  # what the equations still miss by


class ActiveColumns:
    """The columns Φ_J, one to a slot. A column that leaves turns its slot into a hole."""

    def __init__(self, Phi: Matrix) -> None:
        m, n = Phi.shape
        self.Phi = Phi
        # Columns are copied on first use, as contiguous rows. Row 0 is the zero column of a hole.
        self.exact = np.empty((n + 1, m), Phi.dtype)
        self.roughest: Matrix = self.exact
        if m * n >= tuning.SINGLE_FROM and Phi.dtype != np.float32:
            self.roughest = np.empty((n + 1, m), np.float32)
        self.rough = self.roughest
        self.exact[0] = self.rough[0] = 0
        self.row_of = np.zeros(n + 1, np.intp)
        self.copied = 1
        self.R: Matrix = np.empty((0, 0))
        self.squares = np.empty(0)  # of the weighted columns' lengths, by slot
        self.weights = np.empty(m)  # at which the factor was taken
        self.roots: Matrix = np.empty(m)
        self.extra_iterations = 0
        self.reset(np.empty(0, np.intp))

    @property
    def single(self) -> bool:
        return self.rough.itemsize == 4

    def set_precision(self, double: bool) -> None:
        wanted = self.exact if double else self.roughest
        if wanted is not self.rough:
            self.rough, self.factored = wanted, False

    def reset(self, members: Indices) -> None:
        self._copy(members)
        self.members, self.rows = members, self.row_of[members]
        self.factored = False

    def change(self, leaving: Indices, entering: Indices) -> None:
        """Empty the slots `leaving` and append the columns `entering`."""
        self._copy(entering)
        size = len(self.members)
        self.members = np.concatenate((self.members, entering))
        self.members[leaving] = HOLE
        self.rows = self.row_of[self.members]
        self.factored &= self.single and size > 0 and self._has_room()
        if self.factored:
            self.squares[leaving] = 0
            _rotate_out(self.R, size, leaving)
            self.factored = len(entering) == 0 or self._append(size)

    def lengths_and_pivot(self) -> tuple[Floats, float]:
        """Return the weighted columns' lengths, by slot, and the factor's least relative pivot."""
        if not self.factored:
            return np.sqrt(np.square(self.exact[self.rows]).sum(axis=1)), 0.0
        squares, pivots = self.squares[: len(self.rows)], self.R.diagonal()[: len(self.rows)]
        return np.sqrt(squares), 1 / max(largest(squares / pivots**2), 1.0)

    def correlations(self, columns: Indices, p: Floats) -> Floats:
        """Return Φᵀp on any columns."""
        self._copy(columns)
        return la.correlate(self.exact, self.row_of[columns], p)

    def times(self, x: Floats) -> Floats:
        """Return Φx for an x that vanishes off J."""
        return la.combine(self.exact, self.rows, x[self.members])

    def prepare(self, weights: Floats, keep: bool = False) -> None:
        """Renew the factor if it is lost or, unless `keep`, if that pays. Slots may move."""
        if not self.factored or not (keep or self._serves(weights)):
            self._factor(weights)

    def tempered(self, weights: Floats) -> Floats:
        """Return the nearest weights that the factor at hand serves well."""
        return _tempered(weights, self.weights) if self.factored else weights

    def solve(self, weights: Floats, q: Floats, excess: Floats, accuracy: float) -> Move | None:
        """Solve Φ_Jᵀ(q − WΦ_J dx) = −excess, by slot; None if that stalls."""
        limit = tuning.STALLED + tuning.STALLED_FACTORS * int(self._factor_cost())
        dx, du, dp, left, iterations = _conjugate_gradients(
            self.rough, self.rows, self.R, weights, q, excess, accuracy, limit
        )
        self.extra_iterations += max(iterations - 1, 0)
        return Move(dx, du, dp, left) if iterations < limit else None

    def _has_room(self) -> bool:
        """Whether the factor can hold all slots, and not too many of them are holes."""
        slots = len(self.rows)
        return slots <= len(self.R) and bool(np.count_nonzero(self.rows) >= tuning.WORN * slots)

    def _serves(self, weights: Floats) -> bool:
        """Whether the extra iterations, past and foreseen, cost less than a new factor."""
        foreseen = tuning.OUTLIER_COST * _outliers(weights, self.weights)
        return self.extra_iterations + foreseen <= self._factor_cost()

    def _factor_cost(self) -> float:
        """Return the cost of a new factor, in iterations."""
        return tuning.FACTOR_COST + len(self.rows) / tuning.SLOTS_PER_COST

    def _factor(self, weights: Floats) -> None:
        self.members = self.members[self.members != HOLE]
        self.rows = self.row_of[self.members]
        size, dtype = len(self.rows), self.rough.dtype
        if len(self.R) <= size or self.R.dtype != dtype:
            most = min(2 * size, *self.Phi.shape)
            capacity = max(size, most) + tuning.SPARE_SLOTS if self.single else size
            self.R = np.empty((capacity, capacity), dtype)
            self.squares = np.empty(capacity)
        # Only ratios of weights matter, and float32 has a narrow range.
        self.roots = np.sqrt(weights / largest(weights)).astype(dtype, copy=False)
        B = _weighted(self.rough, self.rows, self.roots, self.squares)
        ridges = tuning.RIDGES[dtype.itemsize]
        factors = (la.cholesky(B.T, np.zeros(size), ridge) for ridge in ridges)
        # Only overflow defeats every ridge; the next solve then fails, as it should.
        self.R[:size, :size] = next((R for R in factors if R is not None), math.nan)
        self.factored, self.weights, self.extra_iterations = True, weights, 0

    def _append(self, size: int) -> bool:
        """Extend the factor from `size` slots to all; False if the new columns are dependent."""
        end = len(self.rows)
        new = _weighted(self.rough, self.rows[size:], self.roots, self.squares[size:])
        products = self._products(self.rows[:size], new * self.roots)
        # LAPACK reads the leading block in place, given the buffer's full rows.
        border = lapack.strtrs(self.R[:size].T, products, lower=1)[0]
        corner, failed = lapack.spotrf(new @ new.T - border.T @ border)
        self.R[:size, size:end], self.R[size:end, size:end] = border, corner
        return not failed

    def _products(self, rows: Indices, U: Matrix) -> Matrix:
        """Return rough[rows] @ Uᵀ."""
        if len(U) * len(rows) > tuning.PASSES_PER_PRODUCT * self.copied:
            return (self.rough[: self.copied] @ U.T)[rows]
        return np.array([la.correlate(self.rough, rows, u) for u in U.astype(float)], U.dtype).T

    def _copy(self, columns: Indices) -> None:
        self.copied = _copy(self.Phi, columns, self.row_of, self.copied, self.exact, self.roughest)


@compiled
def _copy(
    Phi: Matrix, columns: Indices, row_of: Indices, start: int, exact: Matrix, rough: Matrix
) -> int:
    """Copy the columns that have no row yet to the rows from `start` on; return their end."""
    new, end = np.empty_like(columns), start
    for j in columns:
        if row_of[j] == 0:
            new[end - start], row_of[j], end = j, end, end + 1
    la.transposed(Phi, np.arange(len(Phi)), new[: end - start], exact[start:])
    for i in range(start, end if rough.itemsize < exact.itemsize else start):
        for t in range(len(Phi)):
            rough[i, t] = exact[i, t]
    return end


@compiled
def _weighted(A: Matrix, rows: Indices, roots: Matrix, squares: Floats) -> Matrix:
    """Return A[rows] times `roots`, and set the squares of its rows' lengths."""
    B = np.empty((len(rows), len(roots)), A.dtype)
    for i in range(len(rows)):
        a, b, square = A[rows[i]], B[i], A.dtype.type(0)
        for t in range(len(roots)):
            b[t] = a[t] * roots[t]
            square += b[t] * b[t]
        squares[i] = square
    return B


@compiled
def typical(weights: Floats) -> float:
    """Return the geometric mean."""
    total = 0.0
    for weight in weights:
        total += math.log(weight)
    return math.exp(total / len(weights))


@compiled
def _outliers(weights: Floats, before: Floats) -> int:
    """Count the weights that have changed much. Those far below the typical one hardly matter."""
    unit, unit_before, count = typical(weights), typical(before), 0
    for i in range(len(weights)):
        ratio = (weights[i] / unit + 1) / (before[i] / unit_before + 1)
        count += max(ratio, 1 / ratio) > tuning.OUTLIER
    return count


@compiled
def _tempered(weights: Floats, before: Floats) -> Floats:
    tempered, growth = np.empty(len(weights)), typical(weights) / typical(before)
    for i in range(len(weights)):
        like = growth * before[i]
        tempered[i] = min(max(weights[i], like / tuning.OUTLIER), like * tuning.OUTLIER)
    return tempered


@compiled
def _rotate_out(R: Matrix, size: int, slots: Indices) -> None:
    """Decouple `slots` from the factor: Givens rotations hand their rows to the rows below."""
    for slot in slots:
        spill = R[slot]
        for i in range(slot + 1, size):
            length = math.hypot(R[i, i], spill[i])
            cos, sin = R[i, i] / length, spill[i] / length
            a, b = R[i, i:size], spill[i:size]
            for t in range(len(a)):
                a[t], b[t] = cos * a[t] + sin * b[t], cos * b[t] - sin * a[t]
        for i in range(size):
            R[min(i, slot), max(i, slot)] = i == slot


@compiled
def _conjugate_gradients(
    A: Matrix,
    rows: Indices,
    R: Matrix,
    weights: Floats,
    q: Floats,
    excess: Floats,
    accuracy: float,
    limit: int,
) -> tuple[Floats, Floats, Floats, Floats, int]:
    residual = la.correlate(A, rows, q)
    la.add_multiple(residual, 1.0, excess)
    dx, du, direction = np.zeros(len(rows)), np.zeros(len(q)), np.zeros(len(rows))
    dp, weighted = q.copy(), np.empty(len(q))
    previous = 1.0
    for iteration in range(limit):
        # The residual is the error that the step leaves in η_J, which has no unit.
        if largest(residual) <= accuracy:
            return dx, du, dp, residual, iteration
        z = la.cholesky_solve(R, residual)
        energy = la.dot(z, residual)
        la.add_multiple(z, energy / previous, direction)
        direction, previous = z, energy
        image = la.combine(A, rows, direction)
        for t in range(len(q)):
            weighted[t] = weights[t] * image[t]
        step = energy / la.dot(image, weighted)
        la.add_multiple(dx, step, direction)
        la.add_multiple(du, step, image)
        la.add_multiple(dp, -step, weighted)
        la.add_multiple(residual, -step, la.correlate(A, rows, weighted))
    return dx, du, dp, residual, limit
