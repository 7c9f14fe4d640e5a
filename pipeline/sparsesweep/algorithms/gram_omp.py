"""OMP on correlations and columns of the Gram matrix.

Let q₀, q₁, … be the chosen columns, made orthonormal. Choosing φ_j at step i gives

    Φᴴq_i = (Φᴴφ_j − Σ_t ⟨q_t, φ_j⟩·Φᴴq_t) / pivot,     Φᴴr ← Φᴴr − ⟨q_i, y⟩·Φᴴq_i,

and every number on the right is an entry of an earlier Φᴴq_t or of Φᴴr. So no step needs Φ.
"""

import math
from typing import NamedTuple

import numpy as np

from sparsesweep.algorithms.selection import best, energy, squared
from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Array

NEGLIGIBLE = 1e-13  # a correlation, over ‖y‖, that rounding could explain
DEPENDENT = 1e-14  # likewise a unit column's squared distance from those chosen
_FINISHED = -1
_SMALL_BATCH, _LARGE_BATCH, _FITS_IN_CACHE = 4, 16, 2**20  # Gram columns at once; entries of Φ
# Up to so many multiplications, OpenBLAS need not repack a matrix, which doubles its speed here.
_TILE, _LEAST_HEIGHT = 10**6, 32


class Pursuit(NamedTuple):
    """The working arrays, for at most k steps among n columns."""

    u: Array  # Φᴴr
    projections: Array  # row t is Φᴴq_t
    support: Indices
    weights: Array  # ⟨q_t, y⟩, and in the end the coefficients


@compiled
def omp_one(
    stored: Array, is_transposed: bool, scales: Floats, y: Array, k: int, tolerance: float
) -> tuple[Array, int, float, float]:
    """Return x, the steps, the least pivot and ‖y − Φx‖, where Φ·diag(scales) has unit columns.

    `stored` is Φ or Φᵀ, in C order. Gram columns are computed when they are needed, together with
    those of the next most correlated columns, since one pass over Φ then serves several steps.
    """
    m, n = len(y), len(scales)
    batch = _SMALL_BATCH if m * n <= _FITS_IN_CACHE else _LARGE_BATCH
    gram, slots, known = np.empty((2 * k + batch, n), y.dtype), np.empty(n, np.intp), 0
    for j in range(n):
        slots[j] = -1
    _correlate(stored, is_transposed, scales, y.reshape(1, m), gram[:1])
    state, steps = _start(gram[0].copy(), k), 0
    unknown, columns = np.empty(n, y.dtype), np.empty((batch, m), y.dtype)
    floor, enough = NEGLIGIBLE**2 * energy(y), (1 + DEPENDENT - tolerance**2) * energy(y)
    while True:
        steps, needed = _pursue(state, steps, gram, slots, floor, enough)
        if needed == _FINISHED:
            break
        if known + batch > len(gram):  # full of wrong guesses, and of columns that are done with
            known = 0
            for j in range(n):
                slots[j] = -1
        for j in range(n):
            unknown[j] = state.u[j] if slots[j] < 0 else 0
        count, j = 0, needed
        while count < min(batch, k - steps) and unknown[j] != 0:
            for i in range(m):
                columns[count, i] = scales[j] * (stored[j, i] if is_transposed else stored[i, j])
            slots[j], unknown[j] = known + count, 0
            count, j = count + 1, best(unknown)
        _correlate(stored, is_transposed, scales, columns[:count], gram[known : known + count])
        known += count
    _substitute(state, steps)
    x, r, least_pivot = np.zeros(n, y.dtype), y.copy(), 1.0
    for t, j in enumerate(state.support[:steps]):
        x[j], least_pivot = state.weights[t], min(least_pivot, state.projections[t, j].real)
        value = x[j] * scales[j]
        for i in range(m):
            r[i] -= value * (stored[j, i] if is_transposed else stored[i, j])
    return x, steps, least_pivot, math.sqrt(energy(r))


