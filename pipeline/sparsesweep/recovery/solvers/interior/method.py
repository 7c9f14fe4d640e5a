"""A primal-dual interior-point method for every α: the solver that needs no start.

It only comes near the solution. Its callers read the active set from its iterates and finish there.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.recovery.solvers.interior import step as barrier
from sparsesweep.recovery.solvers.interior.step import MULTIPLIER, SLACK, WEIGHT, B, Z
from sparsesweep.recovery.solvers.interior.tableau import Tableau
from sparsesweep.recovery.solvers.linear_algebra import SINGLE_FROM, Matrix, cholesky

MAX_ITERATIONS = 80
SINGLE_UNTIL = 1e-6  # share of the starting gap down to which a float32 factor will do


class InteriorPoint:
    """Iterates towards the solution of the tableau's problem.

    With `least_bound` (and τ = 0), it minimises the bound on |η| over the free columns instead.
    """

    def __init__(self, tableau: Tableau, least_bound: bool = False) -> None:
        problem, pairs = tableau.problem, sum(tableau.M.shape)
        self.tableau, self.miss = tableau, tableau.offset.copy()
        self.state = np.zeros((barrier.STATE_ROWS, pairs))
        self.elastic, self.flipped = np.zeros((2, pairs), dtype=bool)
        self.softness, self.kappa, self.radius, self.radius_of_z = 0.0, 1.0, 1.0, least_bound
        rows, free, primal = tableau.row_slots, tableau.free_slots, tableau.basis is None
        (m, n), tau, alpha = problem.Phi.shape, problem.tau, problem.alpha

        # Start in the middle of every box, with μ the size that x would have if it were dense.
        fit = np.linalg.norm(problem.y) or tau * m ** (0.5 - 1 / alpha)
        mu = float(fit / np.linalg.norm(problem.Phi) * math.sqrt(n / m))
        if least_bound:
            mu, self.elastic[free] = 0.5 / len(free), True
        self._box(free, 1.0, mu)
        self.boxes, self.flipped[free] = free, primal
        if primal:
            self.state[Z, :n] = problem.s
        if tau:
            # Of r and p, the box holds the one that is measured in the larger exponent.
            self.radius, self.radius_of_z = tau, alpha < 2
            self.softness = min(alpha, problem.beta) - 1
            typical_r = tau / (2 * m) ** (1 / alpha)
            bound = mu / typical_r if alpha < 2 else typical_r
            self._box(rows, bound, mu)
            self.kappa = bound / (mu / bound) ** self.softness
            self.boxes = np.concatenate((free, rows))
            self.elastic[rows], self.flipped[rows] = True, primal == (alpha < 2)
        self.first_mu = mu
        self.single = tableau.M.size >= SINGLE_FROM and not least_bound
        self.weighted: Matrix = np.empty(0)

    def __iter__(self) -> Iterator[float]:
        """Step until no progress is possible; yield the gap, as a share of the first one."""
        M, balance = self.tableau.M, self.tableau.balance
        pairs = self.state, self.boxes, self.elastic, self.flipped, self.softness
        for _ in range(MAX_ITERATIONS if self.first_mu * len(self.boxes) > 0 else 0):
            condition = barrier.linearise(*pairs, self.kappa, self.radius, self.radius_of_z)
            if (R := self._factor()) is None:
                return
            length, growth, products = barrier.advance(M, R, self.miss, balance, *pairs, *condition)
            self.kappa *= growth
            gap = products / (2 * len(self.boxes) * self.first_mu)
            # A short step may only mean that float32 has run out of digits.
            if not ((length > 1e-8 or self.single) and 1e-20 < gap < 1e20):
                return
            self.single &= gap > SINGLE_UNTIL and length > 0.1
            yield gap

    def point(self) -> tuple[Floats, Floats]:
        """Return the current x and p."""
        b, z = self.state[B], self.state[Z]
        return self.tableau.point(np.where(self.flipped, z, b), np.where(self.flipped, b, z))

    def _box(self, slots: Indices, bound: float, mu: float) -> None:
        self.state[SLACK : SLACK + 2, slots] = bound
        self.state[MULTIPLIER : MULTIPLIER + 2, slots] = mu / bound

    def _factor(self) -> Matrix | None:
        M, weight = self.tableau.M, self.state[WEIGHT]
        inputs = M.shape[1]
        for ridge in (0.0, 1e-14, 1e-12, 1e-9, 1e-6):
            dtype = np.float32 if self.single else np.float64
            if self.weighted.shape != M.shape or self.weighted.dtype != dtype:
                self.weighted = np.empty(M.shape, dtype)
            barrier.weigh(M, weight[inputs:], self.weighted)
            if (R := cholesky(self.weighted, weight[:inputs], ridge)) is not None:
                return R
            self.single = False
        return None
