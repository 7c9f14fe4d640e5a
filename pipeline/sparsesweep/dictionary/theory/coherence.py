"""Cumulative coherence, restricted isometry constants and frame bounds of a dictionary."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, count, matrix
from sparsesweep.dictionary.checks import unit_atoms

MAX_SUPPORTS = 200_000
BLOCK_ENTRIES = 2**18  # of the k×k blocks that are held at once


@dataclass(frozen=True)
class Isometry:
    """(1 − lower)‖a‖₂² ≤ ‖Da‖₂² ≤ (1 + upper)‖a‖₂² for k-sparse a; the least such if `exact`."""

    lower: float
    upper: float
    exact: bool


def cumulative_coherence(D: ArrayLike, k: int) -> float:
    """Return μ_k: the largest sum of |d_iᵀd_j| over k atoms i other than j, for 0 ≤ k < p.

    >>> round(ss.dictionary.cumulative_coherence([[1, 0, 0.6], [0, 1, 0.8]], k=2), 6)
    1.4
    """
    D = unit_atoms(D, "D")
    p = D.shape[1]
    k = count(k, "k", 0, p - 1)
    overlaps = np.abs(D.T @ D)
    np.fill_diagonal(overlaps, 0)
    return float(np.sort(overlaps)[:, p - k :].sum(axis=1).max())


def all_supports(p: int, k: int) -> Iterator[Indices]:
    """Yield every k-subset of range(p), as the rows of arrays of moderate size."""
    subsets = itertools.combinations(range(p), k)
    while batch := list(itertools.islice(subsets, max(1, BLOCK_ENTRIES // k**2))):
        yield np.array(batch)


def blocks(square: Floats, supports: Indices) -> Floats:
    """Return square[J][:, J] for each row J of `supports`."""
    return square[supports[:, :, None], supports[:, None, :]]


def rip_constants(D: ArrayLike, k: int, max_supports: int = MAX_SUPPORTS) -> Isometry:
    """Return δ⁻ and δ⁺ of order k: exact up to `max_supports` supports, else upper bounds.

    >>> ss.dictionary.rip_constants([[1, 0, 0.6], [0, 1, 0.8]], k=2)
    Isometry(lower=0.8, upper=0.8, exact=True)
    """
    D = unit_atoms(D, "D")
    p, gram = D.shape[1], D.T @ D
    k = count(k, "k", most=p)
    bound = cumulative_coherence(D, k - 1)
    if k <= 2:
        return Isometry(bound, bound, exact=True)
    exact = math.comb(p, k) <= max_supports
    lower = upper = 0.0
    for G in (blocks(gram, J) for J in all_supports(p, k)) if exact else [gram]:
        eigenvalues = np.linalg.eigvalsh(G)
        lower, upper = max(lower, 1 - eigenvalues.min()), max(upper, eigenvalues.max() - 1)
    return Isometry(float(min(lower, bound, 1)), float(min(upper, bound)), exact)


def frame_bound(D: ArrayLike) -> float:
    """Return A = λ_min(DDᵀ), which is 0 unless the atoms span the space.

    >>> round(ss.dictionary.frame_bound(np.diag([2, 3])), 6)
    4.0
    """
    D = matrix(D, "D")
    return float(np.linalg.norm(D, -2) ** 2) if np.linalg.matrix_rank(D) == len(D) else 0.0
