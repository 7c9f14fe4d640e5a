"""The equations r = y − Φx and η = Φᵀp with few unknowns: (1) of docs/mathematics.md.

Here η includes `lift`, so that the bound of each free column is 1.
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.recovery.numerics.conditioning import Spectrum
from sparsesweep.recovery.numerics.linear_algebra import transposed
from sparsesweep.recovery.numerics.tolerances import SINGULAR
from sparsesweep.recovery.problem import Problem


@dataclass(frozen=True)
class Tableau:
    problem: Problem
    M: Floats
    offset: Floats
    balance: Floats
    row_slots: Indices  # where each row's pair lies, inputs first
    free_slots: Indices
    basis: Floats | None  # LU factors of Φ_I on its pivot rows, if e is (p, η); else e is (x, r)

    def whitened(self) -> "Tableau":
        """For τ = 0, where the inputs have no box: take new ones with orthonormal effects on η.

        The old inputs become outputs, so that the pairs keep their order behind the new ones.
        """
        inputs = self.M.shape[1]
        M, offset = np.vstack((np.eye(inputs), self.M)), np.append(np.zeros(inputs), self.offset)
        free = self.free_slots
        T = Spectrum.of(M[free].T).whitening if M[free].size else np.empty((0, inputs))
        M = M @ T.T
        if len(T):
            # With its large rows first, Householder's method is accurate in every row.
            free = free[np.argsort(-np.abs(M[free]).max(axis=1))]
            Q, R, order = scipy.linalg.qr(M[free], mode="economic", pivoting=True)
            M = np.ascontiguousarray(scipy.linalg.solve_triangular(R, M[:, order].T, trans=1).T)
            M[free] = Q
            offset -= M @ (offset[free] @ Q)
        rows, free = self.row_slots + len(T), self.free_slots + len(T)
        balance = self.balance @ M[:inputs]
        return Tableau(self.problem, M, offset, balance, rows, free, self.basis)

    def point(self, e: Floats, e_star: Floats) -> tuple[Floats, Floats]:
        """Return x and p."""
        Phi, y, fixed = self.problem.Phi, self.problem.y, self.problem.fixed
        if self.basis is None:
            return e[: len(fixed)].copy(), e_star[self.row_slots]
        x = np.zeros(len(fixed))
        x[~fixed] = e_star[self.free_slots]
        if k := len(self.basis):
            rest = (y - e_star[self.row_slots] - Phi @ x)[np.argsort(self.row_slots)]
            x[fixed] = lapack.dgetrs(self.basis, np.arange(k, dtype=np.int32), rest[-k:])[0]
        return x, e[self.row_slots]


def lift(problem: Problem) -> Floats:
    """Return 1 for a free column whose weight is 0, which only a nonnegative x has; else 0."""
    return (1 - problem.penalty.weights) * ~problem.fixed


def iteration_costs(problem: Problem, n: int) -> tuple[float, float]:
    """Return the flops of one factorisation in the primal and in the dual tableau of n columns."""
    m, k = len(problem.y), int(np.count_nonzero(problem.fixed))
    return n**2 * (m + n / 3), (m - k) ** 2 * (n + (m - k) / 3) + k**2 * m / 10


def smaller_tableau(problem: Problem) -> Tableau:
    primal, dual = iteration_costs(problem, len(problem.s))
    # Rows with r = 0 have no finite slope dp/dr.
    wanted = dual < primal or problem.tau == 0
    return (dual_tableau(problem) if wanted else None) or primal_tableau(problem)


def other_tableau(tableau: Tableau) -> Tableau | None:
    """The two lose their digits on different problems."""
    return (dual_tableau if tableau.basis is None else primal_tableau)(tableau.problem)


def primal_tableau(problem: Problem) -> Tableau:
    """Take x as the inputs and r as the outputs."""
    m, n = problem.Phi.shape
    M = np.negative(problem.Phi, order="C")
    free = np.flatnonzero(~problem.fixed)
    return Tableau(problem, M, problem.y.copy(), lift(problem), np.arange(n, n + m), free, None)


def dual_tableau(problem: Problem) -> Tableau | None:
    """Take m − k entries of p as the inputs; Φ_Iᵀp = s gives the rest. None if Φ_I is dependent."""
    Phi, y, fixed = problem.Phi, problem.y, problem.fixed
    (m, n), k = Phi.shape, np.count_nonzero(fixed)
    if k == 0:
        rows, free = np.arange(m), np.arange(m, m + n)
        return Tableau(problem, Phi.T.copy(), lift(problem), y.copy(), rows, free, np.empty((0, 0)))
    if k > m:
        return None
    Phi_I = np.empty((m, k), order="F")
    transposed(Phi, np.arange(m), np.flatnonzero(fixed), Phi_I.T)
    peaks = np.maximum(Phi_I.max(axis=0), -Phi_I.min(axis=0))
    LU, swaps, _ = lapack.dgetrf(Phi_I, overwrite_a=1)
    if not (np.abs(LU.diagonal()) > SINGULAR * peaks).all():
        return None
    order = lapack.dlaswp(np.arange(m, dtype=float)[:, None], swaps).ravel().astype(np.intp)
    pivots, others, basis = order[:k], order[k:], np.asfortranarray(LU[:k])
    # p[pivots] = p0 − T p[others]
    T = blas.dtrsm(1.0, basis, LU[k:], side=1, lower=1, diag=1).T if k < m else np.empty((k, 0))
    p0 = lapack.dgetrs(basis, np.arange(k, dtype=np.int32), problem.s[fixed], trans=1)[0]
    M, on_pivots, free = np.empty((n, m - k)), np.empty((n - k, k)), np.flatnonzero(~fixed)
    np.negative(T, out=M[:k])
    transposed(Phi, pivots, free, on_pivots)
    transposed(Phi, others, free, M[k:])
    if M[k:].size:
        blas.dgemm(1.0, M[:k].T, on_pivots.T, 1.0, M[k:].T, overwrite_c=1)
    rows = np.argsort(np.concatenate((others, pivots)))
    offset = np.concatenate((p0, on_pivots @ p0 + lift(problem)[free]))
    balance = y[others] - y[pivots] @ T
    return Tableau(problem, M, offset, balance, rows, np.arange(m, m + n - k), basis)
