"""Subspace pursuit (Dai and Milenkovic, 2009)."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Iterates, iterate
from sparsesweep.algorithms.selection import energy, largest
from sparsesweep.core.arrays import count
from sparsesweep.core.operators import Array, MatrixLike


def subspace_pursuit(
    Phi: MatrixLike,
    y: ArrayLike,
    k: int,
    *,
    max_iterations: int = 100,
    tolerance: float = TOLERANCE,
) -> Estimate:
    """Seek an x with at most k non-zeros that minimises ‖y − Φx‖₂, by exchanging columns.

    With unit columns, each step adds the k that are most correlated with the residual to the
    support, fits y on them all, and fits it again on the k with the largest coefficients. A step
    that does not shorten the residual is not taken, and it has then settled.

    It stops once ‖y − Φx‖ ≤ tolerance·‖y‖, or as `Estimate` lists. Phi is m×n, real or complex,
    and dense, sparse or an operator. y has m entries.

    >>> Phi = np.random.default_rng(0).standard_normal((20, 40))
    >>> found = ss.algorithms.subspace_pursuit(Phi, 2 * Phi[:, 3] - Phi[:, 7], k=2)
    >>> found.x[[3, 7]].round(6), found.stop_reason
    (array([ 2., -1.]), 'fitted')
    """
    steps = functools.partial(_steps, k=count(k, "k", least=0))
    return iterate(steps, Phi, y, max_iterations, tolerance)


def _steps(Phi: UnitColumns, y: Array, k: int) -> Iterates:
    x, r = np.zeros(Phi.shape[1], y.dtype), y
    while True:
        merged = np.union1d(x.nonzero()[0], largest(Phi.adjoint_times(r), k))
        x_new = Phi.fit(merged, y)
        if len(merged) > k:
            x_new = Phi.fit(largest(x_new, k), y)
        r_new = y - Phi.times(x_new)
        if energy(r_new) < energy(r):
            x, r = x_new, r_new
        yield x, r
