"""Structured matrices whose products take O(n log n) operations and O(n) memory."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod

import numpy as np
import scipy.fft
import scipy.linalg
from scipy.sparse.linalg import LinearOperator

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.operators import Array

_HADAMARD_FACTOR = 16  # the order of the Kronecker factors, each applied as one matrix product


class Transform(LinearOperator, ABC):  # type: ignore[misc]
    """A SciPy `LinearOperator` that can also write itself out."""

    @abstractmethod
    def toarray(self) -> Array:
        """Return the dense matrix."""

    @abstractmethod
    def _matvec(self, x: Array) -> Array:
        """Φx, for a vector or for each column of a matrix."""

    @abstractmethod
    def _rmatvec(self, p: Array) -> Array:
        """Φᴴp, likewise."""

    def _matmat(self, X: Array) -> Array:
        return self._matvec(X)

    def _rmatmat(self, P: Array) -> Array:
        return self._rmatvec(P)


class _SomeRows(Transform):
    """The distinct `rows` of an n×n matrix."""

    def __init__(self, rows: Indices, n: int, dtype: type = float) -> None:
        super().__init__(dtype, (len(rows), n))
        self.rows, self.n = rows, n

    def _zero_filled(self, p: Array) -> Array:
        full = np.zeros((self.n, *p.shape[1:]), np.result_type(p, self.dtype))
        full[self.rows] = p
        return full


class PartialDCT(_SomeRows):
    """Rows of the orthonormal DCT-II matrix."""

    def toarray(self) -> Array:
        rows, n = self.rows[:, None], self.n
        phase = rows * (2 * np.arange(n) + 1) % (4 * n)  # reduced exactly, before rounding
        return np.sqrt(np.where(rows == 0, 1, 2) / n) * np.cos(np.pi * phase / (2 * n))

    def _matvec(self, x: Array) -> Array:
        return scipy.fft.dct(x, axis=0, norm="ortho")[self.rows]

    def _rmatvec(self, p: Array) -> Array:
        return scipy.fft.idct(self._zero_filled(p), axis=0, norm="ortho", overwrite_x=True)


class PartialFourier(_SomeRows):
    """Rows of the unitary DFT matrix, whose entry (i, j) is exp(−2πi·ij/n)/√n."""

    def __init__(self, rows: Indices, n: int) -> None:
        super().__init__(rows, n, complex)

    def toarray(self) -> Array:
        j = np.arange(self.n)
        roots = np.exp(-2j * np.pi * j / self.n) / np.sqrt(self.n)
        return roots[self.rows[:, None] * j % self.n]

    def _matvec(self, x: Array) -> Array:
        return scipy.fft.fft(x, axis=0, norm="ortho")[self.rows]

    def _rmatvec(self, p: Array) -> Array:
        return scipy.fft.ifft(self._zero_filled(p), axis=0, norm="ortho", overwrite_x=True)


class PartialHadamard(_SomeRows):
    """Rows of Sylvester's ±1 matrix, which is symmetric."""

    def toarray(self) -> Array:
        return np.where(np.bitwise_count(self.rows[:, None] & np.arange(self.n)) % 2, -1.0, 1.0)

    def _matvec(self, x: Array) -> Array:
        return _hadamard_transform(x)[self.rows]

    def _rmatvec(self, p: Array) -> Array:
        return _hadamard_transform(self._zero_filled(p))


class PartialConvolution(_SomeRows):
    """Rows of the circulant matrix whose first column is `kernel`."""

    def __init__(self, rows: Indices, kernel: Floats) -> None:
        super().__init__(rows, len(kernel))
        self.kernel, self._spectrum = kernel, scipy.fft.rfft(kernel)

    def toarray(self) -> Array:
        return self.kernel[self.rows[:, None] - np.arange(self.n)]

    def _matvec(self, x: Array) -> Array:
        return _filtered(x, self._spectrum)[self.rows]

    def _rmatvec(self, p: Array) -> Array:
        return _filtered(self._zero_filled(p), self._spectrum.conj())


class DiracDCT(Transform):
    """The m×m identity, beside the first n − m vectors of the orthonormal DCT-II basis."""

    def __init__(self, m: int, n: int) -> None:
        super().__init__(float, (m, n))
        self._cosines = PartialDCT(np.arange(n - m), m)

    def toarray(self) -> Array:
        return np.hstack([np.eye(self.shape[0]), self._cosines.toarray().T])

    def _matvec(self, x: Array) -> Array:
        spikes, waves = np.split(x, [self.shape[0]])
        return spikes + self._cosines._rmatvec(waves)

    def _rmatvec(self, p: Array) -> Array:
        return np.concatenate([p, self._cosines._matvec(p)])


def _filtered(x: Array, spectrum: Array) -> Array:
    if np.iscomplexobj(x):
        return _filtered(x.real, spectrum) + 1j * _filtered(x.imag, spectrum)
    return scipy.fft.irfft(scipy.fft.rfft(x.T) * spectrum, len(x), overwrite_x=True).T


def _hadamard_transform(x: Array) -> Array:
    """H is a Kronecker product. Each factor acts on the first axis, which then goes last."""
    shape, remaining = x.shape, len(x)
    while remaining > 1:
        order = min(remaining, _HADAMARD_FACTOR)
        x, remaining = x.reshape(order, -1).T @ _hadamard(order), remaining // order
    return x.reshape(shape[::-1]).T


@functools.cache
def _hadamard(order: int) -> Floats:
    return np.asarray(scipy.linalg.hadamard(order), float)
