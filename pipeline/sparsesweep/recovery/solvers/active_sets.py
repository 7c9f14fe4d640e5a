"""Reads the active columns and rows from a nearly optimal pair."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import tuning

Pair = tuple[Floats, Floats]  # multipliers z, and the values b that they hold within |b| ≤ 1


@dataclass(frozen=True)
class LossFace:
    """The equations Θr = τ·level that hold on one face of the ball ‖r‖_α ≤ τ.

    Θ keeps the rows S for α = ∞, and all rows for τ = 0. For α = 1 it keeps the rows outside Z and
    adds one, the signed sum of those in Z. The dual solution is p = Θᵀq.
    """

    rows: Indices
    summed: Floats | None
    level: Floats

    @classmethod
    def of(cls, alpha: float, signs: Floats) -> "LossFace":
        """`signs` is sign(p) on S or Z, and zero elsewhere."""
        if alpha == 1:
            rows = np.flatnonzero(signs == 0)
            return cls(rows, signs, np.arange(len(rows) + 1.0) == len(rows))
        rows = np.flatnonzero(signs)
        return cls(rows, None, signs[rows])

    def apply(self, A: Floats) -> Floats:
        """Return ΘA."""
        if self.summed is None:
            return A[self.rows]
        kept: Floats = A[np.append(self.rows, 0)]
        kept[-1] = self.summed @ A
        return kept

    def coordinates(self, p: Floats) -> Floats:
        """Return the q whose Θᵀq is nearly p."""
        return p[self.rows] if self.summed is None else np.append(p[self.rows], largest(p))

    def expand(self, q: Floats, m: int) -> Floats:
        """Return Θᵀq."""
        p = np.zeros(m) if self.summed is None else q[-1] * self.summed
        p[self.rows] = q[: len(self.rows)]
        return p


@dataclass(frozen=True)
class Guess:
    """A nearly optimal pair, with the signs of the columns and rows that look active."""

    problem: Problem
    x: Floats
    p: Floats
    pairs: list[Pair]  # of the columns, then of the rows if they have bounds
    signs: list[Floats]  # likewise; zero where inactive

    @property
    def support(self) -> Mask:
        return np.logical_or(self.problem.fixed, self.signs[0])

    @property
    def target(self) -> Floats:
        """The value of η on the support."""
        return self.signs[0] * self.problem.penalty.weights

    @property
    def face(self) -> LossFace:
        """The face of the loss, for a linear program."""
        if self.problem.tau == 0:
            return LossFace(np.arange(len(self.p)), None, np.zeros(len(self.p)))
        return LossFace.of(self.problem.alpha, self.signs[1])

    @property
    def surplus(self) -> int:
        """How many more equations than unknowns the face has; generically 0, unless τ = 0."""
        rows = np.count_nonzero(self.signs[-1]) if self.problem.tau else len(self.p)
        equations = len(self.p) - rows + 1 if self.problem.alpha == 1 else rows
        return int(equations - np.count_nonzero(self.support))

    def same_sets(self, other: "Guess") -> bool:
        return all((a == b).all() for a, b in zip(self.signs, other.signs, strict=True))

    def made_square(self) -> Iterator["Guess"]:
        """Yield the square systems that differ in the one or two least certain columns or rows.

        A multiplier or slack can be too small for the iterates to resolve, yet not zero.
        """
        if len(self.pairs) < 2 or not 0 < abs(surplus := self.surplus) <= tuning.MOST_SURPLUS:
            return
        for columns in range(min(surplus, 0), max(surplus, 0) + 1):
            rows = (surplus - columns) * (1 if self.problem.alpha == 1 else -1)
            signs = [
                _with_more(self.signs[0], self.pairs[0], columns, ~self.problem.fixed),
                _with_more(self.signs[1], self.pairs[1], rows, np.ones(len(self.p), dtype=bool)),
            ]
            yield replace(self, signs=signs)


def guess(
    problem: Problem,
    x: Floats,
    p: Floats,
    earlier: Guess | None = None,
    bias: float = 1.0,
    images: Pair | None = None,
) -> Guess:
    """Tell the active columns and rows by their multipliers and slacks; see `_active`.

    `images` are η and r as a method tracks them. Computing them anew can lose a small slack.
    """
    eta, r = images or (p @ problem.Phi, problem.y - problem.Phi @ x)
    pairs = [(x, problem.penalty.folded(eta))]
    if problem.tau and problem.linear:
        pairs.append((r, p / largest(p)) if problem.alpha == 1 else (p, r / problem.tau))
    before = earlier.pairs if earlier else pairs
    signs = [_active(*now, *then, bias) for now, then in zip(pairs, before, strict=True)]
    signs[0] = np.where(problem.fixed, problem.s, signs[0])
    return Guess(problem, x, p, pairs, signs)


def _with_more(signs: Floats, pair: Pair, count: int, free: Mask) -> Floats:
    """Activate the `count` likeliest inactive entries; if negative, release the least likely."""
    z, b = pair
    likelihood = np.abs(z) / np.maximum(1 - np.abs(b), tuning.LEAST_SLACK)
    candidates = np.flatnonzero(free & ((signs == 0) == (count > 0)))
    chosen = candidates[np.argsort(-count * likelihood[candidates])[: abs(count)]]
    signs = signs.copy()
    signs[chosen] = np.copysign(1.0, b[chosen]) * (count > 0)
    return signs


@compiled
def _active(z: Floats, b: Floats, z_before: Floats, b_before: Floats, bias: float) -> Floats:
    """Return sign(b) where the bound |b| ≤ 1, with multiplier z, looks active, and 0 elsewhere.

    It does if z, in units of its large entries, exceeds `bias` times the slack. Under small noise
    some z are tiny yet active; they show by holding still while their slack collapses.
    """
    square = total = 0.0
    for value in z:
        square, total = square + value * value, total + abs(value)
    signs = np.zeros(len(b))
    for i in range(len(b)):
        slack = 1 - abs(b[i])
        collapsing = slack < min(tuning.HELD_SLACK * (1 - abs(b_before[i])), tuning.SMALL_SLACK)
        held = collapsing and abs(z[i]) > tuning.HELD_MULTIPLIER * abs(z_before[i])
        if held or abs(z[i]) * total > bias * square * slack:
            signs[i] = math.copysign(1.0, b[i])
    return signs
