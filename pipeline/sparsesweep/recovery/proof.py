"""The checks that every answer passes, whichever solver found it.

They use the problem's data and the answer alone, never a solver's state.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Problem, Solution

TOLERANCE = 1e-9
# Differences below this, relative to their scale, cannot be told from rounding.
ROUNDING = 1e-11
DUST = 1e-13


def prove(problem: Problem, x: Floats, p: Floats, injective: bool = False) -> Solution | None:
    """Return the pair as a solution if both are feasible and their values agree.

    `injective` is passed on to the solution, unchecked.
    """
    Phi, y, tau, alpha = problem.Phi, problem.y, problem.tau, problem.alpha
    eta = p @ Phi
    if not dual_violation(eta, problem.s, problem.fixed) <= TOLERANCE:
        return None
    y_norm = 0.0 if problem.homogeneous else norm(y, alpha)
    if not norm(y - Phi @ x, alpha) <= tau * (1 + TOLERANCE) + ROUNDING * y_norm:
        return None
    p_norm = norm(p, problem.beta)
    primal, dual = objective(x, problem.s, problem.fixed), float(y @ p) - tau * p_norm
    # As τ nears ‖y‖ the dual value is a tiny difference of two large terms.
    scale = max(abs(primal), 1e-5 * tau * p_norm)
    if not abs(primal - dual) <= TOLERANCE * scale:
        return None
    return Solution(x, p, eta, p_norm, abs(primal - dual) / scale if scale else 0.0, injective)


def without_dust(x: Floats) -> Floats:
    """Return x with the entries that are mere rounding errors set to zero."""
    return np.where(np.abs(x) > DUST * largest(x), x, 0.0)


def descent(problem: Problem, v: Floats) -> float:
    """Return (⟨s, v_I⟩ − ‖v_{I^c}‖₁)/‖v‖₁ if Φv = 0, and −∞ otherwise.

    A positive value proves that x⁰ is not identifiable: x⁰ − tv has a smaller ℓ1 norm. A zero
    proves that it is not the only solution.
    """
    term_size = np.linalg.norm(v * np.linalg.norm(problem.Phi, axis=0))
    if not (v.any() and np.linalg.norm(problem.Phi @ v) <= ROUNDING * term_size):
        return -math.inf
    return -objective(-v, problem.s, problem.fixed) / norm(v, 1)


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
