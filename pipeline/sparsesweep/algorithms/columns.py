"""Φ with its columns scaled to length 1: its products, and least squares on a support."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, lstsq
from scipy.sparse.linalg import LinearOperator, lsmr

from sparsesweep.algorithms.probes import operator_lengths, repeated_columns
from sparsesweep.core.arrays import Floats, Indices, real_array
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Array, LinearMap, Stored

# Up to these numbers of entries, Φ is made dense. An operator's exact lengths cost as much.
_SMALL_SPARSE, _SMALL_OPERATOR = 2**18, 2**23
_SAFE_SQUARE = 1e200  # a squared length between this and its inverse has lost nothing
_CLEAR_PIVOT = 1e-3  # above it, the normal equations with one refinement are exact to rounding
_RANK_CUTOFF = 1e-12
_LSMR_TOLERANCE, _LSMR_STEPS = 1e-14, 1000


class UnitColumns(ABC):
    """The user's Φ times diag(scales/peaks). Columns that are left out have scale 0."""

    shape: tuple[int, int]
    is_complex: bool
    scales: Floats
    peaks: Floats | float  # divided out first, so that no square overflows

    @abstractmethod
    def times(self, x: Array) -> Array:
        """Return Φx, for a sparse x."""

    @abstractmethod
    def adjoint_times(self, r: Array) -> Array:
        """Return Φᴴr."""

    def fit(self, S: Indices, y: Array) -> Array:
        """Return the x on the support S that minimises ‖y − Φx‖; of several, the shortest."""
        x = np.zeros(self.shape[1], y.dtype)
        if len(S):
            x[S] = self._coefficients(S, y)
        return x

    def leave_out_repeats(self) -> None:
        """Parallel columns are always chosen together, and would use up the k places."""
        self.scales[repeated_columns(self.adjoint_times, self.shape[0], self.is_complex)] = 0

    @abstractmethod
    def _coefficients(self, S: Indices, y: Array) -> Array: ...


def unit_columns(Phi: LinearMap, dtype: np.dtype[Any]) -> UnitColumns:
    """`dtype` is that of the vectors, which may be complex though Φ is real.

    A dense Φ need not have been searched for NaN and inf, since its lengths show them.
    """
    entries = math.prod(Phi.shape)
    if isinstance(Phi, Stored):
        is_small = Phi.is_dense or entries <= _SMALL_SPARSE
    else:
        is_small = entries <= _SMALL_OPERATOR
    return DenseColumns(Phi, dtype) if is_small else Products(Phi)


class DenseColumns(UnitColumns):
    """An array. It is not copied, but the columns in use are, since they may be strided."""

    def __init__(self, Phi: LinearMap, dtype: np.dtype[Any]) -> None:
        self.shape, self.is_complex, self.peaks = Phi.shape, Phi.is_complex, 1.0
        matrix = Phi.dense().astype(dtype, copy=False)
        if not self._store(matrix):
            self.peaks = _nonzero(real_array(np.abs(matrix).max(axis=0), "Phi"))
            self._store(matrix / self.peaks)
        self._copies: tuple[Array, Indices] | None = None

    def times(self, x: Array) -> Array:
        return _combine(self.stored, self.is_transposed, self.scales, *self._cache(), x)

    def adjoint_times(self, r: Array) -> Array:
        return r.conj().dot(self._matrix).conj() * self.scales

    def _store(self, matrix: Array) -> bool:
        """Keep `matrix` with its scales, and say whether those can be trusted."""
        self.is_transposed = not matrix.flags.c_contiguous
        self._matrix = matrix
        self.stored = np.ascontiguousarray(matrix.T) if self.is_transposed else matrix
        self.scales, is_safe = _inverse_lengths(self.stored, self.is_transposed)
        return is_safe

    def _cache(self) -> tuple[Array, Indices]:
        if self._copies is None:
            m, n = self.shape
            slots = np.full(n + 1, -1)
            self._copies = np.empty((n, m), self.stored.dtype), slots  # untouched pages are free
        return self._copies

    def _coefficients(self, S: Indices, y: Array) -> Array:
        copies, slots = self._cache()
        _copy_columns(self.stored, self.is_transposed, self.scales, copies, slots, S)
        return _least_squares(copies[slots[S]].T, y)


