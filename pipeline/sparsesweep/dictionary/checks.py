"""Argument checks that the dictionary functions share."""

from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import MAX_ENTRIES, Floats, matrix, real_array
from sparsesweep.dictionary.lasso.signal_loops import all_finite
from sparsesweep.models.dictionaries import MAX_ATOMS, normalise


def _is_ready(value: ArrayLike) -> TypeGuard[Floats]:
    """Whether `matrix` would return the value as it is; this is several times quicker."""
    if type(value) is not np.ndarray or value.dtype != np.float64 or value.ndim != 2:
        return False
    flags = value.flags
    usual = flags.forc and flags.behaved and 0 < value.size <= MAX_ENTRIES
    return usual and all_finite(value.ravel("K"))


def dictionary_and_signals(D: ArrayLike, X: ArrayLike) -> tuple[Floats, Floats]:
    """Return D as m×p and X as m×n; a flat X is one signal."""
    D = D if _is_ready(D) else matrix(D, "D")
    X = X if _is_ready(X) else real_array(X, "X")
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
    if abs(norms[worst] - 1) > 1e-5:
        raise ValueError(
            f"{name} must have unit columns, but column {worst} has norm {norms[worst]:.6g}; "
            "see dictionary.normalise"
        )
    return normalise(D, name)
