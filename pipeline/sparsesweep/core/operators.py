"""One interface to a dense matrix, a sparse one, and an operator that only gives products."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from sparsesweep.core.arrays import (
    MAX_ENTRIES,
    Floats,
    Indices,
    check_matrix_shape,
    is_sparse_type,
    numeric_array,
)

MatrixLike = Any  # array-like, SciPy-sparse, or with `shape`, `matvec` and `rmatvec`
Array = Any  # float64 or complex128

_ADJOINT_ERROR = 1e-4  # a wrong scale or a missing conjugate is far larger, and float32 smaller
_FEWEST_PROBES, _PROBES = 2, 16  # all of them give a column's length to about a sixth
_FEW_COLUMNS, _UNPACKED = 8, 10**6  # up to so many multiplications, OpenBLAS copies no matrix
_CHANCE = 1.1  # times the spread that the probes would give to equal lengths
_RARE = 1e-2  # two probes give so small a least sum, for equal lengths, with this probability


class LinearMap(ABC):
    """Φ, real or complex. It acts on a vector, or on each column of a matrix."""

    shape: tuple[int, int]
    is_complex: bool

    def times(self, x: Array) -> Array:
        """Return Φx."""
        return self._by_parts(self._times, x)

    def adjoint_times(self, p: Array) -> Array:
        """Return Φᴴp."""
        return self._by_parts(self._adjoint_times, p)

    @abstractmethod
    def columns(self, J: Indices) -> LinearMap:
        """Return Φ_J, for distinct indices J."""

    @abstractmethod
    def dense(self) -> Array:
        """Return Φ as an array, which may be the one that it was made from."""

    @abstractmethod
    def scaled(self, rows: Floats | None = None, columns: Floats | None = None) -> LinearMap:
        """Return diag(rows)·Φ·diag(columns)."""

    @functools.cached_property
    def lengths(self) -> Floats:
        """The Euclidean lengths of the columns; for an operator, estimates."""
        return np.sqrt(self.squares(axis=0))

    @abstractmethod
    def squares(self, axis: int) -> Floats:
        """Return the sums of |Φ_ij|² along an axis; for an operator, estimates."""

    @abstractmethod
    def _times(self, x: Array) -> Array: ...

    @abstractmethod
    def _adjoint_times(self, p: Array) -> Array: ...

    def _by_parts(self, product: Callable[[Array], Array], u: Array) -> Array:
        """A real matrix would be copied to a complex one, and a real operator may drop a part."""
        if self.is_complex or u.dtype.kind != "c":
            return product(u)
        return product(np.ascontiguousarray(u.real)) + 1j * product(np.ascontiguousarray(u.imag))


class Stored(LinearMap):
    """A NumPy array or a `csc_array`."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.shape, self.is_complex = matrix, matrix.shape, matrix.dtype.kind == "c"
        self.is_dense, self._transpose = isinstance(matrix, np.ndarray), matrix.T

    def columns(self, J: Indices) -> Stored:
        by_rows = self.is_dense and self.matrix.flags.c_contiguous
        return Stored(self.matrix.take(J, axis=1) if by_rows else self.matrix[:, J])

    def dense(self) -> Array:
        return self.matrix if self.is_dense else numeric_array(self.matrix, "Phi", True)

    def scaled(self, rows: Floats | None = None, columns: Floats | None = None) -> Stored:
        matrix = self.matrix if rows is None else self.matrix * rows[:, None]
        matrix = matrix if columns is None else matrix * columns
        return Stored(matrix if self.is_dense else matrix.tocsc())

    def squares(self, axis: int) -> Floats:
        if not self.is_dense:
            arrays = np.abs(self.matrix.data) ** 2, self.matrix.indices, self.matrix.indptr
            return np.asarray(type(self.matrix)(arrays, self.shape).sum(axis=axis))
        by_rows = self.matrix.flags.c_contiguous
        parts = (self.matrix if by_rows else self._transpose).view(float)
        if axis == by_rows:
            return np.asarray(np.vecdot(parts, parts))
        squares: Floats = np.einsum("ij,ij->j", parts, parts)
        return squares[::2] + squares[1::2] if self.is_complex else squares

    def _times(self, x: Array) -> Array:
        return _thin_product(self.matrix, x) if self.is_dense and x.ndim > 1 else self.matrix @ x

    def _adjoint_times(self, p: Array) -> Array:
        p = p.conj() if self.is_complex else p
        thin = self.is_dense and p.ndim > 1
        image = _thin_product(self._transpose, p) if thin else self._transpose @ p
        return image.conj() if self.is_complex else image


def _thin_product(A: Array, X: Array) -> Array:
    """Return AX. For a few columns BLAS is quicker with them as rows, and on pieces of A."""
    pieces = 1 + A.size * X.shape[1] // _UNPACKED if X.shape[1] <= _FEW_COLUMNS else 1
    if A.flags.c_contiguous:
        return np.hstack([X.T @ rows.T for rows in np.array_split(A, pieces)]).T
    parts = zip(np.array_split(X.T, pieces, axis=1), np.array_split(A.T, pieces), strict=True)
    return functools.reduce(np.add, (some @ columns for some, columns in parts)).T


