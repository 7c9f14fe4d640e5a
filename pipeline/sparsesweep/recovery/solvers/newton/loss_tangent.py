"""The curve between p and r that an ℓα loss demands, and its tangent; see docs/mathematics.md."""

import math

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import largest, raised
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import tuning


class Curve:
    """The curve of one problem, in units ν and ρ, and its tangent near the iterate (p, r)."""

    def __init__(self, problem: Problem, p: Floats, r: Floats) -> None:
        self.problem, self.floor, self.grown = problem, tuning.FIRST_FLOOR, False
        self.nu, self.rho, rows = units(p, r, problem.alpha)
        self.usable = 0 < self.nu < math.inf and 0 < self.rho < math.inf
        if self.usable and not problem.homogeneous:
            radius = problem.tau / rows ** (1 / problem.alpha)
            # For α = 2 only the ratio of the units matters, and the start's own is the best.
            self.nu *= radius / self.rho if problem.alpha == 2 else 1
            self.rho = radius

    def touch(self, p: Floats, r: Floats) -> float:
        """Take the tangent; return how far (p, r) is from the curve, and from ‖r‖_α = τ."""
        problem, nu, rho = self.problem, self.nu, self.rho
        self.p_hat, self.r_hat, self.slopes, far = tangent(p, r, nu, rho, problem.alpha, self.floor)
        if problem.homogeneous:
            return far
        # The plane ⟨p̂, r⟩ = level = τ‖p̂‖_β touches the sphere.
        power = (self.p_hat / nu) @ (self.r_hat / rho)
        self.level = problem.tau * nu * power ** (1 / problem.beta)
        # For small τ, r is a difference of nearly equal terms and has fewer digits.
        noise = tuning.RESIDUAL_NOISE * largest(problem.y) / rho
        return max(far, abs(float(self.p_hat @ r / self.level) - 1)) - noise

    def sharpen(self) -> None:
        self.floor = max(self.floor / tuning.FLOOR_DROP, tuning.LAST_FLOOR)

    def grow(self, r: Floats, du_per_growth: Floats, cautious: bool) -> float:
        """Raise ν by the share that puts r on the plane. Capped, this is a homotopy in τ."""
        reach = float(self.p_hat @ du_per_growth)
        wanted = float(self.p_hat @ r - self.level) / reach if reach else math.inf
        most = tuning.GROWTH if self.grown and not cautious else tuning.CAUTIOUS_GROWTH
        growth = min(max(wanted, tuning.SHRINK), most)
        self.nu, self.grown = self.nu * (1 + growth), True
        return growth


@compiled
def units(p: Floats, r: Floats, alpha: float) -> tuple[float, float, float]:
    """Return ν and ρ of a curve that passes near (p, r), and how many rows carry ⟨p, r⟩."""
    # Of the two norms, the one with the smaller exponent is the less upset by a stray entry.
    steady, exponent = (p, alpha / (alpha - 1)) if alpha >= 2 else (r, alpha)
    product = square = power = 0.0
    for i in range(len(p)):
        product += abs(p[i] * r[i])
        square += (p[i] * r[i]) ** 2
        power += raised(abs(steady[i]), exponent)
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
    accuracy = tuning.CURVE_ACCURACY * min(e, 1 / e, tuning.CURVE_ACCURACY)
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
        for _ in range(tuning.CURVE_STEPS):
            a = min(max(a, low), high)
            b = raised(a, power)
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
