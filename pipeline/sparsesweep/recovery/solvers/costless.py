"""Finds an x with R(x) = 0 that fits y, if there is one. No duality gap can prove such an x."""

from contextlib import suppress

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.errors import InfeasibleError
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.numerics.norms import norm
from sparsesweep.recovery.numerics.tolerances import ROUNDING
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import GroupProblem, Problem
from sparsesweep.recovery.real_map import RealMap
from sparsesweep.recovery.solvers import dispatch
from sparsesweep.recovery.solvers.groups.systems import Systems


def costless_fit(Phi: RealMap, problem: Problem | GroupProblem, solver: Solver) -> Floats | None:
    """Return 0 if that fits; else an x that is zero wherever its weight is not, or None."""
    x, y, penalty = np.zeros(len(problem.s)), problem.y, problem.penalty
    if problem.loss(y) <= problem.tau:
        return x
    if penalty.weights.all():
        return None
    systems, entries = Systems(Phi), np.flatnonzero(penalty.by_entry(penalty.weights) == 0)
    A = systems.choose(entries)
    x[entries], r = systems.fit(y, x[entries])
    fit = problem.admissible(Phi.without_dust(x))
    # For τ = 0, an equation in small units counts as much as any other.
    rows = 1.0 if problem.tau else Phi.even_rows()
    if problem.loss(rows * (y - Phi @ fit)) <= problem.tau + ROUNDING * problem.loss(rows * y):
        return fit
    # r is orthogonal to these columns, so no fit by them has a smaller ⟨r, residual⟩.
    if norm(r, 2) ** 2 > (problem.tau + ROUNDING * problem.loss(y)) * problem.dual_norm(r):
        return None
    groups = np.unique(penalty.group_of[entries], return_inverse=True)[1]
    unit = Penalty(groups, np.ones(groups.max() + 1), penalty.nonnegative)
    columns = np.ascontiguousarray(A.block) if isinstance(problem, Problem) else A
    with suppress(InfeasibleError):
        alone = problem.of_recovery(columns, y, problem.tau, problem.alpha, unit)
        if found := dispatch.recovery(alone, solver, None):
            x[entries] = found.x
            return x
    return None
