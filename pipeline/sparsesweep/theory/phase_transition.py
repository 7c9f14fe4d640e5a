"""The phase transition of basis pursuit for Gaussian matrices and signed signals."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import elementwise
from scipy.special import erfcx

from sparsesweep.core.arrays import Floats, real_array


def donoho_tanner(delta: ArrayLike) -> Floats:
    """The ρ = k/m at which recovery has probability ½, for δ = m/n in [0, 1] and large n.

    At the transition, m is the statistical dimension of the descent cone of the ℓ1 norm:

        δ = min_t  ε(1 + t²) + 2(1 − ε)[(1 + t²)Q(t) − tφ(t)],   ε = k/n,

    with φ and Q the normal density and tail. Stationarity in t gives the curve as
    ρ = 1 − tQ/φ and δ = 2φ/(t + 2φρ), which is solved here for t.

    >>> float(ss.donoho_tanner(0.5).round(4))
    0.3857
    """
    delta = real_array(delta, "delta")
    if ((delta < 0) | (delta > 1)).any():
        raise ValueError("delta must lie between 0 and 1")
    t = elementwise.find_root(lambda t, goal: _delta(t) - goal, (0.0, 40.0), args=(delta,)).x
    return np.where(delta == 0, 0.0, _rho(t))


def _rho(t: Floats) -> Floats:
    tail_over_density: Floats = np.sqrt(np.pi / 2) * erfcx(t / np.sqrt(2))
    return 1 - t * tail_over_density


def _delta(t: Floats) -> Floats:
    density: Floats = np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)
    return 2 * density / (t + 2 * density * _rho(t))
