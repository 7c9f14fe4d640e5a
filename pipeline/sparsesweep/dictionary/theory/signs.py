"""Lemma 11: a test that one signal's lasso code has given signs, which solves no lasso."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, Mask, positive, real_array
from sparsesweep.dictionary.checks import dense_or_sparse, dictionary_and_signals
from sparsesweep.dictionary.theory.coherence import BLOCK_ENTRIES, blocks

# Times the condition number of G, this bounds relative rounding errors. It keeps a tie, such as
# an irrepresentability of exactly 1, from passing as a strict inequality.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class SignGuarantee:
    """Lemma 11 for each of n signals. It holds for least_lam < λ < greatest_lam."""

    holds: Mask  # at the λ that was given; False proves nothing
    least_lam: Floats  # infinite if there is no such λ
    greatest_lam: Floats  # 0 if there is none
    irrepresentability: Floats  # ‖D_{Jᶜ}ᵀD_J G⁻¹‖∞, infinite for dependent atoms; must be below 1


def sign_guarantee(D: ArrayLike, X: ArrayLike, signs: ArrayLike, lam: float) -> SignGuarantee:
    """Prove that ½‖x − Da‖₂² + λ‖a‖₁ has one minimiser, with signs s, for each column x of X.

    D is m×p and X is m×n, or flat for one signal. Column i of the p×n `signs`, dense or sparse,
    has the signs s of signal i. With J its support, G = D_JᵀD_J, and P the projection on the
    span of D_J, Lemma 11 asks for

        sign(D_J⁺x − λG⁻¹s) = s   and   ‖D_{Jᶜ}ᵀ(x − Px)‖∞ + λ‖D_{Jᶜ}ᵀD_J G⁻¹‖∞ < λ.

    That is sufficient but not necessary, and assumes nothing about how x was drawn.

    >>> test = ss.dictionary.sign_guarantee(np.eye(3), [2, -1, 0.25], [1, -1, 0], lam=0.5)
    >>> test.holds, test.least_lam.round(6), test.greatest_lam.round(6)
    (array([ True]), array([0.25]), array([1.]))
    """
    D, X = dictionary_and_signals(D, X)
    lam, (m, p), n = positive(lam, "lam"), D.shape, X.shape[1]
    s = _sparse_signs(signs, (p, n))
    gram, sizes = D.T @ D, np.diff(s.indptr)
    found = np.full((3, n), np.inf)
    for k in np.unique(sizes[sizes <= m]):
        alike, step = np.flatnonzero(sizes == k), 1 + BLOCK_ENTRIES // (p * (k + 1))
        for some in np.split(alike, range(step, len(alike), step)):
            entries = s.indptr[some, None] + np.arange(k)
            found[:, some] = _test(D, gram, X[:, some].T, s.indices[entries], s.data[entries])
    least, greatest, irrepresentability = found
    never = least >= greatest
    least[never], greatest[never] = np.inf, 0
    return SignGuarantee((least < lam) & (lam < greatest), least, greatest, irrepresentability)


def _sparse_signs(signs: ArrayLike, shape: tuple[int, int]) -> scipy.sparse.csc_array:
    if np.ndim(signs) == 1:
        signs = real_array(signs, "signs")[:, None]
    s = scipy.sparse.csc_array(dense_or_sparse(signs, "signs")).sign()
    if s.shape != shape:
        raise ValueError(f"signs must have shape {shape}, atoms by signals, not {s.shape}")
    s.eliminate_zeros()
    return s


def _test(D: Floats, gram: Floats, x: Floats, J: Indices, s: Floats) -> Floats:
    """The least λ, the greatest, and the irrepresentability; x, J and s have a signal a row."""
    signal, G = np.arange(len(x))[:, None], blocks(gram, J)
    spectrum = np.linalg.eigvalsh(G)
    smallest, largest = spectrum.min(axis=1, initial=np.inf), spectrum.max(axis=1, initial=0)
    dependent = smallest <= _ROUNDING * largest
    G[dependent], smallest[dependent] = np.eye(J.shape[1]), np.inf
    slack = _ROUNDING * np.maximum(1, largest / smallest)

    inverse, correlations = np.linalg.inv(G), x @ D
    weights = inverse @ gram[J]  # D_J⁺D
    leak = np.abs(correlations - np.einsum("sk,skp->sp", correlations[signal, J], weights))
    spread = np.abs(weights).sum(axis=1)
    leak[signal, J] = spread[signal, J] = 0
    irrepresentability = np.where(dependent, np.inf, spread.max(axis=1))

    # Both conditions are made of inequalities offset > λ·slope.
    fit = s * np.einsum("sij,sj->si", inverse, correlations[signal, J])
    fit -= (slack * np.abs(fit).max(axis=1, initial=0))[:, None]
    shrinkage = s * np.einsum("sij,sj->si", inverse, s)
    largest_leak = leak.max(axis=1) + slack * np.abs(correlations).max(axis=1)
    offset, slope = np.c_[fit, -largest_leak], np.c_[shrinkage, irrepresentability + slack - 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = offset / slope
    least = np.where(slope < 0, ends, 0).max(axis=1, initial=0)
    greatest = np.where(slope > 0, ends, np.inf).min(axis=1)
    least[((slope == 0) & (offset <= 0)).any(axis=1)] = np.inf
    return np.array([least, greatest, irrepresentability])
