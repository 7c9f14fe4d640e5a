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
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from sparsesweep.arrays import Floats, Indices
from sparsesweep.jit import compiled

from .active_set import KKT_TOLERANCE, UNPROVED, Workspace, is_solved, solve
from .fixed_signs import LONGEST_GUESS, SYSTEM_ROW, solve_guesses
from .simd import (
    LANES,
    WIDE_LANES,
    WIDE_PADDING,
    load,
    load_wide,
    multiply_add,
    padded,
    round_up,
    row,
    store,
    total,
    zeros,
    zeros_wide,
)

BATCH = 8192
_TILE = 32  # signals whose correlations stay in the cache together
Result = TypeVar("Result")
Integers = NDArray[np.int32]


class Codes(NamedTuple):
    """Signal i uses entries starts[i]:starts[i + 1], as in a compressed sparse column matrix."""

    values: Floats
    atoms: Integers
    starts: Indices


class Summary(NamedTuple):
    costs: Floats  # f_x of each signal
    descent: Floats  # Σ a(x − Da)ᵀ, an atom a row
    curvature: Floats  # Σ aaᵀ + λ·diag|a|


def batch_slices(n: int) -> list[slice]:
    size = -(-n // -(-n // BATCH))
    return [slice(start, start + size) for start in range(0, n, size)]


def as_rows(X: Floats) -> Floats:
    """Return the columns of X as read-only rows, padded with zeros to whole vectors."""
    m, n = X.shape
    rows = X.T
    if m % LANES or not (rows.flags.c_contiguous and rows.flags.aligned):
        rows = padded(n, m)
        rows[:, :m] = X.T
    rows.flags.writeable = False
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


def map_batches(function: Callable[[int], Result], batches: Sequence[object]) -> Iterator[Result]:
    """Yield function(i) for each batch i, in order."""
    threads = thread_count() if len(batches) > 1 else 1
    if threads == 1:
        yield from map(function, range(len(batches)))
    else:
        with ThreadPoolExecutor(threads) as pool:
            running: deque[Future[Result]] = deque()
            for i in range(len(batches)):
                running.append(pool.submit(function, i))
                if len(running) > 2 * threads:  # bounds the results that wait in memory
                    yield running.popleft().result()
            yield from (future.result() for future in running)


class Coder:
    """A dictionary laid out for the kernels. Its signals come from `as_rows`."""

    def __init__(self, D: Floats, lam: float) -> None:
        m, p = D.shape
        self.D, self.lam, self.rank = D, lam, min(m, p)
        self.atoms = as_rows(D)
        self.columns = padded(m, p, WIDE_PADDING)
        self.columns[:, :p] = D
        self.gram = padded(round_up(p, WIDE_PADDING), p, WIDE_PADDING)
        _correlate(self.columns, self.atoms, 0, p, self.gram)

    def code(self, signals: Floats, guess: Codes | None = None) -> Codes:
        """Return proved lasso codes, starting from the signs of `guess`."""
        n, width, stride = len(signals), len(self.gram), round_up(self.rank + 1, LANES)
        guess = guess or Codes(np.empty(0), np.empty(0, np.int32), np.zeros(n + 1, np.intp))
        room = n * self.rank
        out = Codes(np.empty(room), np.empty(room, np.int32), np.zeros(n + 1, np.intp))
        tile, square = padded(_TILE + 1, width), padded(stride + 5, stride)
        scratch = (
            tile,
            square,
            padded(min(self.rank, LONGEST_GUESS) + 1, SYSTEM_ROW),
            np.empty(stride, np.intp),
        )
        problem = self.columns, self.gram, self.rank, self.lam, signals, *guess
        done = 0
        while (done := _code(*problem, *out, *scratch, done)) < n:
            a = _solve_by_nnls(self.D, signals[done, : len(self.D)], self.lam)
            support = np.flatnonzero(a)
            start = out.starts[done]
            out.starts[done + 1] = stop = start + len(support)
            out.values[start:stop], out.atoms[start:stop] = a[support], support
            done += 1
        used = out.starts[n]
        return Codes(out.values[:used].copy(), out.atoms[:used].copy(), out.starts)

    def summarise(self, signals: Floats, codes: Codes) -> Summary:
        p, m = self.atoms.shape
        summary = Summary(np.empty(len(signals)), padded(p, m), np.zeros((p, p)))
        _summarise(self.atoms, self.lam, signals, *codes, *summary)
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


@compiled
def _correlate(columns: Floats, signals: Floats, start: int, stop: int, out: Floats) -> None:
    """Set out[i − start] = Dᵀx_i, four signals at a time; `out` has room for whole fours."""
    m, width = columns.shape
    D, last = row(columns, 0), stop - 1
    for block in range(0, width, WIDE_LANES):
        for i in range(start, stop, 4):
            x0, x1 = row(signals, i), row(signals, min(i + 1, last))
            x2, x3 = row(signals, min(i + 2, last)), row(signals, min(i + 3, last))
            c0 = c1 = c2 = c3 = zeros_wide()
            for entry in range(m):
                d = load_wide(D, entry * width + block)
                c0, c1 = multiply_add(x0[entry], d, c0), multiply_add(x1[entry], d, c1)
                c2, c3 = multiply_add(x2[entry], d, c2), multiply_add(x3[entry], d, c3)
            target = row(out, i - start)
            store(target, block, c0)
            store(target, block + width, c1)
            store(target, block + 2 * width, c2)
            store(target, block + 3 * width, c3)


@compiled
def _code(
    columns: Floats,
    gram: Floats,
    rank: int,
    lam: float,
    signals: Floats,
    guess_values: Floats,
    guess_atoms: Integers,
    guess_starts: Indices,
    values: Floats,
    atoms: Integers,
    starts: Indices,
    tile: Floats,
    square: Floats,
    systems: Floats,
    active: Indices,
    first: int,
) -> int:
    """Code the signals from `first` on; return the first that stays unproved, or their number."""
    n, stride = len(signals), square.shape[1]
    s = Workspace(
        row(gram, 0),
        len(gram),
        rank,
        row(square, 5),
        stride,
        row(active, 0),
        row(square, 0),
        row(square, 1),
        row(square, 2),
        row(square, 3),
        row(tile, _TILE),
    )
    s.minus_one[stride] = -1.0
    new_values, new_atoms, used = row(values, 0), row(atoms, 0), starts[first]
    old_values, old_atoms, system, at = (
        row(guess_values, 0),
        row(guess_atoms, 0),
        row(systems, 0),
        -1,
    )
    for start in range(first, n, _TILE):
        stop = min(start + _TILE, n)
        _correlate(columns, signals, start, stop, tile)
        for i in range(start, stop):
            lane, correlations = (i - start) % LANES, row(tile, i - start)
            if lane == 0:
                at, guess = -1, (old_values, old_atoms, row(guess_starts, i))
                if i + LANES <= stop:
                    at = solve_guesses(s, system, *guess, correlations, lam)
            old = guess_starts[i]
            k, same_signs = guess_starts[i + 1] - old, at >= 0
            for j in range(k):
                s.atoms[j], s.signs[j] = old_atoms[old + j], np.copysign(1.0, old_values[old + j])
                if same_signs:
                    s.a[j] = system[at + j * LANES + lane]
                    same_signs = s.a[j] * s.signs[j] > 0
            if not (same_signs and is_solved(s, k, correlations, lam)):
                k = solve(s, k, correlations, lam)
            if k == UNPROVED:
                return i
            for j in range(k):
                new_values[used], new_atoms[used] = s.a[j], s.atoms[j]
                used += s.a[j] != 0
            starts[i + 1] = used
    return n


@compiled
def _summarise(
    dictionary: Floats,
    lam: float,
    signals: Floats,
    values: Floats,
    atoms: Integers,
    starts: Indices,
    costs: Floats,
    descent: Floats,
    curvature: Floats,
) -> None:
    m = signals.shape[1]
    for i in range(len(signals)):
        x, a, support = row(signals, i), row(values, starts[i]), row(atoms, starts[i])
        k = starts[i + 1] - starts[i]
        squares = zeros()
        for block in range(0, m, LANES):
            residual = load(x, block)
            for j in range(k):
                residual = multiply_add(-a[j], load(row(dictionary, support[j]), block), residual)
            squares = multiply_add(residual, residual, squares)
            for j in range(k):
                target = row(descent, support[j])
                store(target, block, multiply_add(a[j], residual, load(target, block)))
        penalty = 0.0
        for j in range(k):
            penalty += lam * abs(a[j])
            products = row(curvature, support[j])
            products[support[j]] += lam * abs(a[j])
            for other in range(k):
                products[support[other]] += a[j] * a[other]
        costs[i] = total(squares) / 2 + penalty
