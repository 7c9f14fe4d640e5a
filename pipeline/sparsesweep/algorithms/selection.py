"""The sizes of a real or complex vector's entries, and the largest. Ties go to the first."""

import numpy as np

from sparsesweep.core.arrays import Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Array

_ULPS = 4  # by which two loops may round the same modulus differently


@compiled
def squared(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@compiled
def energy(v: Array) -> float:
    """Return ‖v‖²."""
    total = 0.0
    for i in range(len(v)):
        total += squared(v[i])
    return total


@compiled
def _size(value: complex) -> np.int64:
    """The bits of |value|². They sort as it does, and unlike floats' their maxima vectorise."""
    return np.float64(squared(value)).view(np.int64) & (2**63 - 1)


@compiled
def best(v: Array) -> int:
    """Return the index of the largest modulus."""
    top, index = np.int64(0), len(v)
    for j in range(len(v)):
        top = max(top, _size(v[j]))
    for j in range(len(v)):
        index = min(index, j if _size(v[j]) >= top - _ULPS else len(v) - 1)
    return index


@compiled
def largest(v: Array, k: int) -> Indices:
    """Return the sorted indices of the k largest moduli, or of all that are not zero if fewer."""
    sizes = np.empty(len(v), np.int64)
    high = np.int64(0)
    for j in range(len(v)):
        sizes[j] = _size(v[j])
        high = max(high, sizes[j])
    # Bisect for a level with k sizes above it; counting is far quicker than partitioning.
    low, above = np.int64(0), 0  # `above` sizes exceed `high`, and that is at most k
    while low < high and above < k:
        level, count = low + (high - low) // 2, 0
        for j in range(len(v)):
            count += sizes[j] > level
        if count > k:
            low = level + 1
        else:
            high, above = level, count
    ties = k - above if high > 0 else 0
    chosen, count = np.empty(min(k, len(v)), np.intp), 0
    for j in range(len(v)):
        if sizes[j] > high or (ties > 0 and sizes[j] == high):
            ties -= sizes[j] == high
            chosen[count] = j
            count += 1
    return chosen[:count]


@compiled
def hard_threshold(v: Array, k: int) -> Array:
    """Return H(v), which keeps the k largest entries."""
    x = np.zeros(len(v), v.dtype)
    for j in largest(v, k):
        x[j] = v[j]
    return x
