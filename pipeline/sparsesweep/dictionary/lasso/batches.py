"""Codes, costs and gradients of many signals, a batch at a time, on every core that is allowed.

Batches depend on the number of signals alone and are added up in order, and no product goes
through BLAS, so results do not depend on the number of threads.
"""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import scipy.optimize
from threadpoolctl import ThreadpoolController

from sparsesweep.core.arrays import Floats
from sparsesweep.core.errors import UnprovedError
from sparsesweep.dictionary.lasso import signal_loops as loops
from sparsesweep.dictionary.lasso.active_set import KKT_TOLERANCE
from sparsesweep.dictionary.lasso.fixed_signs import LONGEST_GUESS, SYSTEM_ROW
from sparsesweep.dictionary.lasso.signal_loops import Codes, Lasso, Scratch, Summary
from sparsesweep.dictionary.lasso.simd import LANES, WIDE_PADDING, padded

BATCH = 8192
_NNLS_STEPS_PER_ATOM = 100
Batch = TypeVar("Batch")
Result = TypeVar("Result")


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
        (m, p), width = D.shape, -(-D.shape[1] // WIDE_PADDING) * WIDE_PADDING
        columns, self.gram, self.D = padded(m, width), padded(width, width), D
        columns[:, :p] = D
        loops.correlate(columns, signals=as_rows(D), start=0, stop=p, out=self.gram)
        self.lasso = Lasso(columns, self.gram, rank=min(m, p), lam=lam)

    def code(self, signals: Floats, guess: Codes | None = None) -> Codes:
        """Return proved lasso codes, starting from the signs of `guess`."""
        n, width, rank = len(signals), len(self.gram), self.lasso.rank
        stride = (rank // LANES + 1) * LANES
        out, guess = _room(n, n * rank), guess or _room(n, 0)
        memory = Scratch(
            correlations=padded(loops.TILE, width),
            slopes=padded(1, width),
            inverse=padded(stride, stride),
            vectors=padded(5, stride),
            atoms=np.empty(stride, np.intp),
            system=padded(min(rank, len(guess.values), LONGEST_GUESS) + 1, SYSTEM_ROW),
        )
        done = 0
        while (done := loops.code_signals(self.lasso, signals, guess, out, memory, first=done)) < n:
            a = _solve_by_nnls(self.D, signals[done], self.lasso.lam)
            support = np.flatnonzero(a)
            start = out.starts[done]
            out.starts[done + 1] = stop = start + len(support)
            out.values[start:stop], out.atoms[start:stop] = a[support], support
            done += 1
        used = out.starts[n]
        return Codes(out.values[:used].copy(), out.atoms[:used].copy(), out.starts)

    def summarise(self, signals: Floats, codes: Codes) -> Summary:
        (m, p), lam = self.D.shape, self.lasso.lam
        atoms = padded(p, m)
        atoms[:, :m] = self.D.T
        summary = Summary(np.empty(len(signals)), padded(p, m), np.zeros((p, p)))
        loops.summarise_signals(atoms, lam, signals, codes, out=summary, two_rows=padded(2, m))
        return summary


def _room(n: int, entries: int) -> Codes:
    return Codes(np.empty(entries), np.empty(entries, np.int32), np.zeros(n + 1, np.intp))


def _solve_by_nnls(D: Floats, x: Floats, lam: float) -> Floats:
    """Solve a lasso that is too ill-conditioned for the Gram matrix, or raise.

    Its dual projects x on {|Dᵀθ| ≤ λ}, which Lawson and Hanson reduce to non-negative least
    squares; that works on D itself, by orthogonal transformations.
    """
    (m, p), steps = D.shape, _NNLS_STEPS_PER_ATOM * D.shape[1]
    with np.errstate(all="ignore"):
        scale = max(lam, np.abs(D.T @ x).max())
        length = np.linalg.norm(x)
        both = np.hstack([D, -D])
        excess = (both.T @ x - lam) / length
        try:
            u, _ = scipy.optimize.nnls(np.vstack([both, excess]), np.eye(m + 1)[m], maxiter=steps)
        except (RuntimeError, ValueError):
            u = np.full(2 * p, np.nan)
        a: Floats = (u[:p] - u[p:]) * length / (1 - excess @ u)
        slopes = D.T @ (x - D @ a)
        error = np.where(a == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(a))).max()
        if error / scale <= KKT_TOLERANCE and np.count_nonzero(a) <= min(m, p):
            return a
        raise UnprovedError(
            f"a sparse code could not be proved: its KKT residual is {error / scale:.1e}, above "
            f"{KKT_TOLERANCE:g}. The atoms are too nearly dependent for so small a lam, "
            "or the values are too large for float64"
        )
