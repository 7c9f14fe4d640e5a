"""Is x⁰ a solution of basis pursuit, and is it the only one?"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.errors import UnprovedError
from sparsesweep.recovery.arguments import Solver, checked_instance, checked_solver
from sparsesweep.recovery.norms import largest
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.proof import ROUNDING, TOLERANCE, descent, dual_violation, objective
from sparsesweep.recovery.solvers import cvxpy_models as reference
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import dual_tableau
from sparsesweep.recovery.solvers.linear_algebra import column_span


@dataclass(frozen=True)
class Identifiability:
    """The verdict on x⁰, with its proof.

    `p` has Φ_Iᵀp = s and ‖Φᵀp‖_∞ ≤ 1 if x⁰ is identifiable, strictly off I if it is unique.
    `v` has Φv = 0 and ⟨s, v_I⟩ ≥ ‖v_{I^c}‖₁ if x⁰ is not unique, strictly if not identifiable.
    """

    identifiable: bool
    unique: bool
    p: Floats | None
    v: Floats | None
    solver: str = "fast"


def identifiability(Phi: ArrayLike, x0: ArrayLike, solver: Solver = "fast") -> Identifiability:
    """Decide whether x0 solves min ‖x‖₁ subject to Φx = Φx0, and whether it alone does.

    Phi is m×n and x0 has n entries. The first certificate or witness ends the work.
    """
    problem = Problem.of_certificate(*checked_instance(Phi, x0))
    return decide(problem, checked_solver(solver))


def decide(problem: Problem, solver: Solver) -> Identifiability:
    """Bracket γ = min ‖Φ_{I^c}ᵀp‖_∞ subject to Φ_Iᵀp = s until it is known against 1."""
    problem = replace(problem, tau=0.0)
    m, n = problem.Phi.shape
    if not problem.fixed.any():
        return Identifiability(True, True, np.zeros(m), None)
    if m > n:
        span, _ = column_span(problem.Phi)
        verdict = decide(problem.on_rows(span), solver)
        p = None if verdict.p is None else span @ verdict.p
        return _confirmed(problem, replace(verdict, p=p))
    if (tableau := dual_tableau(problem)) is None:
        return _with_dependent_support(problem, solver)
    if problem.fixed.all():
        p = tableau.offset[tableau.row_slots]
        return _confirmed(problem, Identifiability(True, True, p, None))
    if solver == "fast":
        method = InteriorPoint(tableau, least_bound=True)
        for _ in method:
            x, p = method.point()
            if found := _verdict(problem, p, -x):
                return found
    for p, v in reference.least_bound(problem):
        # Both are put on their affine sets, which the solver meets only roughly.
        Phi_I = problem.Phi[:, problem.fixed]
        p = p + np.linalg.lstsq(Phi_I.T, problem.s[problem.fixed] - p @ Phi_I)[0]
        if found := _verdict(problem, p, v - np.linalg.lstsq(problem.Phi, problem.Phi @ v)[0]):
            return replace(found, solver="cvxpy")
    raise UnprovedError("neither solver could prove whether x0 is identifiable")


def _verdict(
    problem: Problem, p: Floats | None, v: Floats | None, injective: bool = True
) -> Identifiability | None:
    """Return what p and v prove, if that settles both questions; `injective` is about Φ_I."""
    certified = False
    if p is not None:
        eta = p @ problem.Phi
        certified = dual_violation(eta, problem.s, problem.fixed) <= TOLERANCE
        if certified and injective and largest(eta[~problem.fixed]) < 1 - TOLERANCE:
            return Identifiability(True, True, p, None)
    if v is None or not (certified or objective(-v, problem.s, problem.fixed) < 0):
        return None
    gain = descent(problem, v)
    if certified:
        return Identifiability(True, False, p, v) if gain >= -TOLERANCE else None
    return Identifiability(False, False, None, v) if gain > ROUNDING else None


def _confirmed(problem: Problem, claim: Identifiability) -> Identifiability:
    """Check, on the problem itself, a verdict that was reached on a reduced one."""
    if found := _verdict(problem, claim.p, claim.v, claim.unique):
        return replace(found, solver=claim.solver)
    raise UnprovedError("Phi is too ill-conditioned to prove whether x0 is identifiable")


def _with_dependent_support(problem: Problem, solver: Solver) -> Identifiability:
    """Decide when Φ_I has a null space, so that x⁰ cannot be the only solution."""
    support, s = np.flatnonzero(problem.fixed), problem.s[problem.fixed]
    kept, null_vectors = _dependencies(problem.Phi[:, support])
    gains = s @ null_vectors / np.abs(null_vectors).sum(axis=0)
    best = np.argmax(np.abs(gains))
    v = np.zeros(len(problem.s))
    v[support] = np.copysign(1.0, gains[best]) * null_vectors[:, best]
    if found := _verdict(problem, None, v):
        return found
    # The signs agree with every dependency, so the dependent columns add no condition.
    columns = np.union1d(support[kept], np.flatnonzero(~problem.fixed))
    verdict = decide(problem.on_columns(columns), solver)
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
