"""The lasso, min ½‖y − Φx‖² + λ‖x‖₁, for a large Φ with N(0, 1/m) entries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import erf, ndtr

from sparsesweep.core.arrays import Floats, count, one_of, real_array

# The lasso treats both signs alike, so only the law of |X| matters: that of |N(mean, variance)|.
_LAWS = {"signs": (1.0, 0.0), "gaussian": (0.0, 1.0), "positive": (1.0, 0.0)}


@dataclass(frozen=True)
class LassoPrediction:
    """An entry of the solution is distributed as X + θg, soft-thresholded at aθ."""

    mse: Floats  # ‖x − x⁰‖²/n
    support_found: Floats  # the share of the support of x⁰ on which x is not 0
    false_discoveries: Floats  # the share of the support of x on which x⁰ is 0
    effective_noise: Floats  # θ
    threshold: Floats  # a


class _Entry(NamedTuple):
    """An entry of x⁰ as a mixture of normal laws, of which the first is the constant 0."""

    shares: Floats
    means: Floats
    variances: Floats

    def survival(self, theta: float, cut: float) -> Floats:
        """P(|X + θg| > cut) for each law."""
        deviation = np.sqrt(self.variances + theta**2)
        return np.asarray(
            ndtr((self.means - cut) / deviation) + ndtr((-self.means - cut) / deviation)
        )

    def error(self, theta: float, cut: float) -> float:
        """E(S(U; cut) − X)² for U = X + θg. By Stein, it is E min(U², cut²) + θ²(2P − 1)."""
        mean, deviation = self.means, np.sqrt(self.variances + theta**2)
        low, high = (-cut - mean) / deviation, (cut - mean) / deviation
        within = (erf(high / math.sqrt(2)) - erf(low / math.sqrt(2))) / 2
        edges = (cut + mean) * _density(high) + (cut - mean) * _density(low)
        square_within = (mean**2 + deviation**2) * within - deviation * edges
        beyond = self.survival(theta, cut)
        return float(self.shares @ (square_within + cut**2 * beyond + theta**2 * (2 * beyond - 1)))


def state_evolution(
    delta: ArrayLike,
    density: ArrayLike,
    sigma: ArrayLike,
    lam: ArrayLike,
    signal: Literal["signs", "gaussian", "positive"] | ArrayLike = "signs",
) -> LassoPrediction:
    """Predict the error and the support of the solution of min ½‖y − Φx‖² + λ‖x‖₁.

    Φ has N(0, 1/m) entries, δ = m/n, `density` = k/n, and each measurement has normal noise of
    deviation σ. These four broadcast. The non-zero values of x⁰ are ±1 ("signs"), standard normal
    ("gaussian"), 1 ("positive"), or drawn from an array of values. With X an entry of x⁰,
    g standard normal and S the soft threshold, (a, θ) solves

        θ² = σ² + E(S(X + θg; aθ) − X)²/δ,      λ = aθ·(1 − P(|X + θg| > aθ)/δ).

    >>> predicted = ss.theory.state_evolution(delta=0.5, density=0.1, sigma=0.2, lam=0.3)
    >>> float(predicted.mse.round(4)), float(predicted.false_discoveries.round(3))
    (0.0417, 0.573)
    """
    delta, density = real_array(delta, "delta"), real_array(density, "density")
    sigma, lam = real_array(sigma, "sigma"), real_array(lam, "lam")
    for is_valid, rule in (
        (delta > 0, "delta must be above 0"),
        ((density >= 0) & (density <= 1), "density must lie between 0 and 1"),
        (sigma >= 0, "sigma must be at least 0"),
        (lam > 0, "lam must be above 0"),
    ):
        if not is_valid.all():
            raise ValueError(rule)
    predict = np.vectorize(_predict, otypes=[float] * 5, excluded={"means", "variance"})
    means, variance = _nonzero_law(signal)
    return LassoPrediction(*predict(delta, density, sigma, lam, means=means, variance=variance))


def _nonzero_law(signal: ArrayLike) -> tuple[Floats, float]:
    if isinstance(signal, str):
        one_of(signal, "signal", tuple(_LAWS))
        mean, variance = _LAWS[signal]
        return np.array([mean]), variance
    values = np.abs(real_array(signal, "signal")).ravel()
    if not values.size or not values.all():
        raise ValueError("signal must list the non-zero values of x⁰ only, and at least one")
    return values, 0.0


def _predict(
    delta: float, density: float, sigma: float, lam: float, means: Floats, variance: float
) -> tuple[float, float, float, float, float]:
    each = np.ones(len(means))
    entry = _Entry(
        shares=np.append(1 - density, density * each / len(each)),
        means=np.append(0, means),
        variances=np.append(0, variance * each),
    )
    power = float(entry.shares @ (entry.means**2 + entry.variances))

    def cut_for(theta: float) -> float:
        """aθ, from the second equation. By Markov, at most δ/2 survive the bracket's upper end."""

        def penalty_surplus(cut: float) -> float:
            return float(cut * (1 - entry.shares @ entry.survival(theta, cut) / delta) - lam)

        most = 3 * lam + math.sqrt(2 * (power + theta**2) / delta)
        return float(brentq(penalty_surplus, lam / 2, most, xtol=1e-14 * lam, maxiter=500))

    def noise_surplus(log_theta: float) -> float:
        theta = math.exp(log_theta)
        return 1 - (sigma**2 + entry.error(theta, cut_for(theta)) / delta) / theta**2

    if not sigma and not power:
        return 0.0, math.nan, 0.0, 0.0, math.inf
    low = high = math.log(sigma**2 + power / delta) / 2
    while noise_surplus(high) < 0:
        high += 1
    while noise_surplus(low) > 0:
        low -= 2
    theta = math.exp(brentq(noise_surplus, low, high))
    cut = cut_for(theta)
    survival = entry.survival(theta, cut)
    selected = entry.shares * survival
    false = selected[0] / selected.sum() if selected.any() else 0.0
    return max(entry.error(theta, cut), 0), survival[1:].mean(), false, theta, cut / theta


def _density(z: Floats) -> Floats:
    return np.asarray(np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))


def wainwright_threshold(n: int, k: ArrayLike) -> Floats:
    """m = 2k·ln(n − k), with the shape of k: the rows from which the lasso finds the exact signs.

    It holds as n grows and k/n falls to 0, for a λ well above the noise and below every value.

    >>> float(ss.theory.wainwright_threshold(512, 10).round())
    124.0
    """
    n, k = count(n, "n"), real_array(k, "k")
    if ((k < 0) | (k > n - 1)).any():
        raise ValueError(f"k must lie between 0 and n − 1 = {n - 1}")
    return np.asarray(2 * k * np.log(n - k))
