"""Sparse coding, and the costs f, F and φ."""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from sparsesweep.core.arrays import Floats, positive, real_array
from sparsesweep.core.operators import Stored
from sparsesweep.dictionary.checks import dictionary_and_signals
from sparsesweep.dictionary.lasso.active_set import KKT_TOLERANCE
from sparsesweep.dictionary.lasso.batches import Coder, as_rows, batch_slices, map_batches
from sparsesweep.dictionary.lasso.fallback import kkt_residual, unproved
from sparsesweep.dictionary.lasso.rounds import Rounds
from sparsesweep.dictionary.lasso.signal_loops import Codes, scatter
from sparsesweep.models.dictionaries import MAX_ATOMS

_ATOMS_PER_SIGNAL = 128  # with more, a working set for each signal beats one Gram matrix for all


def sparse_code(
    D: ArrayLike, X: ArrayLike, lam: float, *, sparse: bool = False
) -> Floats | csc_array:
    """Minimise ½‖x − Da‖₂² + λ‖a‖₁ over a, for each column x of X.

    D is m×p and X is m×n. The codes are a p×n array with exact zeros, or a SciPy `csc_array` if
    `sparse`; a flat X gives a flat code. Each meets the optimality conditions to
    1e-10·max(λ, ‖Dᵀx‖∞), and one that does not raises UnprovedError.

    >>> ss.sparse_code(np.eye(3), [2.0, -1.0, 0.25], lam=0.5)
    array([ 1.5, -0.5,  0. ])
    """
    given = X
    D, X = dictionary_and_signals(D, X, most_atoms=math.inf)
    lam, p, n = positive(lam, "lam"), D.shape[1], X.shape[1]
    needs_no_gram = p > MAX_ATOMS or p >= _ATOMS_PER_SIGNAL * (n + 1)
    code_rows = (
        functools.partial(_code_each, Stored(D), lam) if needs_no_gram else Coder(D, lam).code
    )

    def code(batch: slice) -> Codes:
        return code_rows(as_rows(X[:, batch]))

    if sparse:
        return join(list(map_batches(code, batch_slices(n))), p)
    dense = np.zeros((n, p))
    list(map_batches(lambda batch: scatter(code(batch), dense[batch]), batch_slices(n)))
    return dense[0] if n == 1 and np.ndim(given) == 1 else dense.T


def _code_each(D: Stored, lam: float, signals: Floats) -> Codes:
    """Code the rows of `signals` one by one, on working sets."""
    values, atoms = [], []
    for x in signals:
        a = _proved_code(D, x, lam)
        atoms.append(np.flatnonzero(a))
        values.append(a[atoms[-1]])
    starts = np.cumsum([0, *map(len, atoms)])
    return Codes(np.concatenate(values), np.concatenate(atoms, dtype=np.int32), starts)


def _proved_code(D: Stored, x: Floats, lam: float) -> Floats:
    with np.errstate(all="ignore"):
        rounds = Rounds(D, x, np.full(D.shape[1], lam))
        scale = max(lam, np.abs(rounds.slopes.correlations).max())
        for estimate in rounds.estimates():
            error = kkt_residual(estimate.x, estimate.slopes, lam) / scale
            if error <= KKT_TOLERANCE:
                return estimate.x
    raise unproved(error)


def join(batches: list[Codes], p: int) -> csc_array:
    """Return the codes of consecutive batches as one `csc_array` with p rows."""
    all_values, all_atoms, all_starts = zip(*batches, strict=True)
    offsets = np.cumsum([0, *map(len, all_values)])
    ends = [batch[1:] + offset for batch, offset in zip(all_starts, offsets[:-1], strict=True)]
    pointers = np.concatenate([[0], *ends], dtype=np.int32 if offsets[-1] < 2**31 else np.int64)
    arrays = np.concatenate(all_values), np.concatenate(all_atoms), pointers
    return csc_array(arrays, shape=(p, len(pointers) - 1))


def signal_costs(D: ArrayLike, X: ArrayLike, lam: float) -> Floats:
    """Return f_x(D) = min_a ½‖x − Da‖₂² + λ‖a‖₁ for each of the n columns x of X.

    >>> ss.dictionary.signal_costs(np.eye(2), [[2, 0], [0, 0.5]], lam=1)
    array([1.5  , 0.125])
    """
    D, X = dictionary_and_signals(D, X)
    coder = Coder(D, positive(lam, "lam"))

    def costs(batch: slice) -> Floats:
        signals = as_rows(X[:, batch])
        return coder.summarise(signals, coder.code(signals)).costs

    return np.concatenate(list(map_batches(costs, batch_slices(X.shape[1]))))


def cost(D: ArrayLike, X: ArrayLike, lam: float) -> float:
    """Return F_X(D), the mean of f_x(D) over the columns of X.

    >>> ss.dictionary.cost(np.eye(2), [[2, 0], [0, 0.5]], lam=1)
    0.8125
    """
    return float(signal_costs(D, X, lam).mean())


def fixed_sign_code(D: ArrayLike, X: ArrayLike, signs: ArrayLike, lam: float) -> Floats:
    """Return the p×n minimisers of ½‖x − Da‖₂² + λ·sᵀa over the a supported where s is.

    Column i of `signs` is the s of signal i; only the signs of its entries count.

    >>> ss.dictionary.fixed_sign_code(np.eye(2), [2, 3], signs=[-1, 0], lam=0.5).ravel()
    array([2.5, 0. ])
    """
    D, X = dictionary_and_signals(D, X)
    lam, s = positive(lam, "lam"), _sign_matrix(signs, D, X)
    codes, sizes, gram = np.zeros(s.shape), np.count_nonzero(s, axis=0), D.T @ D
    b = D.T @ X - lam * s
    for k in np.unique(sizes[sizes > 0]):
        signals = np.flatnonzero(sizes == k)[:, None]
        J = np.nonzero(s[:, signals[:, 0]].T)[1].reshape(-1, k)
        G = gram[J[:, :, None], J[:, None, :]]
        if (dependent := np.linalg.matrix_rank(G, hermitian=True) < k).any():
            raise ValueError(f"signs selects dependent atoms for signal {signals[dependent][0, 0]}")
        codes[J, signals] = np.linalg.solve(G, b[J, signals][:, :, None])[:, :, 0]
    return codes


def fixed_sign_costs(D: ArrayLike, X: ArrayLike, signs: ArrayLike, lam: float) -> Floats:
    """Return φ_x(D|s), the minimum that `fixed_sign_code` reaches, for each column x of X.

    >>> ss.dictionary.fixed_sign_costs(np.eye(2), [2, 3], signs=[1, 0], lam=1)
    array([6.])
    """
    D, X = dictionary_and_signals(D, X)
    s = _sign_matrix(signs, D, X)
    a = fixed_sign_code(D, X, s, lam)
    costs: Floats = ((X - D @ a) ** 2).sum(axis=0) / 2 + lam * (s * a).sum(axis=0)
    return costs


def _sign_matrix(signs: ArrayLike, D: Floats, X: Floats) -> Floats:
    s, shape = np.sign(real_array(signs, "signs")), (D.shape[1], X.shape[1])
    if s.ndim == 1:
        s = s[:, None]
    if s.shape != shape:
        raise ValueError(f"signs must have shape {shape}, atoms by signals, not {s.shape}")
    return s
