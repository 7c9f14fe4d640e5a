"""The compiled loops over a batch of signals, which are the rows of `signals`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso import simd
from sparsesweep.dictionary.lasso.active_set import UNPROVED, Limits, is_solved, solve
from sparsesweep.dictionary.lasso.fixed_signs import NOT_SOLVED, solve_guesses
from sparsesweep.dictionary.lasso.memory import TILE, Scratch, workspace
from sparsesweep.dictionary.lasso.simd import LANES, load, multiply_add, row, store, zeros

Atoms = NDArray[np.int32]


class Codes(NamedTuple):
    """Signal i uses entries starts[i]:starts[i + 1], as in a compressed sparse column matrix."""

    values: Floats
    atoms: Atoms
    starts: Indices


class Lasso(NamedTuple):
    columns: Floats  # D, padded with zero atoms
    gram: Floats  # of those columns
    rank: int  # the most atoms that can be active
    lam: float


class Summary(NamedTuple):
    costs: Floats  # f_x of each signal
    descent: Floats  # Σ a(x − Da)ᵀ, an atom a row
    curvature: Floats  # Σ aaᵀ + λ·diag|a|


@compiled
def correlate(columns: Floats, signals: Floats, start: int, stop: int, out: Floats) -> None:
    """Set out[i − start] = Dᵀx_i, four signals at a time; `out` has room for whole fours."""
    m, width = columns.shape
    D, last = row(columns, 0), stop - 1
    for block in range(0, width, simd.WIDE_LANES):
        for i in range(start, stop, 4):
            x0, x1 = row(signals, i), row(signals, min(i + 1, last))
            x2, x3 = row(signals, min(i + 2, last)), row(signals, min(i + 3, last))
            c0 = c1 = c2 = c3 = simd.zeros_wide()
            for entry in range(m):
                d = simd.load_wide(D, entry * width + block)
                c0, c1 = multiply_add(x0[entry], d, c0), multiply_add(x1[entry], d, c1)
                c2, c3 = multiply_add(x2[entry], d, c2), multiply_add(x3[entry], d, c3)
            target = row(out, i - start)
            store(target, block, c0)
            store(target, block + width, c1)
            store(target, block + 2 * width, c2)
            store(target, block + 3 * width, c3)


@compiled
def scatter(codes: Codes, out: Floats) -> None:
    """Write each code into its row of `out`."""
    for i in range(len(out)):
        for j in range(codes.starts[i], codes.starts[i + 1]):
            out[i, codes.atoms[j]] = codes.values[j]


@compiled
def code_signals(
    lasso: Lasso, signals: Floats, guess: Codes, out: Codes, memory: Scratch, first: int
) -> int:
    """Code the signals from `first` on; return the first that stays unproved, or their number."""
    s, lam = workspace(lasso.gram, lasso.rank, memory), lasso.lam
    limits = Limits(True, lam, s.slopes, s.slopes, s.width, False)  # the pointers are not read
    inverted = first - first  # a literal 0 would have each callee compiled twice
    new_values, new_atoms, used = row(out.values, 0), row(out.atoms, 0), out.starts[first]
    old_values, old_atoms, at = row(guess.values, 0), row(guess.atoms, 0), NOT_SOLVED
    for start in range(first, len(signals), TILE):
        stop = min(start + TILE, len(signals))
        correlate(lasso.columns, signals, start, stop, memory.correlations)
        for i in range(start, stop):
            lane, correlations = (i - start) % LANES, row(memory.correlations, i - start)
            old_starts = row(guess.starts, i)
            if lane == 0:
                at = NOT_SOLVED
                if i + LANES <= stop:
                    at = solve_guesses(s, old_values, old_atoms, old_starts, correlations, lam)
            old, k, same_signs = old_starts[0], old_starts[1] - old_starts[0], at != NOT_SOLVED
            for j in range(k):
                s.atoms[j], s.signs[j] = old_atoms[old + j], np.copysign(1.0, old_values[old + j])
                if same_signs:
                    s.a[j] = s.system[at + j * LANES + lane]
                    same_signs = s.a[j] * s.signs[j] > 0
            if not (same_signs and is_solved(s, k, correlations, limits)):
                k = solve(s, inverted, k, correlations, limits)
            if k == UNPROVED:
                return i
            for j in range(k):
                new_values[used], new_atoms[used] = s.a[j], s.atoms[j]
                used += s.a[j] != 0
            out.starts[i + 1] = used
    return len(signals)


@compiled
def summarise_signals(
    dictionary: Floats, lam: float, signals: Floats, codes: Codes, out: Summary, two_rows: Floats
) -> None:
    """Add to `out`. `dictionary` is Dᵀ, padded, and `two_rows` is working memory as wide."""
    n, m = signals.shape
    inside, copy = row(two_rows, 0), row(two_rows, 1)
    for entry in range(m):
        inside[entry] = 1.0
    for i in range(n):
        start, k = codes.starts[i], codes.starts[i + 1] - codes.starts[i]
        x, a, support = row(signals, i), row(codes.values, start), row(codes.atoms, start)
        if (n - 1 - i) * m < LANES:  # a whole vector would reach past the end of the array
            for entry in range(m):
                copy[entry] = x[entry]
            x = copy
        squares = zeros()
        for block in range(0, m, LANES):
            residual = multiply_add(load(inside, block), load(x, block), zeros())
            for j in range(k):
                residual = multiply_add(-a[j], load(row(dictionary, support[j]), block), residual)
            squares = multiply_add(residual, residual, squares)
            for j in range(k):
                target = row(out.descent, support[j])
                store(target, block, multiply_add(a[j], residual, load(target, block)))
        penalty = 0.0
        for j in range(k):
            penalty += lam * abs(a[j])
            products = row(out.curvature, support[j])
            products[support[j]] += lam * abs(a[j])
            for other in range(k):
                products[support[other]] += a[j] * a[other]
        out.costs[i] = simd.total(squares) / 2 + penalty
