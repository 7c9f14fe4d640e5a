"""The one convex problem behind certificates and noisy recovery."""

import functools
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, final

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Stored
from sparsesweep.recovery.numerics.conditioning import sizes_by_column, sizes_of_terms
from sparsesweep.recovery.numerics.norms import conjugate, norm
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.real_map import RealMap


@dataclass(frozen=True)
class Statement(ABC):
    """min ⟨s, x⟩ + R(x_free) subject to ‖y − Φx‖_α ≤ τ, in real numbers.

    Its dual is max ⟨y, p⟩ − τ‖p‖_β, where η = Φᵀp equals s on the fixed entries and is a
    subgradient of R at 0 on the free ones: for the ℓ1 norm, it lies in [−1, 1]. Noisy recovery
    fixes only what has the weight 0. The certificate of x⁰ also fixes its support, and has y = 0
    and τ = 1; the multiplier v is then −x.
    """

    Phi: Any
    y: Floats
    tau: float
    alpha: float
    fixed: Mask
    s: Floats  # zero on the free entries
    homogeneous: bool  # y = 0, so that τ only scales x
    penalty: Penalty

    @classmethod
    def of_certificate(
        cls, Phi: Any, x0: Floats, alpha: float = 2.0, penalty: Penalty | None = None
    ) -> Self:
        penalty = penalty or Penalty.plain(len(x0))
        return cls(Phi, np.zeros(Phi.shape[0]), 1.0, alpha, *penalty.fixed_by(x0), True, penalty)

    @classmethod
    def of_recovery(
        cls, Phi: Any, y: Floats, tau: float, alpha: float, penalty: Penalty | None = None
    ) -> Self:
        penalty = penalty or Penalty.plain(Phi.shape[1])
        return cls(Phi, y, tau, alpha, *penalty.fixed_by(np.zeros(Phi.shape[1])), False, penalty)

    @property
    def beta(self) -> float:
        return conjugate(self.alpha)

    @property
    def tall(self) -> bool:
        return len(self.y) > len(self.s)

    @property
    def fixed_groups(self) -> Mask:
        return self.fixed

    @property
    def paired(self) -> bool:
        """Whether the rows come in pairs, as real and imaginary parts."""
        return False

    def with_alpha(self, alpha: float) -> Self:
        return self if alpha == self.alpha else replace(self, alpha=alpha)

    def moduli(self, u: Floats) -> Floats:
        """Of y, r or p, up to their signs. A Euclidean norm does as well on the parts."""
        return np.abs(u.view(complex)) if self.paired and self.alpha != 2 else u

    def loss(self, r: Floats) -> float:
        return norm(self.moduli(r), self.alpha)

    def dual_norm(self, p: Floats) -> float:
        return norm(self.moduli(p), self.beta)

    def admissible(self, x: Floats) -> Floats:
        """Return x with zeros where its sign is not allowed."""
        if self.penalty.nonnegative and (wrong := (x < 0) & ~self.fixed).any():
            return np.where(wrong, 0.0, x)
        return x

    def objective(self, x: Floats) -> float:
        """For an admissible x."""
        penalty = self.penalty
        return _objective(x, self.s, penalty.sizes(x), penalty.weights, self.fixed_groups)

    def violations(self, eta: Floats) -> Floats:
        """Return by how much each group of η misses its condition; negative for a slack."""
        misses, closeness = self.penalty.sizes(eta - self.s), self.penalty.closeness(eta)
        return np.where(self.fixed_groups, misses, closeness - 1)

    @abstractmethod
    def residual_terms(self, x: Floats) -> Floats:
        """Return |Φ||x|, on which the rounding error of Φx depends."""

    @abstractmethod
    def eta_terms(self, p: Floats) -> Floats:
        """Return |Φ|ᵀ|p|."""

    @property
    @abstractmethod
    def block(self) -> Floats | None:
        """The dense matrix that Φ repeats along its diagonal, if it is at hand."""

    @abstractmethod
    def like(self, columns: Floats) -> Any:
        """Return a real matrix with as many rows as Φ, in the form that Φ has."""

    @abstractmethod
    def on_rows(self, factors: Floats) -> Self:
        """Multiply each row by a factor, which keeps Φx = y as it is; p is divided by it."""


