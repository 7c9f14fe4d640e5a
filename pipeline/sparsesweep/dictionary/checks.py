"""Argument checks that the dictionary functions share."""

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix, real_array
from sparsesweep.models.dictionaries import MAX_ATOMS, normalise

_SINGLE_PRECISION = 1e-5


def dictionary_and_signals(D: ArrayLike, X: ArrayLike) -> tuple[Floats, Floats]:
    """Return D as m×p and X as m×n; a flat X is one signal."""
    D, X = matrix(D, "D"), real_array(X, "X")
    X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or X.size == 0:
        raise ValueError(f"X must be a non-empty matrix, but its shape is {X.shape}")
    if D.shape[1] > MAX_ATOMS:
        raise ValueError(f"the number of atoms in D is {D.shape[1]:,}; the limit is {MAX_ATOMS:,}")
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
