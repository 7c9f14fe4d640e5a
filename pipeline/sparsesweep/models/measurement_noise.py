"""Measurement noise."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from sparsesweep.core.arrays import Floats, Mask, nonnegative

Noise = Literal["uniform", "gaussian", "impulsive", "quantisation"]


def draw_noise(
    rng: np.random.Generator, kind: str, level: float, clean: Floats, impulses: float = 0.05
) -> Floats:
    """Draw the noise w that is added to the measurements `clean` = Φx⁰.

    - uniform: independent entries on [−level, level].
    - gaussian: independent entries with standard deviation `level`.
    - impulsive: ±level on a share `impulses` of the entries (at least one), and 0 elsewhere.
    - quantisation: the error of rounding `clean` to multiples of 2·level, so |w_i| ≤ level.

    >>> ss.models.draw_noise(np.random.default_rng(0), "quantisation", 0.5, np.array([1.25]))
    array([-0.25])
    """
    level, m = nonnegative(level, "the noise level"), len(clean)
    match kind:
        case "uniform":
            return level * rng.uniform(-1, 1, m)
        case "gaussian":
            return level * rng.standard_normal(m)
        case "impulsive":
            if not 0 < impulses <= 1:
                raise ValueError(f"impulses must be a share in (0, 1], not {impulses}")
            hit: Mask = rng.permutation(m) < max(1, round(impulses * m))
            return np.where(hit, rng.choice([-level, level], m), 0.0)
        case "quantisation":
            step = 2 * level
            return step * np.round(clean / step) - clean if step else np.zeros(m)
    raise ValueError(f"unknown noise {kind!r}; choose from {', '.join(get_args(Noise))}")
