"""Extended supports in exact rational arithmetic, for small matrices."""

import itertools
import math
from fractions import Fraction

import numpy as np


def exact(A):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(A, dtype=float))


def pivot(T, row, column):
    T[row] = T[row] / T[row, column]
    for other in np.flatnonzero(T[:, column]):
        if other != row:
            T[other] = T[other] - T[other, column] * T[row]


class Simplex:
    """The set Az = b, z ≥ 0, which each `minimise` can narrow to its optimal face."""

    def __init__(self, A, b):
        m, n = A.shape
        rows = np.where(b < 0, -1, 1)[:, None] * np.column_stack((A, b))
        self.T = np.column_stack((rows[:, :-1], exact(np.eye(m)), rows[:, -1]))
        self.basis, self.allowed = list(range(n, n + m)), np.ones(n + m, dtype=bool)
        self.empty = self.minimise(range(n, n + m), narrow=True) > 0

    def minimise(self, summed, sign=1, narrow=False):
        """Return the least of sign·Σ z[summed], by Bland's rule."""
        T, cost = self.T, np.zeros(self.T.shape[1], dtype=object)
        cost[list(summed)] = sign
        while True:
            reduced = cost - sum(cost[j] * T[i] for i, j in enumerate(self.basis) if cost[j])
            entering = np.flatnonzero(self.allowed & (reduced[:-1] < 0))
            if len(entering) == 0:
                self.allowed &= (reduced[:-1] == 0) | (not narrow)
                return -reduced[-1]
            j = entering[0]
            _, _, i = min(
                (T[i, -1] / T[i, j], self.basis[i], i) for i in np.flatnonzero(T[:, j] > 0)
            )
            pivot(T, i, j)
            self.basis[i] = j


def linear_support(Phi, x0, alpha):
    """Return the columns that every optimal p saturates, or None if there is no certificate."""
    m, on = len(Phi), x0 != 0
    free, eta = np.flatnonzero(~on), np.hstack((Phi.T, -Phi.T))
    # The unknowns are p⁺ and p⁻, N, and a slack for each inequality.
    sizes = np.hstack((np.eye(m), np.eye(m))) if alpha == 1 else np.ones((1, 2 * m))
    bounds = np.vstack((eta[free], -eta[free], sizes))
    N = -1.0 * (np.arange(len(bounds)) >= 2 * len(free))
    A = np.column_stack((bounds, N, np.eye(len(bounds))))
    A = np.vstack((A, np.pad(eta[on], ((0, 0), (0, 1 + len(bounds))))))
    face = Simplex(exact(A), exact(np.append(N + 1, np.sign(x0[on]))))
    if face.empty:
        return None
    face.minimise([2 * m], narrow=True)
    slacks = 2 * m + 1 + np.arange(2 * len(free))
    saturated = [
        j
        for j, slack in zip([*free, *free], slacks, strict=True)
        if face.minimise([slack], -1) == 0
    ]
    return {*np.flatnonzero(on), *saturated}


def euclidean_support(Phi, x0, signs):
    """Find the p that meets the optimality conditions. `signs` only suggests columns to try."""
    A, on = exact(Phi), x0 != 0
    signs = np.where(on, np.sign(x0), signs).astype(int)
    others = np.flatnonzero(signs * ~on)
    for count in range(len(others) + 1):
        for extra in itertools.combinations(others, count):
            J = [*np.flatnonzero(on), *extra]
            T = np.column_stack((A[:, J].T @ A[:, J], exact(signs[J])))
            # A Gram matrix has a zero pivot only where its whole row is zero.
            for i in range(len(J)):
                if T[i, i]:
                    pivot(T, i, i)
            v = T[:, -1] * (T.diagonal() != 0)
            eta = A[:, J] @ v @ A
            feasible = (abs(eta) <= 1).all() and (eta[J] == signs[J]).all()
            if feasible and (v * signs[J] * ~on[J] <= 0).all():
                return set(np.flatnonzero(abs(eta) == 1))
    raise AssertionError("no subset of the suggested columns is optimal")


def true_support(Phi, x0, found):
    if found.alpha in (1, math.inf):
        return linear_support(Phi, x0, found.alpha)
    eta = found.p @ Phi
    return euclidean_support(Phi, x0, np.sign(eta) * (np.abs(eta) > 1 - 1e-3))