class Products(UnitColumns):
    """A large sparse matrix or operator, used only through its products."""

    def __init__(self, Phi: LinearMap) -> None:
        self.shape, self.is_complex, self.peaks, self._Phi = Phi.shape, Phi.is_complex, 1.0, Phi
        if isinstance(Phi, Stored):
            self.peaks = _nonzero(abs(Phi.matrix).max(axis=0).toarray().ravel())
            self._Phi = Stored(Phi.matrix.multiply(1 / self.peaks).tocsc())
            lengths = self._Phi.lengths
        else:
            lengths = operator_lengths(Phi)
        self.scales = (lengths > 0) / _nonzero(lengths)

    def times(self, x: Array) -> Array:
        return self._Phi.times(self.scales * x)

    def adjoint_times(self, r: Array) -> Array:
        return self.scales * self._Phi.adjoint_times(r)

    def _coefficients(self, S: Indices, y: Array) -> Array:
        chosen, scales = self._Phi.columns(S), self.scales[S]
        Phi_S = LinearOperator(
            chosen.shape,
            matvec=lambda values: chosen.times(scales * values),
            rmatvec=lambda r: scales * chosen.adjoint_times(r),
            dtype=y.dtype,
        )
        return lsmr(Phi_S, y, atol=_LSMR_TOLERANCE, btol=_LSMR_TOLERANCE, maxiter=_LSMR_STEPS)[0]


def _nonzero(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1.0)


def _least_squares(A: Array, y: Array) -> Array:
    """By the smaller of AᴴA and AAᴴ, or by a rank-revealing QR if that is nearly singular.

    Unlike the factors in `recovery`, it takes complex columns, and more of them than rows.
    """
    adjoint, is_tall = A.conj().T, len(A) >= A.shape[1]
    potrf, potrs = get_lapack_funcs(("potrf", "potrs"), (A,))
    factor, failed = potrf(adjoint @ A if is_tall else A @ adjoint, lower=True, clean=False)
    if failed or factor.diagonal().real.min() < _CLEAR_PIVOT:
        return lstsq(A, y, _RANK_CUTOFF, check_finite=False, lapack_driver="gelsy")[0]

    def solve(b: Array) -> Array:
        if is_tall:
            return potrs(factor, adjoint @ b, lower=True)[0]
        return adjoint @ potrs(factor, b, lower=True)[0]

    x = solve(y)
    return x + solve(y - A @ x)


@compiled
def _inverse_lengths(stored: Array, is_transposed: bool) -> tuple[Floats, bool]:
    """`LinearMap.lengths` and its check in one call; NumPy's calls would slow a small OMP down."""
    rows, width = stored.shape
    squares = np.zeros(rows if is_transposed else width)
    for i in range(rows):
        if is_transposed:
            total = 0.0
            for j in range(width):
                total += (stored[i, j] * stored[i, j].conjugate()).real
            squares[i] = total
        else:
            for j in range(width):
                squares[j] += (stored[i, j] * stored[i, j].conjugate()).real
    scales, is_safe = np.empty(len(squares)), True
    for j in range(len(squares)):
        scales[j] = 1 / math.sqrt(squares[j]) if squares[j] > 0 else 0.0
        is_safe &= (squares[j] > 1 / _SAFE_SQUARE) & (squares[j] < _SAFE_SQUARE)
    return scales, is_safe


@compiled
def _copy_columns(
    stored: Array, is_transposed: bool, scales: Floats, copies: Array, slots: Indices, S: Indices
) -> None:
    """See that unit column j is `copies[slots[j]]` for j in S. `slots[-1]` is the last in use."""
    new, first = np.empty(len(S), np.intp), slots[-1] + 1
    for j in S:
        if slots[j] < 0:
            slots[-1] += 1
            slots[j], new[slots[-1] - first] = slots[-1], j
    added = slots[-1] + 1 - first
    if is_transposed:
        for t in range(added):
            for i in range(copies.shape[1]):
                copies[first + t, i] = scales[new[t]] * stored[new[t], i]
    elif added:
        for i in range(copies.shape[1]):
            for t in range(added):
                copies[first + t, i] = scales[new[t]] * stored[i, new[t]]


@compiled
def _combine(
    stored: Array, is_transposed: bool, scales: Floats, copies: Array, slots: Indices, x: Array
) -> Array:
    S, size = np.empty(len(x), np.intp), 0
    for j in range(len(x)):
        S[size] = j
        size += x[j] != 0
    _copy_columns(stored, is_transposed, scales, copies, slots, S[:size])
    out = np.zeros(copies.shape[1], x.dtype)
    for j in S[:size]:
        value, slot = x[j], slots[j]
        for i in range(len(out)):
            out[i] += value * copies[slot, i]
    return out
