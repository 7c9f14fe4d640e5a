"""Hard thresholding pursuit (Foucart, 2011)."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Iterates, iterate
from sparsesweep.algorithms.selection import largest
from sparsesweep.core.arrays import count
from sparsesweep.core.operators import Array, MatrixLike


def htp(
    Phi: MatrixLike,
    y: ArrayLike,
    k: int,
    *,
    max_iterations: int = 100,
    tolerance: float = TOLERANCE,
) -> Estimate:
    """Seek an x with at most k non-zeros that minimises ‖y − Φx‖₂, by thresholding and refitting.

    With unit columns, each step refits y on the k largest entries of x + Φᴴ(y − Φx).

    It stops once ‖y − Φx‖ ≤ tolerance·‖y‖, or as `Estimate` lists. Phi is m×n, real or complex,
    and dense, sparse or an operator. y has m entries.

    >>> Phi = np.random.default_rng(0).standard_normal((20, 40))
    >>> found = ss.algorithms.htp(Phi, 2 * Phi[:, 3] - Phi[:, 7], k=2)
    >>> found.x[[3, 7]].round(6), found.stop_reason
    (array([ 2., -1.]), 'fitted')
    """
    steps = functools.partial(_steps, k=count(k, "k", least=0))
    return iterate(steps, Phi, y, max_iterations, tolerance)


def _steps(Phi: UnitColumns, y: Array, k: int) -> Iterates:
    x, r = np.zeros(Phi.shape[1], y.dtype), y
    while True:
        x = Phi.fit(largest(x + Phi.adjoint_times(r), k), y)
        r = y - Phi.times(x)
        yield x, r
