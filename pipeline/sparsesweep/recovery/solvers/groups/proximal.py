"""The proximal method of multipliers, which converges from any start (Li, Sun and Toh, 2018).

A round stays near the last (x, r, p). It finds the p at which

    y − Φx̂ − r̂ − δ(p − p_last) = 0,    x̂ = prox_σR(x + σΦᵀp),    r̂ = prox_εL(r + εp).

This is the gradient of a smooth concave function, so Newton's method with a line search finds it.
Longer strides t and u, with σ and ε as t and δ as 1/u, make the rounds fewer and harder.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.numerics.norms import largest, lp_norm
from sparsesweep.recovery.numerics.tolerances import SUM_ERROR
from sparsesweep.recovery.problem import GroupProblem
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.losses import Loss, Quadratic
from sparsesweep.recovery.solvers.groups.shrinkage import shrink, tangent
from sparsesweep.recovery.solvers.groups.systems import Systems


class Proximal:
    """The iterate x, r and p, with η = Φᵀp. λ is the size of Φx in units of p."""

    def __init__(
        self, problem: GroupProblem, systems: Systems, loss: Loss, x: Floats, p: Floats, lam: float
    ) -> None:
        self.problem, self.systems, self.loss, self.lam = problem, systems, loss, lam
        self.x, self.p, self.eta = x, p, p @ problem.Phi
        self.r = loss.touch(problem.y - problem.Phi @ x, 0.0).r_hat
        self.strides = np.full(2, tuning.FIRST_STRIDE)

    def rounds(self) -> Iterator[float]:
        """Yield, after each round, by how much η misses ∂R(x)."""
        futile = 0
        for _ in range(tuning.ROUNDS):
            x, r, p, (t, u) = self.x, self.r, self.p, self.strides
            steps = self._round()
            # The systems' condition number is σ over the least compliance of the loss.
            condition = t if isinstance(self.loss, Quadratic) else t * u
            futile += steps == tuning.INNER_STEPS or condition > tuning.WORST_CONDITION
            given_up = futile > tuning.MOST_FUTILE or self.systems.exhausted
            if given_up or not np.isfinite(self.p).all():
                return
            yield (error := largest(self.problem.penalty.sizes(self.x - x) / self.sigma))
            if steps < tuning.INNER_STEPS and (unit := largest(self.p)):
                of_t = max(error, largest(self.r - r) / (t * self.lam * unit))
                self._lengthen(np.array([of_t, largest(self.p - p) / (u * unit)]), steps, condition)

    def _lengthen(self, errors: Floats, steps: int, condition: float) -> None:
        """Only a stride whose error lags grows. At the limit, the other pays for that."""
        growth = tuning.GROWTH if steps <= tuning.QUICK_STEPS else tuning.SLOW_GROWTH
        if condition > tuning.WORST_CONDITION:
            factors = np.where(errors == errors.max(), growth, 1 / growth)
        else:
            factors = np.where(errors >= tuning.LAGGING * errors.max(), growth, 1.0)
        self.strides = self.strides * factors

    def _round(self) -> int:
        problem, systems, (t, u), p_last = self.problem, self.systems, self.strides, self.p
        self.sigma = sigma = t * self.lam / problem.mean_squares
        epsilon, delta = t * self.lam, self.lam / u
        lengths = np.sqrt(problem.penalty.by_entry(problem.mean_squares))
        for steps in range(tuning.INNER_STEPS + 1):
            p, eta = self.p, self.eta
            x_hat, margins = shrink(problem, self.x, eta, sigma)
            groups, entries, x_active, _, C = tangent(problem, x_hat, sigma * margins, margins > 0)
            A, touch = systems.choose(entries), self.loss.touch(self.r + epsilon * p, epsilon)
            gradient = problem.y - A @ x_active - touch.r_hat - delta * (p - p_last)
            moves = lengths * (x_hat - self.x), touch.r_hat - self.r, self.lam * (p - p_last)
            moved = math.hypot(*(lp_norm(move, 2.0) for move in moves))
            enough = tuning.INNER_ACCURACY * moved / math.sqrt(t)
            noise = SUM_ERROR * (lp_norm(lengths * x_hat, 2.0) + epsilon * lp_norm(p, 2.0))
            size = lp_norm(gradient, 2.0)
            if size <= max(enough, noise) or steps == tuning.INNER_STEPS or systems.exhausted:
                break
            W, ridge = touch.inverse(delta / epsilon, 1 / epsilon), 1 / sigma[groups]
            # An error e in the system on x leaves σΦe of the gradient.
            accuracy = tuning.INNER_ACCURACY * size / (epsilon * math.sqrt(len(entries) + 1))
            C, b = C.with_values(ridge, C.across + ridge), W.times(gradient) @ A
            dp = W.times(gradient - systems.solve(C, W, b, accuracy * lengths[entries])[1])
            d_eta = dp @ problem.Phi
            slope = partial(self._slope, dp, d_eta, p_last, epsilon, delta)
            if not (length := _line_search(slope, float(gradient @ dp))):
                break
            self.p, self.eta = p + length * dp, eta + length * d_eta
        self.x, self.r = x_hat, touch.r_hat
        return steps

    def _slope(
        self, dp: Floats, d_eta: Floats, p_last: Floats, epsilon: float, delta: float, length: float
    ) -> float:
        """Return ⟨gradient, dp⟩ at p + length·dp, with no product with Φ."""
        p = self.p + length * dp
        x_hat = shrink(self.problem, self.x, self.eta + length * d_eta, self.sigma)[0]
        r_hat = self.loss.touch(self.r + epsilon * p, epsilon).r_hat
        return float((self.problem.y - r_hat - delta * (p - p_last)) @ dp - x_hat @ d_eta)


def _line_search(slope: Callable[[float], float], first: float) -> float:
    """Return a length up to 1 at which a falling slope, which is `first` at 0, is about 0."""
    if not first > 0:
        return 0.0
    low, at_low, high, at_high = 0.0, first, 1.0, slope(1.0)
    if at_high >= -tuning.SEARCH_ACCURACY * first:
        return 1.0
    for _ in range(tuning.SEARCH_STEPS):
        secant = low + (high - low) * at_low / (at_low - at_high)
        # The slope is flat until a group enters, and the secant alone would creep.
        length = math.sqrt(secant * (low + high) / 2)
        if abs(value := slope(length)) <= tuning.SEARCH_ACCURACY * first:
            return length
        if value > 0:
            low, at_low = length, value
        else:
            high, at_high = length, value
    return low
