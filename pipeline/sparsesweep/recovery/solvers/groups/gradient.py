"""A cheap approach to a recovery problem: proximal gradient steps on a lasso whose λ falls.

The step lengths are Barzilai and Borwein's. While λ is far from its goal, large groups go
unpenalised, which takes the bias out of the residual. If Φ is well conditioned on sparse vectors,
a few dozen products bring Newton's method within reach.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import largest, lp_norm
from sparsesweep.recovery.problem import GroupProblem
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.shrinkage import shrink
from sparsesweep.recovery.solvers.groups.systems import Systems


class Gradient:
    """The iterate x of min ½‖y − Φx‖² + λR(x). It starts as the best that costs nothing."""

    def __init__(self, problem: GroupProblem, systems: Systems) -> None:
        self.problem, self.x, self.r = problem, np.zeros(len(problem.s)), problem.y
        if problem.fixed.any():
            systems.choose(np.flatnonzero(problem.fixed))
            self.x[problem.fixed], self.r = systems.fit(self.r, self.x[problem.fixed])
        self.slopes = self.r @ problem.Phi
        self.lam = self.steepest = largest(problem.penalty.sizes(self.slopes)) or 1.0
        self.lengths = np.sqrt(problem.penalty.by_entry(problem.mean_squares))
        self.group_size = len(self.x) / len(problem.mean_squares)
        # The slopes of larger groups differ less by chance, so a fall in λ lets more of them in.
        self.shrink = tuning.SHRINK ** (self.group_size**-0.5)
        self.inverse_squares = 1 / problem.mean_squares
        self.step, self.heights = 1.0, 0 * self.inverse_squares  # ‖x_g‖ in the units of λ

    @property
    def p(self) -> Floats:
        return self.r / self.lam

    def handed_over(self, systems: Systems) -> Newton:
        images = self.r, self.slopes / self.lam
        return Newton(self.problem, systems, self.x, self.p, self.lam, images)

    def towards(self, least: float = 0.0) -> None:
        """Lower λ to `least`, or else move it until ‖r‖_α = τ, and come near the solution there."""
        far, settled = True, 0
        for _ in self._iterations():
            wanted = least / self.lam or self._shortfall(far)
            far &= wanted < tuning.FAR
            settled += not far
            near = (
                abs(wanted - 1) < tuning.NEAR_TAU and self.steepest < tuning.NEAR_BOUND * self.lam
            )
            if near and settled > tuning.SETTLING:
                return
            self._advance(min(wanted, tuning.MOST_RISE), far)

    def faces(self) -> Iterator[Mask]:
        """For τ = 0: lower λ, and yield the large groups whenever few others are left."""
        problem, lam = self.problem, tuning.FACE_FROM * self.lam
        for _ in self._iterations():
            self._advance(0.0, unbiased=True)
            if self.lam < lam:
                large, some = (
                    np.count_nonzero(self.heights > share * self.lam)
                    for share in (tuning.LARGE, tuning.SMALL)
                )
                if some <= (1 + tuning.FEW) * large:
                    lam = self.lam / tuning.FACE_EVERY
                    yield (self.heights > tuning.SMALL * self.lam) | problem.fixed_groups

    def _shortfall(self, unbiased: bool) -> float:
        """Return τ/‖r‖, for the r that there would be if the large groups were penalised too."""
        if not self.r.any():
            return math.inf
        large = np.flatnonzero(self.heights > (tuning.LARGE * self.lam if unbiased else math.inf))
        bias = self.lam * math.sqrt(self.inverse_squares[large].sum()) / lp_norm(self.r, 2.0)
        return self.problem.tau / self.problem.loss(self.r) / math.hypot(1, bias)

    def _iterations(self) -> Iterator[None]:
        """Go on while λ keeps falling."""
        smallest, mark, idle = tuning.SMALLEST_LAMBDA * self.lam, self.lam, 0
        while idle < tuning.IDLE_ITERATIONS and smallest < self.lam:
            yield
            mark, idle = (self.lam, 0) if self.lam < mark / 2 else (mark, idle + 1)

    def _advance(self, wanted: float, unbiased: bool) -> None:
        """Take one step with λ changed by the factor `wanted`, or as far as x has kept up."""
        problem, weights = self.problem, self.problem.penalty.weights
        share = self.shrink
        if unbiased:
            crowding = np.count_nonzero(self.heights > 0) * self.group_size / len(problem.y)
            share = max(share, min(tuning.CROWDED * crowding, tuning.SLOWEST_SHRINK))
        self.lam = lam = max(wanted * self.lam, min(self.lam, share * self.steepest))
        thresholds = _thresholds(weights, lam, self.heights, unbiased / tuning.LARGE)
        x, margins = shrink(
            problem, self.x, self.slopes, self.step * self.inverse_squares, thresholds
        )
        r = problem.y - problem.Phi @ x
        tried, best = self.step, _best_step(x, self.x, self.lengths, r, self.r)
        self.step = min(best, tuning.LONGEST_STEP) if best > 0 else tried
        if tried < tuning.OVERSHOOT * self.step:
            self.x, self.r, self.slopes, self.heights = x, r, r @ problem.Phi, tried * margins
            penalty = problem.penalty
            self.steepest = (
                self.slopes.max() if penalty.nonnegative else penalty.sizes(self.slopes).max()
            )


@compiled
def _thresholds(weights: Floats, lam: float, heights: Floats, relief: float) -> Floats:
    thresholds = np.empty(len(weights))
    for g in range(len(weights)):
        height = heights[g] if 0 < heights[g] < math.inf else 0.0  # inf if the group is fixed
        thresholds[g] = weights[g] * max(lam - relief * height, 0.0)
    return thresholds


@compiled
def _best_step(x: Floats, x_before: Floats, lengths: Floats, r: Floats, r_before: Floats) -> float:
    moved = pushed = 0.0
    for j in range(len(x)):
        moved += (lengths[j] * (x[j] - x_before[j])) ** 2
    for i in range(len(r)):
        pushed += (r[i] - r_before[i]) ** 2
    return moved / pushed