@compiled
def _start(u: Array, k: int) -> Pursuit:
    return Pursuit(u, np.empty((k, len(u)), u.dtype), np.empty(k, np.intp), np.empty(k, u.dtype))


@compiled
def _pursue(
    state: Pursuit, steps: int, gram: Array, slots: Indices, floor: float, enough: float
) -> tuple[int, int]:
    """Go on from `steps` steps, and return their new number and the Gram column that is missing.

    Φᴴφ_j is `gram[slots[j]]`, unless that slot is negative. It finishes after k steps, when no
    squared correlation is above `floor`, or when ‖Φx‖² reaches `enough`.
    """
    u, projections, support, weights = state
    explained = 0.0
    for t in range(steps):
        explained += squared(weights[t])
    while steps < len(support) and explained < enough:
        j = best(u)
        if not squared(u[j]) > floor:
            break
        if slots[j] < 0:
            return steps, j
        new = projections[steps]
        _orthogonalise(gram[slots[j]], projections, steps, j, new)
        if new[j].real > DEPENDENT:
            inverse_pivot = 1 / math.sqrt(new[j].real)
            weight = u[j] * inverse_pivot
            for i in range(len(u)):
                new[i] *= inverse_pivot
                u[i] -= weight * new[i]
            support[steps], weights[steps] = j, weight
            explained += squared(weight)
            steps += 1
        u[j] = 0
    return steps, _FINISHED


@compiled
def _orthogonalise(column: Array, Q: Array, steps: int, j: int, out: Array) -> None:
    """Set out = column − Σ_t conj(Q[t, j])·Q[t], over the first `steps` rows, four at a time."""
    for i in range(len(out)):
        out[i] = column[i]
    for t in range(0, steps - 3, 4):
        a, b = Q[t, j].conjugate(), Q[t + 1, j].conjugate()
        c, d = Q[t + 2, j].conjugate(), Q[t + 3, j].conjugate()
        for i in range(len(out)):
            out[i] -= a * Q[t, i] + b * Q[t + 1, i] + c * Q[t + 2, i] + d * Q[t + 3, i]
    for t in range(steps - steps % 4, steps):
        a = Q[t, j].conjugate()
        for i in range(len(out)):
            out[i] -= a * Q[t, i]


@compiled
def _substitute(state: Pursuit, steps: int) -> None:
    """Turn the weights of the q_t into the coefficients of the chosen columns."""
    _, projections, support, weights = state
    for t in range(steps - 1, -1, -1):
        rest = weights[t]
        for later in range(t + 1, steps):
            rest -= projections[t, support[later]].conjugate() * weights[later]
        weights[t] = rest * (1 / projections[t, support[t]].real)


@compiled
def _correlate(stored: Array, is_transposed: bool, scales: Floats, V: Array, out: Array) -> None:
    """Set each row of `out` to the correlations of the unit columns with that row of V."""
    (count, m), n = V.shape, len(scales)
    height = max(_TILE // (count * stored.shape[1]), _LEAST_HEIGHT)
    if is_transposed:
        W = np.empty((m, count), V.dtype)
        for t in range(count):
            for i in range(m):
                W[i, t] = V[t, i].conjugate()
        for top in range(0, n, height):
            part = np.dot(stored[top : top + height], W)
            for t in range(count):
                for j in range(len(part)):
                    out[t, top + j] = part[j, t].conjugate() * scales[top + j]
        return
    height = m if height == _LEAST_HEIGHT else height  # else adding up would cost too much
    for top in range(0, m, height):
        W = np.empty((count, min(height, m - top)), V.dtype)
        for t in range(count):
            for i in range(W.shape[1]):
                W[t, i] = V[t, top + i].conjugate()
        part = np.dot(W, stored[top : top + height])
        for t in range(count):
            for j in range(n):
                out[t, j] = (out[t, j] if top else 0) + part[t, j].conjugate() * scales[j]
