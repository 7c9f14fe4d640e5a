"""Attempts at verdicts: whether x⁰ is identifiable, and whether τ is infeasible."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.errors import InfeasibleError
from sparsesweep.recovery.norms import norm
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.proof import prove_verdict
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import Tableau
from sparsesweep.recovery.solvers.linear_algebra import column_span
from sparsesweep.recovery.tolerances import ROUNDING, TOLERANCE

Decide = Callable[[Problem], Identifiability]


def by_interior_point(tableau: Tableau) -> Identifiability | Stop:
    """Bracket γ = min ‖Φ_{I^c}ᵀp‖_∞ subject to Φ_Iᵀp = s until it is known against 1."""
    problem = tableau.problem
    if problem.fixed.all():
        return prove_verdict(problem, tableau.offset[tableau.row_slots], None)
    method, last = InteriorPoint(tableau, least_bound=True), Stop("no step was taken")
    for _ in method:
        x, p = method.point()
        if found := prove_verdict(problem, p, -x):
            return found
        last = found
    return method.stop(last)


def by_cvxpy(problem: Problem) -> Identifiability | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import least_bound

    Phi, Phi_I, last = problem.Phi, problem.Phi[:, problem.fixed], Stop("it found no solution")
    for p, v in least_bound(problem):
        # Both are put on their affine sets, which the solver meets only roughly.
        p = p + np.linalg.lstsq(Phi_I.T, problem.s[problem.fixed] - p @ Phi_I)[0]
        if found := prove_verdict(problem, p, v - np.linalg.lstsq(Phi, Phi @ v)[0]):
            return replace(found, solver="cvxpy")
        last = found
    return last


def on_range(problem: Problem, decide: Decide) -> Identifiability | Stop:
    span, _ = column_span(problem.Phi)
    if span.shape[1] == len(span):
        return Stop("its rows are independent")
    claim = decide(problem.on_rows(span))
    return _confirmed(problem, replace(claim, p=None if claim.p is None else span @ claim.p))


def _confirmed(problem: Problem, claim: Identifiability) -> Identifiability | Stop:
    """Check, on the problem itself, a verdict that was reached on a reduced one."""
    found = prove_verdict(problem, claim.p, claim.v, claim.unique)
    return found and replace(found, solver=claim.solver)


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
    verdict = decide(problem.on_columns(columns))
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


def refuse_if_infeasible(problem: Problem, solve: Callable[[Problem], Solution | Stop]) -> None:
    """Raise if some p with Φᵀp = 0 has ⟨y, p⟩ > τ‖p‖_β, for then ‖y − Φx‖_α > τ for every x."""
    y, (span, _) = problem.y, column_span(problem.Phi)
    p = y - span @ (y @ span)
    if norm(p, 2) <= ROUNDING * norm(y, 2):
        return
    # The best p has least norm subject to spanᵀp = 0 and ⟨y, p⟩ = constant: a certificate.
    columns = np.column_stack((span, p / norm(p, 2)))
    s = np.arange(columns.shape[1]) == span.shape[1]
    best = Problem(columns, 0 * y, 1.0, problem.alpha, np.ones_like(s), 1.0 * s, True)
    if solution := solve(best):
        p = solution.p - span @ (solution.p @ span)
    smallest = float(y @ p) / norm(p, problem.beta)
    if smallest > problem.tau * (1 + TOLERANCE):
        raise InfeasibleError(
            f"infeasible: tau = {problem.tau:g} is below the smallest residual, {smallest:.9g}"
        )
