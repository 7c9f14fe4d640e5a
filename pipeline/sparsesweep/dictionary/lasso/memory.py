"""The working memory of the active-set method, padded for whole vectors."""

from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.active_set import Workspace
from sparsesweep.dictionary.lasso.fixed_signs import LONGEST_GUESS, SYSTEM_ROW
from sparsesweep.dictionary.lasso.simd import LANES, WIDE_PADDING, inlined, padded, row

TILE = 32  # signals whose correlations stay in the cache together


class Scratch(NamedTuple):
    """The memory behind a `Workspace`, whose raw pointers could not keep it alive."""

    correlations: Floats  # a row for each signal of a tile
    slopes: Floats
    inverse: Floats
    vectors: Floats  # five rows, as long as those of `inverse`
    atoms: Indices
    system: Floats


@compiled
def padded_width(atoms: int) -> int:
    return -(-atoms // WIDE_PADDING) * WIDE_PADDING


@compiled
def allocate(width: int, rank: int, guessed: int) -> Scratch:
    """Room for a Gram matrix of this width, and for guesses of up to `guessed` atoms."""
    stride = (rank // LANES + 1) * LANES
    return Scratch(
        correlations=padded(TILE, width),
        slopes=padded(1, width),
        inverse=padded(stride, stride),
        vectors=padded(5, stride),
        atoms=np.empty(stride, np.intp),
        system=padded(min(rank, guessed, LONGEST_GUESS) + 1, SYSTEM_ROW),
    )


@inlined
def workspace(gram: Floats, rank: int, memory: Scratch) -> Workspace:
    """Pointers into `gram` and `memory`, which the caller must have been given as arguments."""
    s = Workspace(
        gram=row(gram, 0),
        width=len(gram),
        rank=rank,
        inverse=row(memory.inverse, 0),
        stride=len(memory.inverse),
        atoms=row(memory.atoms, 0),
        signs=row(memory.vectors, 0),
        a=row(memory.vectors, 1),
        w=row(memory.vectors, 2),
        minus_one=row(memory.vectors, 3),
        slopes=row(memory.slopes, 0),
        system=row(memory.system, 0),
    )
    s.minus_one[s.stride] = -1.0
    return s
