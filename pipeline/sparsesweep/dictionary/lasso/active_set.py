"""The lasso of one signal, by Goldfarb and Idnani's active-set method on the Gram matrix.

The active atoms S keep d_iᵀ(x − Da) = λ·s_i. The atom that most exceeds λ enters, and any active
atom whose coefficient reaches zero on the way leaves first. So S stays independent, and nearly
equal atoms replace each other without making the inverse of G_SS ill-conditioned.

Each atom may have a λ of its own. For nonnegative coefficients only positive slopes can exceed it.
"""

from typing import NamedTuple

import numpy as np

from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso import simd
from sparsesweep.dictionary.lasso.simd import LANES, Pointer, load, multiply_add, store, zeros

# The proof: these decide which answers are accepted.
KKT_TOLERANCE = 1e-10  # times max(λ, ‖Dᵀx‖∞)
_ROUNDING = 4e-16  # of a term of G·a, which is taken off the tolerance

# Heuristics: these decide only how soon an answer is found, or the fallback takes over.
_AIM = 1e-12  # tried first, in place of KKT_TOLERANCE
_REFINEMENTS = 8
_DEPENDENT = 1e-15  # an atom's relative squared distance from the active span, if it lies in it
WORTH_GUESSING = 1e-6  # the least such distance of an atom that is taken from a guess
_STEPS_PER_ATOM = 50

UNPROVED = -1  # in place of the size of the support


class Workspace(NamedTuple):
    """The first k entries of `atoms`, `signs` and `a` describe the active set."""

    gram: Pointer
    width: int  # row length of gram
    rank: int  # the most atoms that can be active
    inverse: Pointer  # of G_SS, followed by zeros up to the end of the vector that holds column k
    stride: int  # row length of inverse
    atoms: Pointer
    signs: Pointer
    a: Pointer
    w: Pointer
    minus_one: Pointer  # zeros, but for −1 at index `stride`
    slopes: Pointer  # Dᵀ(x − Da)
    system: Pointer  # of `solve_guesses`


class Limits(NamedTuple):
    """What the slopes may not exceed: `lam` if `plain`, and else `each[j]` for atom j."""

    plain: bool  # a constant in each caller, so that the other branch is compiled away
    lam: float
    each: Pointer
    units: Pointer  # 1/‖d_j‖: unless `plain`, slopes are compared as those of unit atoms
    n_atoms: int
    nonnegative: bool


@simd.inlined
def _lam(limits: Limits, atom: int) -> float:
    return limits.lam if limits.plain else limits.each[atom]


@simd.inlined
def _unit(limits: Limits, atom: int) -> float:
    return 1.0 if limits.plain else limits.units[atom]


@simd.inlined
def _excess(s: Workspace, limits: Limits, atom: int) -> float:
    slope: float = s.slopes[atom]
    return (slope if limits.nonnegative else abs(slope)) - _lam(limits, atom)


@simd.inlined
def _steepest_atom(s: Workspace, k: int, correlations: Pointer, limits: Limits) -> int:
    """Fill in the slopes, and return the atom with the largest excess."""
    leaders = simd.zeros_wide()
    for block in range(0, s.width, simd.WIDE_LANES):
        slopes = simd.load_wide(correlations, block)
        for i in range(k):
            overlaps = simd.load_wide(s.gram, s.atoms[i] * s.width + block)
            slopes = multiply_add(-s.a[i], overlaps, slopes)
        store(s.slopes, block, slopes)
        leaders = simd.track_largest(leaders, slopes, block)
    if limits.plain:
        return int(simd.index_of_largest(leaders))
    steepest, largest = 0, -np.inf
    for atom in range(limits.n_atoms):
        excess = _excess(s, limits, atom) * limits.units[atom]
        if excess > largest:
            steepest, largest = atom, excess
    return steepest


@simd.inlined
def _project(s: Workspace, k: int, atom: int) -> float:
    """Set w = (G_SS⁻¹ G_Sj, −1), and return atom j's squared distance from the active span."""
    for block in range(0, k + 1, LANES):
        w = load(s.minus_one, s.stride - k + block)
        if block < k:
            for i in range(k):
                overlap = s.gram[s.atoms[i] * s.width + atom]
                w = multiply_add(overlap, load(s.inverse, i * s.stride + block), w)
        store(s.w, block, w)
    distance: float = s.gram[atom * s.width + atom]
    for i in range(k):
        distance -= s.gram[s.atoms[i] * s.width + atom] * s.w[i]
    return distance


@simd.inlined
def _append(s: Workspace, k: int, atom: int, sign: float, distance: float) -> None:
    """Border the inverse with the atom that was last projected."""
    for block in range(0, k + 1, LANES):
        w = multiply_add(1 / distance, load(s.w, block), zeros())
        for i in range(k):
            old = load(s.inverse, i * s.stride + block) if block < k else zeros()
            store(s.inverse, i * s.stride + block, multiply_add(s.w[i], w, old))
        store(s.inverse, k * s.stride + block, multiply_add(-1.0, w, zeros()))
    s.atoms[k], s.signs[k] = atom, sign


