"""Solving a problem from no start: interior-point steps until the active set can be proved."""

from dataclasses import replace

import numpy as np

from sparsesweep.arrays import Floats
from sparsesweep.recovery.faces import Guess, guess, polish
from sparsesweep.recovery.interior import InteriorPoint
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import TOLERANCE, prove
from sparsesweep.recovery.tableau import iteration_costs, smaller_tableau

OVERHEAD = 1e6  # the fixed cost of an iteration, in flops


def solve_cold(problem: Problem) -> Solution | None:
    """Return the proved solution, or None if there is none or it was not found."""
    method = InteriorPoint(smaller_tableau(problem))
    previous: Guess | None = None
    next_try = 1e-3
    for gap in method:
        if gap > next_try:
            continue
        guessed = guess(problem, *method.point())
        if problem.linear:
            # Generic sets are square. Others cost more to try, so they must have stopped changing.
            steady = previous is not None and guessed.same_sets(previous)
            steady &= problem.tau == 0 or gap < 1e-8
            promising, previous = guessed.square or steady or gap < 1e-10, guessed
        else:
            promising, next_try = True, gap / 30
        if promising and (solution := polish(problem, guessed)):
            return solution
    return None


def solve_on_working_set(problem: Problem, closeness: Floats, margin: float) -> Solution | None:
    """Solve a certificate problem on the columns that are likely to be saturated.

    Those are the ones with `closeness`, an estimate of |η|, within `margin` of 1. Columns that turn
    out to matter are added, so a poor estimate costs only time.
    """
    n = len(problem.s)
    working = problem.fixed | (closeness > 1 - margin)
    # A wide margin is a long shot, and gets a smaller share of what the whole problem would cost.
    budget = (1 - margin) ** 2 * 1.5 * min(iteration_costs(problem, n))
    while True:
        columns = np.flatnonzero(working)
        budget -= min(iteration_costs(problem, len(columns))) + OVERHEAD
        if budget < 0:
            break
        if (partial := solve_cold(problem.on_columns(columns))) is None:
            break
        closeness = np.abs(partial.p @ problem.Phi)
        if (closeness[~working] < 1 - TOLERANCE).all():
            x = np.zeros(n)
            x[columns] = partial.x
            solution = prove(problem, x, partial.p)
            return solution and replace(solution, injective=partial.injective)
        working = working | (closeness > 1 - margin)
    return solve_cold(problem)
