"""Φ as it acts on flat real vectors, whether the data are complex or have many columns."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.operators import Array, LinearMap, Stored
from sparsesweep.recovery.numerics.conditioning import row_factors
from sparsesweep.recovery.numerics.tolerances import DUST


def flat(u: Array, is_complex: bool) -> Floats:
    """Lay out column after column, with the two parts of a complex number side by side."""
    return np.ascontiguousarray(u.T, complex if is_complex else float).ravel().view(float)


@dataclass(frozen=True)
class RealMap:
    """`Phi @ x` and `p @ Phi` work as for a real matrix, which has one block for each channel."""

    source: LinearMap
    channels: int  # the columns of y
    complex_x: bool
    complex_y: bool

    __array_ufunc__ = None  # makes NumPy leave `p @ Phi` to us

    @functools.cached_property
    def shape(self) -> tuple[int, int]:
        m, n = self.source.shape
        return self.channels * m * (1 + self.complex_y), self.channels * n * (1 + self.complex_x)

    def __matmul__(self, x: Floats) -> Floats:
        return flat(self.source.times(self.unflat(x, self.complex_x)), self.complex_y)

    def __rmatmul__(self, p: Floats) -> Floats:
        eta = self.source.adjoint_times(self.unflat(p, self.complex_y))
        return flat(eta if self.complex_x else eta.real, self.complex_x)

    def unflat(self, u: Floats, is_complex: bool) -> Array:
        numbers = u.view(complex) if is_complex else u
        return numbers if self.channels == 1 else numbers.reshape(self.channels, -1).T

    def by_entry(self, of_columns: Array) -> Array:
        """Repeat a value for each entry of x that belongs to its column."""
        return np.concatenate([of_columns.repeat(1 + self.complex_x)] * self.channels)

    def even_rows(self) -> Floats:
        """Return, for each entry of y, the factor that evens out the sizes of the rows."""
        factors = row_factors(np.sqrt(self.source.squares(axis=1)))
        return np.tile(np.repeat(factors, 1 + self.complex_y), self.channels)

    def adjoint_error(self) -> float:
        """Return by how much ⟨p, Φx⟩ and ⟨Φᵀp, x⟩ differ for random x and p, relative."""
        p, x = map(np.random.default_rng(0).standard_normal, self.shape)
        image = self @ x
        return float(abs(p @ image - (p @ self) @ x) / (np.linalg.norm(image) or 1.0))

    def without_dust(self, x: Floats) -> Floats:
        """Return x with zeros for the entries that add no more than rounding errors to Φx."""
        terms = self.lengths * np.abs(x)
        return np.where(terms > DUST * terms.max(), x, 0.0)

    def on_entries(self, entries: Indices) -> Self:
        """Keep the columns of these entries of x, which are sorted and make up whole columns."""
        parts = 1 + self.complex_x
        columns = entries[: len(entries) // self.channels : parts] // parts
        return replace(self, source=self.source.columns(columns))

    @functools.cached_property
    def lengths(self) -> Floats:
        """Of the columns, for each entry of x. A zero is replaced, so that one can divide."""
        lengths = self.source.lengths
        return np.asarray(self.by_entry(np.where(lengths > 0, lengths, lengths.max() or 1.0)))

    @property
    def is_dense(self) -> bool:
        return isinstance(self.source, Stored) and self.source.is_dense

    @functools.cached_property
    def block(self) -> Floats:
        """The dense real matrix of one channel, in either order."""
        matrix = self.source.dense()
        if not self.complex_y:
            return np.asarray(matrix)
        images = np.empty((matrix.shape[1], 1 + self.complex_x, len(matrix)), complex)
        images[:, 0] = matrix.T
        if self.complex_x:
            np.multiply(images[:, 0], 1j, out=images[:, 1])
        return images.reshape(-1, len(matrix)).view(float).T

    def sizes_of_terms(self, u: Floats, adjoint: bool = False) -> Floats:
        """Return |Φ||x|, or |Φ|ᵀ|p|. An operator's columns are taken to be spread evenly."""
        sizes = np.abs(self.unflat(u, self.complex_y if adjoint else self.complex_x))
        if isinstance(self.source, Stored):
            terms = (self._moduli.T if adjoint else self._moduli) @ sizes
        else:
            m = self.source.shape[0]
            entries, ones = self.source.lengths / math.sqrt(m), np.ones(m)
            left, right = (entries, ones) if adjoint else (ones, entries)
            terms = np.multiply.outer(left, right @ sizes)
        return np.repeat(flat(terms, False), 1 + (self.complex_x if adjoint else self.complex_y))

    @functools.cached_property
    def _moduli(self) -> Array:
        assert isinstance(self.source, Stored)
        return abs(self.source.matrix)
