"""A few of many atoms, their Gram matrix, and the exact lasso on them alone."""

from typing import Any

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.active_set import UNPROVED, Limits, solve
from sparsesweep.dictionary.lasso.guess import copy_block, invert
from sparsesweep.dictionary.lasso.memory import Scratch, allocate, padded_width, workspace
from sparsesweep.dictionary.lasso.simd import row
from sparsesweep.dictionary.lasso.slopes import Bounds

Matrix = Any  # a float64 array, dense or SciPy-sparse

_LONG_GUESS = 200  # from this many atoms on, LAPACK inverts faster than one atom at a time


def dense(array: Matrix) -> Floats:
    full: Floats = array if isinstance(array, np.ndarray) else array.toarray()
    return full


class WorkingSet:
    """`rows` are the `chosen` rows of `atoms`, which is Φᵀ; `gram` is padded for the kernels."""

    def __init__(self, atoms: Matrix) -> None:
        self.atoms, self.chosen = atoms, np.empty(0, np.intp)
        self.rows, self.gram = atoms[:0], np.empty((0, 0))

    def choose(self, wanted: Indices) -> None:
        """Hold these atoms from now on. Only the products with new ones are computed."""
        staying, self.chosen = _staying_first(self.chosen, wanted, self.atoms.shape[0])
        self.rows = self.atoms[self.chosen]

        old, new = slice(len(staying)), slice(len(staying), len(wanted))
        gram, arrivals = np.zeros((padded_width(len(wanted)),) * 2), self.rows[new]
        if len(staying):
            copy_block(self.gram, staying, out=gram)
            gram[new, old] = overlaps = dense(arrivals @ self.rows[old].T)
            gram[old, new] = overlaps.T
        gram[new, new] = dense(arrivals @ arrivals.T)
        self.gram = gram

    def solve(self, correlations: Floats, bounds: Bounds, guess: Floats) -> Floats | None:
        """The active-set method from the signs of `guess`; None if its answer stays unproved."""
        rank, a = min(self.rows.shape), guess.copy()
        memory = allocate(len(self.gram), rank, guessed=0)
        memory.correlations[0, : len(a)] = correlations
        support, inverted = (
            (-np.abs(a) / bounds.units).argsort()[: min(rank, np.count_nonzero(a))],
            0,
        )
        if len(support) >= _LONG_GUESS:
            support = invert(self.gram, support, out=memory.inverse)
            inverted = len(support)
        solved = _solve_in_place(self.gram, rank, tuple(memory), support, inverted, a, *bounds)
        return a if solved else None


@compiled
def _staying_first(chosen: Indices, wanted: Indices, n: int) -> tuple[Indices, Indices]:
    """Return the places in `chosen` of the wanted atoms, and those atoms followed by the others."""
    is_new, staying, atoms = np.zeros(n, np.bool_), np.empty_like(chosen), np.empty_like(wanted)
    for j in wanted:
        is_new[j] = True
    kept = 0
    for place, j in enumerate(chosen):
        if is_new[j]:
            staying[kept], atoms[kept], is_new[j] = place, j, False
            kept += 1
    end = kept
    for j in range(n):
        if is_new[j]:
            atoms[end] = j
            end += 1
    return staying[:kept], atoms


@compiled
def _solve_in_place(
    gram: Floats,
    rank: int,
    arrays: tuple[Any, ...],
    support: Indices,
    inverted: int,
    a: Floats,
    each: Floats,
    nonnegative: bool,
    units: Floats,
) -> bool:
    memory = Scratch(*arrays)  # numba is slow to recognise a named tuple as an argument
    s = workspace(gram, rank, memory)
    for i in range(len(support)):
        s.atoms[i], s.signs[i] = support[i], np.copysign(1.0, a[support[i]])
    limits = Limits(False, 0.0, row(each, 0), row(units, 0), len(a), nonnegative)
    k = solve(s, inverted, len(support), row(memory.correlations, 0), limits)
    a[:] = 0
    for i in range(k):
        a[s.atoms[i]] = s.a[i]
    return bool(k != UNPROVED)
