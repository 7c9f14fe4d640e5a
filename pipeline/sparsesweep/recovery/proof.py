"""The checks that every answer passes, whichever solver found it.

They use the problem's data, the answer and their products alone, never a solver's state.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.conditioning import distance_to_null_space, sizes_of_terms
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.tolerances import (
    CANCELLATION,
    DUST,
    ROUNDING,
    SUM_ERROR,
    TIE,
    TIE_SPREAD,
    TOLERANCE,
    WORST_EFFECT,
    WORST_GAP,
    WORST_VIOLATION,
)


def prove(problem: Problem, x: Floats, p: Floats) -> Solution | Stop:
    """Return the pair as a solution if both are feasible and their values agree.

    Each check allows for the error of evaluating it, which matters only if its terms cancel.
    """
    return prove_products(problem, x, p, problem.y - problem.Phi @ x, p @ problem.Phi)


def prove_products(
    problem: Problem, x: Floats, p: Floats, r: Floats, eta: Floats
) -> Solution | Stop:
    """As `prove`, where r = y − Φx and η = Φᵀp have just been computed in double precision."""
    Phi, y, tau, alpha = problem.Phi, problem.y, problem.tau, problem.alpha
    if not (excess := _infeasibility(problem, p, eta)) <= TOLERANCE:
        return Stop(f"p is infeasible by {excess:.0e}", excess)
    y_norm, p_norm = 0.0 if problem.homogeneous else norm(y, alpha), norm(p, problem.beta)
    primal, dual = objective(x, problem.s, problem.fixed), float(y @ p) - tau * p_norm
    # As τ nears ‖y‖ the dual value is a tiny difference of two large terms.
    scale = max(abs(primal), CANCELLATION * tau * p_norm)
    gap = abs(primal - dual) / scale if scale else math.inf
    room, most = TOLERANCE * tau + ROUNDING * y_norm, TOLERANCE
    excess = norm(r, alpha) - tau
    if gap <= WORST_GAP and not (excess <= room and gap <= most):
        blur = SUM_ERROR * (sizes_of_terms(Phi, x) + np.abs(y))
        if (effect := float(blur @ np.abs(p)) / scale) <= WORST_EFFECT:
            excess, most = norm(np.maximum(np.abs(r) - blur, 0), alpha) - tau, most + effect
    if not gap <= min(most, WORST_GAP):
        return Stop(f"the duality gap is {gap:.0e}", gap)
    if not excess <= room:
        return Stop(f"the residual exceeds tau by {excess:.0e}", excess / (tau + y_norm))
    return Solution(x, p, eta, p_norm, gap)


def prove_verdict(
    problem: Problem,
    p: Floats | None,
    v: Floats | None,
    injective: bool = True,
    tie: float = TOLERANCE,
) -> Identifiability | Stop:
    """Return what p and v prove, if that settles both questions; `injective` is about Φ_I.

    That x⁰ is one of several solutions rests on equalities, which must hold to within `tie`.
    """
    if v is not None and _descends(problem, v, TIE):
        return Identifiability(False, False, None, v)
    if p is None:
        return Stop("v is no witness")
    eta, fixed = p @ problem.Phi, problem.fixed
    if not (excess := _infeasibility(problem, p, eta)) <= TOLERANCE:
        return Stop(f"p is infeasible by {excess:.0e}, and v is no witness", excess)
    slack = 1 - largest(eta[~fixed]) - TIE_SPREAD * largest((eta - problem.s)[fixed])
    if injective and slack > TIE:
        blur = _blur(problem, p)
        if largest(blur) <= WORST_VIOLATION and largest((np.abs(eta) + blur)[~fixed]) < 1:
            return Identifiability(True, True, p, None)
    if excess <= tie and v is not None and _descends(problem, v, -tie):
        return Identifiability(True, False, p, v)
    return Stop("x0 is a solution, and it is open whether it is the only one", 0.0)


def least_residual(problem: Problem, p: Floats) -> float:
    """Return a lower bound on ‖y − Φx‖_α over all x, from a p with Φᵀp = 0; it may be 0."""
    y, error = problem.y, distance_to_null_space(problem.Phi.T, p)
    if not (p.any() and np.isfinite(error).all()):
        return 0.0
    # The bound on the distance holds in a weighted Euclidean norm.
    gain = float(y @ p) - norm(y * error, 2) - ROUNDING * float(np.abs(y) @ np.abs(p))
    return max(gain, 0.0) / (norm(p, problem.beta) + norm(error, min(problem.beta, 2)))


def clean_residual(problem: Problem, x: Floats) -> Floats:
    """Return y − Φx, with zeros where it is no more than the error of computing it."""
    r = problem.y - problem.Phi @ x
    return np.where(np.abs(r) > SUM_ERROR * sizes_of_terms(problem.Phi, x), r, 0.0)


def without_dust(problem: Problem, x: Floats) -> Floats:
    """Return x with zeros for the entries that are mere rounding errors, in x and in Φx."""
    small = np.abs(x) <= DUST * largest(x)
    if not x[small].any():
        return x
    terms = np.abs(x) * np.abs(problem.Phi).max(axis=0)
    return np.where(small & (terms <= DUST * largest(terms)), 0.0, x)


def _descends(problem: Problem, v: Floats, least: float) -> bool:
    """Whether Φv = 0 and ⟨s, v_I⟩ − ‖v_{I^c}‖₁ ≥ least·‖v‖₁.

    A positive gain proves that x⁰ is not identifiable: x⁰ − tv has a smaller ℓ1 norm. A zero
    proves that it is not the only solution.
    """
    spare = -objective(-v, problem.s, problem.fixed) - least * norm(v, 1)
    if not (v.any() and spare >= 0):
        return False
    if not norm(problem.Phi @ v, 2) <= ROUNDING * norm(sizes_of_terms(problem.Phi, v), 2):
        return False
    return norm(distance_to_null_space(problem.Phi, v), 2) <= spare


def _infeasibility(problem: Problem, p: Floats, eta: Floats) -> float:
    """Return by how much η misses its bounds, less what rounding explains."""
    excess = violations(eta, problem.s, problem.fixed)
    if TOLERANCE < (worst := float(excess.max())) <= WORST_VIOLATION:
        return float((excess - _blur(problem, p)).max())
    return worst


@compiled
def _sizes_by_column(p: Floats, Phi: Floats) -> Floats:
    total = np.zeros(Phi.shape[1])
    for i in range(len(p)):
        for j in range(len(total)):
            total[j] += abs(p[i] * Phi[i, j])
    return total


def _blur(problem: Problem, p: Floats) -> Floats:
    """Return the rounding error of each entry of Φᵀp."""
    return SUM_ERROR * _sizes_by_column(p, problem.Phi)


@compiled
def objective(x: Floats, s: Floats, fixed: Mask) -> float:
    total = 0.0
    for j in range(len(x)):
        total += s[j] * x[j] if fixed[j] else abs(x[j])
    return total


@compiled
def violations(eta: Floats, s: Floats, fixed: Mask) -> Floats:
    excess = np.empty(len(eta))
    for j in range(len(eta)):
        excess[j] = abs(eta[j] - s[j]) if fixed[j] else abs(eta[j]) - 1
    return excess
