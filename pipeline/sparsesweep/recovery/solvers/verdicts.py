"""Attempts at the verdict on whether x⁰ is identifiable."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.recovery.numerics.linear_algebra import (
    cholesky_solve,
    column_span,
    correlate,
    gram_factor,
)
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.numerics.tolerances import NO_TIE, TIE, TOLERANCE
from sparsesweep.recovery.problem import Identifiability, Problem, Stop
from sparsesweep.recovery.proof import prove_verdict
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import Tableau
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns
from sparsesweep.recovery.solvers.newton.method import euclidean

Decide = Callable[[Problem], Identifiability | Stop]

_THRESHOLDS = np.linspace(0, 5, 101)
# E(|g| − t)₊² for a normal g
_TAILS = np.array(
    [
        (1 + t * t) * math.erfc(t / 2**0.5) - t * math.exp(-t * t / 2) * (2 / math.pi) ** 0.5
        for t in _THRESHOLDS
    ]
)


def looks_identifiable(problem: Problem) -> bool:
    """Whether it would be for a Gaussian matrix of this size. This only orders the attempts."""
    (m, n), k, t = problem.Phi.shape, np.count_nonzero(problem.fixed), _THRESHOLDS
    # The statistical dimension of the descent cone (Amelunxen, Lotz, McCoy and Tropp, 2014).
    # `theory` finds it exactly, but in milliseconds, which is longer than a small verdict takes.
    return bool((k * (1 + t**2) + (n - k) * _TAILS / (1 + problem.penalty.nonnegative)).min() <= m)


def by_newton(problem: Problem) -> Identifiability | Stop:
    """Find the Euclidean certificate, and step from it into the interior."""
    columns, ones = ActiveColumns(problem.Phi), np.ones(len(problem.y))
    if not (found := euclidean(problem, columns)):
        return found
    p, eta, free = found.p, problem.penalty.folded(found.eta), ~problem.fixed
    if (saturated := free & (np.abs(eta) > 1 - NO_TIE)).any():
        # A column that is saturated by a tie must move inwards too.
        saturated[columns.members[columns.members != HOLE]] = False
        if 0 < np.count_nonzero(saturated) <= len(p) - np.count_nonzero(columns.rows):
            columns.change(np.empty(0, np.intp), np.flatnonzero(saturated))
        columns.prepare(ones)
        J = columns.members
        excess = np.where((J != HOLE) & free[J], np.sign(eta[J]), 0.0)
        if (inwards := columns.solve(ones, 0 * ones, excess, tuning.INWARD_ACCURACY)) is None:
            return Stop("its extended support has dependent columns")
        rate = inwards.dp @ problem.Phi
        reach = ((np.sign(rate) - eta) / rate)[free & (rate != 0)].min(initial=1.0)
        # The step also moves η_I, by its inaccuracy, and further solves take that back.
        p, on_I = p + reach / 2 * inwards.dp, (J != HOLE) & ~free[J]
        for _ in range(2):
            excess = (correlate(columns.exact, columns.rows, p) - problem.s[J]) * on_I
            accuracy = tuning.INWARD_ACCURACY * largest(excess)
            if back := columns.solve(ones, 0 * ones, excess, accuracy):
                p = p + back.dp
    injective = found.injective or gram_factor(problem.Phi[:, problem.fixed]) is not None
    return prove_verdict(problem, p, None, injective)


def by_interior_point(tableau: Tableau) -> Identifiability | Stop:
    """Bracket γ = min ‖Φ_{I^c}ᵀp‖_∞ subject to Φ_Iᵀp = s until it is known against 1."""
    problem = tableau.problem
    # A whitened tableau starts at the least ‖Φ_{I^c}ᵀp‖₂, which is 0 if Φ is injective.
    p = np.append(np.zeros(tableau.M.shape[1]), tableau.offset)[tableau.row_slots]
    if (last := prove_verdict(problem, p, None)) or problem.fixed.all():
        return last
    method = InteriorPoint(tableau, least_bound=True)
    near_tie: Identifiability | None = None
    for gap in method:
        x, p = method.point()[0], method.feasible_p()
        if problem.objective(x) < 0:
            x = method.balanced_x()
        if found := prove_verdict(problem, p, -x, tie=TIE):
            return found
        if gap < TOLERANCE:
            near_tie = prove_verdict(problem, p, -x) or near_tie
        last = found if found.miss <= last.miss else last
    return near_tie or method.stop(last)


def by_cvxpy(problem: Problem) -> Identifiability | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import least_bound

    Phi, Phi_I, last = problem.Phi, problem.Phi[:, problem.fixed], Stop("it found no solution")
    for p, v in least_bound(problem):
        # Both are put on their affine sets, which the solver meets only roughly.
        p = p + np.linalg.lstsq(Phi_I.T, problem.s[problem.fixed] - p @ Phi_I)[0]
        moving = problem.fixed | (v < -NO_TIE * largest(v)) | (not problem.penalty.nonnegative)
        v = v * moving
        v[moving] -= np.linalg.lstsq(Phi[:, moving], Phi @ v)[0]
        if found := prove_verdict(problem, p, v):
            return replace(found, solver="cvxpy")
        last = found
    return last


def _confirmed(problem: Problem, claim: Identifiability) -> Identifiability | Stop:
    """Check, on the problem itself, a verdict that was reached on a reduced one."""
    found = prove_verdict(problem, claim.p, claim.v, claim.unique)
    return found and replace(found, solver=claim.solver)


def with_more_columns_than_rows(problem: Problem) -> Identifiability | Stop:
    """The part of s in the null space of Φ_I is a witness, unless it is zero."""
    Phi_I, v = problem.Phi.compress(problem.fixed, axis=1), problem.s.copy()
    if (R := gram_factor(Phi_I.T)) is None:
        return Stop("the rows are dependent on the support")
    for _ in range(2):
        v[problem.fixed] -= cholesky_solve(R, Phi_I @ v[problem.fixed]) @ Phi_I
    return prove_verdict(problem, None, v)


def with_dependent_support(problem: Problem, decide: Decide) -> Identifiability | Stop:
    """Decide when Φ_I has a null space, so that x⁰ cannot be the only solution."""
    support, s = np.flatnonzero(problem.fixed), problem.s[problem.fixed]
    kept, null_vectors = _dependencies(problem.Phi[:, support])
    gains = s @ null_vectors / np.abs(null_vectors).sum(axis=0)
    best = np.argmax(np.abs(gains))
    v = np.zeros(len(problem.s))
    v[support] = np.copysign(1.0, gains[best]) * null_vectors[:, best]
    if found := prove_verdict(problem, None, v):
        return found
    # The signs agree with every dependency, so the dependent columns add no condition.
    columns = np.union1d(support[kept], np.flatnonzero(~problem.fixed))
    if len(columns) == 0:  # Φ is zero
        return prove_verdict(problem, 0 * problem.y, v, injective=False)
    if not (verdict := decide(problem.on_columns(columns))):
        return verdict
    if not verdict.identifiable:
        v = np.zeros(len(problem.s))
        v[columns] = verdict.v
    return _confirmed(problem, replace(verdict, unique=False, v=v))


def _dependencies(A: Floats) -> tuple[Indices, Floats]:
    """Return independent columns of A, and a null vector (as a column) for each of the others."""
    span, order = column_span(A)
    # The caller has found a dependency, so the weakest column goes in any case.
    kept, others = np.split(order, [min(span.shape[1], A.shape[1] - 1)])
    null_vectors = np.empty((A.shape[1], len(others)))
    null_vectors[kept] = -np.linalg.lstsq(A[:, kept], A[:, others])[0]
    null_vectors[others] = np.eye(len(others))
    return kept, null_vectors
