"""The slopes Φᵀθ of all atoms, without reading all of a dense Φ each time.

Reading Φ from memory is most of an easy lasso's time. So the first pass also keeps a sketch of 16
bits an entry. The sketch proves most slopes to be within their bounds, and Φ gives the others.
That pays only if each atom lies in one piece, so if Φ is in Fortran order.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Stored
from sparsesweep.dictionary.lasso.simd import inlined

Sketch = NDArray[np.uint16]

# The proof rests on these. A sketched slope errs by at most its rounding times ‖φ_j‖‖θ‖.
_SKETCH_ROUNDING = 2.0**-8
_SINGLE_ROUNDING = 2.0**-22  # for each term of a sum, with room to spare
_SHORTEST, _LONGEST = 1e-25, 1e25  # lengths that are well within float32's range


class Bounds(NamedTuple):
    """No slope of a solution exceeds λw_j: in size, or upwards if x must be nonnegative."""

    each: Floats
    nonnegative: bool
    units: Floats  # 1/‖φ_j‖, or 1 for a zero atom


class Slopes:
    """Φ, with the `correlations` Φᵀy and the `lengths` ‖φ_j‖ that a first pass over it gives."""

    def __init__(self, Phi: Stored, y: Floats) -> None:
        self.atoms, self._sketch = Phi.matrix.T, None
        if not Phi.is_dense:
            self.correlations, self.lengths = self.atoms @ y, Phi.lengths
            return
        self.atoms.setflags(write=False)  # of our own view, so that kernels compile once
        if self.atoms.flags.c_contiguous:
            self._sketch = np.empty(self.atoms.shape, np.uint16)
            self.correlations, self.lengths = _pass_by_atoms(self.atoms, y.copy(), self._sketch)
        else:
            self.correlations, self.lengths = _pass_by_rows(self.atoms.T, y.copy())

    def at(self, theta: Floats, x: Floats, bounds: Bounds) -> Floats:
        """Return Φᵀθ, but only roughly where x is 0 and the slope is proved within its bound."""
        if self._sketch is None:
            return np.asarray(self.atoms @ theta)
        each, nonnegative, _ = bounds
        return _screened(self.atoms, self._sketch, self.lengths, theta, x, each, nonnegative)


@inlined
def _shortened(value: float) -> np.uint16:
    """The upper half of a float32. The factor centres the error of cutting off the lower half."""
    single = np.float32(value * (1 + _SKETCH_ROUNDING))
    return np.uint16(single.view(np.uint32) >> np.uint32(16))


@inlined
def _widened(half: int) -> np.float32:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)


@compiled
def _pass_by_atoms(atoms: Floats, y: Floats, sketch: Sketch) -> tuple[Floats, Floats]:
    products, lengths = np.empty(len(atoms)), np.empty(len(atoms))
    for j in range(len(atoms)):
        atom, short, product, square = atoms[j], sketch[j], 0.0, 0.0
        for i in range(len(y)):
            entry = atom[i]
            product += entry * y[i]
            square += entry * entry
            short[i] = _shortened(entry)
        products[j], lengths[j] = product, math.sqrt(square)
    return products, lengths


@compiled
def _pass_by_rows(rows: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Four rows at a time, since storing the sums would otherwise take longer than reading Φ."""
    m, n = rows.shape
    products, squares = np.zeros(n), np.zeros(n)
    for i in range(m % 4):
        for j in range(n):
            products[j] += y[i] * rows[i, j]
            squares[j] += rows[i, j] ** 2
    for i in range(m % 4, m, 4):
        a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        ya, yb, yc, yd = y[i], y[i + 1], y[i + 2], y[i + 3]
        for j in range(n):
            products[j] += ya * a[j] + yb * b[j] + yc * c[j] + yd * d[j]
        for j in range(n):
            squares[j] += a[j] * a[j] + b[j] * b[j] + c[j] * c[j] + d[j] * d[j]
    return products, np.sqrt(squares)


@compiled
def _screened(
    atoms: Floats,
    sketch: Sketch,
    lengths: Floats,
    theta: Floats,
    x: Floats,
    each: Floats,
    nonnegative: bool,
) -> Floats:
    (n, m), square = atoms.shape, 0.0
    for i in range(m):
        square += theta[i] ** 2
    size, direction, slopes = math.sqrt(square), np.empty(m, np.float32), np.empty(n)
    for i in range(m):
        direction[i] = theta[i] / size
    error = (_SKETCH_ROUNDING + _SINGLE_ROUNDING * (m + 2)) * size
    for j in range(n):
        short, rough = sketch[j], np.float32(0)
        for i in range(m):
            rough += _widened(short[i]) * direction[i]
        slope = size * float(rough)
        highest = (slope if nonnegative else abs(slope)) + error * lengths[j]
        in_range = _SHORTEST < lengths[j] < _LONGEST and _SHORTEST < size < _LONGEST
        if not (in_range and x[j] == 0 and highest < each[j]):
            atom, slope = atoms[j], 0.0
            for i in range(m):
                slope += atom[i] * theta[i]
        slopes[j] = slope
    return slopes
