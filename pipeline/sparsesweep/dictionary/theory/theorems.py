"""What Gribonval, Jenatton and Bach guarantee. Numbers in brackets are their equations."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, count, nonnegative, one_of, positive
from sparsesweep.dictionary.checks import unit_atoms
from sparsesweep.dictionary.theory.coherence import (
    Isometry,
    cumulative_coherence,
    frame_bound,
    rip_constants,
)
from sparsesweep.models.dictionary_signals import SignalModel

C0 = 5120 * (2 + 144 * math.pi)  # makes (28) imply (55)
Bound = Literal["55", "56", "28"]


def _at_most(left: float, right: float) -> bool:
    """The slack lets an equality such as p = 64k survive rounding."""
    return left <= right + 1e-12 * abs(right)


@dataclass(frozen=True)
class Hypothesis:
    equation: str
    statement: str
    left: float
    relation: str
    right: float

    @property
    def holds(self) -> bool:
        return _at_most(self.left, self.right) if self.relation == "≤" else self.left < self.right


@dataclass(frozen=True)
class OutlierBudget:
    """Outliers are harmless if ‖X_out‖_F² < energy, or if their norms add up to below norm_sum.

    `norm_sum` has the sharpest constant; the last two fields have the paper's, (59) and (37).
    """

    energy: float
    norm_sum: float
    norm_sum_59: float
    norm_sum_37: float


@dataclass(frozen=True, repr=False, eq=False)
class Guarantees:
    """The paper's results for one dictionary, model and λ. What is not guaranteed is None."""

    D0: Floats
    model: SignalModel
    lam: float
    r: float | None = None  # the radius that the table reports on

    @cached_property
    def coherence(self) -> float:
        """μ_k."""
        return cumulative_coherence(self.D0, min(self.model.k, self.p - 1))

    @cached_property
    def isometry(self) -> Isometry:
        return rip_constants(self.D0, self.model.k)

    @cached_property
    def operator_norm(self) -> float:
        """B = ‖D°‖₂."""
        return float(np.linalg.norm(self.D0, 2))

    @cached_property
    def gram_residual(self) -> float:
        """Γ = ‖D°ᵀD° − Id‖_F."""
        return float(np.linalg.norm(self.D0.T @ self.D0 - np.eye(self.p)))

    @property
    def p(self) -> int:
        return int(self.D0.shape[1])

    @property
    def relative_lam(self) -> float:
        """λ̄ = λ / E|a|."""
        return self.lam / self.model.mean_magnitude

    @property
    def c_min(self) -> float:
        """(20)."""
        return 24 * self.model.flatness**2 * self._dependence

    @property
    def c_max(self) -> float:
        """(21)."""
        model = self.model
        return 2 / 7 * model.mean_magnitude / model.coefficient_bound * (1 - 2 * self.coherence)

    @property
    def _dependence(self) -> float:
        return (self.operator_norm + 1) * self.model.k / self.p * self.gram_residual

    @property
    def hypotheses(self) -> tuple[Hypothesis, ...]:
        """Those of Theorem 1."""
        model, mu, M = self.model, self.coherence, self.model.coefficient_bound
        most_atoms = self.p / (16 * (self.operator_norm + 1) ** 2)
        dependence = 84 * self._dependence / (1 - 2 * mu) if mu < 0.5 else math.inf
        spread = model.mean_square / (M * model.mean_magnitude)
        noise = model.noise_bound / M
        most_noise = 3.5 * (self.c_max - self.c_min) * self.relative_lam
        rows = [
            ("17", "μ_k ≤ 1/4", mu, "≤", 0.25),
            ("18", "k ≤ p / (16 (B + 1)²)", model.k, "≤", most_atoms),
            ("19", "84 (B + 1) Γ k / (p (1 − 2μ_k)) < E a² / (M_α E|a|)", dependence, "<", spread),
            ("22", "λ ≤ a_min / 4", self.lam, "≤", model.least_magnitude / 4),
            ("23", "M_ε / M_α < 3.5 (C_max − C_min) λ / E|a|", noise, "<", most_noise),
        ]
        return tuple(Hypothesis(*row) for row in rows)

    @property
    def holds(self) -> bool:
        return all(hypothesis.holds for hypothesis in self.hypotheses)

    @property
    def radius_interval(self) -> tuple[float, float] | None:
        """Theorem 1: the expected cost has a local minimum within any r inside (24)-(25)."""
        noise = 2 / 7 * self.model.noise_bound / self.model.coefficient_bound
        interval = self.c_min * self.relative_lam, self.c_max * self.relative_lam - noise
        return interval if self.holds else None

    def _rise(self, r: float, floor: float) -> float:
        return self.model.mean_square / 8 * self.model.k / self.p * r * (r - floor)

    def expectation_bound(self, r: float) -> float | None:
        """Proposition 2: a lower bound on the expected Δφ at distance r, (46)."""
        r_min = 2 / 3 * self.c_min * self.relative_lam * (1 + 2 * self.relative_lam)
        if not (r_min <= nonnegative(r, "r") <= 0.15 and self.hypotheses[1].holds):
            return None
        small = _at_most(max(self.isometry.lower, self.relative_lam), 0.25)
        return self._rise(r, r_min) if small else None

    @property
    def sign_radius(self) -> float | None:
        """Proposition 3: every inlier keeps its signs for all D nearer than this to D°, (49)."""
        slack = self.lam * (1 - 2 * self.coherence) - self.model.noise_bound
        applies = slack > 0 and self.lam <= self.model.least_magnitude / 2
        return slack / (3.5 * self.model.coefficient_bound) if applies else None

    def gap(self, r: float) -> float | None:
        """The least rise of the expected cost from D° to the sphere of radius r, (53)."""
        low, high = self.radius_interval or (0, 0)
        return self._rise(r, low) if low < nonnegative(r, "r") < high else None

    def _least_singular_value(self, r: float) -> float:
        return math.sqrt(1 - self.isometry.lower) - r

    def sample_size(self, r: float, x: float = 3.0, equation: Bound = "55") -> float | None:
        """Theorem 2: the inliers that put a minimum within r with probability 1 − 2e⁻ˣ.

        `equation` "55" is the sharpest. "56" simplifies its Lipschitz constant, and "28", the
        theorem as printed, also its dependence on x and mp.
        """
        one_of(equation, "equation", get_args(Bound))
        deviation = math.sqrt(2 * positive(x, "x")) + 12 * math.sqrt(math.pi * self.D0.size)
        if (gap := self.gap(r)) is None:
            return None
        M, rho = self.model.coefficient_bound, self._least_singular_value(r)
        e = self.model.noise_bound / M + self.relative_lam
        simplified = M**2 * (r + e + e**2)
        if equation == "28":
            return C0 * (self.D0.size + x) * (r * simplified / (8 * gap)) ** 2
        residual = self.model.noise_bound + self.lam * math.sqrt(self.model.k) / rho
        lipschitz = residual * (2 * math.sqrt(1 + self.isometry.upper) * M + residual) / rho
        slope = lipschitz + M**2 * r if equation == "55" else math.sqrt(20) * simplified
        return (2 * r * slope * deviation / gap) ** 2

    def outlier_budget(self, r: float, inliers: float, x: float = 3.0) -> OutlierBudget | None:
        """Theorem 2: the outliers that so many inliers withstand, (29) and (30)."""
        inliers, gap, needed = positive(inliers, "inliers"), self.gap(r), self.sample_size(r, x)
        if gap is None or needed is None or inliers <= needed:
            return None
        margin = inliers * gap * (1 - math.sqrt(needed / inliers))
        root = math.sqrt(frame_bound(self.D0))
        unit = margin / (self.lam * r)
        printed = unit * math.sqrt(self.model.k) * root**3 / self.p**1.5 if r <= root / 2 else 0.0
        distortion = (math.sqrt(1 + self.isometry.upper) + r) ** 2 / self._least_singular_value(r)
        sharp = unit * max(root - r, 0) ** 2 / self.p
        return OutlierBudget(2 * margin, sharp, printed / (16 * distortion), printed / 18)

    def __repr__(self) -> str:
        lines = [
            f"D° is {len(self.D0)}×{self.p}, k = {self.model.k}, λ = {self.lam:g}: "
            f"B = ‖D°‖₂ = {self.operator_norm:.4g}, Γ = ‖D°ᵀD° − Id‖_F = {self.gram_residual:.4g}",
            f"{'Hypothesis of Theorem 1':<56} {'left':>10}   {'right':<10} holds",
        ]
        lines += [
            f"({h.equation}) {h.statement:<51} {h.left:>10.4g} {h.relation} {h.right:<10.4g} "
            + ("yes" if h.holds else "NO")
            for h in self.hypotheses
        ]
        return "\n".join([*lines, *self._conclusions()])

    def _conclusions(self) -> list[str]:
        if self.radius_interval is None:
            failed = ", ".join(f"({h.equation})" for h in self.hypotheses if not h.holds)
            return [f"No guarantee. Not met: {failed}."]
        low, high = self.radius_interval
        r = (low + high) / 2 if self.r is None else self.r
        radius = (
            f"Theorem 1: E F has a local minimum within r of D°, for {low:.4g} < r < {high:.4g}."
        )
        needed = self.sample_size(r)
        budget = self.outlier_budget(r, 4 * needed) if needed else None
        if needed is None or budget is None:
            return [radius, f"No guarantee for r = {r:g}, which is outside that interval."]
        return [
            radius,
            f"Theorem 2: so has F, with probability 0.9, for r = {r:.4g} and {needed:.3g} inliers.",
            f"Four times as many withstand outliers of energy {budget.energy:.3g}, "
            f"or of summed norms {budget.norm_sum:.3g}.",
        ]


def guarantees(D0: ArrayLike, model: SignalModel, lam: float, r: float | None = None) -> Guarantees:
    """Test the hypotheses of Theorems 1 and 2 for an m×p dictionary with unit atoms.

    The result prints as a table, with Theorem 2 at radius r (by default the middle of the range).

    >>> ss.guarantees(np.eye(64), ss.dictionary.SignalModel(k=1), lam=0.25).holds
    True
    """
    D0 = unit_atoms(D0, "D0")
    if not isinstance(model, SignalModel):
        raise TypeError(f"model must be a dictionary.SignalModel, not {type(model).__name__}")
    count(model.k, "k", most=D0.shape[1])
    return Guarantees(D0, model, positive(lam, "lam"), None if r is None else positive(r, "r"))
