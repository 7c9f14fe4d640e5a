"""Normalised iterative hard thresholding (Blumensath and Davies, 2010)."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Iterates, iterate
from sparsesweep.algorithms.selection import energy, hard_threshold
from sparsesweep.core.arrays import count
from sparsesweep.core.operators import Array, MatrixLike

_MOST_HALVINGS = 40  # if none of them helps, x has settled


def niht(
    Phi: MatrixLike,
    y: ArrayLike,
    k: int,
    *,
    max_iterations: int = 3000,
    tolerance: float = TOLERANCE,
) -> Estimate:
    """Seek an x with at most k non-zeros that minimises ‖y − Φx‖₂, by projected gradient steps.

    With unit columns, each step keeps the k largest entries of x + μu, where u = Φᴴ(y − Φx). The
    length μ = ‖u_S‖²/‖Φu_S‖² is the best on the support S, and is halved while the residual grows.

    It stops once ‖y − Φx‖ ≤ tolerance·‖y‖, or as `Estimate` lists. Phi is m×n, real or complex,
    and dense, sparse or an operator. y has m entries.

    >>> Phi = np.random.default_rng(0).standard_normal((20, 40))
    >>> found = ss.algorithms.niht(Phi, 2 * Phi[:, 3] - Phi[:, 7], k=2)
    >>> found.x[[3, 7]].round(6), found.stop_reason
    (array([ 2., -1.]), 'fitted')
    """
    steps = functools.partial(_steps, k=count(k, "k", least=0))
    return iterate(steps, Phi, y, max_iterations, tolerance)


def _steps(Phi: UnitColumns, y: Array, k: int) -> Iterates:
    x, r = np.zeros(Phi.shape[1], y.dtype), y
    u = Phi.adjoint_times(r)
    u_S = hard_threshold(u, k)
    while True:
        curvature = energy(Phi.times(u_S))
        mu = energy(u_S) / curvature if curvature else 1.0
        for _ in range(_MOST_HALVINGS):
            x_new = hard_threshold(x + mu * u, k)
            r_new = y - Phi.times(x_new)
            if energy(r_new) <= energy(r):
                x, r = x_new, r_new
                break
            mu /= 2
        yield x, r
        u = Phi.adjoint_times(r)
        u_S = u * x.astype(bool)
