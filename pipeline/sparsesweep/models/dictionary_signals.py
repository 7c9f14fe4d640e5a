"""The signal model of Gribonval, Jenatton and Bach: x = D°a + ε, and outliers."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import (
    MAX_ENTRIES,
    Floats,
    Indices,
    count,
    matrix,
    nonnegative,
    one_of,
    positive,
    vector,
)
from sparsesweep.models.dictionaries import Seed, random_directions

Law = Literal[
    "constant", "two-level", "uniform", "profile", "gaussian", "spike-and-slab", "compressible"
]
SignalNoise = Literal["gaussian", "sphere", "ball"]
Outliers = Literal["isotropic", "direction"]

NORMAL_LAWS = ("gaussian", "spike-and-slab")
UNBOUNDED_LAWS = (*NORMAL_LAWS, "compressible")  # break Assumption B: they set no least magnitude
INEXACT_LAWS = ("spike-and-slab", "compressible")  # break Assumption A: supports are not of size k
LEAST_SNR = -300  # in dB; below it, rounding leaves nothing of a signal


def random_supports(rng: np.random.Generator, n: int, p: int, k: int) -> Indices:
    """Return n uniform k-subsets of range(p), as rows, by Floyd's method."""
    tops = np.arange(p - k, p)
    supports = (rng.random((n, k)) * (tops + 1)).astype(np.intp)
    for i in range(1, k):
        supports[(supports[:, :i] == supports[:, i, None]).any(axis=1), i] = tops[i]
    return supports


