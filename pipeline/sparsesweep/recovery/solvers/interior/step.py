"""One predictor-corrector step of the interior-point method, on a tableau.

Every pair of the tableau is a value b and a multiplier z = z⁺ − z⁻. Unless z is constant, b lies
in a box −B⁻ ≤ b ≤ B⁺ with slacks s±, and the method follows s±z± = μ down to zero. A pair is
flipped if the tableau's e is its z.

Most boxes have B± = 1. Those of one elastic group have B± = κ·(z±)^softness, which at μ = 0 is the
power law between p and r of any ℓα loss; softness 0 is a linear program. The factor κ is unknown
too, and moves by the share ℓ. Linearised, each pair reads

    dz = shift + slope·db − lever·ℓ.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.solvers.linear_algebra import (
    Matrix,
    add_multiple,
    cholesky_solve,
    combine,
    correlate,
    dot,
)

# Rows of the state array, which has a column for each pair. From SLACK on they come in twos: ±.
B, Z, LEVER, WEIGHT, SLACK, MULTIPLIER, BOUND, GIVE = 0, 1, 2, 3, 4, 6, 8, 10
STATE_ROWS = 12
TO_BOUNDARY = 0.995


@compiled
def linearise(
    state: Floats,
    boxes: Indices,
    elastic: Mask,
    flipped: Mask,
    softness: float,
    kappa: float,
    radius: float,
    radius_of_z: bool,
) -> tuple[float, float]:
    """Set the bounds, the levers and each pair's weight de*/de.

    The elastic group has either ‖z‖ = radius or ‖B‖ = radius, in conjugate norms. Return that
    condition as (budget, spring), with Σ B·dz + spring·ℓ = budget.
    """
    power = 0.0
    for i in boxes:
        for side in range(2):
            z = state[MULTIPLIER + side, i]
            state[BOUND + side, i] = z**softness if elastic[i] and softness else 1.0
            power += z * state[BOUND + side, i] * elastic[i]
    z_norm = power ** (1 / (1 + softness))
    if not radius_of_z:
        kappa = radius / z_norm**softness
    for i in boxes:
        slope = lever = 0.0
        for side in range(2):
            state[BOUND + side, i] *= kappa if elastic[i] else 1.0
            bound = state[BOUND + side, i] * elastic[i]
            state[GIVE + side, i] = state[SLACK + side, i] + softness * bound
            rate = state[MULTIPLIER + side, i] / state[GIVE + side, i]
            slope, lever = slope + rate, lever + (1 - 2 * side) * rate * bound
        state[WEIGHT, i], state[LEVER, i] = 1 / slope if flipped[i] else slope, lever
    if radius_of_z:
        return kappa * power * (radius / z_norm - 1), 0.0
    return 0.0, kappa * power / softness if softness else math.inf


@compiled
def weigh(M: Floats, weights: Floats, out: Matrix) -> None:
    for i in range(len(M)):
        root = math.sqrt(weights[i])
        for j in range(M.shape[1]):
            out[i, j] = root * M[i, j]


@compiled
def _direction(
    M: Floats, R: Matrix, weight: Floats, flipped: Mask, shift: Floats, miss: Floats, load: Floats
) -> Floats:
    """Return the rows db and dz that solve the Newton system with dz = shift + slope·db.

    `miss` is the residual of the outputs' equation; `load` is e* less the tableau's balance.
    """
    outputs, inputs = M.shape
    rows = np.arange(outputs)
    move = np.empty((2, len(weight)))
    force, pull = np.empty(inputs), np.empty(outputs)
    for i in range(len(weight)):
        move[1, i] = -shift[i] * weight[i] if flipped[i] else shift[i]
        if i < inputs:
            force[i] = -load[i] - move[1, i]
        else:
            pull[i - inputs] = load[i] + move[1, i] + weight[i] * miss[i - inputs]
    add_multiple(force, -1.0, combine(M, rows, pull))
    d_in = cholesky_solve(R, force)
    d_out = correlate(M, rows, d_in)
    for i in range(len(weight)):
        de = d_in[i] if i < inputs else d_out[i - inputs] + miss[i - inputs]
        de_star = move[1, i] + weight[i] * de
        move[0, i], move[1, i] = (de_star, de) if flipped[i] else (de, de_star)
    return move


@compiled
def advance(
    M: Floats,
    R: Matrix,
    miss: Floats,
    balance: Floats,
    state: Floats,
    boxes: Indices,
    elastic: Mask,
    flipped: Mask,
    softness: float,
    budget: float,
    spring: float,
) -> tuple[float, float, float]:
    """Take Mehrotra's step in place; return its length, the factor on κ, and Σ s±z± after it."""
    count, weight, lever = len(flipped), state[WEIGHT], state[LEVER]
    s, z = state[SLACK : SLACK + 2], state[MULTIPLIER : MULTIPLIER + 2]
    bound, give = state[BOUND : BOUND + 2], state[GIVE : GIVE + 2]
    load, shift = np.empty(count), np.zeros(count)
    for i in range(count):
        load[i] = state[B if flipped[i] else Z, i] - (balance[i] if i < len(balance) else 0.0)

    # How the solution responds to ℓ; an infinite spring holds κ still.
    response, stiffness, products = np.zeros((2, count)), -spring, 0.0
    if spring < math.inf:
        response = _direction(M, R, weight, flipped, lever, np.zeros(len(M)), shift)
        stiffness += dot(lever, response[0])
    for i in boxes:
        for side in range(2):
            stiffness += z[side, i] / give[side, i] * bound[side, i] ** 2 * elastic[i]
            products += s[side, i] * z[side, i]

    ds, dz = np.zeros((2, count)), np.zeros((2, count))
    steepest, length = np.empty(2), np.empty(2)  # for e, and for e*
    mu, ell, left, move = 0.0, 0.0, products, response
    for corrector in range(2):
        surplus = -budget
        for i in boxes:
            for side in range(2):
                room = bound[side, i] + (2 * side - 1) * state[B, i]
                dz[side, i] = (mu - ds[side, i] * dz[side, i] - z[side, i] * room) / give[side, i]
                ds[side, i] = room - s[side, i]
                surplus += bound[side, i] * dz[side, i] * elastic[i]
            shift[i] = dz[0, i] - dz[1, i]
        move = _direction(M, R, weight, flipped, shift, miss, load)
        ell = (surplus + dot(lever, move[0])) / stiffness
        add_multiple(move[0], -ell, response[0])
        add_multiple(move[1], -ell, response[1])
        # A linear program's e and e* are coupled through μ alone, and each goes as far as it can.
        steepest[0] = steepest[1] = -ell if softness else 0.0
        for i in boxes:
            of_b = int(flipped[i])
            for side in range(2):
                stretch = bound[side, i] * elastic[i]
                widening = stretch * ell + (2 * side - 1) * move[0, i]
                dz[side, i] -= z[side, i] / give[side, i] * widening
                ds[side, i] += widening + softness * stretch * dz[side, i] / z[side, i]
                steepest[of_b] = max(steepest[of_b], -ds[side, i] / s[side, i])
                steepest[1 - of_b] = max(steepest[1 - of_b], -dz[side, i] / z[side, i])
        for part in range(2):
            rate = max(steepest[0], steepest[1]) if softness else steepest[part]
            length[part] = 1 / max(1.0, rate / (TO_BOUNDARY if corrector else 1.0))
        left = 0.0
        for i in boxes:
            for_b, for_z = length[int(flipped[i])], length[1 - int(flipped[i])]
            for side in range(2):
                left += (s[side, i] + for_b * ds[side, i]) * (z[side, i] + for_z * dz[side, i])
        mu = (left / products) ** 3 * products / (2 * len(boxes))

    growth = 1.0
    for i in range(count):
        for_b, for_z = length[int(flipped[i])], length[1 - int(flipped[i])]
        state[B, i] += for_b * move[0, i]
        state[Z, i] += for_z * move[1, i]
        for side in range(2):
            s[side, i] += for_b * ds[side, i]
            z[side, i] += for_z * dz[side, i]
        growth = 1 + for_b * ell if elastic[i] else growth
    for i in range(len(miss)):
        miss[i] *= 1 - length[0]
    return min(length[0], length[1]), growth, left
