"""The checks that every answer passes, whichever solver found it.

They use the problem's data and the answer alone, never a solver's state.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.tolerances import CANCELLATION, DUST, ROUNDING, TOLERANCE


def prove(problem: Problem, x: Floats, p: Floats, injective: bool = False) -> Solution | Stop:
    """Return the pair as a solution if both are feasible and their values agree.

    `injective` is passed on to the solution, unchecked.
    """
    Phi, y, tau, alpha = problem.Phi, problem.y, problem.tau, problem.alpha
    eta = p @ Phi
    if not (excess := dual_violation(eta, problem.s, problem.fixed)) <= TOLERANCE:
        return Stop(f"p is infeasible by {excess:.0e}")
    y_norm = 0.0 if problem.homogeneous else norm(y, alpha)
    if not (excess := norm(y - Phi @ x, alpha) - tau) <= TOLERANCE * tau + ROUNDING * y_norm:
        return Stop(f"the residual exceeds tau by {excess:.0e}")
    p_norm = norm(p, problem.beta)
    primal, dual = objective(x, problem.s, problem.fixed), float(y @ p) - tau * p_norm
    # As τ nears ‖y‖ the dual value is a tiny difference of two large terms.
    scale = max(abs(primal), CANCELLATION * tau * p_norm)
    gap = abs(primal - dual) / scale if scale else math.inf
    if not gap <= TOLERANCE:
        return Stop(f"the duality gap is {gap:.0e}")
    return Solution(x, p, eta, p_norm, gap, injective)


def prove_verdict(
    problem: Problem, p: Floats | None, v: Floats | None, injective: bool = True
) -> Identifiability | Stop:
    """Return what p and v prove, if that settles both questions; `injective` is about Φ_I."""
    excess = math.inf
    if p is not None:
        eta = p @ problem.Phi
        excess = dual_violation(eta, problem.s, problem.fixed)
        if excess <= TOLERANCE and injective and largest(eta[~problem.fixed]) < 1 - TOLERANCE:
            return Identifiability(True, True, p, None)
    if excess <= TOLERANCE:
        if v is not None and _descent(problem, v) >= -TOLERANCE:
            return Identifiability(True, False, p, v)
        return Stop("x0 is a solution, and it is open whether it is the only one")
    if v is not None and _descent(problem, v) > ROUNDING:
        return Identifiability(False, False, None, v)
    return Stop(f"p is infeasible by {excess:.0e}, and v is no witness")


def without_dust(x: Floats) -> Floats:
    """Return x with the entries that are mere rounding errors set to zero."""
    return np.where(np.abs(x) > DUST * largest(x), x, 0.0)


def _descent(problem: Problem, v: Floats) -> float:
    """Return (⟨s, v_I⟩ − ‖v_{I^c}‖₁)/‖v‖₁ if Φv = 0, and a negative number otherwise.

    A positive value proves that x⁰ is not identifiable: x⁰ − tv has a smaller ℓ1 norm. A zero
    proves that it is not the only solution.
    """
    gain = -objective(-v, problem.s, problem.fixed) / norm(v, 1) if v.any() else -math.inf
    if gain < -TOLERANCE:
        return gain
    term_size = np.linalg.norm(v * np.linalg.norm(problem.Phi, axis=0))
    return gain if np.linalg.norm(problem.Phi @ v) <= ROUNDING * term_size else -math.inf


@compiled
def objective(x: Floats, s: Floats, fixed: Mask) -> float:
    total = 0.0
    for j in range(len(x)):
        total += s[j] * x[j] if fixed[j] else abs(x[j])
    return total


@compiled
def dual_violation(eta: Floats, s: Floats, fixed: Mask) -> float:
    worst = 0.0
    for j in range(len(eta)):
        excess = abs(eta[j] - s[j]) if fixed[j] else abs(eta[j]) - 1
        worst = max(worst, excess if excess == excess else math.inf)
    return worst
