"""How well a vector of small ℓβ norm can point along a standard normal g; 1/α + 1/β = 1.

The best such vectors are the q(g) that solve q + s·sign(q)|q|^(β−1) = g, for s > 0: soft
thresholding if β = 1, and clipping if β = ∞. Each has, per real measurement,

    size = √(E q²)    and    reach = E[gq]/size.

Both grow to 1 as s falls to 0. For complex measurements, g and q stand for moduli.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
from scipy.interpolate import PchipInterpolator

from sparsesweep.core.arrays import Floats

_NODES = 12 * np.linspace(0, 1, 200) ** 1.5  # values of |g|; no mass lies beyond
_KNEES = np.exp(0.5 * np.sinh(np.linspace(-3.6, 3.6, 121)))  # from 1e-4 to 1e4
_LEAST_SIZE = 1e-10


@functools.lru_cache(maxsize=256)
def reach_by_size(alpha: float, row_parts: int) -> Callable[[Floats], Floats]:
    """The reach as a function of the size, for measurements of `row_parts` real numbers."""
    size, reach = _sizes_and_reaches(alpha, row_parts)
    kept = (size > _LEAST_SIZE) & (size < 1 - _LEAST_SIZE)
    size, first = np.unique(np.append(size[kept], 1), return_index=True)
    log_reach = PchipInterpolator(np.log(size), np.log(np.append(reach[kept], 1)[first]))
    return lambda at: np.exp(log_reach(np.log(np.clip(at, size[0], 1))))


def _sizes_and_reaches(alpha: float, row_parts: int) -> tuple[Floats, Floats]:
    """Integrate along the curve r = s·q^(β−1), where g = q + r, so that no equation is solved.

    With s = knee^β the curve passes through (1/knee, knee) for every β. Nodes on both of its
    axes resolve it even where it is a corner.
    """
    knee, power = _KNEES[:, None], np.float64(alpha - 1)
    nodes = np.broadcast_to(_NODES, (len(_KNEES), len(_NODES)))
    with np.errstate(divide="ignore", over="ignore"):
        q = np.hstack([nodes, (nodes / knee) ** power / knee])
        r = np.hstack([knee * (nodes * knee) ** (1 / power), nodes])
    # q and r grow together, so sorting each keeps the pairs.
    q, r = (np.sort(np.minimum(part, _NODES[-1])) for part in (q, r))
    g = q + r
    density = g ** (row_parts - 1) * np.exp(-(g**2) / 2)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.trapezoid(values * density, g) / np.trapezoid(g**2 * density, g))

    size = np.sqrt(mean(q**2))
    return size, mean(g * q) / np.maximum(size, _LEAST_SIZE)
