"""Argument checks that the dictionary functions share."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix, real_array
from sparsesweep.models.dictionaries import MAX_ATOMS, normalise

_SINGLE_PRECISION = 1e-5


def _contiguous(value: ArrayLike, name: str) -> Floats:
    """A matrix in C or Fortran order, since a product with a strided view would copy it."""
    array = matrix(value, name)
    return array if array.flags.forc else array.copy("K")


def dense_or_sparse(value: Any, name: str) -> Any:
    """Return a float64 matrix, which is a `csc_array` if `value` is sparse."""
    if not scipy.sparse.issparse(value) or value.ndim != 2 or 0 in value.shape:
        return _contiguous(value, name)
    array = scipy.sparse.csc_array(value, copy=True)
    array.data = real_array(array.data, name)
    return array


def dictionary_and_signals(
    D: ArrayLike, X: ArrayLike, most_atoms: float = MAX_ATOMS
) -> tuple[Floats, Floats]:
    """Return D as m×p and X as m×n; a flat X is one signal."""
    D, X = _contiguous(D, "D"), real_array(X, "X")
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or X.size == 0:
        raise ValueError(f"X must be a non-empty matrix, but its shape is {X.shape}")
    if D.shape[1] > most_atoms:
        raise ValueError(f"the number of atoms in D is {D.shape[1]:,}; the limit is {most_atoms:,}")
    if len(X) != len(D):
        raise ValueError(
            f"X has shape {X.shape} but D has shape {D.shape}: "
            "signals and atoms are columns, so both need the same number of rows"
        )
    return D, X


def same_shape(D: Floats, D0: Floats) -> None:
    if D.shape != D0.shape:
        raise ValueError(f"D has shape {D.shape} but D0 has shape {D0.shape}")


def unit_atoms(D: ArrayLike, name: str) -> Floats:
    """Return D, whose atoms have norm 1 to single precision, with norms of 1 to double."""
    D = matrix(D, name)
    norms = np.linalg.norm(D, axis=0)
    worst = int(np.abs(norms - 1).argmax())
    if abs(norms[worst] - 1) > _SINGLE_PRECISION:
        raise ValueError(
            f"{name} must have unit columns, but column {worst} has norm {norms[worst]:.6g}; "
            "see dictionary.normalise"
        )
    return normalise(D, name)
