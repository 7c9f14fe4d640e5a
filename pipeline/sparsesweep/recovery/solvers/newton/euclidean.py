"""The case α = 2 from no start, where Newton's method needs no neighbour."""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import prove, without_dust
from sparsesweep.recovery.solvers.linear_algebra import (
    add_multiple,
    cholesky_solve,
    combine,
    correlate,
    dot,
)
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.method import exchange, settle

# Up to this many entries of Φ, a step costs less than the Python that would drive it.
SMALL = 15_000


def euclidean(problem: Problem, columns: ActiveColumns, most: float = math.inf) -> Solution | None:
    """Solve the problem with α = 2, with up to `most` active columns."""
    x, ones = np.zeros(len(problem.s)), np.ones(len(problem.y))
    if not problem.homogeneous:
        # x = 0 is optimal for τ = ‖y‖, and Newton's method shrinks τ from there.
        p = problem.y / np.abs(problem.y @ problem.Phi).max()
        return settle(problem, columns, x, p, most)
    if problem.Phi.size <= SMALL:
        p = _small_certificate(problem.Phi.T.copy(), problem.s, problem.fixed, x)
        if len(p) and (solution := prove(problem, without_dust(x), p, injective=True)):
            return solution
        x[:] = 0
    # The least-norm solution of Φ_Iᵀp = s, refined once: for small k it is already the answer.
    columns.reset(np.flatnonzero(problem.fixed))
    columns.prepare(ones)
    p, support = 0 * ones, columns.members
    for accuracy in (1e-4, 1e-11):
        excess = columns.correlations(p) - problem.s[support]
        if (solved := columns.solve(ones, 0 * ones, excess, accuracy)) is None:
            return None
        x[support] += solved[0]
        p = -columns.times(x)
    return settle(problem, columns, x, p, most)


@compiled
def _small_certificate(A: Floats, s: Floats, fixed: Mask, x: Floats) -> Floats:
    """Return p and fill x, for A = Φᵀ; p is empty unless every Φ_J on the way is well injective."""
    n, m = A.shape
    target, active, everything = s.copy(), fixed.copy(), np.arange(n)
    for _ in range(20):
        J = np.nonzero(active)[0]
        R, load = np.empty((len(J), len(J))), np.empty(len(J))
        for i in range(len(J)):
            row = correlate(A, J[i:], A[J[i]])
            square, load[i] = row[0], -target[J[i]]
            for above in range(i):
                add_multiple(row, -R[above, i], R[above, i:])
            if not row[0] > 1e-4 * square:
                return np.empty(0)
            for j in range(len(row)):
                R[i, i + j] = row[j] / math.sqrt(row[0])
        x_J = cholesky_solve(R, load)
        p = combine(A, J, x_J)
        length = math.sqrt(dot(p, p))
        for i in range(m):
            p[i] = -p[i]
        for i in range(len(J)):
            x[J[i]] = x_J[i] / length
        leaving, entering, _ = exchange(x, correlate(A, everything, p), target, fixed, J, m)
        if len(leaving) + len(entering) == 0:
            return p
        for slot in leaving:
            active[J[slot]] = False
        for j in entering:
            active[j] = True
    return np.empty(0)
