"""Which columns are in J for certain, and which may be. docs/mathematics.md has the argument."""

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import largest, norm
from sparsesweep.recovery.numerics.tolerances import (
    FADED,
    FLAT,
    NO_TIE,
    SUM_ERROR,
    TIE,
    TIE_SPREAD,
    TOLERANCE,
    UNBOUNDED,
)
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import clean_residual


class Support(NamedTuple):
    certain: Mask
    possible: Mask
    regular: bool


def certain_and_possible(problem: Problem, solution: Solution) -> tuple[Mask, Mask]:
    active = problem.fixed | (solution.x != 0)
    if solution.sharp:
        return active, active
    if not problem.linear and solution.settled and _has_exact_ties(problem, solution):
        # p is unique, and a column can be saturated although its multiplier is zero.
        saturated = problem.fixed | (problem.penalty.closeness(solution.eta) >= 1 - NO_TIE)
        return saturated, saturated
    return _within_the_gap(problem, solution)


@compiled
def margins(multiplier: Floats, value: Floats, bound: float, signs: Floats) -> Floats:
    """Return the multiplier where `signs` is not zero and the slack elsewhere, both relative."""
    peak, margin = largest(multiplier), np.empty(len(signs))
    for i in range(len(signs)):
        margin[i] = signs[i] * multiplier[i] / peak if signs[i] else 1 - abs(value[i]) / bound
    return margin


def graded(Phi: Floats) -> bool:
    """Whether the entries of Φ fade away, like the tails of a blur, so that they can break ties."""
    sizes = np.abs(Phi)
    peaks = sizes.max(axis=0)
    return bool(((sizes > FADED * peaks) & (sizes < NO_TIE * peaks)).any())


def _has_exact_ties(problem: Problem, solution: Solution) -> bool:
    slack, p, r = np.abs(problem.violations(solution.eta)), solution.p, problem.Phi @ solution.x
    # For large α, p = |r|^(α−1) is graded too.
    lost = (np.abs(p) < TIE * largest(p)) & (np.abs(r) > FLAT * largest(r))
    tie = max(TIE, TIE_SPREAD * largest(slack[problem.fixed | (solution.x != 0)]))
    return tie < TOLERANCE and not (
        ((slack > tie) & (slack < NO_TIE)).any() or lost.any() or graded(problem.Phi)
    )


def _within_the_gap(problem: Problem, solution: Solution) -> tuple[Mask, Mask]:
    """Bound how far any optimal pair can be from this one, given the duality gap ε."""
    Phi, fixed, p, N = problem.Phi, problem.fixed, solution.p, solution.p_norm
    r = clean_residual(problem, solution.x)
    x, r = solution.x / norm(r, problem.alpha), r / norm(r, problem.alpha)
    blur = SUM_ERROR * (np.abs(p) @ np.abs(Phi))
    miss = np.maximum(problem.violations(solution.eta), 0) + blur
    epsilon = abs(N + problem.objective(x)) + miss @ np.abs(x) + N * largest(miss - blur)
    slack = 1 - problem.penalty.closeness(solution.eta) - blur

    # Every optimal p is within ε/|x_j| of saturating j. A column that none saturates is out.
    held = np.where(fixed, 0, 2 * epsilon / np.abs(x)) + miss
    dp = N * _spread(r, problem.alpha, epsilon / N)
    possible, tight = fixed | (slack <= dp @ np.abs(Phi)), held < 1
    doubtful = possible & ~fixed & (slack > 0)
    possible[doubtful] = slack[doubtful] <= _reach(Phi.T[doubtful], Phi.T[tight], held[tight], dp)

    # Every optimal x has |x_j| ≤ ε/slack_j. A column where none vanishes is in.
    A, x_J, certain = Phi[:, possible], x[possible], fixed.copy()
    lengths = np.abs(A).sum(axis=0)
    dx = UNBOUNDED * (lengths @ np.abs(x_J)) / lengths
    dx = np.minimum(dx, np.where(fixed | (slack <= 0), math.inf, 2 * epsilon / slack)[possible])
    dr = _spread(p / N, problem.beta, epsilon / N) + np.abs(r + A @ x_J)
    asked = ~fixed[possible] & (np.abs(x_J) > np.maximum(slack, 0)[possible] * dx)
    reach = _reach(np.eye(len(x_J))[asked], A, dr, dx)
    certain[np.flatnonzero(possible)[asked]] = np.abs(x_J[asked]) > reach
    return certain, possible


def _spread(u: Floats, alpha: float, gap: float) -> Floats:
    """Bound how two q with ‖q‖_β = 1 and ⟨q, u⟩ ≥ 1 − gap can differ, by entry; ‖u‖_α = 1."""
    size = np.abs(u)
    if alpha == 1:
        radius = gap / size
    elif alpha == math.inf:
        radius = gap / np.maximum(1 - size, 0)
    elif alpha >= 2:
        radius = np.full(len(u), math.sqrt(2 * gap * (alpha - 1)))
    else:
        beta = alpha / (alpha - 1)
        radius = 2 * np.minimum(np.sqrt(gap / size ** (2 - alpha)), (beta * gap) ** (1 / beta))
    return 2 * np.minimum(radius, 1)


def _reach(T: Floats, C: Floats, c: Floats, a: Floats) -> Floats:
    """Bound |Td| over all d with |Cd| ≤ c and |d| ≤ a.

    Any Λ gives the bound |Λ|c + |T − ΛC|a. Least squares finds a good one.
    """
    if len(T) == 0:
        return np.empty(0)
    T, C = T * a, C * a
    lengths = np.maximum(np.abs(C).sum(axis=1), c)
    C, c = C / lengths[:, None], c / lengths
    Q, R = scipy.linalg.qr(
        np.vstack((C.T, np.diag(c + SUM_ERROR))), mode="economic", check_finite=False
    )
    Lambda = scipy.linalg.solve_triangular(R, (T @ Q[: len(a)]).T, check_finite=False).T
    bound: Floats = np.abs(Lambda) @ (c + SUM_ERROR) + np.abs(T - Lambda @ C).sum(axis=1)
    return np.where(np.isnan(bound), math.inf, bound)
