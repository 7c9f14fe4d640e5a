"""One update of the dictionary from fixed supports, by K-SVD or by MOD."""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.batches import Coder
from sparsesweep.dictionary.lasso.signal_loops import Codes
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
# Power iteration ends at this 1 − cos between two steps; the fit is then about that near the best.
_LEAST_TURN, _MOST_STEPS = 1e-6, 100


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
    (m, p), n = coder.D.shape, len(signals)
    atoms, residuals, errors = padded(p, m), padded(n, m), np.empty(n)
    atoms[:, :m], residuals[:, :m] = coder.D.T, signals
    users = Users(
        np.empty_like(codes.values), np.empty(len(codes.values), np.intp), np.zeros(p + 2, np.intp)
    )
    _list_users(codes, users)
    _sweep(atoms, residuals, codes, users, padded(1, m), errors)
    return Update(atoms[:, :m].T, errors)


@compiled
def _list_users(codes: Codes, out: Users) -> None:
    """A counting sort by atom. `out.starts` has one spare entry."""
    for j in codes.atoms:
        out.starts[j + 2] += 1
    for j in range(2, len(out.starts)):
        out.starts[j] += out.starts[j - 1]
    for i in range(len(codes.starts) - 1):
        for entry in range(codes.starts[i], codes.starts[i + 1]):
            place = out.starts[codes.atoms[entry] + 1]
            out.values[place], out.signals[place] = codes.values[entry], i
            out.starts[codes.atoms[entry] + 1] += 1


@compiled
def _sweep(
    atoms: Floats, E: Floats, codes: Codes, users: Users, one_row: Floats, errors: Floats
) -> None:
    """Update the rows of `atoms`. Those of E begin as the signals, and end as their residuals."""
    (p, width), a, new = atoms.shape, users.values, row(one_row, 0)
    for i in range(len(E)):
        for entry in range(codes.starts[i], codes.starts[i + 1]):
            _add(row(E, i), -codes.values[entry], row(atoms, codes.atoms[entry]), width)
        errors[i] = _dot(row(E, i), row(E, i), width)
    for j in range(p):
        d, first, last = row(atoms, j), users.starts[j], users.starts[j + 1]
        for user in range(first, last):
            _add(row(E, users.signals[user]), a[user], d, width)
            _add(new, a[user], row(E, users.signals[user]), width)
        # Power iteration on those rows of E, from the old coefficients: d ∝ Eᵀa, and a = Ed.
        for _ in range(_MOST_STEPS):
            if _turn(d, new, width) <= _LEAST_TURN:
                break
            for user in range(first, last):
                e = row(E, users.signals[user])
                _add(new, _dot(e, d, width), e, width)
        _turn(d, new, width)
        for user in range(first, last):
            e = row(E, users.signals[user])
            _add(e, -_dot(e, d, width), d, width)


@inlined
def _turn(d: Pointer, new: Pointer, width: int) -> float:
    """Point d along `new`, unless that is 0, and clear `new`. Return 1 − cos of the angle."""
    length = np.sqrt(_dot(new, new, width))
    if length == 0:
        return 0.0
    turn: float = 1 - _dot(d, new, width) / length
    for block in range(0, width, LANES):
        store(d, block, multiply_add(1 / length, load(new, block), zeros()))
        store(new, block, zeros())
    return turn


@inlined
def _add(target: Pointer, factor: float, source: Pointer, width: int) -> None:
    for block in range(0, width, LANES):
        store(target, block, multiply_add(factor, load(source, block), load(target, block)))


@inlined
def _dot(first: Pointer, second: Pointer, width: int) -> float:
    products = zeros()
    for block in range(0, width, LANES):
        products = multiply_add(load(first, block), load(second, block), products)
    product: float = total(products)
    return product
