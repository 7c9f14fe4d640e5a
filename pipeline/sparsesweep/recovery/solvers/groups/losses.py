"""Points (r̂, p̂) that a loss allows, found from z = r + εp, and the derivative dr̂/dz there."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import lp_norm
from sparsesweep.recovery.solvers.groups.blocks import NO_ENTRIES, Blocks
from sparsesweep.recovery.solvers.groups.tuning import PROJECTION_STEPS

_EPSILON = 4e-16


class Touch(NamedTuple):
    """With n the normal of a curved boundary, dr̂/dz = B − Bn(Bn)ᵀ/⟨n, Bn⟩; else it is B."""

    r_hat: Floats
    outside: Floats  # z − r̂ = εp̂
    B: Blocks
    normal: Floats = NO_ENTRIES

    def inverse(self, shift: float, factor: float, less: float = 0.0) -> Blocks:
        """Return factor·(dr̂/dz + shift)⁻¹ − less."""
        B = self.B
        inverse = B.with_values(
            factor / (B.along + shift) - less, factor / (B.across + shift) - less
        )
        if len(self.normal) == 0:
            return inverse
        # Sherman and Morrison's formula, where n is an eigenvector of each block.
        spike = self.normal * (B.along / (B.along + shift))[0 if B.is_scalar else B.group_of]
        return inverse._replace(spike=spike, weight=factor / (shift * float(spike @ self.normal)))


@dataclass(frozen=True)
class Quadratic:
    """‖r‖₂²/2λ, for which r = λp."""

    lam: float

    def touch(self, z: Floats, epsilon: float) -> Touch:
        share = self.lam / (self.lam + epsilon)
        return Touch(share * z, (1 - share) * z, Blocks.scalar(share))


@dataclass(frozen=True)
class Ball:
    """The constraint ‖r‖_α ≤ τ, on the moduli if the rows are `paired`; r̂ is the projection."""

    tau: float
    alpha: float
    paired: bool

    def touch(self, z: Floats, epsilon: float) -> Touch:
        if self.tau == 0:
            return Touch(0 * z, z, Blocks.scalar(0.0))
        if self.alpha == 2 and (size := lp_norm(z, 2.0)) > self.tau:
            share = self.tau / size
            return Touch(share * z, (1 - share) * z, Blocks.scalar(share), z / size)
        parts = 1 + self.paired
        sizes = np.abs(z.view(complex) if self.paired else z) / self.tau
        if lp_norm(sizes, self.alpha) <= 1:
            return Touch(z, 0 * z, Blocks.scalar(1.0))
        kept, cut, along = project(sizes, self.alpha)
        group_of, positive = np.arange(len(z)) // parts, np.where(sizes > 0, sizes, 1.0)
        across = np.where(sizes > 0, kept / positive, along)
        direction = z / positive[group_of]
        outside = direction * cut[group_of]
        B = Blocks(group_of, direction / self.tau, along, across if self.paired else along)
        normal = outside / cut.max() if self.alpha < math.inf else NO_ENTRIES
        return Touch(direction * kept[group_of], outside, B, normal)


Loss = Quadratic | Ball


@compiled
def project(z: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Return the point ρ of ‖ρ‖_α ≤ 1 nearest to a z ≥ 0 outside, z − ρ, and dρ/dz at fixed ν.

    Each entry solves ρ + νρ^(α−1) = z. Newton's method finds the ν for which ‖ρ‖_α = 1.
    """
    rho, cut, slope = np.empty(len(z)), np.empty(len(z)), np.empty(len(z))
    if alpha == math.inf:
        for i in range(len(z)):
            rho[i], cut[i], slope[i] = min(z[i], 1.0), max(z[i] - 1, 0.0), z[i] < 1
        return rho, cut, slope
    # ν = ‖z − ρ‖_β, and the first guess for ρ is where the ray to z leaves the ball.
    high = lp_norm(z, alpha / (alpha - 1))
    low, nu = 0.0, high * (1 - 1 / lp_norm(z, alpha))
    for _ in range(PROJECTION_STEPS):
        for i in range(len(z)):
            rho[i], cut[i], slope[i] = _split(z[i], nu, alpha - 1)
        size, rate = lp_norm(rho, alpha), 0.0
        for i in range(len(z)):
            if rho[i] > 0:
                rate += (rho[i] / size) ** (alpha - 1) * slope[i] * cut[i] / nu
        low, high = (nu, high) if size > 1 else (low, nu)
        step = (size - 1) / rate if rate else math.inf
        if min(abs(step), high - low) <= _EPSILON * nu or abs(size - 1) <= _EPSILON:
            break
        nu = nu + step if low < nu + step < high else (low + high) / 2
    return rho, cut, slope


@compiled
def _split(z: float, nu: float, power: float) -> tuple[float, float, float]:
    """Solve ρ + νρ^power = z; return ρ, νρ^power and dρ/dz."""
    if power == 0:
        return max(z - nu, 0.0), min(z, nu), 1.0 * (z > nu)
    if z == 0:
        return 0.0, 0.0, 1.0 * (power > 1)
    # In a = log(ρ/z) the logarithm of the sum is convex, so Newton's method descends to the root.
    offset = math.log(nu) + (power - 1) * math.log(z)
    a, first, second = min(0.0, -offset / power), 0.0, 0.0
    for _ in range(PROJECTION_STEPS):
        first, second = math.exp(a), math.exp(offset + power * a)
        if first + second - 1 <= _EPSILON * (1 + abs(offset)):
            break
        a -= math.log(first + second) * (first + second) / (first + power * second)
    return z * first, z * second, first / (first + power * second)
