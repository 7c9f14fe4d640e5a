"""K-SVD and MOD: code by OMP, update the dictionary, replace idle atoms, and repeat."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from sparsesweep.core.arrays import Floats, Indices, count, matrix
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.checks import dictionary_and_signals
from sparsesweep.dictionary.coding import join
from sparsesweep.dictionary.greedy.pursuit import pursue
from sparsesweep.dictionary.greedy.updates import Update, least_squares_update, rank_one_updates
from sparsesweep.dictionary.lasso.batches import Coder, as_rows
from sparsesweep.dictionary.lasso.signal_loops import Atoms, Codes
from sparsesweep.dictionary.learning.objective import retract
from sparsesweep.dictionary.learning.options import GREEDY_ITERATIONS, Stop
from sparsesweep.dictionary.learning.starts import given_start, random_signals
from sparsesweep.models.dictionaries import MAX_ATOMS, Seed, normalise

_DUPLICATE = 0.99  # the cosine between two atoms from which the later one is replaced
_AT_REST = 1e-9  # the largest change of an entry of D in an iteration that counts as none
_FITTED = 1e-24  # a squared error that is rounding, for signals with entries up to 1


@dataclass(frozen=True)
class GreedyFit:
    dictionary: Floats  # m×p, with unit columns
    codes: csc_array  # p×n, by OMP on that dictionary
    cost: float  # the mean of ½‖x − Da‖₂²
    stop_reason: Stop  # "iteration limit" is the usual end: OMP need not lower the cost
    iterations: int
    unused_atoms: Indices  # those that no signal's code uses

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"


def ksvd(
    X: ArrayLike,
    n_atoms: int,
    k: int,
    seed: Seed = 0,
    *,
    init: ArrayLike | None = None,
    max_iterations: int = GREEDY_ITERATIONS,
) -> GreedyFit:
    """Lower ‖X − DA‖_F over D with unit columns and A with k non-zeros a column, by K-SVD.

    X is m×n with signals in columns; D and `init` are m×n_atoms. The default start is a random
    choice of the signals. An iteration codes X by OMP, and then makes each atom and its
    coefficients the best rank-one fit to the residual of the signals that use it. Unused atoms,
    and those at a cosine above 0.99 to an earlier one, give way to the worst fitted signals.
    It ends early, as "converged", only if D stops moving.

    >>> X, _ = ss.dictionary.SignalModel(k=1).draw(np.eye(4), n=200)
    >>> ss.dictionary.recovered_share(ss.dictionary.ksvd(X, 4, k=1).dictionary, np.eye(4))
    1.0
    """
    return _alternate(rank_one_updates, X, n_atoms, k, seed, init, max_iterations)


def mod(
    X: ArrayLike,
    n_atoms: int,
    k: int,
    seed: Seed = 0,
    *,
    init: ArrayLike | None = None,
    max_iterations: int = GREEDY_ITERATIONS,
) -> GreedyFit:
    """Lower ‖X − DA‖_F as `ksvd` does, by the method of optimal directions.

    X is m×n, and D and `init` are m×n_atoms. After OMP has found A, with k non-zeros a column, all
    atoms move at once: D becomes the least-squares fit XAᵀ(AAᵀ)⁻¹, with its columns normalised.

    >>> X, _ = ss.dictionary.SignalModel(k=1).draw(np.eye(4), n=200)
    >>> ss.dictionary.mod(X, 4, k=1).stop_reason
    'converged'
    """
    return _alternate(least_squares_update, X, n_atoms, k, seed, init, max_iterations)


def omp_code(D: ArrayLike, X: ArrayLike, k: int) -> csc_array:
    """Lower ‖x − Da‖₂ over the a with k non-zeros by OMP, for each column x of X.

    D is m×p, with atoms of any length but 0, and X is m×n. The codes are a p×n SciPy `csc_array`.
    A signal gets fewer than k atoms if no further one would help.

    >>> ss.dictionary.omp_code(np.eye(3), [2.0, -1.0, 0.25], k=2).toarray().ravel()
    array([ 2., -1.,  0.])
    """
    D, X = dictionary_and_signals(D, X)
    unit, k = normalise(D), count(k, "k", most=min(D.shape))
    codes = join([pursue(Coder(unit, lam=0.0), as_rows(X), k)], D.shape[1])
    codes.data /= np.einsum("ij,ij->j", unit, D)[codes.indices]
    return codes


def _alternate(
    update: Callable[[Coder, Floats, Codes], Update],
    X: ArrayLike,
    n_atoms: int,
    k: int,
    seed: Seed,
    init: ArrayLike | None,
    max_iterations: int,
) -> GreedyFit:
    X, p = matrix(X, "X"), count(n_atoms, "n_atoms", most=MAX_ATOMS)
    k, limit = count(k, "k", most=min(len(X), p)), count(max_iterations, "max_iterations", 0)
    scale = 2.0 ** (np.frexp(np.abs(X).max())[1] - 1)  # exact, and then no fourth power overflows
    signals, rng = as_rows(X / scale), np.random.default_rng(seed)
    D = random_signals(signals.T, p, rng) if init is None else given_start(init, (len(X), p), rng)

    iterations, at_rest, coder = 0, False, Coder(D, lam=0.0)
    while iterations < limit and not at_rest:
        codes = pursue(coder, signals, k)
        moved, errors = update(coder, signals, codes)
        before, coder = coder.D, Coder(retract(moved), lam=0.0)
        coder = _with_idle_atoms_replaced(coder, codes, signals, errors)
        iterations, at_rest = iterations + 1, bool(np.abs(coder.D - before).max() <= _AT_REST)

    codes = pursue(coder, signals, k)
    cost = float(coder.summarise(signals, codes).costs.mean()) * float(scale) * float(scale)
    reason: Stop = "converged" if at_rest else "iteration limit"
    unused = np.flatnonzero(np.bincount(codes.atoms, minlength=p) == 0)
    return GreedyFit(coder.D, scale * join([codes], p), cost, reason, iterations, unused)


def _with_idle_atoms_replaced(coder: Coder, codes: Codes, signals: Floats, errors: Floats) -> Coder:
    if not len(idle := _idle(coder.gram, codes.atoms, coder.D.shape[1])):
        return coder
    worst = np.argpartition(-errors, min(len(idle), len(errors)) - 1)[: len(idle)]
    worst = worst[np.argsort(-errors[worst])]
    new = retract(signals[worst[errors[worst] > _FITTED]].T)
    every = np.arange(new.shape[1], dtype=np.int32)
    new = np.delete(new, _idle(new.T @ new, every, len(every)), axis=1)
    D = coder.D.copy()
    D[:, idle[: new.shape[1]]] = new
    return Coder(D, lam=0.0)


@compiled
def _idle(gram: Floats, used: Atoms, p: int) -> Indices:
    """Those of p atoms that are not `used`, or are nearly parallel to an earlier one that is."""
    is_used, is_copy = np.zeros(p, np.bool_), np.zeros(p, np.bool_)
    for j in used:
        is_used[j] = True
    idle, size = np.empty(p, np.intp), 0
    for j in range(p):
        for later in range(j + 1, p if is_used[j] else 0):
            is_copy[later] |= abs(gram[j, later]) > _DUPLICATE
        idle[size] = j
        size += is_copy[j] or not is_used[j]
    return idle[:size]
