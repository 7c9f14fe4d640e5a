"""The compiled loops over a batch of signals, which are the rows of `signals`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.active_set import UNPROVED, Workspace, is_solved, solve
from sparsesweep.dictionary.lasso.fixed_signs import LONGEST_GUESS, SYSTEM_ROW, solve_guesses
from sparsesweep.dictionary.lasso.simd import (
    LANES,
    WIDE_LANES,
    WIDE_PADDING,
    load,
    load_wide,
    multiply_add,
    padded,
    row,
    store,
    total,
    zeros,
    zeros_wide,
)

TILE = 32  # signals whose correlations stay in the cache together
Integers = NDArray[np.int32]
Scratch = tuple[Floats, Floats, Floats, Indices]


class Codes(NamedTuple):
    """Signal i uses entries starts[i]:starts[i + 1], as in a compressed sparse column matrix."""

    values: Floats
    atoms: Integers
    starts: Indices


@compiled
def correlate(columns: Floats, signals: Floats, start: int, stop: int, out: Floats) -> None:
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
def lay_out(atoms: Floats) -> tuple[Floats, Floats]:
    """Return D, padded for `correlate`, and room for its Gram matrix; `atoms` is Dᵀ."""
    p, m = atoms.shape
    width = -(-p // WIDE_PADDING) * WIDE_PADDING
    columns = padded(m, width)
    for entry in range(m):
        for j in range(p):
            columns[entry, j] = atoms[j, entry]
    return columns, padded(width, width)


@compiled
def scratch(width: int, rank: int, guessed: int) -> Scratch:
    """The working memory of `code_signals`, which could not keep it alive behind raw pointers."""
    stride = (rank // LANES + 1) * LANES
    systems = padded(min(rank, guessed, LONGEST_GUESS) + 1, SYSTEM_ROW)
    return padded(TILE + 1, width), padded(stride + 5, stride), systems, np.empty(stride, np.intp)


@compiled
def scatter(values: Floats, atoms: Integers, starts: Indices, out: Floats) -> None:
    """Write each code into its row of `out`."""
    for i in range(len(out)):
        for j in range(starts[i], starts[i + 1]):
            out[i, atoms[j]] = values[j]


@compiled
def code_signals(
    columns: Floats,
    gram: Floats,
    rank: int,
    lam: float,
    signals: Floats,
    guess: Codes,
    out: Codes,
    memory: Scratch,
    first: int,
) -> int:
    """Code the signals from `first` on; return the first that stays unproved, or their number."""
    tile, square, systems, active = memory
    n, stride = len(signals), square.shape[1]
    guess_values, guess_atoms, guess_starts = guess
    values, atoms, starts = out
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
        row(tile, TILE),
    )
    s.minus_one[stride] = -1.0
    new_values, new_atoms, used = row(values, 0), row(atoms, 0), starts[first]
    old_values, old_atoms, system, at = (
        row(guess_values, 0),
        row(guess_atoms, 0),
        row(systems, 0),
        -1,
    )
    for start in range(first, n, TILE):
        stop = min(start + TILE, n)
        correlate(columns, signals, start, stop, tile)
        for i in range(start, stop):
            lane, correlations = (i - start) % LANES, row(tile, i - start)
            if lane == 0:
                at, guesses = -1, (old_values, old_atoms, row(guess_starts, i))
                if i + LANES <= stop:
                    at = solve_guesses(s, system, *guesses, correlations, lam)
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
def code_from_nothing(
    atoms: Floats, lam: float, signals: Floats
) -> tuple[Floats, Integers, Indices]:
    """Code one batch in one call, as on small inputs the calls would cost more than the work.

    Return the fields of `Codes`, with no starts if some signal stays unproved.
    """
    n, rank = len(signals), min(atoms.shape)
    zero = n - n  # a literal 0 would have each callee compiled twice
    columns, gram = lay_out(atoms)
    correlate(columns, atoms, zero, len(atoms), gram)
    values, indices = np.empty(n * rank), np.empty(n * rank, np.int32)
    starts = np.zeros(n + 1, np.intp)
    out, no_guess = Codes(values, indices, starts), Codes(values, indices, starts.copy())
    memory = scratch(len(gram), rank, zero)
    done = code_signals(columns, gram, rank, lam, signals, no_guess, out, memory, zero)
    return values[: starts[n]].copy(), indices[: starts[n]].copy(), starts[: (n + 1) * (done == n)]


@compiled
def all_finite(values: Floats) -> bool:
    finite = True
    for i in range(len(values)):
        finite &= abs(values[i]) < np.inf
    return finite


@compiled
def summarise_signals(
    dictionary: Floats,
    lam: float,
    signals: Floats,
    values: Floats,
    atoms: Integers,
    starts: Indices,
    costs: Floats,
    descent: Floats,
    curvature: Floats,
    two_rows: Floats,
) -> None:
    n, m = signals.shape
    inside, copy = row(two_rows, 0), row(two_rows, 1)
    for entry in range(m):
        inside[entry] = 1.0
    for i in range(n):
        x, a, support = row(signals, i), row(values, starts[i]), row(atoms, starts[i])
        if (n - 1 - i) * m < LANES:  # a whole vector would reach past the end of the array
            for entry in range(m):
                copy[entry] = x[entry]
            x = copy
        k = starts[i + 1] - starts[i]
        squares = zeros()
        for block in range(0, m, LANES):
            residual = multiply_add(load(inside, block), load(x, block), zeros())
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
