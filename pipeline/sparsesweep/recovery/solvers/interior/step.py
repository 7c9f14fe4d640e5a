"""One predictor-corrector step. Equations and symbols are those of docs/mathematics.md."""

import math
from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics import linear_algebra as la
from sparsesweep.recovery.solvers.tuning import TO_BOUNDARY


class Pairs(NamedTuple):
    """The iterate. An array with two rows holds the sides σ = +1 and −1, so σ = 1 − 2·side."""

    b: Floats
    z: Floats
    s: Floats  # two rows
    zeta: Floats  # two rows
    miss: Floats  # offset + M e_in − e_out
    boxed: Indices
    sides: Indices  # of each pair's box: 2, or 1 if it has no lower bound
    in_loss: Mask
    flipped: Mask  # the tableau's e is z, not b


class Linearised(NamedTuple):
    B: Floats  # two rows
    G: Floats  # two rows
    h: Floats  # two rows
    a: Floats
    D: Floats
    theta: float
    c: float
    delta: float


@compiled
def linearise(pairs: Pairs, theta: float, kappa: float, radius: float, of_z: bool) -> Linearised:
    """Return the coefficients of (5) and (6). The radius is that of ζ if `of_z`, else of B."""
    zeta, in_loss, P = pairs.zeta, pairs.in_loss, 0.0
    B, G, h = np.ones_like(zeta), np.zeros_like(zeta), np.zeros_like(zeta)
    a, D = np.zeros(len(in_loss)), np.zeros(len(in_loss))
    for i in pairs.boxed:
        for side in range(pairs.sides[i] * in_loss[i]):
            G[side, i] = zeta[side, i] ** theta if theta else 1.0
            P += zeta[side, i] * G[side, i]
    zeta_norm = P ** (1 / (1 + theta))
    kappa = kappa if of_z else radius / zeta_norm**theta
    for i in pairs.boxed:
        for side in range(pairs.sides[i]):
            if in_loss[i]:
                B[side, i] = G[side, i] = kappa * G[side, i]
            h[side, i] = pairs.s[side, i] + theta * G[side, i]
            w = zeta[side, i] / h[side, i]
            D[i], a[i] = D[i] + w, a[i] + (1 - 2 * side) * w * G[side, i]
        D[i] = 1 / D[i] if pairs.flipped[i] else D[i]
    if of_z:
        return Linearised(B, G, h, a, D, theta, 0.0, kappa * P * (radius / zeta_norm - 1))
    return Linearised(B, G, h, a, D, theta, kappa * P / theta if theta else math.inf, 0.0)


@compiled
def direction(
    M: Floats, R: la.Matrix, D: Floats, flipped: Mask, g: Floats, miss: Floats, load: Floats
) -> Floats:
    """Return the rows db and dz that solve (7) for ℓ = 0. `load` is e* less the balance."""
    outputs, inputs = M.shape
    rows, move = np.arange(outputs), np.empty((2, len(D)))
    f, right = np.empty(len(D)), np.empty(len(D))
    for i in range(len(D)):
        f[i] = -g[i] * D[i] if flipped[i] else g[i]
        right[i] = -load[i] - f[i] - (D[i] * miss[i - inputs] if i >= inputs else 0.0)
    la.add_multiple(right, 1.0, la.combine(M, rows, right[inputs:]))
    de_in = la.cholesky_solve(R, right[:inputs])
    de_out = la.correlate(M, rows, de_in)
    for i in range(len(D)):
        de = de_in[i] if i < inputs else de_out[i - inputs] + miss[i - inputs]
        move[int(flipped[i]), i], move[1 - int(flipped[i]), i] = de, f[i] + D[i] * de
    return move


@compiled
def advance(
    M: Floats, R: la.Matrix, balance: Floats, pairs: Pairs, linearised: Linearised
) -> tuple[float, float, float]:
    """Take Mehrotra's step in place; return its length, the factor on κ, and Σ sζ after it."""
    b, z, s, zeta, miss, boxed, sides, in_loss, flipped = pairs
    B, G, h, a, D, theta, c, delta = linearised
    load, g = np.empty(len(b)), np.zeros(len(b))
    for i in range(len(b)):
        load[i] = (b[i] if flipped[i] else z[i]) - (balance[i] if i < len(balance) else 0.0)
    per_ell = direction(M, R, D, flipped, a, 0 * miss, g) if c < math.inf else np.zeros_like(s)
    denominator, products = la.dot(a, per_ell[0]) - c, la.dot(s.ravel(), zeta.ravel())
    for i in boxed:
        for side in range(sides[i]):
            denominator += zeta[side, i] / h[side, i] * G[side, i] ** 2

    ds, dzeta, mu = np.zeros_like(s), np.zeros_like(s), 0.0
    for reach in (1.0, TO_BOUNDARY):  # the predictor, then the corrector
        numerator = -delta
        for i in boxed:
            for side in range(sides[i]):
                room, aim = B[side, i] - (1 - 2 * side) * b[i], mu - ds[side, i] * dzeta[side, i]
                dzeta[side, i] = (aim - zeta[side, i] * room) / h[side, i]
                ds[side, i] = room - s[side, i]
                numerator += G[side, i] * dzeta[side, i]
            g[i] = dzeta[0, i] - dzeta[1, i]
        move = direction(M, R, D, flipped, g, miss, load)
        ell = (numerator + la.dot(a, move[0])) / denominator  # (8)
        la.add_multiple(move.ravel(), -ell, per_ell.ravel())
        for i in boxed:
            for side in range(sides[i]):
                widening = G[side, i] * ell - (1 - 2 * side) * move[0, i]
                dzeta[side, i] -= zeta[side, i] / h[side, i] * widening
                ds[side, i] += widening + theta * G[side, i] * dzeta[side, i] / zeta[side, i]
        lengths, left = _lengths(pairs, ds, dzeta, ell, theta, reach)
        mu = (left / products) ** 3 * products / sides.sum()

    growth = 1.0
    for i in range(len(b)):
        for_b, for_z = lengths[int(flipped[i])], lengths[1 - int(flipped[i])]
        b[i], z[i] = b[i] + for_b * move[0, i], z[i] + for_z * move[1, i]
        for side in range(sides[i]):
            s[side, i] += for_b * ds[side, i]
            zeta[side, i] += for_z * dzeta[side, i]
        growth = 1 + for_b * ell if in_loss[i] else growth
    miss *= 1 - lengths[0]
    return lengths.min(), growth, left


@compiled
def _lengths(
    pairs: Pairs, ds: Floats, dzeta: Floats, ell: float, theta: float, reach: float
) -> tuple[Floats, float]:
    """Return how far e and e* may go, which only in a linear program differs, and Σ sζ there."""
    s, zeta, steepest, left = pairs.s, pairs.zeta, np.full(2, reach), 0.0
    for i in pairs.boxed:
        of_b = int(pairs.flipped[i])
        for side in range(pairs.sides[i]):
            steepest[of_b] = max(steepest[of_b], -ds[side, i] / s[side, i])
            steepest[1 - of_b] = max(steepest[1 - of_b], -dzeta[side, i] / zeta[side, i])
    if theta:
        steepest[0] = steepest[1] = max(steepest[0], steepest[1], -ell)
    lengths = reach / steepest
    for i in pairs.boxed:
        for_b, for_z = lengths[int(pairs.flipped[i])], lengths[1 - int(pairs.flipped[i])]
        for side in range(pairs.sides[i]):
            left += (s[side, i] + for_b * ds[side, i]) * (zeta[side, i] + for_z * dzeta[side, i])
    return lengths, left
