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
from sparsesweep.dictionary.theory.signs import sign_guarantee
from sparsesweep.dictionary.theory.table import table
from sparsesweep.models.dictionary_signals import SignalModel

C0 = 5120 * (2 + 144 * math.pi)  # makes (28) imply (55)
Bound = Literal["55", "56", "28"]
LARGEST_RADIUS = 0.15  # of Proposition 2
_ROUNDING = 1e-12
# Lemma 11 is tried on so many signals; on fewer if that would take more multiplications than this.
_SAMPLE, _SAMPLE_WORK = 1000, 10**9


def _at_most(left: float, right: float) -> bool:
    """The slack lets an equality such as p = 64k survive rounding."""
    return left <= right + _ROUNDING * abs(right)


def _interval(low: float, high: float) -> tuple[float, float] | None:
    return (low, high) if low < high else None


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
        noise = model.noise_bound / M if model.noise_bound < math.inf else math.inf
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
    def lam_interval(self) -> tuple[float, float] | None:
        """The admissible λ, low < λ ≤ high: those for which Theorem 1 holds, by (22) and (23)."""
        if not all(hypothesis.holds for hypothesis in self.hypotheses[:3]):
            return None
        model, room = self.model, 3.5 * (self.c_max - self.c_min)
        low = model.noise_bound / model.coefficient_bound * model.mean_magnitude / room
        return _interval(low, model.least_magnitude / 4)

    @property
    def resolution_limit(self) -> float | None:
        """(27), with its constant: no admissible λ guarantees a radius as small as this."""
        lams = self.lam_interval
        return lams and self.c_min * lams[0] / self.model.mean_magnitude

    @property
    def radius_interval(self) -> tuple[float, float] | None:
        """Theorem 1: the expected cost has a local minimum within any r inside (24)-(25)."""
        noise = 2 / 7 * self.model.noise_bound / self.model.coefficient_bound
        interval = self.c_min * self.relative_lam, self.c_max * self.relative_lam - noise
        return interval if self.holds else None

    def _rise(self, r: float, floor: float) -> float:
        return self.model.mean_square / 8 * self.model.k / self.p * r * (r - floor)

    @property
    def r_min(self) -> float:
        """The radius from which Proposition 2 bounds the expected Δφ."""
        return 2 / 3 * self.c_min * self.relative_lam * (1 + 2 * self.relative_lam)

    @property
    def unmet_for_expectation(self) -> str | None:
        """A hypothesis of Proposition 2 that fails, if any does."""
        if not self.model.is_k_sparse:
            return "Assumption A"
        if not self.hypotheses[1].holds:
            return "(18)"
        if not _at_most(self.relative_lam, 0.25):
            return "λ ≤ E|a| / 4"
        if self.r_min > LARGEST_RADIUS:
            return f"r_min = {self.r_min:.4g} ≤ {LARGEST_RADIUS}"
        return None if _at_most(self.isometry.lower, 0.25) else "(44) δ⁻ ≤ 1/4"

    def expectation_bound(self, r: float) -> float | None:
        """Proposition 2: a lower bound on the expected Δφ at distance r, (46)."""
        in_range = self.r_min <= nonnegative(r, "r") <= LARGEST_RADIUS
        return self._rise(r, self.r_min) if in_range and not self.unmet_for_expectation else None

    @property
    def sign_lam_interval(self) -> tuple[float, float] | None:
        """The λ, low < λ ≤ high, for which Proposition 3 holds."""
        if self.coherence >= 0.5 - _ROUNDING:
            return None
        low = self.model.noise_bound / (1 - 2 * self.coherence)
        return _interval(low, self.model.least_magnitude / 2)

    @property
    def sign_radius(self) -> float | None:
        """Proposition 3: every inlier keeps its signs for all D nearer than this to D°, (49)."""
        low, high = self.sign_lam_interval or (0, 0)
        slack = self.lam * (1 - 2 * self.coherence) - self.model.noise_bound
        return slack / (3.5 * self.model.coefficient_bound) if low < self.lam <= high else None

    @cached_property
    def signs_proved(self) -> tuple[int, int] | None:
        """Lemma 11 on D°: how many signals of a seeded sample meet it, and how many were tried."""
        if self.model.law == "compressible":  # its signals have no support to recover
            return None
        tried = min(_SAMPLE, 1 + _SAMPLE_WORK // (self.p * (self.model.k**2 + len(self.D0))))
        X, A = self.model.draw(self.D0, tried)
        return int(sign_guarantee(self.D0, X, A, self.lam).holds.sum()), tried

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
        return table(self)


def guarantees(D0: ArrayLike, model: SignalModel, lam: float, r: float | None = None) -> Guarantees:
    """Test the hypotheses of the paper's results for an m×p dictionary with unit atoms.

    The result prints as a table, with Theorem 2 at radius r (by default the middle of the range).

    >>> ss.guarantees(np.eye(64), ss.dictionary.SignalModel(k=1), lam=0.25).holds
    True
    """
    D0 = unit_atoms(D0, "D0")
    if not isinstance(model, SignalModel):
        raise TypeError(f"model must be a dictionary.SignalModel, not {type(model).__name__}")
    count(model.k, "k", most=D0.shape[1])
    model = model.for_dictionary(D0)
    return Guarantees(D0, model, positive(lam, "lam"), None if r is None else positive(r, "r"))