@dataclass(frozen=True)
class Problem(Statement):
    """With a dense real Φ, and an R that is a sum over entries."""

    Phi: Floats

    @property
    def linear(self) -> bool:
        """Whether this is a linear program."""
        return self.tau == 0 or self.alpha in (1, math.inf)

    @property
    def block(self) -> Floats:
        return self.Phi

    def residual_terms(self, x: Floats) -> Floats:
        return sizes_of_terms(self.Phi, x)

    def eta_terms(self, p: Floats) -> Floats:
        return sizes_by_column(p, self.Phi)

    def like(self, columns: Floats) -> Floats:
        return columns

    def active_columns(self, active: Mask) -> Indices:
        """Return the fixed columns, then the active free ones: those that may leave go last."""
        return np.concatenate((np.flatnonzero(self.fixed), np.flatnonzero(active & ~self.fixed)))

    def on_rows(self, factors: Floats) -> Self:
        if (factors == 1).all():
            return self
        return replace(self, Phi=factors[:, None] * self.Phi, y=factors * self.y)

    def on_columns(self, columns: Indices) -> Self:
        return replace(
            self,
            Phi=self.Phi.take(columns, axis=1),
            fixed=self.fixed[columns],
            s=self.s[columns],
            penalty=self.penalty.on_entries(columns),
        )


@dataclass(frozen=True)
class GroupProblem(Statement):
    """With any R, and a Φ that may be complex, repeated for joint sparsity, or not dense."""

    Phi: RealMap

    @functools.cached_property
    def fixed_groups(self) -> Mask:
        return self.penalty.on_groups(self.fixed)

    @functools.cached_property
    def mean_squares(self) -> Floats:
        """Of the lengths of each group's columns."""
        group_of = self.penalty.group_of
        return np.asarray(np.bincount(group_of, self.Phi.lengths**2) / np.bincount(group_of), float)

    def group_terms(self, x: Floats) -> Floats:
        """Return about how much each group adds to Φx."""
        return np.sqrt(self.mean_squares) * self.penalty.sizes(x)

    @property
    def paired(self) -> bool:
        return self.Phi.complex_y

    @property
    def block(self) -> Floats | None:
        return self.Phi.block if self.Phi.is_dense else None

    def residual_terms(self, x: Floats) -> Floats:
        return self.Phi.sizes_of_terms(x)

    def eta_terms(self, p: Floats) -> Floats:
        return self.Phi.sizes_of_terms(p, adjoint=True)

    def like(self, columns: Floats) -> RealMap:
        matrix = columns[::2] + 1j * columns[1::2] if self.paired else columns
        return RealMap(Stored(matrix), 1, False, self.paired)

    def on_rows(self, factors: Floats) -> Self:
        if (factors == 1).all():
            return self
        of_rows = factors[: len(factors) // self.Phi.channels : 1 + self.paired]
        Phi = replace(self.Phi, source=self.Phi.source.scaled(rows=of_rows))
        return replace(self, Phi=Phi, y=factors * self.y)


@compiled
def _objective(x: Floats, s: Floats, sizes: Floats, weights: Floats, fixed: Mask) -> float:
    total = 0.0
    for j in range(len(x)):
        total += s[j] * x[j]
    for g in range(len(sizes)):
        total += 0.0 if fixed[g] else weights[g] * sizes[g]
    return total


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
    doubt: float = math.inf  # with groups: how far x and η may be from exact, relative
    solver: str = "fast"


@final
@dataclass(frozen=True)
class Identifiability:
    """The verdict on x⁰, with its proof.

    If x⁰ is identifiable, Φᴴp is a subgradient of R at x⁰: for the ℓ1 norm, Φ_Iᵀp = s and
    ‖Φᵀp‖_∞ ≤ 1, strictly off I if x⁰ is unique. If it is not unique, Φv = 0 and R does not rise
    from x⁰ along −v; if it is not identifiable, R falls.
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