class Operator(LinearMap):
    """Products alone, with the columns `chosen` of something that has `matvec` and `rmatvec`."""

    def __init__(self, operator: Any, is_complex: bool, chosen: Indices | None = None) -> None:
        self.operator, self.is_complex, self.chosen = operator, is_complex, chosen
        self._type = complex if is_complex else float
        m, self._width = map(int, operator.shape)
        self.shape = m, self._width if chosen is None else len(chosen)

    def columns(self, J: Indices) -> Operator:
        return Operator(
            self.operator, self.is_complex, J if self.chosen is None else self.chosen[J]
        )

    def dense(self) -> Array:
        (m, n), kind = self.shape, self._type
        if m * n > MAX_ENTRIES:
            raise ValueError(f"Phi has {m * n:,} entries; the limit is {MAX_ENTRIES:,}")
        matrix = np.empty((m, n), kind)
        for i in range(min(m, n)):
            if m < n:
                matrix[i] = self._adjoint_times(np.eye(1, m, i, kind)[0]).conj()
            else:
                matrix[:, i] = self._times(np.eye(1, n, i, kind)[0])
        return matrix

    def scaled(self, rows: Floats | None = None, columns: Floats | None = None) -> Operator:
        left, right = (1.0 if factors is None else factors for factors in (rows, columns))
        product = SimpleNamespace(
            shape=self.shape,
            matvec=lambda x: left * self._times(right * x),
            rmatvec=lambda p: right * self._adjoint_times(left * p),
        )
        return Operator(product, self.is_complex)

    def squares(self, axis: int) -> Floats:
        rng, product = np.random.default_rng(0), self._times if axis else self._adjoint_times
        total = np.zeros(self.shape[1 - axis])
        for probes in range(1, _PROBES + 1):
            total += np.abs(product(rng.standard_normal(self.shape[axis]))) ** 2
            # Where chance alone explains the spread, the mean is the better estimate of each.
            mean = total.mean()
            even = total.std() <= _CHANCE * math.sqrt(2 / probes) * mean
            if even and probes >= _FEWEST_PROBES and total.min() > _RARE * mean / len(total):
                return np.full(len(total), mean / probes)
        return total / _PROBES

    def _times(self, x: Array) -> Array:
        """Users' functions mostly expect one flat vector, and may reuse or overwrite arrays."""
        if x.ndim == 2:
            return np.column_stack([self._times(column) for column in x.T])
        if self.chosen is None:
            full = x.astype(self._type)
        else:
            full = np.zeros(self._width, self._type)
            full[self.chosen] = x
        return np.array(self.operator.matvec(full), self._type).ravel()

    def _adjoint_times(self, p: Array) -> Array:
        if p.ndim == 2:
            return np.column_stack([self._adjoint_times(column) for column in p.T])
        image = np.asarray(self.operator.rmatvec(p.astype(self._type)), self._type).ravel()
        return image.copy() if self.chosen is None else image[self.chosen]


def is_operator(value: object) -> bool:
    return hasattr(value, "matvec") and hasattr(value, "shape")


def linear_map(value: MatrixLike, name: str, finite: bool = True) -> LinearMap:
    """Check a real or complex matrix or operator, and leave it as sparse as it is.

    Unless `finite`, the caller must look for NaN and inf in a dense matrix, on a pass of its own.
    """
    if isinstance(value, LinearMap):
        return value
    if is_operator(value):
        check_matrix_shape(tuple(value.shape), name)
        return _checked_operator(value, name)
    if is_sparse_type(type(value)):
        import scipy.sparse

        check_matrix_shape(value.shape, name)
        sparse = scipy.sparse.csc_array(value)
        sparse.data = numeric_array(sparse.data, name, allow_complex=True)
        if not sparse.has_canonical_format:
            (sparse := sparse.copy()).sum_duplicates()  # it shared its arrays with the user's
        return Stored(sparse)
    array = numeric_array(value, name, allow_complex=True, finite=finite)
    check_matrix_shape(array.shape, name)
    # A product with a strided view would copy it each time.
    return Stored(array if array.flags.forc else array.copy("K"))


def _checked_operator(operator: Any, name: str) -> Operator:
    """Try it on random vectors, since every proof rests on `rmatvec` being the adjoint."""
    rng, (m, n) = np.random.default_rng(0), operator.shape
    x, p = rng.standard_normal(n), rng.standard_normal(m)
    # SciPy's operators say float64 unless told otherwise, whatever they return.
    is_complex = np.dtype(getattr(operator, "dtype", float)).kind == "c"
    if is_complex or np.iscomplexobj(operator.matvec(x.copy())):
        is_complex, x, p = True, x + 1j * rng.standard_normal(n), p + 1j * rng.standard_normal(m)
    try:
        image, back = np.ravel(operator.matvec(x.copy())).copy(), operator.rmatvec(p.copy())
    except (NotImplementedError, AttributeError) as error:
        raise ValueError(f"{name} needs rmatvec, the product with its adjoint: {error}") from error
    if not (np.isfinite(image).all() and np.isfinite(back).all()):
        raise ValueError(f"{name} returns NaN or inf")
    forward, backward = np.vdot(p, image), np.vdot(back, x)
    typical = np.linalg.norm(image) * np.linalg.norm(p) / math.sqrt(m)
    if abs(forward - backward) > _ADJOINT_ERROR * typical:
        raise ValueError(
            f"the rmatvec of {name} is not the adjoint of its matvec: for random x and p, "
            f"⟨p, Φx⟩ = {forward:.6g} but ⟨Φᴴp, x⟩ = {backward:.6g}. Check its scale (an FFT "
            'needs norm="ortho"), the complex conjugate, and that it keeps imaginary parts'
        )
    return Operator(operator, is_complex)
