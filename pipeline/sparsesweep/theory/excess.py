"""The support excess |J| − |I| of the minimum-norm certificate, for Gaussian matrices."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import elementwise
from scipy.special import chdtri, erf, ndtr

from sparsesweep.core.arrays import Floats, count, real_array
from sparsesweep.core.infinity import with_infinity
from sparsesweep.recovery.numerics.norms import checked_alpha
from sparsesweep.recovery.regularisers import Regulariser
from sparsesweep.theory.distance import LEAST_LOG_T, Distance
from sparsesweep.theory.losses import reach_by_size
from sparsesweep.theory.phase_transition import donoho_tanner

# From k = 0 to just short of the threshold, and densest at both ends, where the excess is steep.
_SHARES_OF_THRESHOLD = (1 - 1e-9) * np.sin(np.linspace(0, np.pi / 2, 200)) ** 2
_NORMAL_SCORES = np.linspace(-8, 8, 321)


def expected_excess(
    m: int,
    n: int,
    k: ArrayLike,
    alpha: ArrayLike,
    regulariser: Regulariser | None = None,
    *,
    complex_data: bool = False,
) -> Floats:
    """The mean of |J| − |I| for an m×n Gaussian Φ, a random support of size k and the ℓα loss.

    Gordon's comparison replaces the certificate's problem by

        min ‖p‖_β   subject to   ⟨g, p⟩ ≥ √(E dist²(‖p‖₂·h, ∂R(x⁰))),

    for standard normal g and h, and J is then where ‖p‖₂·h leaves ∂R(x⁰). This is a heuristic for
    large sizes, checked by simulation. `k` and `alpha` broadcast, and α may be "inf". With groups,
    k and the excess count groups. The result is NaN past the phase transition. `complex_data`
    says that Φ is complex, so that the loss is the ℓα norm of moduli.

    >>> ss.expected_excess(900, 1000, 300, [1, 2, "inf"]).round()
    array([180., 122., 176.])
    >>> float(ss.expected_excess(900, 1000, 700, 2))
    nan
    """
    m, n = count(m, "m"), count(n, "n")
    distance = Distance.of(regulariser, complex_data, n)
    groups, entries = distance.groups_in(n), n * distance.entry_parts
    k, alpha = np.broadcast_arrays(_sparsities(k, groups), _alphas(alpha))
    delta = m * distance.row_parts / entries
    excess = np.full(k.shape, 0.0 if delta >= 1 else np.nan)  # right for k = groups
    # x⁰ = 0 has the certificate p = 0, which saturates the weights that are 0.
    excess[k == 0] = entries * distance.shares[distance.weights == 0].sum()
    inside = (k > 0) & (k < groups)
    for loss in np.unique(alpha[inside]):
        cells = inside & (alpha == loss)
        excess[cells] = entries * _excess_per_entry(distance, delta, k[cells] / groups, loss)
    return excess


def _excess_per_entry(distance: Distance, delta: float, active: Floats, alpha: float) -> Floats:
    """Find the σ = ‖p‖₂ at which D/σ is the reach of the q whose size is D′."""
    reach = reach_by_size(alpha, distance.row_parts)

    def shortfall(log_t: Floats, active: Floats) -> Floats:
        """D/σ − reach, over √m. It is negative wherever D/σ grows with σ, so it has one root."""
        terms = distance.terms(log_t)
        needed = np.sqrt(terms.dimension(active) / delta)
        above_size = terms.slope(active) / (delta * needed)
        size = needed - above_size
        return np.asarray(above_size - np.maximum(reach(size) - size, 0))

    # At the upper end the support alone needs more than any reach.
    on_rise_at_1 = distance.terms(np.zeros(())).on_rise
    ends = LEAST_LOG_T, 1 + (np.log(delta / on_rise_at_1) - np.log(active)) / 2
    log_t = elementwise.find_root(shortfall, ends, args=(active,), tolerances={"xatol": 1e-10}).x
    terms = distance.terms(log_t)
    # Past the transition, the root is the minimum of D/σ and D′ = D/σ exceeds √m.
    identifiable = terms.dimension(active) - terms.slope(active) <= delta
    return np.where(identifiable, (1 - active) * terms.saturated, np.nan)


def excess_crossing(
    m: int,
    n: int,
    max_excess: ArrayLike,
    alpha: ArrayLike,
    regulariser: Regulariser | None = None,
    *,
    complex_data: bool = False,
) -> Floats:
    """The first k at which P(x⁰ is identifiable, with an excess ≤ `max_excess`) falls to ½.

    That is where `expected_excess` reaches `max_excess` + ½, or ln 2 for 0 as for a Poisson law,
    or else the phase transition. It is NaN if neither happens, which takes m ≥ n. `max_excess`,
    which may be infinite, and `alpha` broadcast.

    >>> ss.theory.excess_crossing(900, 1000, [0, 50, 150, np.inf], 2).round()
    array([ 73., 199., 342., 610.])
    """
    m, n = count(m, "m"), count(n, "n")
    distance = Distance.of(regulariser, complex_data, n)
    allowed = np.asarray(with_infinity(max_excess), dtype=float)
    if not (allowed >= 0).all():
        raise ValueError("max_excess must be at least 0")
    levels = np.where(allowed < 1, math.log(2), np.floor(allowed) + 0.5)
    levels, alpha = np.broadcast_arrays(levels, _alphas(alpha))
    delta = min(m / n, 1)
    active = min(delta * float(donoho_tanner(delta, regulariser, complex_data=complex_data)), 1)
    threshold = active * distance.groups_in(n)
    k, crossing = threshold * _SHARES_OF_THRESHOLD, np.empty(levels.shape)
    never = np.nan if m * distance.row_parts >= n * distance.entry_parts else threshold
    for loss in np.unique(alpha):
        means = expected_excess(m, n, k, loss, regulariser, complex_data=complex_data)
        most_so_far = np.fmax.accumulate(means)
        crossing[alpha == loss] = np.interp(levels[alpha == loss], most_so_far, k, right=never)
    return crossing


def no_excess_probability(m: int, n: int, k: ArrayLike) -> Floats:
    """P(J = I) for ℓ1, α = 2 and a real m×n Gaussian Φ. It is exact at every size.

    J = I if the least-squares certificate p is feasible. For standard normal Φ, ‖p‖² is k/C, where
    C is χ² with m − k + 1 degrees of freedom, and the other columns are independent of p. So

        P(J = I) = E erf(√(C/2k))^(n − k),   with the shape of k.

    >>> ss.theory.no_excess_probability(900, 1000, [50, 70, 90]).round(4)
    array([0.9623, 0.5815, 0.0953])
    """
    m, n = count(m, "m"), count(n, "n")
    k = _sparsities(k, n)
    if (k % 1).any():
        raise ValueError("k must hold whole numbers")
    size = np.clip(k, 1, m)[..., None]
    C = chdtri(m - size + 1, ndtr(_NORMAL_SCORES))
    feasible = erf(np.sqrt(C / (2 * size))) ** (n - size)
    mean = np.average(feasible, axis=-1, weights=np.exp(-(_NORMAL_SCORES**2) / 2))
    return np.select([k == 0, k > m], [1.0, 0.0], mean)


def _sparsities(k: ArrayLike, most: int) -> Floats:
    k = real_array(k, "k")
    if (outside := k[(k < 0) | (k > most)]).size:
        raise ValueError(f"k must lie between 0 and {most}, not {outside[0]:g}")
    return k


def _alphas(alpha: ArrayLike) -> Floats:
    given = np.asarray(alpha, dtype=object)
    return np.reshape([checked_alpha(value) for value in given.flat], given.shape)
