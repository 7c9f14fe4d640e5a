"""The optimality condition of the loss for 1 < α < ∞, and its linearisation.

Row by row, p/ν = sign(u)|u|^(α−1) with u = r/ρ and r = y − Φx. Near α = 1 or ∞ this curve is
almost a corner, and a tangent taken at the iterate's own r or p is useless. The solvers take it
where the line p/ν + r/ρ = constant meets the curve, with units ν and ρ that make both of order 1.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled


@compiled
def units(p: Floats, r: Floats, alpha: float) -> tuple[float, float, float]:
    """Return ν and ρ of a curve that passes near (p, r), and how many rows carry ⟨p, r⟩."""
    # Of the two norms, the one with the smaller exponent is the less upset by a stray entry.
    steady, exponent = (p, alpha / (alpha - 1)) if alpha >= 2 else (r, alpha)
    product = square = power = 0.0
    for i in range(len(p)):
        product += abs(p[i] * r[i])
        square += (p[i] * r[i]) ** 2
        power += abs(steady[i]) ** exponent
    rows = product**2 / square
    unit = (power / rows) ** (1 / exponent)
    other = product / (rows * unit)
    return (unit, other, rows) if alpha >= 2 else (other, unit, rows)


@compiled
def tangent(
    p: Floats, r: Floats, nu: float, rho: float, alpha: float, floor: float
) -> tuple[Floats, Floats, Floats, float]:
    """Return points (p̂, r̂) on the curve, the slopes dp/dr there, and the largest distance to them.

    Slopes, in units of ν/ρ, are kept within [floor, 1/floor]. That damps Newton's step like a
    proximal term and does not move its fixed point.
    """
    p_hat, r_hat, slope = np.empty(len(p)), np.empty(len(p)), np.empty(len(p))
    # The corner, where the slope is 1, splits the curve into a flat and a steep part.
    e = alpha - 1
    u_corner = e ** (1 / (1 - e)) if e != 1 else 0.0
    q_corner = u_corner / e
    accuracy = 0.1 * min(e, 1 / e, 0.1)
    distance = 0.0
    for i in range(len(p)):
        q, u = p[i] / nu, r[i] / rho
        sign, total = math.copysign(1.0, q + u), abs(q + u)
        inner = total < u_corner + q_corner
        # Solve a + a^power = total in whichever coordinate a keeps the slope below 1.
        along_u = inner == (e > 1)
        a, corner, power = (sign * u, u_corner, e) if along_u else (sign * q, q_corner, 1 / e)
        low, high = (total / 2, min(total, corner)) if inner else (corner, total)
        b = rate = 0.0
        for _ in range(50):
            a = min(max(a, low), high)
            b = a**power
            rate = power * b / a if a > 0 else 1.0 * (e == 1)
            if abs(a + b - total) <= accuracy * total:
                break
            a -= (a + b - total) / (1 + rate)
        u_hat, q_hat = (sign * a, sign * b) if along_u else (sign * b, sign * a)
        rate = max(rate, floor)
        p_hat[i], r_hat[i] = nu * q_hat, rho * u_hat
        slope[i] = nu / rho * (rate if along_u else 1 / rate)
        gap = abs(q - q_hat) + abs(u - u_hat)
        distance = max(distance, gap if gap == gap else math.inf)
    return p_hat, r_hat, slope, distance


@compiled
def sphere_level(
    p_hat: Floats, r_hat: Floats, nu: float, rho: float, alpha: float, tau: float
) -> float:
    """Return τ‖p̂‖_β: the plane ⟨p̂, r⟩ = τ‖p̂‖_β touches the sphere ‖r‖_α = τ."""
    power = 0.0
    for i in range(len(p_hat)):
        power += p_hat[i] / nu * (r_hat[i] / rho)
    return float(tau * nu * power ** (1 - 1 / alpha))
