"""Full Newton steps on the optimality conditions, with groups entering and leaving.

A step takes the tangents η = η̂ + C(x − x̂) of R and p = p̂ + W(r − r̂) of the loss, and solves
r = y − Φx and η = Φᵀp on them.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.numerics.tolerances import DUST, NO_TIE, ROUNDING, SUM_ERROR
from sparsesweep.recovery.problem import GroupProblem
from sparsesweep.recovery.solvers.active_sets import Pair
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.losses import Loss
from sparsesweep.recovery.solvers.groups.shrinkage import shrink, tangent
from sparsesweep.recovery.solvers.groups.systems import Systems
from sparsesweep.recovery.solvers.tuning import RESIDUAL_NOISE


class Newton:
    """The iterate x and p, with r = y − Φx and η = Φᵀp. λ is the size of r in units of p."""

    def __init__(
        self,
        problem: GroupProblem,
        systems: Systems,
        x: Floats,
        p: Floats,
        lam: float,
        images: Pair | None = None,
    ) -> None:
        """`images` are r and η, if they are at hand."""
        self.problem, self.systems, self.x, self.p, self.lam = problem, systems, x, p, lam
        self.r, self.eta = images or (
            problem.y - problem.Phi @ x if x.any() else problem.y,
            p @ problem.Phi if p.any() else np.zeros(len(x)),
        )
        self.active = problem.fixed_groups | problem.penalty.on_groups(x != 0)
        self.error, self.before = math.inf, (0 * x, 0 * x, 0.0)
        self.caution = 1.0
        self.goal = tuning.EXACT if problem.homogeneous else tuning.PROVABLE
        self.noise = RESIDUAL_NOISE * largest(problem.y)

    def measure(self, loss: Loss) -> float:
        """Take the tangents, and return how far the iterate is from them."""
        problem, lam = self.problem, self.lam
        self.sigma = tuning.REACH * lam / problem.mean_squares
        x_hat, margins = shrink(problem, self.x, self.eta, self.sigma)
        self.next_active, self.held_back, error = _exchange(
            self.x,
            self.eta,
            x_hat,
            margins,
            self.sigma,
            self.active,
            problem.penalty.group_of,
            problem.penalty.weights,
            problem.s,
            len(self.p),
        )
        self.tangent = tangent(problem, x_hat, self.sigma * margins, self.next_active)
        self.touch = loss.touch(self.r + lam * self.p, lam)
        miss = largest(self.r - self.touch.r_hat) - self.noise
        self.error = max(
            error, miss / (lam * largest(self.p)) if miss > 0 and self.p.any() else 0.0
        )
        return self.error

    def step(self) -> None:
        problem, lam, error, touch = self.problem, self.lam, min(self.error, 1.0), self.touch
        groups, entries, x_hat, eta_hat, C = self.tangent
        A = self.systems.choose(entries)
        # Damping keeps the system regular, and does not move the solution.
        damping = min(max(tuning.DAMPING * error, tuning.LOW_DAMPING), tuning.MOST_DAMPING)
        damping = max(self.caution * damping, tuning.LEAST_DAMPING)
        W = touch.inverse(damping, (1 + 2 * damping) / lam, 1 / lam)
        ridge = damping / self.sigma[groups]
        C = C.with_values(ridge, C.across + ridge)
        r = problem.y - A @ x_hat
        p = touch.outside / lam + W.times(r - touch.r_hat)
        share = min(max(error, tuning.TIGHTEST_SOLVE), tuning.LOOSEST_SOLVE)
        # A step from an exact iterate serves only `doubt`, for which it must not be cut short.
        enough = self.goal / 2 if error > tuning.EXACT else SUM_ERROR / 10
        tolerance = np.full(len(entries), max(share * error, enough))
        dx, du = self.systems.solve(C, W, p @ A - eta_hat, tolerance)
        x = np.zeros(len(self.x))
        x[entries] = x_hat + dx
        self.before = self.x, self.eta, self.error
        self.x, self.r, self.p, self.active = x, r - du, p - W.times(du), self.next_active
        self.eta = self.p @ problem.Phi

    def solution(self) -> Floats:
        """Return x without the groups that are about to leave, or are mere rounding errors."""
        problem = self.problem
        terms = problem.group_terms(self.x)
        kept = self.next_active & (terms > (DUST if problem.tau else ROUNDING) * largest(terms))
        return problem.admissible(np.where(problem.penalty.by_entry(kept), self.x, 0.0))

    def has_faint_groups(self) -> bool:
        """Whether some are so small that they may be errors, as where a tie is approached."""
        terms = self.problem.group_terms(self.solution())
        return bool(((terms > 0) & (terms < NO_TIE * largest(terms))).any())

    def doubt(self) -> float:
        """Estimate the next step from the last, in η and in the relative terms of Φx."""
        (x, eta, error), lengths = self.before, self.problem.Phi.lengths
        moved = largest(lengths * (self.x - x)) / (largest(lengths * self.x) or math.nan)
        gain = max(self.error, SUM_ERROR) / max(error, SUM_ERROR)
        return max(moved, largest(self.eta - eta)) * min(gain, 1.0)

    def errors(self, loss: Loss, patience: int = tuning.PATIENCE) -> Iterator[float]:
        """Yield the error of each iterate, while it keeps falling."""
        best, idle = math.inf, 0
        for _ in range(tuning.MOST_STEPS):
            yield (error := self.measure(loss))
            idle = 0 if error < tuning.GAIN * best or self.held_back else idle + 1
            if error > tuning.SLOW_GAIN * best and (self.next_active == self.active).all():
                self.caution *= tuning.LESS_CAUTION  # the damping hides a small singular value
            best = min(best, error)
            if idle >= patience or not error < tuning.LOST * max(best, 1) or self.systems.exhausted:
                return
            self.step()


@compiled
def _exchange(
    x: Floats,
    eta: Floats,
    x_hat: Floats,
    margins: Floats,
    sigma: Floats,
    active: Mask,
    group_of: Indices,
    weights: Floats,
    s: Floats,
    m: int,
) -> tuple[Mask, bool, float]:
    """Return the next active groups, whether more will have room later, and the error in η."""
    misses, agreements = np.zeros(len(margins)), np.zeros(len(margins))
    for j in range(len(x)):
        g = group_of[j]
        if margins[g] <= 0 and x[j] == 0:
            continue
        if margins[g] == math.inf:
            misses[g] += (eta[j] - s[j]) ** 2
        elif margins[g] > 0:
            misses[g] += (eta[j] - weights[g] * x_hat[j] / (sigma[g] * margins[g])) ** 2
            agreements[g] += eta[j] * x_hat[j]
        else:
            misses[g] += (x[j] / sigma[g]) ** 2
    # A group that has passed through zero leaves, rather than turn round at once.
    staying, wanting = np.empty(len(margins), np.bool_), np.empty(len(margins))
    count = entering = 0
    for g in range(len(margins)):
        staying[g] = active[g] and margins[g] > 0 and (agreements[g] >= 0 or weights[g] <= 0)
        count += staying[g]
        if margins[g] > 0 and not active[g]:
            wanting[entering] = -margins[g]
            entering += 1
    room = tuning.ROOM_SHARE * (m * len(margins) / len(x) - count)
    few = 1 + tuning.FEW * count
    most = int(max(min(room, count + tuning.EXTRA_ENTRIES), few))
    bar = -_kth(wanting[:entering], most - 1) if entering > most else 0.0
    for g in range(len(margins)):
        staying[g] |= not active[g] and margins[g] > 0 and margins[g] >= bar
    return staying, entering > most > few, math.sqrt(largest(misses))


@compiled
def _kth(values: Floats, k: int) -> float:
    """Return about the k-th least of values below 0, by bisection: a sort is slow to compile."""
    low, high = -largest(values), 0.0
    for _ in range(20):
        middle, below = (low + high) / 2, 0
        for value in values:
            below += value <= middle
        low, high = (low, middle) if below > k else (middle, high)
    return high
