"""Codes, costs and gradients of many signals, a batch at a time, on every core that is allowed.

Batches depend on the number of signals alone and are added up in order, and no product goes
through BLAS, so results do not depend on the number of threads.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.optimize
from threadpoolctl import ThreadpoolController

from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary.lasso.active_set import KKT_TOLERANCE
from sparsesweep.dictionary.lasso.signal_loops import (
    Codes,
    code_signals,
    correlate,
    lay_out,
    scratch,
    summarise_signals,
)
from sparsesweep.dictionary.lasso.simd import padded

BATCH = 8192
Batch = TypeVar("Batch")
Result = TypeVar("Result")


class Summary(NamedTuple):
    costs: Floats  # f_x of each signal
    descent: Floats  # Σ a(x − Da)ᵀ, an atom a row
    curvature: Floats  # Σ aaᵀ + λ·diag|a|


def batch_slices(n: int) -> list[slice]:
    size = -(-n // -(-n // BATCH))
    return [slice(start, start + size) for start in range(0, n, size)]


def as_rows(X: Floats) -> Floats:
    """Return the columns of X as contiguous, read-only rows: the one layout that kernels take."""
    flags = X.flags
    rows = X.T if flags.f_contiguous and flags.aligned else X.T.copy()
    rows.setflags(write=False)
    return rows


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """As many threads as BLAS may use, which OMP_NUM_THREADS and threadpoolctl limit."""
    if os.environ.get("OMP_NUM_THREADS") == "1":
        return 1
    # Some solvers bring a BLAS that was built for one thread, so the largest count decides.
    return max((int(blas["num_threads"]) for blas in _blas().info()), default=os.cpu_count() or 1)


def map_batches(function: Callable[[Batch], Result], batches: Sequence[Batch]) -> Iterator[Result]:
    """Yield the result for each batch, in order."""
    threads = thread_count() if len(batches) > 1 else 1
    if threads == 1:
        yield from map(function, batches)
    else:
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[Result]] = deque()
            for batch in batches:
                running.append(pool.submit(function, batch))
                if len(running) > 2 * threads:  # bounds the results that wait in memory
                    yield running.popleft().result()
            yield from (future.result() for future in running)


class Coder:
    """A dictionary laid out for the kernels. Its signals come from `as_rows`."""

    def __init__(self, D: Floats, lam: float) -> None:
        self.D, self.lam, self.rank, self.atoms = D, lam, min(D.shape), as_rows(D)
        self.columns, self.gram = lay_out(self.atoms)
        correlate(self.columns, self.atoms, 0, len(self.atoms), self.gram)

    def code(self, signals: Floats, guess: Codes | None = None) -> Codes:
        """Return proved lasso codes, starting from the signs of `guess`."""
        n = len(signals)
        room = n * self.rank
        out = Codes(np.empty(room), np.empty(room, np.int32), np.zeros(n + 1, np.intp))
        problem = self.columns, self.gram, self.rank, self.lam, signals
        guess = guess or Codes(np.empty(0), np.empty(0, np.int32), np.zeros(n + 1, np.intp))
        memory = scratch(len(self.gram), self.rank, len(guess.values))
        done = 0
        while (done := code_signals(*problem, guess, out, memory, done)) < n:
            a = _solve_by_nnls(self.D, signals[done], self.lam)
            support = np.flatnonzero(a)
            start = out.starts[done]
            out.starts[done + 1] = stop = start + len(support)
            out.values[start:stop], out.atoms[start:stop] = a[support], support
            done += 1
        used = out.starts[n]
        return Codes(out.values[:used].copy(), out.atoms[:used].copy(), out.starts)

    def summarise(self, signals: Floats, codes: Codes) -> Summary:
        p, m = self.atoms.shape
        atoms = padded(p, m)
        atoms[:, :m] = self.atoms
        summary = Summary(np.empty(len(signals)), padded(p, m), np.zeros((p, p)))
        summarise_signals(atoms, self.lam, signals, *codes, *summary, padded(2, m))
        return summary


def _solve_by_nnls(D: Floats, x: Floats, lam: float) -> Floats:
    """Solve a lasso that is too ill-conditioned for the Gram matrix, or raise.

    Its dual projects x on {|Dᵀθ| ≤ λ}, which Lawson and Hanson reduce to non-negative least
    squares; that works on D itself, by orthogonal transformations.
    """
    m, p = D.shape
    with np.errstate(all="ignore"):
        scale = max(lam, np.abs(D.T @ x).max())
        length = np.linalg.norm(x)
        both = np.hstack([D, -D])
        excess = (both.T @ x - lam) / length
        try:
            u, _ = scipy.optimize.nnls(np.vstack([both, excess]), np.eye(m + 1)[m], maxiter=100 * p)
        except (RuntimeError, ValueError):
            u = np.full(2 * p, np.nan)
        a: Floats = (u[:p] - u[p:]) * length / (1 - excess @ u)
        slopes = D.T @ (x - D @ a)
        error = np.where(a == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(a))).max()
        if error / scale <= KKT_TOLERANCE and np.count_nonzero(a) <= min(m, p):
            return a
        raise ArithmeticError(
            f"a sparse code could not be proved: its KKT residual is {error / scale:.1e}, above "
            f"{KKT_TOLERANCE:g}. The atoms are too nearly dependent for so small a lam, "
            "or the values are too large for float64"
        )
