"""Measurement noise."""

from __future__ import annotations

import math
from typing import Literal, get_args

import numpy as np

from sparsesweep.core.arrays import Mask, nonnegative
from sparsesweep.core.operators import Array
from sparsesweep.models.ensembles import complex_normal, random_phases

Noise = Literal["uniform", "gaussian", "impulsive", "quantisation"]


def draw_noise(
    rng: np.random.Generator, kind: str, level: float, clean: Array, impulses: float = 0.05
) -> Array:
    """Draw the noise w that is added to the measurements `clean` = Φx⁰. It is complex if they are.

    - uniform: independent entries on [−level, level], or on the disc of that radius.
    - gaussian: independent entries with E|w_i|² = level².
    - impulsive: modulus `level` on a share `impulses` of the entries (at least one), else 0.
    - quantisation: the error of rounding `clean`, or each of its parts, to multiples of 2·level.

    >>> ss.models.draw_noise(np.random.default_rng(0), "quantisation", 0.5, np.array([1.25]))
    array([-0.25])
    """
    level, m, is_complex = nonnegative(level, "the noise level"), len(clean), np.iscomplexobj(clean)
    match kind:
        case "uniform" if is_complex:
            return level * np.sqrt(rng.random(m)) * random_phases(rng, m)
        case "uniform":
            return level * rng.uniform(-1, 1, m)
        case "gaussian":
            return level * (complex_normal(rng, m) if is_complex else rng.standard_normal(m))
        case "impulsive":
            if not 0 < impulses <= 1:
                raise ValueError(f"impulses must be a share in (0, 1], not {impulses}")
            hit: Mask = rng.permutation(m) < max(1, round(impulses * m))
            signs = random_phases(rng, m) if is_complex else rng.choice([-1.0, 1.0], m)
            return np.where(hit, level * signs, 0.0)
        case "quantisation":
            step = 2 * level
            return step * np.round(clean / step) - clean if step else 0.0 * clean
    raise ValueError(f"unknown noise {kind!r}; choose from {', '.join(get_args(Noise))}")


def draw_noise_at_snr(
    rng: np.random.Generator, kind: str, snr: float, clean: Array, impulses: float = 0.05
) -> Array:
    """`draw_noise` at the level for which 20·log₁₀(‖clean‖₂/‖w‖₂) = `snr`; inf is no noise.

    Quantisation errors cannot be scaled. Their step is the one that gives this SNR if they are
    uniform, as they nearly are once the step is well below the size of the measurements.

    >>> w = ss.models.draw_noise_at_snr(np.random.default_rng(0), "gaussian", 20, np.array([3, 4]))
    >>> round(float(np.linalg.norm(w)), 9)
    0.5
    """
    if not snr > -math.inf:
        raise ValueError(f"snr must be a number of decibels or inf, not {snr!r}")
    length = float(np.linalg.norm(clean)) * 10 ** (-snr / 20)
    if kind == "quantisation":
        parts = len(clean) * (2 if np.iscomplexobj(clean) else 1)
        return draw_noise(rng, kind, length * math.sqrt(3 / parts), clean)
    w = draw_noise(rng, kind, 1, clean, impulses)
    return w * (length / float(np.linalg.norm(w)))
