"""Sparse signals whose supports are nested."""

from __future__ import annotations

import numpy as np

from sparsesweep.core.arrays import Floats, Indices


def signed_permutation(rng: np.random.Generator, n: int) -> tuple[Indices, Floats]:
    """Draw an order of the n positions and a sign for each place in that order."""
    return rng.permutation(n), rng.choice([-1.0, 1.0], n)


def sparse_signal(order: Indices, signs: Floats, k: int) -> Floats:
    """The ±1 signal on the first k positions of `order`, so that supports are nested in k.

    >>> ss.models.sparse_signal(np.array([2, 0, 1]), np.array([1.0, -1.0, 1.0]), 2)
    array([-1.,  0.,  1.])
    """
    if not 0 <= k <= len(order):
        raise ValueError(f"k must lie between 0 and n = {len(order)}, not {k}")
    x0 = np.zeros(len(order))
    x0[order[:k]] = signs[:k]
    return x0
