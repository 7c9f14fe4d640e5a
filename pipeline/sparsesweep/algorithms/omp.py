"""Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, 1993)."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_blas_funcs

from sparsesweep.algorithms.columns import DenseColumns
from sparsesweep.algorithms.gram_omp import DEPENDENT, NEGLIGIBLE, omp_one
from sparsesweep.algorithms.iteration import TOLERANCE, Estimate, Problem
from sparsesweep.algorithms.selection import best, energy
from sparsesweep.core.arrays import count
from sparsesweep.core.operators import Array, MatrixLike

_ACCURATE_PIVOT = 0.1  # below it, a fit through the Gram matrix has lost digits


def omp(Phi: MatrixLike, y: ArrayLike, k: int, *, tolerance: float = TOLERANCE) -> Estimate:
    """Seek an x with at most k non-zeros that minimises ‖y − Φx‖₂, one column at a time.

    Each step adds the unit column that is most correlated with the residual, and refits y on all
    those chosen. It stops after k steps, or once ‖y − Φx‖ ≤ tolerance·‖y‖. Phi is m×n, real or
    complex, and dense, sparse or an operator. y has m entries.

    >>> found = ss.algorithms.omp([[1, 0, 1], [0, 2, 1]], [3, 3], k=1)
    >>> found.x.round(6), found.iterations, found.stop_reason
    (array([0., 0., 3.]), 1, 'fitted')
    """
    k, problem = count(k, "k", least=0), Problem(Phi, y, tolerance)
    Phi, y, most = problem.Phi, problem.y, min(k, *problem.Phi.shape)
    if isinstance(Phi, DenseColumns):
        x, steps, least_pivot, length = omp_one(
            Phi.stored, Phi.is_transposed, Phi.scales, y, most, problem.tolerance
        )
    else:
        x, steps, least_pivot, length = _by_products(problem, most)
    if least_pivot < _ACCURATE_PIVOT:
        x = Phi.fit(x.nonzero()[0], y)
        length = math.sqrt(energy(y - Phi.times(x)))
    if problem.is_fitted(length):
        return problem.estimate(x, steps, "fitted")
    return problem.estimate(x, steps, "k columns" if steps == k else "settled")


def _by_products(problem: Problem, k: int) -> tuple[Array, int, float, float]:
    """Return what `omp_one` does, without its k×n arrays. Φ_SᴴΦ_S = RᴴR grows by a column."""
    Phi, y, n = problem.Phi, problem.y, problem.Phi.shape[1]
    solve = get_blas_funcs("tpsv", (y,))
    R = np.empty(k * (k + 1) // 2, y.dtype)  # upper triangular, column after column
    S: list[int] = []
    x, r, least_pivot = np.zeros(n, y.dtype), y, 1.0
    while len(S) < k and not problem.is_fitted(math.sqrt(energy(r))):
        u = Phi.adjoint_times(r)
        j, size = best(u), len(S)
        overlaps = Phi.adjoint_times(Phi.times(np.eye(1, n, j, y.dtype)[0]))
        column = solve(size, R, overlaps[S], trans=2) if S else overlaps[:0]
        distance = overlaps[j].real - energy(column)
        if abs(u[j]) <= NEGLIGIBLE * problem.length or distance <= DEPENDENT:
            break
        start, pivot = size * (size + 1) // 2, math.sqrt(distance)
        R[start : start + size], R[start + size] = column, pivot
        S.append(j)
        x[S] += solve(len(S), R, solve(len(S), R, u[S], trans=2))
        r, least_pivot = y - Phi.times(x), min(least_pivot, pivot)
    return x, len(S), least_pivot, math.sqrt(energy(r))
