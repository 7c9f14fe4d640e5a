"""One update of the dictionary from fixed supports, by K-SVD or by MOD."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.batches import Coder
from sparsesweep.dictionary.lasso.signal_loops import Atoms, Codes
from sparsesweep.dictionary.lasso.simd import (
    LANES,
    Pointer,
    inlined,
    load,
    multiply_add,
    padded,
    row,
    store,
    total,
    zeros,
)

_RIDGE = 1e-10  # on MOD's step, times the diagonal, for codes whose rows are dependent
# An atom is final when a power step turns it by so many radians; its fit errs by about the square.
_LEAST_TURN, _MOST_STEPS = 1e-3, 100
_LEAST_ENERGY = 1e-150  # of a fit; the square of a smaller one underflows
_TILE = 32  # signals that are copied before any is read, so that no load waits for a store


class Update(NamedTuple):
    D: Floats  # its atoms may have any length
    errors: Floats  # of each signal before the update; only their order matters


class Users(NamedTuple):
    """Atom j has the coefficients values[starts[j]:starts[j + 1]], in those signals."""

    values: Floats
    signals: Indices
    starts: Indices


def least_squares_update(coder: Coder, signals: Floats, codes: Codes) -> Update:
    """MOD: the D of least ‖X − DA‖_F, which is the old one plus (X − DA)Aᵀ(AAᵀ)⁻¹."""
    errors, pull, AAt = coder.summarise(signals, codes)
    diagonal = np.einsum("ii->i", AAt)
    diagonal += np.where(diagonal > 0, _RIDGE * diagonal, 1)  # an unused atom stays where it is
    _, step, failed = scipy.linalg.lapack.dposv(AAt.T, pull[:, : len(coder.D)], overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("MOD cannot solve for the atoms: rounding makes AAᵀ indefinite")
    return Update(coder.D + step.T, errors)


def rank_one_updates(coder: Coder, signals: Floats, codes: Codes) -> Update:
    """K-SVD: each atom in turn becomes the best rank-one fit to what the others leave unfitted."""
    m, p = coder.D.shape
    atoms = padded(p, m)
    atoms[:, :m] = coder.D.T
    errors = _sweep(atoms, signals, *codes)
    return Update(atoms[:, :m].T, errors)


@compiled
def _sweep(atoms: Floats, signals: Floats, values: Floats, used: Atoms, starts: Indices) -> Floats:
    """Update the rows of `atoms`, and return the squared errors that the signals had before."""
    (p, width), codes = atoms.shape, Codes(values, used, starts)
    (E, errors), users = _residuals(atoms, signals, codes), _users(codes, p)
    most = 0
    for j in range(p):
        most = max(most, users.starts[j + 1] - users.starts[j])
    # What the other atoms leave of the users' signals, side by side so that it stays in cache.
    F, three_rows = padded(most + 3, width), padded(3, width)
    for j in range(p):
        d, first, count = row(atoms, j), users.starts[j], users.starts[j + 1] - users.starts[j]
        a, signal = row(users.values, first), row(users.signals, first)
        for i in range(count):
            _combine(row(F, i), 1.0, row(E, signal[i]), a[i], d, width)
        for i in range(count, count + 3):
            _combine(row(F, i), 0.0, d, 0.0, d, width)
        _leading_vector(F, count, d, three_rows)
        for i in range(count):
            _combine(row(E, signal[i]), 1.0, row(F, i), -_dot(row(F, i), d, width), d, width)
    return errors


@inlined
def _leading_vector(F: Floats, count: int, d: Pointer, three_rows: Floats) -> None:
    """Turn d to the leading eigenvector of C = FᵀF, for the first `count` rows of F.

    Each step takes the best d in the plane of d and Cd. That needs one product, as a power step
    does, and gains more.
    """
    width, Cd, q, Cq = F.shape[1], row(three_rows, 0), row(three_rows, 1), row(three_rows, 2)
    _product(F, count, d, Cd)
    if _dot(d, Cd, width) < _LEAST_ENERGY:
        return
    for _ in range(_MOST_STEPS):
        along = _dot(d, Cd, width)
        _combine(q, 1.0, Cd, -along, d, width)
        across = math.sqrt(_dot(q, q, width))
        if across <= _LEAST_TURN * along:
            break
        _combine(q, 1 / across, q, 0.0, q, width)
        _product(F, count, q, Cq)
        angle = math.atan2(2 * across, along - _dot(q, Cq, width)) / 2
        _combine(d, math.cos(angle), d, math.sin(angle), q, width)
        _combine(Cd, math.cos(angle), Cd, math.sin(angle), Cq, width)
    _combine(d, 1 / math.sqrt(_dot(Cd, Cd, width)), Cd, 0.0, Cd, width)


@compiled
def _product(F: Floats, count: int, v: Pointer, out: Pointer) -> None:
    """Set out = FᵀFv, four rows at a time; three rows of zeros follow the first `count`."""
    width = F.shape[1]
    _combine(out, 0.0, v, 0.0, v, width)
    for i in range(0, count, 4):
        f0, f1, f2, f3 = row(F, i), row(F, i + 1), row(F, i + 2), row(F, i + 3)
        s0 = s1 = s2 = s3 = zeros()
        for block in range(0, width, LANES):
            w = load(v, block)
            s0, s1 = multiply_add(w, load(f0, block), s0), multiply_add(w, load(f1, block), s1)
            s2, s3 = multiply_add(w, load(f2, block), s2), multiply_add(w, load(f3, block), s3)
        b0, b1, b2, b3 = total(s0), total(s1), total(s2), total(s3)
        for block in range(0, width, LANES):
            w = multiply_add(b1, load(f1, block), multiply_add(b0, load(f0, block), zeros()))
            w = multiply_add(b3, load(f3, block), multiply_add(b2, load(f2, block), w))
            store(out, block, multiply_add(1.0, w, load(out, block)))


@compiled
def _residuals(atoms: Floats, signals: Floats, codes: Codes) -> tuple[Floats, Floats]:
    """Return the rows x − Da, and their squared lengths."""
    (n, m), width = signals.shape, atoms.shape[1]
    E, errors = padded(n, m), np.empty(n)
    for i in range(n):
        for ahead in range(i, min(i + _TILE, n) if i % _TILE == 0 else i):
            for entry in range(m):
                E[ahead, entry] = signals[ahead, entry]
        e, squares = row(E, i), zeros()
        a, support = row(codes.values, codes.starts[i]), row(codes.atoms, codes.starts[i])
        for block in range(0, width, LANES):
            residual = load(e, block)
            for t in range(codes.starts[i + 1] - codes.starts[i]):
                residual = multiply_add(-a[t], load(row(atoms, support[t]), block), residual)
            store(e, block, residual)
            squares = multiply_add(residual, residual, squares)
        errors[i] = total(squares)
    return E, errors


@compiled
def _users(codes: Codes, p: int) -> Users:
    """A counting sort by atom."""
    n, starts = len(codes.starts) - 1, np.zeros(p + 1, np.intp)
    for j in codes.atoms:
        starts[j + 1] += 1
    for j in range(p):
        starts[j + 1] += starts[j]
    values, signals, places = np.empty(starts[p]), np.empty(starts[p], np.intp), starts.copy()
    for i in range(n):
        for entry in range(codes.starts[i], codes.starts[i + 1]):
            j = codes.atoms[entry]
            values[places[j]], signals[places[j]] = codes.values[entry], i
            places[j] += 1
    return Users(values, signals, starts)


@inlined
def _combine(out: Pointer, a: float, u: Pointer, b: float, v: Pointer, width: int) -> None:
    """Set out = a·u + b·v."""
    for block in range(0, width, LANES):
        store(out, block, multiply_add(a, load(u, block), multiply_add(b, load(v, block), zeros())))


@inlined
def _dot(first: Pointer, second: Pointer, width: int) -> float:
    products = zeros()
    for block in range(0, width, LANES):
        products = multiply_add(load(first, block), load(second, block), products)
    product: float = total(products)
    return product
