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
from threadpoolctl import ThreadpoolController

from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary.lasso import signal_loops as loops
from sparsesweep.dictionary.lasso.fallback import code_by_nnls
from sparsesweep.dictionary.lasso.memory import allocate, padded_width
from sparsesweep.dictionary.lasso.signal_loops import Codes, Lasso, Summary
from sparsesweep.dictionary.lasso.simd import padded
from sparsesweep.models.dictionaries import MAX_ATOMS

BATCH = 8192
_ALIASING = 256  # rows a multiple of this apart would crowd into a few sets of the cache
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
        (m, p), width = D.shape, padded_width(D.shape[1])
        if width % _ALIASING == 0 and width < MAX_ATOMS:
            width = padded_width(width + 1)
        columns, self.gram, self.D = padded(m, width), padded(width, width), D
        columns[:, :p] = D
        loops.correlate(columns, signals=as_rows(D), start=0, stop=p, out=self.gram)
        self.lasso = Lasso(columns, self.gram, rank=min(m, p), lam=lam)

    def code(self, signals: Floats, guess: Codes | None = None) -> Codes:
        """Return proved lasso codes, starting from the signs of `guess`."""
        n, rank = len(signals), self.lasso.rank
        out, guess = _room(n, n * rank), guess or _room(n, 0)
        memory = allocate(len(self.gram), rank, guessed=len(guess.values))
        done = 0
        while (done := loops.code_signals(self.lasso, signals, guess, out, memory, first=done)) < n:
            a = code_by_nnls(self.D, signals[done], self.lasso.lam)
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
