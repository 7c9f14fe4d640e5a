"""Sparse coding, and the costs f, F and φ."""

import copy
import functools
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, positive, real_array
from sparsesweep.dictionary.checks import dictionary_and_signals
from sparsesweep.dictionary.lasso.batches import BATCH, Coder, as_rows, batch_slices, map_batches
from sparsesweep.dictionary.lasso.signal_loops import Codes, code_from_nothing, scatter


def sparse_code(D: ArrayLike, X: ArrayLike, lam: float, *, sparse: bool = False) -> Any:
    """Minimise ½‖x − Da‖₂² + λ‖a‖₁ over a, for each column x of X.

    D is m×p and X is m×n. The codes are a p×n array with exact zeros, or a SciPy `csc_array` if
    `sparse`; a flat X gives a flat code. Each meets the optimality conditions to
    1e-10·max(λ, ‖Dᵀx‖∞), and one that does not raises ArithmeticError.
    """
    given = X
    D, X = dictionary_and_signals(D, X)
    lam, p, n = positive(lam, "lam"), D.shape[1], X.shape[1]
    dense = None if sparse else np.zeros((n, p))
    codes = Codes(*code_from_nothing(as_rows(D), lam, as_rows(X))) if n <= BATCH else None
    if codes and len(codes.starts):
        if dense is None:
            return join([codes], p)
        scatter(*codes, dense)
    else:  # many signals, or one that needs the fallback
        coder, batches = Coder(D, lam), batch_slices(n)

        def code(batch: slice) -> Codes:
            return coder.code(as_rows(X[:, batch]))

        if dense is None:
            return join(list(map_batches(code, batches)), p)
        list(map_batches(lambda batch: scatter(*code(batch), dense[batch]), batches))
    return dense[0] if n == 1 and np.ndim(given) == 1 else dense.T


def join(batches: list[Codes], p: int) -> Any:
    """Return the codes of consecutive batches as one `csc_array` with p rows."""
    if len(batches) == 1:
        # SciPy's checks would take longer than coding a few hundred short signals.
        ((values, atoms, starts),) = batches
        array = copy.copy(_zero_codes(p, len(starts) - 1))
        array.data, array.indices, array.indptr = values, atoms, starts.astype(np.int32)
        return array
    all_values, all_atoms, all_starts = zip(*batches, strict=True)
    offsets = np.cumsum([0, *map(len, all_values)])
    ends = [batch[1:] + offset for batch, offset in zip(all_starts, offsets[:-1], strict=True)]
    pointers = np.concatenate([[0], *ends], dtype=np.int32 if offsets[-1] < 2**31 else np.int64)
    arrays = np.concatenate(all_values), np.concatenate(all_atoms), pointers
    return scipy.sparse.csc_array(arrays, shape=(p, len(pointers) - 1))


@functools.lru_cache(16)
def _zero_codes(p: int, n: int) -> Any:
    return scipy.sparse.csc_array((p, n))


def signal_costs(D: ArrayLike, X: ArrayLike, lam: float) -> Floats:
    """Return f_x(D) = min_a ½‖x − Da‖₂² + λ‖a‖₁ for each of the n columns x of X."""
    D, X = dictionary_and_signals(D, X)
    coder = Coder(D, positive(lam, "lam"))

    def costs(batch: slice) -> Floats:
        signals = as_rows(X[:, batch])
        return coder.summarise(signals, coder.code(signals)).costs

    return np.concatenate(list(map_batches(costs, batch_slices(X.shape[1]))))


def cost(D: ArrayLike, X: ArrayLike, lam: float) -> float:
    """Return F_X(D), the mean of f_x(D) over the columns of X."""
    return float(signal_costs(D, X, lam).mean())


def fixed_sign_code(D: ArrayLike, X: ArrayLike, signs: ArrayLike, lam: float) -> Floats:
    """Return the p×n minimisers of ½‖x − Da‖₂² + λ·sᵀa over the a supported where s is.

    Column i of `signs` is the s of signal i; only the signs of its entries count.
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
    """Return φ_x(D|s), the minimum that `fixed_sign_code` reaches, for each column x of X."""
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
