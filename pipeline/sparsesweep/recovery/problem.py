"""The one convex problem behind certificates and noisy recovery."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self, final

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.recovery.norms import conjugate


@dataclass(frozen=True)
class Problem:
    """min ⟨s, x⟩ + ‖x_free‖₁ subject to ‖y − Φx‖_α ≤ τ.

    Its dual is max ⟨y, p⟩ − τ‖p‖_β, where η = Φᵀp equals s on the fixed columns and lies in
    [−1, 1] on the free ones. Noisy recovery fixes no column. The certificate of x⁰ fixes its
    support and has y = 0 and τ = 1; the multiplier v is then −x.
    """

    Phi: Floats
    y: Floats
    tau: float
    alpha: float
    fixed: Mask
    s: Floats  # zero on the free columns
    homogeneous: bool  # y = 0, so that τ only scales x

    @classmethod
    def of_certificate(cls, Phi: Floats, x0: Floats, alpha: float = 2.0) -> Self:
        return cls(Phi, np.zeros(len(Phi)), 1.0, alpha, x0 != 0, np.sign(x0), True)

    @classmethod
    def of_recovery(cls, Phi: Floats, y: Floats, tau: float, alpha: float) -> Self:
        n = Phi.shape[1]
        return cls(Phi, y, tau, alpha, np.zeros(n, dtype=bool), np.zeros(n), False)

    @property
    def beta(self) -> float:
        return conjugate(self.alpha)

    @property
    def linear(self) -> bool:
        """Whether this is a linear program."""
        return self.tau == 0 or self.alpha in (1, math.inf)

    @property
    def tall(self) -> bool:
        return len(self.y) > len(self.s)

    def with_alpha(self, alpha: float) -> Self:
        return self if alpha == self.alpha else replace(self, alpha=alpha)

    def active_columns(self, active: Mask) -> Indices:
        """Return the fixed columns, then the active free ones: those that may leave go last."""
        return np.concatenate((np.flatnonzero(self.fixed), np.flatnonzero(active & ~self.fixed)))

    def on_rows(self, factors: Floats) -> Self:
        """Multiply each row by a factor, which keeps Φx = y as it is; p is divided by it."""
        if (factors == 1).all():
            return self
        return replace(self, Phi=factors[:, None] * self.Phi, y=factors * self.y)

    def on_columns(self, columns: Indices) -> Self:
        return replace(
            self, Phi=self.Phi.take(columns, axis=1), fixed=self.fixed[columns], s=self.s[columns]
        )


@final
@dataclass(frozen=True)
class Solution:
    """A proved primal-dual pair."""

    x: Floats
    p: Floats
    eta: Floats  # Φᵀp
    p_norm: float  # ‖p‖_β
    gap: float
    # Whether the solver saw that its system on the active sets is injective; for a linear program
    # also that it is square, and that the rows are not degenerate.
    injective: bool = False
    settled: bool = False  # the equations on the active sets hold to rounding
    sharp: bool = False  # every multiplier and slack of a column is also clearly not zero
    solver: str = "fast"


@final
@dataclass(frozen=True)
class Identifiability:
    """The verdict on x⁰, with its proof.

    `p` has Φ_Iᵀp = s and ‖Φᵀp‖_∞ ≤ 1 if x⁰ is identifiable, strictly off I if it is unique.
    `v` has Φv = 0 and ⟨s, v_I⟩ ≥ ‖v_{I^c}‖₁ if x⁰ is not unique, strictly if not identifiable.
    """

    identifiable: bool
    unique: bool
    p: Floats | None
    v: Floats | None
    solver: str = "fast"


@dataclass(frozen=True)
class Stop:
    """Why an attempt gave no answer. It is false, so `a or b` tries b if a stops."""

    reason: str
    miss: float = math.inf  # by how much a check failed, to tell the closest of several stops

    def __bool__(self) -> Literal[False]:
        return False