@dataclass(frozen=True)
class SignalModel:
    """k atoms drawn uniformly, with fair signs, magnitudes of a given law, and white noise.

    law             The coefficients of a signal
    constant        k of magnitude `low`, by default 1
    two-level       k of magnitude `high` with probability `share_high`, and else `low`
    uniform         k with magnitudes uniform on [low, high]
    profile         k with the magnitudes of `profile`, shuffled
    gaussian        k standard normal ones
    spike-and-slab  each of the p is standard normal with probability k/p, and else 0
    compressible    all p, shuffled: the j-th largest has magnitude min(1, (k/j)^decay)

    `noise_level` is the standard deviation of each entry for "gaussian" noise, and the radius M_ε
    for "sphere" and "ball". In its place, `snr` gives 10·log₁₀(E‖D°a‖₂² / E‖ε‖₂²).

    >>> X, A = ss.dictionary.SignalModel(k=2).draw(np.eye(4), n=10)
    >>> X.shape, A.nnz
    ((4, 10), 20)
    """

    k: int
    law: Law = "constant"
    low: float = 1.0
    high: float | None = None
    share_high: float | None = None
    profile: tuple[float, ...] | None = None
    noise: SignalNoise = "sphere"
    noise_level: float = 0.0
    snr: float | None = None
    decay: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "k", count(self.k, "k"))
        one_of(self.law, "law", get_args(Law))
        one_of(self.noise, "noise", get_args(SignalNoise))
        nonnegative(self.noise_level, "noise_level")
        if self.snr is not None:
            if not (isinstance(self.snr, numbers.Real) and self.snr >= LEAST_SNR):
                raise ValueError(f"snr must be in decibels, from {LEAST_SNR}, not {self.snr!r}")
            if self.noise_level:
                raise ValueError("give noise_level or snr, not both")
        if positive(self.low, "low") != 1 and self.law in ("profile", *UNBOUNDED_LAWS):
            raise ValueError(f"the {self.law} law has no low")
        needed = {
            "high": self.law in ("two-level", "uniform"),
            "share_high": self.law == "two-level",
            "profile": self.law == "profile",
            "decay": self.law == "compressible",
        }
        for name, is_needed in needed.items():
            if is_needed == (getattr(self, name) is None):
                raise ValueError(f"the {self.law} law {'needs' if is_needed else 'has no'} {name}")
        if self.high is not None and positive(self.high, "high") < self.low:
            raise ValueError(f"high = {self.high} is below low = {self.low}")
        if self.share_high is not None and not positive(self.share_high, "share_high") < 1:
            raise ValueError(f"share_high must be below 1, not {self.share_high}")
        if self.decay is not None:
            positive(self.decay, "decay")
        if self.profile is not None:
            entries = vector(self.profile, "profile", self.k, "active atom").tolist()
            object.__setattr__(self, "profile", tuple(positive(c, "profile") for c in entries))

    def _moment(self, power: int) -> float:
        low, high = self.low, self.high or self.low
        if self.law in NORMAL_LAWS:
            return {1: math.sqrt(2 / math.pi), 2: 1.0}[power]
        if self.profile:
            return float(np.mean(np.power(self.profile, power)))
        if self.share_high:
            return self.share_high * high**power + (1 - self.share_high) * low**power
        return sum(low**i * high ** (power - i) for i in range(power + 1)) / (power + 1)

    @property
    def mean_magnitude(self) -> float:
        """E|a|, over the active coefficients; if compressible, over the k largest."""
        return self._moment(1)

    @property
    def mean_square(self) -> float:
        """E a², over the same coefficients."""
        return self._moment(2)

    @property
    def flatness(self) -> float:
        """κ = E|a| / √(E a²)."""
        return self.mean_magnitude / math.sqrt(self.mean_square)

    @property
    def is_k_sparse(self) -> bool:
        """Whether each signal has exactly k atoms, which Assumption A needs."""
        return self.law not in INEXACT_LAWS

    @property
    def least_magnitude(self) -> float:
        """a_min, which Assumption B needs above 0."""
        return 0.0 if self.law in UNBOUNDED_LAWS else min(self.profile or [self.low])

    @property
    def coefficient_bound(self) -> float:
        """M_α, the largest ‖a‖₂; infinite for the laws that break Assumption B."""
        if self.law in UNBOUNDED_LAWS:
            return math.inf
        return math.hypot(*(self.profile or [self.high or self.low] * self.k))

    @property
    def noise_bound(self) -> float:
        """M_ε, the largest ‖ε‖₂; infinite for Gaussian noise."""
        return math.inf if self.noise == "gaussian" and self._level else self._level

    def noise_variance(self, m: int) -> float:
        """The variance of each of the m entries of ε."""
        return self._level**2 * self._unit_variance(m)

    def _unit_variance(self, m: int) -> float:
        return 1 / {"gaussian": 1, "sphere": m, "ball": m + 2}[self.noise]

    @property
    def _level(self) -> float:
        if self.snr is not None:
            raise ValueError("the noise of an snr depends on D0; ask model.for_dictionary(D0)")
        return self.noise_level

    def for_dictionary(self, D0: ArrayLike) -> SignalModel:
        """Return the same model with the `noise_level` that its `snr` means for the m×p D0."""
        if self.snr is None:
            return self
        D0 = matrix(D0, "D0")
        m, p = D0.shape
        coefficients = (self._tail(p) ** 2).sum() if self.decay else self.k * self.mean_square
        signal_energy = coefficients * np.einsum("ij,ij", D0, D0) / p
        variance = signal_energy / m * 10 ** (-self.snr / 10)
        return replace(self, snr=None, noise_level=math.sqrt(variance / self._unit_variance(m)))

    def draw(self, D0: ArrayLike, n: int, seed: Seed = 0) -> tuple[Floats, scipy.sparse.csc_array]:
        """Return m×n signals X and their p×n coefficients, as a SciPy `csc_array`.

        With one seed, more signals extend fewer, and noise levels share signals and directions.
        """
        D0 = matrix(D0, "D0")
        (m, p), k = D0.shape, self.k
        count(k, "k", most=p)
        n = count(n, "n", most=MAX_ENTRIES // max(m, k if self.is_k_sparse else p))
        for_supports, for_signs, for_sizes, for_noise, for_radii = streams(seed, 5)
        atoms, starts = self._supports(for_supports, n, p)
        magnitudes = self._magnitudes(for_sizes, n, len(atoms)).ravel()
        values = np.copysign(magnitudes, for_signs.random(len(atoms)) - 0.5)
        A = scipy.sparse.csc_array((values, atoms, starts), shape=(p, n))
        signals = A.T @ D0.T
        if level := self.for_dictionary(D0).noise_level:
            if self.noise == "gaussian":
                noise = for_noise.standard_normal((n, m))
            else:
                noise = random_directions(for_noise, n, m)
            if self.noise == "ball":
                noise *= for_radii.random((n, 1)) ** (1 / m)
            noise *= level
            signals += noise
        return signals.T, A

    def _supports(self, rng: np.random.Generator, n: int, p: int) -> tuple[Indices, Indices]:
        """The atoms of all n signals in a row, and where those of each signal start."""
        if self.law == "spike-and-slab":
            active = rng.random((n, p)) < self.k / p
            return active.nonzero()[1].copy(), np.r_[0, active.sum(axis=1).cumsum()]
        if self.law == "compressible":
            supports = rng.random((n, p)).argsort(axis=1)
        else:
            supports = random_supports(rng, n, p, self.k)
        return supports.ravel(), supports.shape[1] * np.arange(n + 1)

    def _tail(self, p: int) -> Floats:
        """The p magnitudes of a compressible signal, from the largest down."""
        return np.minimum(1, self.k / np.arange(1, p + 1)) ** (self.decay or 0)

    def _magnitudes(self, rng: np.random.Generator, n: int, entries: int) -> Floats:
        if self.law in NORMAL_LAWS:
            return np.abs(rng.standard_normal(entries))
        if self.law == "compressible":
            return np.tile(self._tail(entries // n), n)
        uniform, high = rng.random((n, self.k)), self.high or self.low
        if self.profile:
            return np.array(self.profile)[uniform.argsort(axis=1)]
        if self.share_high:
            return np.where(uniform < self.share_high, high, self.low)
        return self.low + (high - self.low) * uniform


def streams(seed: Seed, number: int) -> list[np.random.Generator]:
    """Return independent generators, so that drawing more from one does not move the others."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2)).spawn(number)


def draw_outliers(
    X: ArrayLike,
    kind: Outliers = "isotropic",
    *,
    number: int | None = None,
    energy_ratio: float | None = None,
    seed: Seed = 0,
) -> Floats:
    """Return outliers of equal norm for the inliers X, as columns.

    They point anywhere ("isotropic") or along one random line ("direction"). With `number` alone
    each has the inliers' root-mean-square norm. `energy_ratio` sets ‖X_out‖_F²/‖X‖_F² exactly,
    shared among `number` outliers, or else among as many as have about that norm.

    >>> ss.dictionary.draw_outliers(np.ones((4, 100)), energy_ratio=0.05).shape
    (4, 5)
    """
    X = matrix(X, "X")
    m, n = X.shape
    one_of(kind, "kind", get_args(Outliers))
    if energy_ratio is not None:
        energy_ratio = nonnegative(energy_ratio, "energy_ratio")
        if number is None:
            number = max(round(energy_ratio * n), int(energy_ratio > 0))
    elif number is None:
        raise ValueError("give the outliers' number, their energy_ratio, or both")
    number = count(number, "the number of outliers", int(bool(energy_ratio)), MAX_ENTRIES // m)
    share = 1 / n if energy_ratio is None else energy_ratio / max(number, 1)
    norm = math.sqrt(share * np.einsum("ij,ij", X, X))
    rng = np.random.default_rng(seed)
    if kind == "isotropic":
        return norm * random_directions(rng, number, m).T
    line = random_directions(rng, 1, m)
    return np.outer(rng.choice([-norm, norm], number), line).T
