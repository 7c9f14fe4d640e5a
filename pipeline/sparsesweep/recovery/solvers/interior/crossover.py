"""Solving a problem from no start: interior-point steps until the active set can be proved."""

from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.norms import norm
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import TOLERANCE, prove, without_dust
from sparsesweep.recovery.solvers.active_sets import Guess, guess
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import iteration_costs, smaller_tableau
from sparsesweep.recovery.solvers.linear_algebra import column_span
from sparsesweep.recovery.solvers.polish import polish

OVERHEAD = 1e6  # the fixed cost of an iteration, in flops


def solve_cold(problem: Problem) -> Solution | None:
    """Return the proved solution, or None if there is none or it was not found."""
    method = InteriorPoint(smaller_tableau(problem))
    guessed: Guess | None = None
    next_try, may_zoom = 1e-3, problem.tau < 1e-2 * norm(problem.y, problem.alpha)
    for gap in method:
        if gap > 1e-3:
            continue
        earlier, guessed = guessed, guess(problem, *method.point(), guessed)
        steady = earlier is not None and guessed.same_sets(earlier)
        if problem.linear:
            # Generic sets are square. Others cost more to try, so they must have stopped changing.
            promising = (
                guessed.surplus == 0 or gap < 1e-12 or (steady and (problem.tau == 0 or gap < 1e-8))
            )
        elif promising := gap <= next_try or (steady and gap < 10 * next_try):
            next_try = gap / 30
        if promising and (solution := polish(guessed)):
            return solution
        if may_zoom and gap < 1e-7:
            may_zoom = False
            if solution := _zoom(guessed, gap * method.first_mu):
                return solution
    return None


def _zoom(guessed: Guess, mu: float) -> Solution | None:
    """Fix the signs of the large entries of x and solve for the correction, on its own scale.

    Under small noise x has entries of two sizes, too far apart for one Newton system.
    """
    problem, x = guessed.problem, guessed.x
    fixed = problem.fixed | (np.abs(x) > 1e3 * mu)
    if (fixed == problem.fixed).all():
        return None
    large, s = x * fixed, np.where(problem.fixed, problem.s, np.sign(x) * fixed)
    # A large column that depends on the others can keep its value.
    span, order = column_span(problem.Phi[:, fixed])
    columns = np.delete(np.arange(len(x)), np.flatnonzero(fixed)[order[span.shape[1] :]])
    shifted = replace(problem, y=problem.y - problem.Phi @ large, fixed=fixed, s=s)
    if (rest := solve_cold(shifted.on_columns(columns))) is None:
        return None
    large[columns] += rest.x
    return prove(problem, without_dust(large), rest.p)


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
            return prove(problem, x, partial.p, partial.injective)
        working = working | (closeness > 1 - margin)
    return solve_cold(problem)