@compiled
def _remove(s: Workspace, k: int, leaving: int) -> None:
    """Set one coefficient to zero, keep the other active slopes, and fill its place."""
    last, pivot_row = k - 1, leaving * s.stride
    pivot = -1 / s.inverse[pivot_row + leaving]
    coefficient = s.a[leaving]
    for block in range(0, k, LANES):
        store(s.w, block, load(s.inverse, pivot_row + block))
    for block in range(0, k, LANES):
        w = multiply_add(pivot, load(s.w, block), zeros())
        store(s.a, block, multiply_add(coefficient, w, load(s.a, block)))
        for i in range(k):
            at = i * s.stride + block
            store(s.inverse, at, multiply_add(s.w[i], w, load(s.inverse, at)))
        store(s.inverse, pivot_row + block, load(s.inverse, last * s.stride + block))
    for i in range(last):
        s.inverse[i * s.stride + leaving] = s.inverse[i * s.stride + last]
        s.inverse[i * s.stride + last] = 0.0
    s.atoms[leaving], s.signs[leaving], s.a[leaving] = s.atoms[last], s.signs[last], s.a[last]


@simd.inlined
def _enter(s: Workspace, k: int, atom: int, sign: float, excess: float) -> int:
    """Grow an atom's coefficient until its slope has fallen by `excess`; return the new k."""
    grown = 0.0
    while True:
        distance = _project(s, k, atom)
        independent = k < s.rank and distance > _DEPENDENT * s.gram[atom * s.width + atom]
        step = excess / distance if independent else np.inf
        leaving = k
        for i in range(k):
            shrinking = sign * s.signs[i] * s.w[i]
            if shrinking * step > abs(s.a[i]):
                step, leaving = abs(s.a[i]) / shrinking, i
        if leaving == k and not independent:
            return UNPROVED
        for block in range(0, k, LANES):
            store(s.a, block, multiply_add(-sign * step, load(s.w, block), load(s.a, block)))
        grown += step
        if leaving == k:
            _append(s, k, atom, sign, distance)
            s.a[k] = sign * grown
            return k + 1
        excess -= step * distance
        _remove(s, k, leaving)
        k -= 1


@simd.inlined
def _settle(s: Workspace, k: int, slopes: Pointer, limits: Limits) -> int:
    """Bring the active slopes to ±λ, remove atoms without their sign, and return the new k."""
    for block in range(0, k, LANES):
        a = load(s.a, block)
        for i in range(k):
            drift = slopes[s.atoms[i]] - _lam(limits, s.atoms[i]) * s.signs[i]
            a = multiply_add(drift, load(s.inverse, i * s.stride + block), a)
        store(s.a, block, a)
    i = k - 1
    while i >= 0:
        if s.a[i] * s.signs[i] <= 0:
            _remove(s, k, i)
            i = k = k - 1
        i -= 1
    return k


@simd.inlined
def _is_optimal(s: Workspace, k: int, steepest: int, limits: Limits, allowed: float) -> bool:
    """The proof: no slope exceeds λ, and the active ones are λ·sign(a). NaN fails it."""
    for i in range(k):
        atom = s.atoms[i]
        allowed -= _ROUNDING * abs(s.a[i]) * s.gram[atom * (s.width + 1)] * _unit(limits, atom)
    optimal = _excess(s, limits, steepest) * _unit(limits, steepest) <= allowed
    for i in range(k):
        atom = s.atoms[i]
        miss = s.slopes[atom] - np.copysign(_lam(limits, atom), s.a[i])
        optimal &= abs(miss) * _unit(limits, atom) <= allowed
    return optimal


@simd.inlined
def is_solved(s: Workspace, k: int, correlations: Pointer, limits: Limits) -> bool:
    """Whether the first k atoms and coefficients already solve the problem."""
    scale = limits.lam
    for i in range(k):
        scale = max(scale, abs(correlations[s.atoms[i]]) * _unit(limits, s.atoms[i]))
    return _is_optimal(s, k, _steepest_atom(s, k, correlations, limits), limits, _AIM * scale)


@simd.inlined
def solve(s: Workspace, inverted: int, guessed: int, correlations: Pointer, limits: Limits) -> int:
    """Solve from the first `guessed` atoms and signs; return the support's size, or UNPROVED.

    The inverse already covers the first `inverted` of them.
    """
    k, scale = inverted, limits.lam
    for block in range(0, guessed, LANES):
        store(s.a, block, zeros())
    for i in range(inverted):
        scale = max(scale, abs(correlations[s.atoms[i]]) * _unit(limits, s.atoms[i]))
    for i in range(inverted, guessed):
        atom = s.atoms[i]
        distance = _project(s, k, atom)
        if k < s.rank and distance > WORTH_GUESSING * s.gram[atom * s.width + atom]:
            _append(s, k, atom, s.signs[i], distance)
            scale = max(scale, abs(correlations[atom]) * _unit(limits, atom))
            k += 1
    k = _settle(s, k, correlations, limits)

    refinements = 0
    for _ in range(_STEPS_PER_ATOM * (s.rank + 2)):
        atom = _steepest_atom(s, k, correlations, limits)
        excess = _excess(s, limits, atom)
        active = False
        for i in range(k):
            active |= s.atoms[i] == atom
        if excess * _unit(limits, atom) > _AIM * scale and not active:
            scale = max(scale, abs(correlations[atom]) * _unit(limits, atom))
            k = _enter(s, k, atom, np.copysign(1.0, s.slopes[atom]), excess)
            if k == UNPROVED:
                break
            continue
        # Half the tolerance is left for the inexact search of the steepest atom.
        aim = _AIM if refinements < _REFINEMENTS else KKT_TOLERANCE / 2
        if _is_optimal(s, k, atom, limits, aim * scale):
            return k
        if refinements == _REFINEMENTS:
            break
        refinements += 1
        k = _settle(s, k, s.slopes, limits)
    return UNPROVED
