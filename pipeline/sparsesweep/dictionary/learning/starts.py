"""The dictionaries that learning starts from."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix
from sparsesweep.dictionary.learning.objective import retract
from sparsesweep.models.dictionaries import normalise, random_directions

_LEAST_SQUARE = 1e-300  # of a signal's length; below it, underflow would spoil the atom


def given_start(init: ArrayLike, shape: tuple[int, int], rng: Generator) -> Floats:
    """Return `init` with unit atoms, and random directions in place of zero ones."""
    D = matrix(init, "init").copy()
    if D.shape != shape:
        raise ValueError(f"init must have shape {shape}, rows of X by n_atoms, not {D.shape}")
    zero = ~D.any(axis=0)
    D[:, zero] = random_directions(rng, zero.sum(), len(D)).T
    return normalise(D)


def random_signals(X: Floats, p: int, rng: Generator) -> Floats:
    """Return p of the signals as atoms, and random directions where too few are non-zero."""
    m, n = X.shape
    D = random_directions(rng, p, m).T
    drawn = X[:, rng.choice(n, min(n, 2 * p), replace=False)]
    drawn = drawn[:, np.einsum("ij,ij->j", drawn, drawn) > _LEAST_SQUARE][:, :p]
    D[:, : drawn.shape[1]] = retract(drawn)
    return D
