"""The ℓα norms and their conjugate exponents."""

from __future__ import annotations

import math
import numbers

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.core.infinity import with_infinity


def checked_alpha(value: float | str) -> float:
    """Return α as a float in [1, ∞]; "inf" and "∞" are understood."""
    alpha = math.nan
    if isinstance(value, numbers.Real | str):
        try:
            alpha = float(with_infinity(value))
        except ValueError:
            raise ValueError(f"alpha must be a number or 'inf', not {value!r}") from None
    if not alpha >= 1:
        raise ValueError(f"alpha must lie in [1, inf], not {value!r}")
    return alpha


def conjugate(alpha: float) -> float:
    """Return β with 1/α + 1/β = 1."""
    if alpha == 1:
        return math.inf
    return 1.0 if alpha == math.inf else alpha / (alpha - 1)


def norm(u: ArrayLike, alpha: float) -> float:
    """Return the ℓα norm of the moduli of all entries of u, without overflow for any α.

    >>> ss.recovery.norm([3, -4], 2)
    5.0
    """
    entries = np.asarray(u)
    sizes = np.abs(entries) if entries.dtype.kind == "c" else entries.astype(np.float64)
    return lp_norm(sizes.ravel(), float(alpha))


@compiled
def largest(u: Floats) -> float:
    """Return ‖u‖_∞, which is inf if u holds a NaN."""
    peak = 0.0
    for value in u:
        peak = max(peak, abs(value) if value == value else math.inf)
    return peak


@compiled
def share(u: Floats, whole: Floats) -> float:
    """Return ‖u‖_∞/‖whole‖_∞, which is 0 if u is."""
    return largest(u) / largest(whole) if largest(u) else 0.0


@compiled
def raised(base: float, exponent: float) -> float:
    """Return the power; quickly for the usual exponents."""
    if exponent == 1:
        return base
    return base * base if exponent == 2 else float(base**exponent)


@compiled
def lp_norm(u: Floats, alpha: float) -> float:
    peak = largest(u)
    if alpha == math.inf or peak == 0 or peak == math.inf:
        return peak
    total = 0.0
    for value in u:
        total += raised(abs(value) / peak, alpha)
    return float(peak * total ** (1 / alpha))
