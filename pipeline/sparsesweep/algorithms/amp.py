"""Approximate message passing (Donoho, Maleki and Montanari, 2009)."""

from __future__ import annotations

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Iterates, iterate
from sparsesweep.algorithms.selection import energy, squared
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Array, MatrixLike
from sparsesweep.theory.phase_transition import amp_threshold

# From δ = 1 on, the transition's threshold is 0, and near it the error then hardly falls.
_LARGEST_DELTA = 0.95


def amp(
    Phi: MatrixLike, y: ArrayLike, *, max_iterations: int = 1000, tolerance: float = TOLERANCE
) -> Estimate:
    """Seek a sparse x with Φx ≈ y by soft thresholding, with no need to know its sparsity.

        x ← soft(x + Φᴴz; t‖z‖/√m),    z ← y − Φx + z·‖x‖₀/m,

    on unit columns. t is the threshold that gives the phase transition of ℓ1 for Gaussian Φ, at
    m/n or 0.95 if that is less. A fixed point solves a lasso; for a Φ far from Gaussian, it may
    diverge instead.

    It stops once ‖y − Φx‖ ≤ tolerance·‖y‖, or as `Estimate` lists. Phi is m×n, real or complex,
    and dense, sparse or an operator. y has m entries.

    >>> Phi = np.random.default_rng(0).standard_normal((100, 200))
    >>> found = ss.algorithms.amp(Phi, 2 * Phi[:, 3] - Phi[:, 7])
    >>> found.x[[3, 7]].round(6), found.stop_reason
    (array([ 2., -1.]), 'fitted')
    """
    return iterate(_steps, Phi, y, max_iterations, tolerance)


def _steps(Phi: UnitColumns, y: Array) -> Iterates:
    m, n = Phi.shape
    t = _threshold(m / max(int(np.count_nonzero(Phi.scales)), 1), np.iscomplexobj(y))
    x, z = np.zeros(n, y.dtype), y
    while True:
        x, slope, skew = _soft_threshold(x + Phi.adjoint_times(z), t * math.sqrt(energy(z) / m))
        r, onsager = y - Phi.times(x), slope / m * z
        if skew and not Phi.is_complex:  # the phases of a complex Φ average this term away
            onsager += skew / m * z.conj()
        z = r + onsager
        yield x, r


@functools.lru_cache(maxsize=1024)
def _threshold(delta: float, is_complex: bool) -> float:
    return float(amp_threshold(min(delta, _LARGEST_DELTA), complex_data=is_complex))


@compiled
def _soft_threshold(v: Array, level: float) -> tuple[Array, float, complex]:
    """Also return Σ∂x_j/∂v_j, which is ‖x‖₀ for real entries, and Σ∂x_j/∂conj(v_j)."""
    x, slope, skew = np.zeros(len(v), v.dtype), 0.0, 0j
    for j in range(len(v)):
        if squared(v[j]) > level**2:
            shrink = level / abs(v[j])
            x[j] = (1 - shrink) * v[j]
            slope += 1 - shrink / 2 if np.iscomplexobj(v) else 1
            skew += shrink / 2 * v[j] * v[j] / squared(v[j]) if np.iscomplexobj(v) else 0
    return x, slope, skew
