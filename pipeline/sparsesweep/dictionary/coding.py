"""Sparse coding, and the costs f, F and φ."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.arrays import Floats, real_array

from .batches import Coder, as_rows, batch_slices, map_batches
from .checks import dictionary_and_signals, positive
from .kernels import Codes


def sparse_code(D: ArrayLike, X: ArrayLike, lam: float, *, sparse: bool = False) -> Any:
    """Minimise ½‖x − Da‖₂² + λ‖a‖₁ over a, for each column x of X.

    D is m×p and X is m×n. The codes are a p×n array with exact zeros, or a SciPy `csc_array` if
    `sparse`; a flat X gives a flat code. Each meets the optimality conditions to
    1e-10·max(λ, ‖Dᵀx‖∞), and one that does not raises ArithmeticError.
    """
    given = X
    D, X = dictionary_and_signals(D, X)
    coder, batches = Coder(D, positive(lam, "lam")), batch_slices(X.shape[1])
    p = D.shape[1]

    def code(i: int) -> Codes:
        return coder.code(as_rows(X[:, batches[i]]))

    if sparse:
        return join(list(map_batches(code, batches)), p)

    dense = np.zeros((p, X.shape[1]), order="F")

    def fill(i: int) -> None:
        join([code(i)], p).toarray(out=dense[:, batches[i]])

    list(map_batches(fill, batches))
    return dense[:, 0] if np.ndim(given) == 1 else dense


def join(batches: list[Codes], p: int) -> Any:
    """Return the codes of consecutive batches as one `csc_array` with p rows."""
    values, atoms, starts = zip(*batches, strict=True)
    offsets = np.cumsum([0, *map(len, values)])
    ends = [batch[1:] + offset for batch, offset in zip(starts, offsets[:-1], strict=True)]
    pointers = np.concatenate([[0], *ends], dtype=np.int32 if offsets[-1] < 2**31 else np.int64)
    arrays = np.concatenate(values), np.concatenate(atoms), pointers
    return scipy.sparse.csc_array(arrays, shape=(p, len(pointers) - 1))


def signal_costs(D: ArrayLike, X: ArrayLike, lam: float) -> Floats:
    """Return f_x(D) = min_a ½‖x − Da‖₂² + λ‖a‖₁ for each of the n columns x of X."""
    D, X = dictionary_and_signals(D, X)
    coder, batches = Coder(D, positive(lam, "lam")), batch_slices(X.shape[1])

    def costs(i: int) -> Floats:
        signals = as_rows(X[:, batches[i]])
        return coder.summarise(signals, coder.code(signals)).costs

    return np.concatenate(list(map_batches(costs, batches)))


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
