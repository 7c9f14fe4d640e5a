"""Attempts at verdicts: whether x⁰ is identifiable, and whether τ is infeasible."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.errors import InfeasibleError
from sparsesweep.recovery.conditioning import Spectrum
from sparsesweep.recovery.norms import norm
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.proof import least_residual, prove_verdict
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import Tableau
from sparsesweep.recovery.solvers.linear_algebra import column_span
from sparsesweep.recovery.tolerances import ROUNDING, TIE, TOLERANCE

Decide = Callable[[Problem], Identifiability]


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
        x, p = method.point()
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
        if found := prove_verdict(problem, p, v - np.linalg.lstsq(Phi, Phi @ v)[0]):
            return replace(found, solver="cvxpy")
        last = found
    return last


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
    spectrum = Spectrum.of(problem.Phi)
    rows, U, y = spectrum.rows, spectrum.U, spectrum.rows * problem.y
    outside = y - U @ (y @ U)
    if norm(outside, 2) <= ROUNDING * norm(y, 2):
        return
    # The best p has least norm subject to Φᵀp = 0 and ⟨y, p⟩ = constant: a certificate.
    outside -= U @ (outside @ U)
    columns = np.column_stack((U, outside / norm(outside, 2))) / rows[:, None]
    s = np.arange(columns.shape[1]) == U.shape[1]
    best = solve(Problem(columns, 0 * y, 1.0, problem.alpha, np.ones_like(s), 1.0 * s, True))
    for q in (best.p / rows, outside) if best else (outside,):
        smallest = least_residual(problem, rows * (q - U @ (q @ U)))
        if smallest > problem.tau * (1 + TOLERANCE):
            raise InfeasibleError(
                f"infeasible: tau = {problem.tau:g} is below the smallest residual, {smallest:.9g}"
            )
