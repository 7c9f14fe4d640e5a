"""The checks that every answer passes, whichever solver found it.

They use the problem's data, the answer and their products alone, never a solver's state.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.numerics.conditioning import distance_to_null_space
from sparsesweep.recovery.numerics.norms import largest, norm
from sparsesweep.recovery.numerics.tolerances import (
    CANCELLATION,
    DUST,
    NO_TIE,
    ROUNDING,
    SUM_ERROR,
    TIE,
    TIE_SPREAD,
    TOLERANCE,
    WORST_EFFECT,
    WORST_GAP,
    WORST_VIOLATION,
)
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Statement, Stop


def prove(problem: Statement, x: Floats, p: Floats) -> Solution | Stop:
    """Return the pair as a solution if both are feasible and their values agree.

    Each check allows for the error of evaluating it, which matters only if its terms cancel.
    """
    x = problem.admissible(x)
    return prove_products(problem, x, p, problem.y - problem.Phi @ x, p @ problem.Phi)


def prove_products(
    problem: Statement, x: Floats, p: Floats, r: Floats, eta: Floats
) -> Solution | Stop:
    """As `prove`, where r = y − Φx and η = Φᵀp have just been computed in double precision."""
    y, tau = problem.y, problem.tau
    if problem.admissible(x) is not x:
        return Stop("x has a negative entry")
    if not (excess := _infeasibility(problem, p, eta)) <= TOLERANCE:
        return Stop(f"p is infeasible by {excess:.0e}", excess)
    y_norm, p_norm = 0.0 if problem.homogeneous else problem.loss(y), problem.dual_norm(p)
    primal, dual = problem.objective(x), float(y @ p) - tau * p_norm
    # As τ nears ‖y‖ the dual value is a tiny difference of two large terms.
    scale = max(abs(primal), CANCELLATION * tau * p_norm)
    gap = abs(primal - dual) / scale if scale else math.inf
    room, most = TOLERANCE * tau + ROUNDING * y_norm, TOLERANCE
    excess = problem.loss(r) - tau
    if gap <= WORST_GAP and not (excess <= room and gap <= most):
        blur = SUM_ERROR * (problem.residual_terms(x) + np.abs(y))
        if (effect := float(blur @ np.abs(p)) / scale) <= WORST_EFFECT:
            excess, most = problem.loss(np.maximum(np.abs(r) - blur, 0)) - tau, most + effect
    if not gap <= min(most, WORST_GAP):
        return Stop(f"the duality gap is {gap:.0e}", gap)
    if not excess <= room:
        return Stop(f"the residual exceeds tau by {excess:.0e}", excess / (tau + y_norm))
    return Solution(x, p, eta, p_norm, gap)


def prove_verdict(
    problem: Statement,
    p: Floats | None,
    v: Floats | None,
    injective: bool = True,
    tie: float = TOLERANCE,
) -> Identifiability | Stop:
    """Return what p and v prove, if that settles both questions; `injective` is about Φ_I.

    That x⁰ is one of several solutions rests on equalities, which must hold to within `tie`.
    """
    if v is not None and problem.penalty.nonnegative:
        v = 0 - problem.admissible(np.where(np.abs(v) > DUST * largest(v), -v, 0.0))
    if v is not None and _descends(problem, v, TIE):
        return Identifiability(False, False, None, v)
    if p is None:
        return Stop("v is no witness")
    eta, fixed = p @ problem.Phi, problem.fixed_groups
    if not (excess := _infeasibility(problem, p, eta)) <= TOLERANCE:
        return Stop(f"p is infeasible by {excess:.0e}, and v is no witness", excess)
    closeness = problem.penalty.closeness(eta)
    slack = 1 - largest(closeness[~fixed]) - TIE_SPREAD * largest(problem.violations(eta)[fixed])
    if injective and slack > TIE:
        blur = _blur(problem, p)
        if largest(blur) <= WORST_VIOLATION and largest((closeness + blur)[~fixed]) < 1:
            return Identifiability(True, True, p, None)
    if excess <= tie and v is not None and _descends(problem, v, -tie):
        return Identifiability(True, False, p, v)
    return Stop("x0 is a solution, and it is open whether it is the only one", 0.0)


def least_residual(problem: Statement, p: Floats) -> float:
    """Return a lower bound on ‖y − Φx‖_α over all x, from a p with Φᵀp = 0; it may be 0.

    For a nonnegative x, Φᵀp ≤ 0 is enough.
    """
    y, A = problem.y, problem.block
    if A is None or not p.any():
        return 0.0
    slack = np.zeros(A.shape[1], dtype=bool)
    if problem.penalty.nonnegative:
        slack = p @ A < -NO_TIE * problem.eta_terms(p)
    while True:
        error = _distance_by_block(A[:, ~slack].T, p) if not slack.all() else 0 * p
        if not np.isfinite(error).all():
            return 0.0
        # A slack that this distance, in a weighted Euclidean norm, could use up counts as none.
        if not slack.any() or not (lost := slack & (p @ A + np.sqrt(error**2 @ A**2) > 0)).any():
            break
        slack &= ~lost
    gain = float(y @ p) - norm(y * error, 2) - ROUNDING * float(np.abs(y) @ np.abs(p))
    return max(gain, 0.0) / (problem.dual_norm(p) + norm(error, min(problem.beta, 2)))


def clean_residual(problem: Statement, x: Floats) -> Floats:
    """Return y − Φx, with zeros where it is no more than the error of computing it."""
    r = problem.y - problem.Phi @ x
    return np.where(np.abs(r) > SUM_ERROR * problem.residual_terms(x), r, 0.0)


def without_dust(problem: Problem, x: Floats) -> Floats:
    """Return x with zeros for the entries that are mere rounding errors, in x and in Φx."""
    x = problem.admissible(x)
    small = np.abs(x) <= DUST * largest(x)
    if not x[small].any():
        return x
    terms = np.abs(x) * np.abs(problem.Phi).max(axis=0)
    return np.where(small & (terms <= DUST * largest(terms)), 0.0, x)


def _descends(problem: Statement, v: Floats, least: float) -> bool:
    """Whether Φv = 0, and R falls from x⁰ along −v at a rate of least·‖v‖₁ or more.

    For the ℓ1 norm the rate is ⟨s, v_I⟩ − ‖v_{I^c}‖₁. A positive one proves that x⁰ is not
    identifiable. For an entrywise R, a zero proves that it is not the only solution.
    """
    spare = -problem.objective(-v) - least * norm(v, 1)
    if not (v.any() and spare >= 0):
        return False
    miss, terms = norm(problem.Phi @ v, 2), norm(problem.residual_terms(v), 2)
    if not miss <= ROUNDING * terms:
        return False
    if problem.block is None:
        # Products do not give the singular values, so Φv must be mere rounding.
        return miss <= SUM_ERROR * terms
    distance = _distance_by_block(problem.block, v)
    if problem.penalty.nonnegative and (distance > np.abs(v))[~problem.fixed].any():
        return False
    return norm(distance, 2) <= spare


def _distance_by_block(A: Floats, v: Floats) -> Floats:
    parts = v.reshape(-1, A.shape[1])
    return np.concatenate([distance_to_null_space(A, part) for part in parts])


def _infeasibility(problem: Statement, p: Floats, eta: Floats) -> float:
    """Return by how much η misses its bounds, less what rounding explains."""
    excess = problem.violations(eta)
    if TOLERANCE < (worst := float(excess.max())) <= WORST_VIOLATION:
        return float((excess - _blur(problem, p)).max())
    return worst


def _blur(problem: Statement, p: Floats) -> Floats:
    """Return the rounding error of each group of Φᵀp."""
    return SUM_ERROR * problem.penalty.sizes(problem.eta_terms(p))
