"""The phase transition of min R(x) subject to Φx = y, for Gaussian matrices."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import elementwise

from sparsesweep.core.arrays import Floats, real_array
from sparsesweep.recovery.regularisers import Regulariser
from sparsesweep.theory.distance import LEAST_LOG_T, Distance

_LEAST_DELTA = 1e-300  # smaller numbers lose digits


def donoho_tanner(
    delta: ArrayLike, regulariser: Regulariser | None = None, *, complex_data: bool = False
) -> Floats:
    """The ρ at which recovery has probability ½, for δ = m/n in [0, 1] and large n.

    ρ is the number of non-zero entries over m, also for groups, and has the shape of `delta`.
    At the transition, m is the statistical dimension of the descent cone of R:

        m = min_σ E dist²(σg, ∂R(x⁰))/σ²,   g standard normal.

    With weights or unequal groups, the support is taken to be uniformly random. `complex_data`
    says that Φ is complex; for ℓ1 that gives the curve of `ss.GroupL1(2)`.

    >>> float(ss.donoho_tanner(0.5).round(4))
    0.3857
    >>> ss.donoho_tanner([0.25, 0.5], ss.L1(nonnegative=True)).round(4)
    array([0.3651, 0.5582])
    """
    delta = real_array(delta, "delta")
    if ((delta < 0) | (delta > 1)).any():
        raise ValueError("delta must lie between 0 and 1")
    distance = Distance.of(regulariser, complex_data)
    real_delta = delta * distance.row_parts / distance.entry_parts
    active = distance.terms(_best_log_t(distance, real_delta)).stationary()
    active = np.where(real_delta >= 1, 1.0, active)
    return np.where(delta > 0, active / np.maximum(delta, _LEAST_DELTA), 0.0)


def amp_threshold(delta: ArrayLike, *, complex_data: bool = False) -> Floats:
    """The t for which AMP, with its threshold at t·‖z‖/√m, reaches the transition of ℓ1.

    z is AMP's residual, and t is the 1/σ at which `donoho_tanner` has its minimum. It has the
    shape of `delta` = m/n, and is 0 for δ ≥ 1.

    >>> ss.theory.amp_threshold([0.2, 0.5]).round(3)
    array([1.408, 0.877])
    """
    delta = real_array(delta, "delta")
    if (delta <= 0).any():
        raise ValueError("delta must be above 0")
    distance = Distance.of(None, complex_data)
    # ‖z‖²/m is the variance of a real part and an imaginary part together.
    t = np.exp(_best_log_t(distance, delta)) / np.sqrt(distance.row_parts)
    return np.where(delta < 1, t, 0.0)


def _best_log_t(distance: Distance, delta: Floats) -> Floats:
    """Each t is best for one ε, whose statistical dimension falls as t grows: find δ among them."""

    def surplus(log_t: Floats, goal: Floats) -> Floats:
        terms = distance.terms(log_t)
        return terms.dimension(terms.stationary()) - goal

    ends = np.array([LEAST_LOG_T, distance.most_log_t])
    goal = np.maximum(delta, _LEAST_DELTA)
    root = elementwise.find_root(surplus, tuple(ends), args=(goal,), tolerances={"xatol": 1e-13})
    # No t is best beyond δ = 1, or where the entries of weight 0 use up all measurements.
    nearest_end = np.where(root.f_bracket[0] > 0, ends[1], ends[0])
    return np.asarray(np.where(root.success, root.x, nearest_end))
