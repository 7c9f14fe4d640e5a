"""Settles the small entries of a certificate, which for 1 < α < 2 hardly touch ‖p‖_β.

Usually the active constraints fix them. With a degenerate matrix they may not, and then a p that is
optimal to 1e-9 can still have the wrong extended support. So they are solved for on their own.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.extended_support import graded
from sparsesweep.recovery.numerics.conditioning import SPARE_COLUMNS
from sparsesweep.recovery.numerics.linear_algebra import column_span, gram_factor
from sparsesweep.recovery.numerics.norms import largest, norm
from sparsesweep.recovery.numerics.tolerances import FLAT, ROUNDING, TOLERANCE
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import prove


def settle_flat_rows(
    problem: Problem, solution: Solution, solve: Callable[[Problem], Solution | Stop], held: int = 0
) -> Solution | Stop:
    """Return the solution with p determined beyond its `held` first entries."""
    if not 1 < problem.alpha < 2:
        return solution
    x, p = solution.x, solution.p
    flat = np.abs(p) < FLAT ** (problem.alpha - 1) * largest(p)
    flat[:held] = False
    if not flat.any():
        return solution
    rows, active = problem.Phi[flat], problem.fixed | (np.abs(x) > FLAT * largest(x))
    # Mostly a few of the active columns already fix the flat rows.
    J = np.flatnonzero(active)
    few = J[: int(SPARE_COLUMNS * len(rows)) + 1]
    if any(gram_factor(rows.take(some, axis=1).T) is not None for some in (few, J)):
        return solution
    unresolved = replace(solution, settled=False, sharp=False)
    if graded(problem.Phi) and not held:
        return unresolved

    # The Euclidean answer tells the size of the small entries, and is final if they are zero.
    offset, penalty = solution.eta - p[flat] @ rows, problem.penalty
    bounds = np.copysign(penalty.weights, penalty.folded(solution.eta))
    tight = replace(problem, fixed=active, s=np.where(problem.fixed, problem.s, bounds * active))
    p, size, exact = p.copy(), largest(p), True
    for alpha in (2.0, problem.alpha):
        smaller = _on_flat_rows(tight.with_alpha(alpha), rows, offset, size)
        rough = solve(smaller)
        if not (found := rough and settle_flat_rows(smaller, rough, solve, held=1)):
            return Stop("the small entries of p stay open") if held else unresolved
        p[flat], exact = found.p[1:], found.settled or found.sharp
        size = norm(p[flat], 2) / math.sqrt(len(rows))
        if size * np.abs(rows).max() < TOLERANCE:
            break
    if settled := prove(problem, x * (problem.violations(p @ problem.Phi) >= -TOLERANCE), p):
        return replace(settled, settled=exact, solver=solution.solver)
    return settled if held else unresolved


def _on_flat_rows(problem: Problem, rows: Floats, offset: Floats, size: float) -> Problem:
    """State min ‖q‖_β, with η = offset + rowsᵀq feasible for `problem`, as a certificate.

    Its p is (size, q): a first row carries the offset, and a first column holds that entry still.
    """
    active = problem.fixed
    span, order = column_span(rows[:, active])
    tight = np.flatnonzero(active)[order[: span.shape[1]]]
    # Columns whose η the tight ones determine would only bring rounding errors.
    movable = np.abs(rows - span @ (span.T @ rows)).max(axis=0) > ROUNDING * np.abs(rows).max()
    columns = np.concatenate((tight, np.flatnonzero(movable & ~active)))
    Phi = np.zeros((1 + len(rows), 1 + len(columns)))
    Phi[0], Phi[1:, 1:] = np.append(1, offset[columns]) / size, rows[:, columns]
    fixed, s = np.append(True, active[columns]), np.append(1, problem.s[columns])
    weights = np.append(1, problem.penalty.weights[columns])
    penalty = Penalty(np.arange(len(s)), weights, problem.penalty.nonnegative)
    return Problem(Phi, np.zeros(len(Phi)), 1.0, problem.alpha, fixed, s, True, penalty)
