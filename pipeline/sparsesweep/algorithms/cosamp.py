"""Compressive sampling matching pursuit (Needell and Tropp, 2009)."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Iterates, iterate
from sparsesweep.algorithms.selection import hard_threshold, largest
from sparsesweep.core.arrays import count
from sparsesweep.core.operators import Array, MatrixLike


def cosamp(
    Phi: MatrixLike,
    y: ArrayLike,
    k: int,
    *,
    max_iterations: int = 100,
    tolerance: float = TOLERANCE,
) -> Estimate:
    """Seek an x with at most k non-zeros that minimises ‖y − Φx‖₂, by merging and pruning.

    With unit columns, each step adds the 2k that are most correlated with the residual to the
    support, fits y on them all, and keeps the k largest coefficients.

    It stops once ‖y − Φx‖ ≤ tolerance·‖y‖, or as `Estimate` lists. Phi is m×n, real or complex,
    and dense, sparse or an operator. y has m entries.

    >>> Phi = np.random.default_rng(0).standard_normal((20, 40))
    >>> found = ss.algorithms.cosamp(Phi, 2 * Phi[:, 3] - Phi[:, 7], k=2)
    >>> found.x[[3, 7]].round(6), found.stop_reason
    (array([ 2., -1.]), 'fitted')
    """
    steps = functools.partial(_steps, k=count(k, "k", least=0))
    return iterate(steps, Phi, y, max_iterations, tolerance)


def _steps(Phi: UnitColumns, y: Array, k: int) -> Iterates:
    x, r = np.zeros(Phi.shape[1], y.dtype), y
    while True:
        merged = np.union1d(x.nonzero()[0], largest(Phi.adjoint_times(r), 2 * k))
        x = hard_threshold(Phi.fit(merged, y), k)
        r = y - Phi.times(x)
        yield x, r
