"""The iterates only come near the solution. Callers read the active set from them and finish."""

import math
from collections.abc import Iterator

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.linear_algebra import Matrix, cholesky
from sparsesweep.recovery.numerics.norms import largest, norm
from sparsesweep.recovery.problem import Stop
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.interior.step import Pairs, advance, direction, linearise
from sparsesweep.recovery.solvers.interior.tableau import Tableau, lift


class InteriorPoint:
    """Iterates towards the solution of the tableau's problem.

    With `least_bound` (and τ = 0), it minimises the bound on |η| over the free columns instead.
    """

    def __init__(self, tableau: Tableau, least_bound: bool = False, boost: float = 1.0) -> None:
        problem, count = tableau.problem, sum(tableau.M.shape)
        rows, free, primal = tableau.row_slots, tableau.free_slots, tableau.basis is None
        (m, n), tau, alpha = problem.Phi.shape, problem.tau, problem.alpha
        (b, z), (s, zeta) = np.zeros((2, count)), np.zeros((2, 2, count))
        boxed = np.concatenate((free, rows)) if tau else free
        in_loss, flipped = np.zeros((2, count), dtype=bool)
        sides = np.zeros(count, np.intp)
        sides[boxed], sides[free] = 2, 1 if problem.penalty.nonnegative else 2
        self.pairs = Pairs(b, z, s, zeta, tableau.offset.copy(), boxed, sides, in_loss, flipped)
        self.theta, self.kappa, self.radius, self.of_z = 0.0, 1.0, 1.0, least_bound

        # Start in the middle of every box, with μ the size that x would have if it were dense.
        fit = np.linalg.norm(problem.y) or tau * m ** (0.5 - 1 / alpha)
        mu = boost * float(fit / np.linalg.norm(problem.Phi) * math.sqrt(n / m))
        if least_bound:
            self.kappa = max(
                largest(tableau.offset[free - tableau.M.shape[1]]) / tuning.FAR_START, 1.0
            )
            mu, in_loss[free] = self.kappa / sides.sum(), True
        s[:, free], zeta[:, free], flipped[free] = self.kappa, mu / self.kappa, primal
        if primal:
            z[:n] = problem.s
        if tau:
            # Of r and p, the box holds the one that is measured in the larger exponent.
            self.radius, self.of_z, self.theta = tau, alpha < 2, min(alpha, problem.beta) - 1
            typical_r = tau / (2 * m) ** (1 / alpha)
            bound = mu / typical_r if alpha < 2 else typical_r
            s[:, rows], zeta[:, rows] = bound, mu / bound
            self.kappa = bound / (mu / bound) ** self.theta
            in_loss[rows], flipped[rows] = True, primal == (alpha < 2)
        self.tableau, self.mu, self.least_gap, self.products = tableau, mu, 1.0, int(sides.sum())
        self.single = tableau.M.size >= tuning.SINGLE_FROM
        self.weighted: Matrix = np.empty(0)
        if problem.penalty.nonnegative:
            self._balance_sides()

    def start_near(self, x: Floats, p: Floats, gap: float) -> None:
        """For a linear program, start beside (x, p), on the central path where the gap is `gap`."""
        tableau, problem, (b, z, s, zeta, *_) = (
            self.tableau,
            self.tableau.problem,
            self.pairs,
        )
        rows, free, r = tableau.row_slots, tableau.free_slots, problem.y - problem.Phi @ x
        if problem.homogeneous:
            x, r = (u * problem.tau / norm(r, problem.alpha) for u in (x, r))
        if tableau.basis is None:
            b[: len(x)] = x
        b[free], z[free] = (p @ problem.Phi + lift(problem))[~problem.fixed], x[~problem.fixed]
        b[rows], z[rows] = (p, r) if self.of_z else (r, p)
        self.kappa = largest(p) if self.of_z else problem.tau
        self.mu = gap * (norm(z[free], 1) + problem.tau * norm(p, problem.beta)) / s.size
        for slots, B in ((free, 1.0), (rows, self.kappa)):
            # Each side keeps s − ζ/unit, and moves to sζ = μ.
            unit, sigma = (
                (np.abs(z[slots]).sum() / len(slots) + self.mu / B) / B,
                np.array([[1], [-1]]),
            )
            d = B - sigma * b[slots] - np.maximum(sigma * z[slots], 0) / unit
            s[:, slots] = (d + np.sqrt(d * d + 4 * self.mu / unit)) / 2
            zeta[:, slots] = self.mu / s[:, slots]
        self._balance_sides()

    def _balance_sides(self) -> None:
        """Set z = ζ⁺ − ζ⁻ from the sides that exist, and what the equations then miss by."""
        tableau, (b, z, _, zeta, miss, boxed, sides, _, flipped) = self.tableau, self.pairs
        zeta[1, sides < 2] = 0
        z[boxed] = zeta[0, boxed] - zeta[1, boxed]
        e_in, e_out = np.split(np.where(flipped, z, b), [tableau.M.shape[1]])
        miss[:] = tableau.offset + tableau.M @ e_in - e_out

    def __iter__(self) -> Iterator[float]:
        """Step until no progress is possible; yield the relative gap Σ sζ / Σ Bζ."""
        tableau, pairs, first_mu = self.tableau, self.pairs, self.mu
        for _ in range(tuning.MAX_ITERATIONS if len(pairs.boxed) and first_mu > 0 else 0):
            linearised = linearise(self.pairs, self.theta, self.kappa, self.radius, self.of_z)
            if (R := self._factor(linearised.D)) is None:
                return
            self.factor = R, linearised.D
            length, growth, left = advance(tableau.M, R, tableau.balance, self.pairs, linearised)
            self.kappa, self.mu = self.kappa * growth, left / self.products
            gap = _relative(left, pairs.b, pairs.z, pairs.boxed)
            # A short step may only mean that float32 has run out of digits.
            moving = length > tuning.SHORTEST_STEP or self.single
            if not (moving and gap > tuning.LEAST_GAP and self.mu < tuning.MOST_RISE * first_mu):
                return
            self.single &= gap > tuning.SINGLE_UNTIL and length > tuning.SINGLE_STEP
            self.least_gap = min(self.least_gap, gap)
            yield gap

    def balanced_x(self) -> Floats:
        """Return x without what a float32 factor left in the equation for e*."""
        (R, D), (b, z, *_, flipped), tableau = self.factor, self.pairs, self.tableau
        e_star = np.where(flipped, b, z)
        for _ in range(tuning.REFINEMENTS if R.dtype == np.float32 else 0):
            load = e_star.copy()
            load[: len(tableau.balance)] -= tableau.balance
            db, dz = direction(tableau.M, R, D, flipped, 0 * D, 0 * self.pairs.miss, load)
            e_star += np.where(flipped, db, dz)
        return tableau.point(np.where(flipped, z, b), e_star)[0]

    def point(self) -> tuple[Floats, Floats]:
        """Return the current x and p."""
        b, z, flipped = self.pairs.b, self.pairs.z, self.pairs.flipped
        return self.tableau.point(np.where(flipped, z, b), np.where(flipped, b, z))

    def feasible_p(self) -> Floats:
        """In the dual tableau, return p with what it misses by made up, so that Φ_Iᵀp = s."""
        e = np.where(self.pairs.flipped, self.pairs.z, self.pairs.b)
        e[self.tableau.M.shape[1] :] += self.pairs.miss
        return e[self.tableau.row_slots]

    def images(self) -> tuple[Floats, Floats]:
        """Return the current η and r."""
        b, z, tableau = self.pairs.b, self.pairs.z, self.tableau
        eta = tableau.problem.s.copy()
        eta[~tableau.problem.fixed] = b[tableau.free_slots]
        holds_r = tableau.problem.tau and not self.of_z
        return eta - lift(tableau.problem), (b if holds_r else z)[tableau.row_slots]

    def stop(self, last: Stop) -> Stop:
        return Stop(f"the gap fell to {self.least_gap:.0e}, but {last.reason}")

    def _factor(self, D: Floats) -> Matrix | None:
        """Return the Cholesky factor of D_in + MᵀD_out M."""
        M, inputs = self.tableau.M, self.tableau.M.shape[1]
        for dtype in (np.float32, np.float64)[not self.single :]:
            if self.weighted.shape != M.shape or self.weighted.dtype != dtype:
                self.weighted = np.empty(M.shape, dtype)
            _weigh(M, D[inputs:], self.weighted)
            for ridge in tuning.SINGLE_RIDGES if self.single else tuning.DOUBLE_RIDGES:
                if (R := cholesky(self.weighted, D[:inputs], ridge)) is not None:
                    return R
            self.single = False
        return None


@compiled
def _relative(left: float, b: Floats, z: Floats, boxed: Indices) -> float:
    total = 0.0
    for i in boxed:
        total += b[i] * z[i]
    return left / (left + abs(total))


@compiled
def _weigh(M: Floats, weights: Floats, out: Matrix) -> None:
    for i in range(len(M)):
        root = math.sqrt(weights[i])
        for j in range(M.shape[1]):
            out[i, j] = root * M[i, j]
