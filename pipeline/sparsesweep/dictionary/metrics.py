"""How close a dictionary or a code is to the truth."""

from __future__ import annotations

import numpy as np
import scipy.optimize
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, Mask, matrix, real_array
from sparsesweep.dictionary.checks import same_shape


def _match(D: ArrayLike, D0: ArrayLike) -> tuple[Floats, Floats, Indices, Floats]:
    D, D0 = matrix(D, "D"), matrix(D0, "D0")
    same_shape(D, D0)
    products = D0.T @ D
    reference, order = scipy.optimize.linear_sum_assignment(np.abs(products), maximize=True)
    return D, D0, order, np.where(products[reference, order] < 0, -1.0, 1.0)


def align(D: ArrayLike, D0: ArrayLike) -> Floats:
    """Return the m×p dictionary D with its atoms reordered and negated to lie nearest to D0.

    >>> ss.dictionary.align([[0.6, -0.8], [0.8, 0.6]], np.eye(2)).tolist()
    [[0.8, 0.6], [-0.6, 0.8]]
    """
    D, _, order, signs = _match(D, D0)
    return D[:, order] * signs


def dictionary_distance(D: ArrayLike, D0: ArrayLike) -> float:
    """Return the least ‖D·Π·S − D0‖_F over permutations Π and signs S; both are m×p.

    >>> ss.dictionary_distance([[0, -1], [1, 0]], np.eye(2))
    0.0
    """
    return float(np.linalg.norm(align(D, D0) - matrix(D0, "D0")))


def recovered_share(D: ArrayLike, D0: ArrayLike, min_cosine: float = 0.95) -> float:
    """Return the share of D0's atoms that each have an atom of D of their own this close.

    D may have more or fewer atoms than D0.

    >>> ss.dictionary.recovered_share([[1, 0.6], [0, 0.8]], np.eye(2))
    0.5
    """
    D, D0 = matrix(D, "D"), matrix(D0, "D0")
    if len(D) != len(D0):
        raise ValueError(f"D has {len(D)} rows but D0 has {len(D0)}")
    if not 0 < min_cosine <= 1:
        raise ValueError(f"min_cosine must be above 0 and at most 1, not {min_cosine!r}")
    lengths = np.outer(np.linalg.norm(D0, axis=0), np.linalg.norm(D, axis=0))
    close = np.abs(D0.T @ D) > (min_cosine - 1e-14) * lengths
    return float(
        close[scipy.optimize.linear_sum_assignment(close, maximize=True)].sum() / len(close)
    )


def sign_recovery(codes: ArrayLike, truth: ArrayLike) -> Mask:
    """For each column of two p×n arrays, dense or sparse: do all their signs agree, zeros too?

    >>> ss.dictionary.sign_recovery([[2, -1], [0, 0]], [[1, 1], [0, 0]])
    array([ True, False])
    """
    return _agree(codes, truth, signed=True)


def support_recovery(codes: ArrayLike, truth: ArrayLike) -> Mask:
    """For each column of two p×n arrays, dense or sparse: are their supports the same?

    >>> ss.dictionary.support_recovery([[-2, 1], [0, 3]], [[1, 1], [0, 0]])
    array([ True, False])
    """
    return _agree(codes, truth, signed=False)


def _agree(codes: ArrayLike, truth: ArrayLike, signed: bool) -> Mask:
    patterns = []
    for value, name in (codes, "codes"), (truth, "truth"):
        given = value if scipy.sparse.issparse(value) else matrix(value, name)
        array = scipy.sparse.csc_array(given, copy=True)
        array.data = real_array(array.data, name)
        patterns.append(array.sign() if signed else abs(array.sign()))
    first, second = patterns
    if first.shape != second.shape:
        raise ValueError(f"codes has shape {first.shape} but truth has shape {second.shape}")
    agree: Mask = (first != second).sum(axis=0) == 0
    return agree
