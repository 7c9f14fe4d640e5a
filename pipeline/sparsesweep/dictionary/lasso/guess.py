"""A start for the active-set method, which alone would reach a long support one atom at a time.

Nothing here is trusted: a bad guess costs time, and cannot make an answer wrong.
"""

import numpy as np
from scipy.linalg import lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.active_set import WORTH_GUESSING
from sparsesweep.dictionary.lasso.simd import inlined

_OVERRELAXATION = 1.4  # any factor below 2 lowers the cost


@inlined
def coordinate_step(a: float, slope: float, step: float, lam: float, nonnegative: bool) -> float:
    """What one step of coordinate descent adds to a coefficient."""
    moved, threshold = a + step * slope, step * lam
    if moved > threshold:
        return step * (slope - lam)
    return step * (slope + lam) if moved < -threshold and not nonnegative else -a


@compiled
def relax(
    gram: Floats,
    slopes: Floats,
    a: Floats,
    each: Floats,
    nonnegative: bool,
    units: Floats,
    aim: float,
    sweeps: int,
) -> bool:
    """Coordinate descent on `a` and its slopes. Return whether it came within `aim` of optimal."""
    for _ in range(sweeps):
        error = 0.0
        for j in range(len(a)):
            step = _OVERRELAXATION * units[j] ** 2
            change = coordinate_step(a[j], slopes[j], step, each[j], nonnegative)
            if change != 0:
                a[j] += change
                for i in range(len(a)):
                    slopes[i] -= change * gram[j, i]
                error = max(error, abs(change) / units[j])
        if error <= _OVERRELAXATION * aim:
            return True
    return False


@compiled
def copy_block(square: Floats, chosen: Indices, out: Floats) -> None:
    """Write square[chosen][:, chosen] into the corner of `out`."""
    for i in range(len(chosen)):
        for j in range(len(chosen)):
            out[i, j] = square[chosen[i], chosen[j]]


def invert(gram: Floats, atoms: Indices, out: Floats) -> Indices:
    """Return an independent subset S of the atoms, and write G_SS⁻¹ into the corner of `out`."""
    cosines, lengths = np.empty((len(atoms), len(atoms))), np.sqrt(gram.diagonal()[atoms])
    copy_block(gram, atoms, out=cosines)
    cosines /= lengths
    cosines /= lengths[:, None]
    factor, order, k, _ = lapack.dpstrf(cosines.T, WORTH_GUESSING, lower=True, overwrite_a=True)
    kept: Indices = order[:k] - 1
    if k:  # none is kept if the products have overflowed
        inverse, _ = lapack.dpotri(factor[:k, :k], lower=True, overwrite_c=True)
        _mirror(inverse.T, 1 / lengths[kept], out)
    return atoms[kept]


@compiled
def _mirror(upper: Floats, scales: Floats, out: Floats) -> None:
    """Write the symmetric matrix that has this upper triangle, scaled on both sides."""
    for i in range(len(scales)):
        for j in range(i, len(scales)):
            out[i, j] = out[j, i] = scales[i] * upper[i, j] * scales[j]
