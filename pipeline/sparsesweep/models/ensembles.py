"""Random measurement matrices."""

from __future__ import annotations

from typing import Literal, get_args

import numpy as np

from sparsesweep.core.arrays import Floats

Ensemble = Literal[
    "gaussian", "rademacher", "unit-norm", "correlated", "partial-dct", "partial-hadamard"
]
ENSEMBLES: tuple[str, ...] = get_args(Ensemble)


def why_impossible(ensemble: str, m: int, n: int) -> str | None:
    """Say why the ensemble has no m×n member, or return None if it has."""
    if m < 1 or n < 1:
        return "the matrix has no rows or no columns"
    if ensemble.startswith("partial-") and m > n:
        return f"{ensemble} needs m ≤ n"
    if ensemble == "partial-hadamard" and n & (n - 1):
        return "partial-hadamard needs n to be a power of 2"
    return None


def draw_matrix(
    rng: np.random.Generator, ensemble: str, m: int, n: int, correlation: float = 0.5
) -> Floats:
    """Draw an m×n matrix.

    - gaussian: independent N(0, 1) entries.
    - rademacher: independent ±1 entries.
    - unit-norm: Gaussian columns scaled to length 1.
    - correlated: N(0, 1) entries, with correlation `correlation`^|i − j| between columns i and j.
    - partial-dct: m random rows of the orthonormal DCT-II matrix.
    - partial-hadamard: m random rows of Sylvester's ±1 matrix.

    >>> ss.models.draw_matrix(np.random.default_rng(0), "partial-dct", 3, 8).shape
    (3, 8)
    """
    if reason := why_impossible(ensemble, m, n):
        raise ValueError(f"{reason} (m = {m}, n = {n})")
    match ensemble:
        case "gaussian":
            return rng.standard_normal((m, n))
        case "rademacher":
            return rng.choice([-1.0, 1.0], (m, n))
        case "unit-norm":
            Phi = rng.standard_normal((m, n))
            return np.asarray(Phi / np.linalg.norm(Phi, axis=0))
        case "correlated":
            return _correlated(rng, m, n, correlation)
        case "partial-dct":
            rows = rng.permutation(n)[:m, None]
            phase = rows * (2 * np.arange(n) + 1) % (4 * n)  # reduced exactly, before rounding
            return np.sqrt(np.where(rows == 0, 1, 2) / n) * np.cos(np.pi * phase / (2 * n))
        case "partial-hadamard":
            rows = rng.permutation(n)[:m, None]
            return np.where(np.bitwise_count(rows & np.arange(n)) % 2, -1.0, 1.0)
    raise ValueError(f"unknown ensemble {ensemble!r}; choose from {', '.join(ENSEMBLES)}")


def _correlated(rng: np.random.Generator, m: int, n: int, correlation: float) -> Floats:
    if not -1 < correlation < 1:
        raise ValueError(f"correlation must lie strictly between -1 and 1, not {correlation}")
    columns = rng.standard_normal((n, m))
    for j in range(1, n):
        columns[j] = correlation * columns[j - 1] + np.sqrt(1 - correlation**2) * columns[j]
    return np.ascontiguousarray(columns.T)
