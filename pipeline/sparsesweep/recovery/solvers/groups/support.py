"""Which groups are in J for certain, and which may be. docs/mathematics.md has the argument."""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.recovery.extended_support import Support, graded
from sparsesweep.recovery.numerics.linear_algebra import gram_factor
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.numerics.tolerances import FLAT, NO_TIE, SAFETY, TIE
from sparsesweep.recovery.problem import GroupProblem, Solution


def group_support(problem: GroupProblem, solution: Solution) -> Support:
    """A margin counts if it is far beyond the solver's doubt. Small ones may be exact ties."""
    fixed, slack = problem.fixed_groups, -problem.violations(solution.eta)
    terms = problem.group_terms(solution.x)
    clear = max(SAFETY * solution.doubt, NO_TIE / SAFETY)
    certain = fixed | (terms > clear * largest(terms))
    possible = certain | (terms > 0) | (slack <= clear + _play(problem, solution, certain))
    strictly_convex = 1 < problem.alpha < math.inf
    if (certain == possible).all():
        # The closed form for α = 1 and ∞ needs a square system, which products do not show.
        has_form = strictly_convex or problem.paired or not problem.penalty.entrywise
        return Support(certain, certain, solution.injective and has_form)
    tied = problem.alpha == 2 and solution.settled and (np.abs(slack[possible]) <= TIE).all()
    if tied and problem.block is not None and not graded(problem.block):
        return Support(possible, possible, False)
    return Support(certain, possible, False)


def _play(problem: GroupProblem, solution: Solution, certain: Mask) -> Floats | float:
    """Bound how far η moves with entries of p that hardly touch ‖p‖_β, and that J leaves free."""
    if not 1 < problem.alpha < 2:
        return 0.0
    sizes = np.repeat(np.abs(problem.moduli(solution.p)), 1 + problem.paired)
    bound = FLAT ** (problem.alpha - 1) * largest(sizes)
    flat, channels = sizes < bound, problem.Phi.channels
    if flat.any() and problem.block is not None:
        active = problem.penalty.by_entry(certain)[: len(problem.s) // channels]
        for rows in flat.reshape(channels, -1):
            rows &= rows.any() and gram_factor(problem.block[np.ix_(rows, active)].T) is None
    return problem.penalty.sizes(problem.eta_terms(2 * bound * flat)) if flat.any() else 0.0
