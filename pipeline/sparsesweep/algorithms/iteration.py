"""What every algorithm does before its first step and after each: check, scale, and stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.algorithms.columns import UnitColumns, unit_columns
from sparsesweep.algorithms.selection import energy, squared
from sparsesweep.core.arrays import count, nonnegative, numeric_array
from sparsesweep.core.compilation import compiled
from sparsesweep.core.operators import Array, MatrixLike, linear_map

StopReason = Literal["fitted", "settled", "k columns", "iteration limit", "diverged"]
Iterates = Iterator[tuple[Array, Array]]  # x, and its residual y − Φx

TOLERANCE = 1e-10
_SETTLED = 1e-9  # the change in the residual, over its length
_DIVERGED = 1e6  # ‖r‖/‖y‖


@dataclass(frozen=True)
class Estimate:
    """The last iterate of an algorithm, and why it stopped there. Nothing about it is proved.

    fitted           ‖y − Φx‖ ≤ tolerance·‖y‖.
    settled          The iterates no longer change, or they go round a cycle.
    k columns        OMP has taken its k steps.
    iteration limit  It has taken `max_iterations` steps.
    diverged         ‖y − Φx‖ > 10⁶·‖y‖.
    """

    x: Array  # n entries; complex if Φ or y is
    iterations: int
    stop_reason: StopReason


class Problem:
    """Checked arguments, rescaled so that Φ has unit columns and y has entries of about 1."""

    def __init__(self, Phi: MatrixLike, y: ArrayLike, tolerance: float) -> None:
        Phi, y = linear_map(Phi, "Phi", finite=False), numeric_array(y, "y", allow_complex=True)
        m = Phi.shape[0]
        if y.shape not in ((m,), (m, 1), (1, m)):
            raise ValueError(
                f"y must have {m} entries, one per row of Phi, but its shape is {y.shape}"
            )
        self.tolerance = nonnegative(tolerance, "tolerance")
        self.y = np.array(y, complex if Phi.is_complex else y.dtype).ravel()
        self._peak, self.length = _rescale(self.y)
        self.Phi = unit_columns(Phi, self.y.dtype)

    def is_fitted(self, residual_length: float) -> bool:
        return residual_length <= self.tolerance * self.length

    def estimate(self, x: Array, iterations: int, stop_reason: StopReason) -> Estimate:
        """In the user's scale."""
        x = x * self.Phi.scales / self.Phi.peaks * self._peak
        return Estimate(x, iterations, stop_reason)


def iterate(
    steps: Callable[[UnitColumns, Array], Iterates],
    Phi: MatrixLike,
    y: ArrayLike,
    max_iterations: int,
    tolerance: float,
) -> Estimate:
    """Follow `steps(Phi, y)`, which start from x = 0, until there is a reason to stop."""
    max_iterations = count(max_iterations, "max_iterations")
    problem = Problem(Phi, y, tolerance)
    if problem.is_fitted(problem.length):
        return problem.estimate(np.zeros(problem.Phi.shape[1], problem.y.dtype), 0, "fitted")
    problem.Phi.leave_out_repeats()
    previous, seen = problem.y, set()
    for iteration, (x, r) in enumerate(steps(problem.Phi, problem.y), start=1):
        lengths = length, change = _lengths(r, previous)
        if problem.is_fitted(length):
            return problem.estimate(x, iteration, "fitted")
        if not length <= _DIVERGED * problem.length:
            return problem.estimate(x, iteration, "diverged")
        if change <= _SETTLED * length or lengths in seen:
            return problem.estimate(x, iteration, "settled")
        if iteration == max_iterations:
            break
        previous = r
        seen.add(lengths)
    return problem.estimate(x, iteration, "iteration limit")


@compiled
def _lengths(r: Array, previous: Array) -> tuple[float, float]:
    change = 0.0
    for i in range(len(r)):
        change += squared(r[i] - previous[i])
    return math.sqrt(energy(r)), math.sqrt(change)


@compiled
def _rescale(y: Array) -> tuple[float, float]:
    """Divide y by its largest modulus; return that, and the new length."""
    peak = 0.0
    for i in range(len(y)):
        peak = max(peak, abs(y[i]))
    for i in range(len(y) if peak else 0):
        y[i] /= peak
    return peak, math.sqrt(energy(y))
