"""Settles the small entries of a certificate, which for 1 < α < 2 hardly touch ‖p‖_β.

Usually the active constraints fix them. With a degenerate matrix they may not, and then a p that is
optimal to 1e-9 can still have the wrong extended support. So they are solved for on their own.
"""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import ROUNDING, TOLERANCE, prove
from sparsesweep.recovery.solvers import cvxpy_models as reference
from sparsesweep.recovery.solvers.interior.crossover import solve_cold
from sparsesweep.recovery.solvers.linear_algebra import column_span, gram_factor

FLAT = 1e-6  # an entry of Φv or v below this share of the largest does not count as resolved


def settle_flat_rows(problem: Problem, solution: Solution, held: int = 0) -> Solution | None:
    """Return the solution with p determined beyond its `held` first entries; None on failure."""
    x, p = solution.x, solution.p
    if not 1 < problem.alpha < 2:
        return solution
    flat = np.abs(p) < FLAT ** (problem.alpha - 1) * largest(p)
    flat[:held] = False
    if not flat.any():
        return solution
    rows, active = problem.Phi[flat], problem.fixed | (np.abs(x) > FLAT * largest(x))
    if gram_factor(rows.compress(active, axis=1).T) is not None:
        return solution

    # The Euclidean answer tells the size of the small entries, and is final if they are zero.
    offset = solution.eta - p[flat] @ rows
    p, size = p.copy(), largest(p)
    for alpha in (2.0, problem.alpha):
        smaller = _on_flat_rows(rows, offset, np.sign(solution.eta), active, size, alpha)
        rough = solve_cold(smaller) or reference.solve(smaller)
        if rough is None or (found := settle_flat_rows(smaller, rough, held=1)) is None:
            return None
        p[flat] = found.p[1:]
        size = norm(p[flat], 2) / math.sqrt(len(rows))
        if size * np.abs(rows).max() < TOLERANCE:
            break
    settled = prove(problem, x * (np.abs(p @ problem.Phi) >= 1 - TOLERANCE), p)
    return settled and replace(settled, solver=solution.solver)


def _on_flat_rows(
    rows: Floats, offset: Floats, signs: Floats, active: Mask, size: float, alpha: float
) -> Problem:
    """State min ‖q‖_β subject to |offset + rowsᵀq| ≤ 1, tight where active, as a certificate.

    Its p is (size, q): a first row carries the offset, and a first column holds that entry still.
    """
    span, order = column_span(rows[:, active])
    tight = np.flatnonzero(active)[order[: span.shape[1]]]
    # Columns whose η the tight ones determine would only bring rounding errors.
    movable = np.abs(rows - span @ (span.T @ rows)).max(axis=0) > ROUNDING * np.abs(rows).max()
    columns = np.concatenate((tight, np.flatnonzero(movable & ~active)))
    Phi = np.zeros((1 + len(rows), 1 + len(columns)))
    Phi[0], Phi[1:, 1:] = np.append(1, offset[columns]) / size, rows[:, columns]
    return Problem.of_certificate(Phi, np.append(1, (signs * active)[columns]), alpha)
