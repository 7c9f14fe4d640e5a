"""Where Newton's method stands, and whether it is getting anywhere."""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.linear_algebra import combine, products
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns, Move


class Iterate:
    """x and p, with r = y − Φx and η = Φᵀp. Passes over a large Φ are saved by updating these."""

    def __init__(
        self, problem: Problem, columns: ActiveColumns, x: Floats, p: Floats, eta: Floats | None
    ) -> None:
        self.problem, self.columns, self.x, self.p = problem, columns, x.copy(), p
        self.exact = self.refreshed = False
        if eta is None:
            self.refresh()
        else:
            self.eta = eta
            self.r = problem.y - combine(columns.rough, columns.rows, x[columns.members])
        bounds = np.copysign(problem.penalty.weights, problem.penalty.folded(self.eta))
        self.target = np.where(problem.fixed, problem.s, bounds)

    def refresh(self) -> None:
        """Compute r and η from the data."""
        if not self.exact:
            self.eta, self.exact = self.p @ self.problem.Phi, True
            self.r = self.problem.y - self.columns.times(self.x)

    def excess(self) -> Floats:
        """Return by how much η misses its target, by slot."""
        return _by_slot(self.eta, self.target, self.columns.members)

    def change(self, leaving: Indices, entering: Indices) -> None:
        columns = self.columns
        if len(leaving):
            members = columns.members[leaving]
            self.r = self.r + combine(columns.exact, columns.rows[leaving], self.x[members])
            self.x[members] = 0
        columns.change(leaving, entering)

    def advance(self, move: Move, error: float) -> None:
        """Take a step from a point whose error was `error`."""
        self.p, self.exact, columns = self.p + move.dp, False, self.columns
        folded, members = self.problem.penalty.folded(self.eta), columns.members
        watched = _advance(self.x, self.eta, folded, self.target, members, move.dx, move.left)
        if not (columns.single and error < tuning.UPDATE_BELOW):
            return self.refresh()
        self.eta[watched] = columns.correlations(watched, self.p)
        if error < tuning.REFRESH_BELOW and not self.refreshed:
            # The large steps are over, and what float32 has left in their sums must go.
            J, self.refreshed = members, True
            image, eta_J = products(columns.exact, columns.rows, self.x[J], self.p)
            self.r, self.eta[J[J != HOLE]] = self.problem.y - image, eta_J[J != HOLE]
        else:
            self.r = self.r - move.du


class Progress:
    """The history of the errors."""

    def __init__(self) -> None:
        self.steps, self.idle_steps, self.polishing_steps = 0, 0, 0
        self.best = self.error = math.inf

    def record(self, error: float, changes: bool) -> None:
        gain = self.best / error if error else math.inf
        self.slow = (
            self.steps >= tuning.SLOW_FROM
            and gain < tuning.SLOW_GAIN
            and error < tuning.FIRST_FLOOR
        )
        # Where terms cancel, rounding ends the progress early.
        idle = gain < tuning.IDLE_GAIN and error < tuning.NOISY and not changes
        self.idle_steps = self.idle_steps + 1 if idle else 0
        self.idle = self.idle_steps >= tuning.MOST_IDLE
        self.steps, self.best, self.error = self.steps + 1, min(self.best, error), error

    def may_polish(self) -> bool:
        self.polishing_steps += 1
        return self.polishing_steps < tuning.POLISHING_STEPS

    def hopeless(self, full: bool) -> bool:
        """`full` says that J has m columns and more want to enter."""
        jammed = full and self.steps > tuning.JAMMED_FROM
        return jammed or not self.error < max(tuning.DIVERGED * self.best, 1.0)


@compiled
def _by_slot(eta: Floats, target: Floats, members: Indices) -> Floats:
    excess = np.zeros(len(members))
    for slot, j in enumerate(members):
        excess[slot] = 0.0 if j == HOLE else eta[j] - target[j]
    return excess


@compiled
def _advance(
    x: Floats,
    eta: Floats,
    folded: Floats,
    target: Floats,
    members: Indices,
    dx: Floats,
    left: Floats,
) -> Indices:
    """Update x and η on J; return the other columns that are near their bound."""
    watched = np.abs(folded) > tuning.WATCHED
    for slot, j in enumerate(members):
        if j != HOLE:
            x[j], eta[j], watched[j] = x[j] + dx[slot], target[j] + left[slot], False
    return np.flatnonzero(watched)
