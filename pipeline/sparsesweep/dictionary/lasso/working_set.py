"""A few of many atoms, their Gram matrix, and the exact lasso on them alone."""

from typing import Any

import numpy as np
import scipy.sparse

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.active_set import UNPROVED, solve
from sparsesweep.dictionary.lasso.guess import copy_block, invert
from sparsesweep.dictionary.lasso.memory import Scratch, allocate, padded_width, workspace
from sparsesweep.dictionary.lasso.simd import row

Matrix = Any  # a float64 array, dense or SciPy-sparse

_LONG_GUESS = 200  # from this many atoms on, LAPACK inverts faster than one atom at a time


def dense(array: Matrix) -> Floats:
    full: Floats = array.toarray() if scipy.sparse.issparse(array) else array
    return full


class WorkingSet:
    """`rows` are the `chosen` rows of `atoms`, which is Φᵀ; `gram` is padded for the kernels."""

    def __init__(self, atoms: Matrix) -> None:
        self.atoms, self.chosen = atoms, np.empty(0, np.intp)
        self.rows, self.gram = atoms[:0], np.empty((0, 0))

    def choose(self, wanted: Indices) -> None:
        """Hold these atoms from now on. Only the products with new ones are computed."""
        is_new = np.zeros(self.atoms.shape[0], bool)
        is_new[wanted] = True
        staying = is_new[self.chosen].nonzero()[0]
        is_new[self.chosen] = False
        self.chosen = np.concatenate([self.chosen[staying], is_new.nonzero()[0]])
        self.rows = self.atoms[self.chosen]

        old, new = slice(len(staying)), slice(len(staying), len(wanted))
        gram, arrivals = np.zeros((padded_width(len(wanted)),) * 2), self.rows[new]
        copy_block(self.gram, staying, out=gram)
        gram[new, old] = overlaps = dense(arrivals @ self.rows[old].T)
        gram[old, new] = overlaps.T
        gram[new, new] = dense(arrivals @ arrivals.T)
        self.gram = gram

    def solve(self, correlations: Floats, lam: float, guess: Floats) -> Floats | None:
        """The active-set method from the signs of `guess`; None if its answer stays unproved."""
        rank, a = min(self.rows.shape), guess.copy()
        memory = allocate(len(self.gram), rank, guessed=0)
        memory.correlations[0, : len(a)] = correlations
        support, inverted = (-np.abs(a)).argsort()[: min(rank, np.count_nonzero(a))], 0
        if len(support) >= _LONG_GUESS:
            support = invert(self.gram, support, out=memory.inverse)
            inverted = len(support)
        return a if _solve_in_place(self.gram, rank, memory, support, inverted, a, lam) else None


@compiled
def _solve_in_place(
    gram: Floats, rank: int, memory: Scratch, support: Indices, inverted: int, a: Floats, lam: float
) -> bool:
    s = workspace(gram, rank, memory)
    for i in range(len(support)):
        s.atoms[i], s.signs[i] = support[i], np.copysign(1.0, a[support[i]])
    k = solve(s, inverted, len(support), row(memory.correlations, 0), lam)
    a[:] = 0
    for i in range(k):
        a[s.atoms[i]] = s.a[i]
    return bool(k != UNPROVED)
