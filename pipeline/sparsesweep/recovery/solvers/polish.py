"""From a nearly optimal pair to the exact one: solve on the guessed active sets, and prove."""

from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import prove, without_dust
from sparsesweep.recovery.solvers.active_sets import Guess, guess
from sparsesweep.recovery.solvers.linear_algebra import cholesky_solve, gram_factor
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.method import euclidean, settle
from sparsesweep.recovery.solvers.tuning import BIASES, NEAR_ZERO_TAU
from sparsesweep.recovery.tolerances import FACE_MISFIT, ROUNDING, SINGULAR


def polish(guessed: Guess) -> Solution | Stop:
    """Return the proved solution on the guessed sets, if they are right or very nearly so."""
    problem, support = guessed.problem, guessed.support
    if not support.any():
        return Stop("no column looks active")
    if problem.linear:
        return next(filter(None, map(_on_face, guessed.made_square())), None) or _on_face(guessed)
    columns = ActiveColumns(problem.Phi)
    columns.reset(problem.active_columns(support))
    return settle(problem, columns, guessed.x * support, guessed.p)


def from_small_tau(problem: Problem) -> Solution | Stop:
    """For τ = 0, try the face that a small τ leads to: quick and right if x is sparse enough."""
    relaxed = replace(problem, tau=NEAR_ZERO_TAU * norm(problem.y, 2))
    near = euclidean(relaxed, ActiveColumns(problem.Phi), len(problem.y) / 2)
    return near and polish(guess(problem, near.x, near.p))


def from_cvxpy(problem: Problem) -> Solution | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import certificate, recovery

    found: Solution | Stop = Stop("it found no solution")
    for x, p in certificate(problem) if problem.homogeneous else recovery(problem):
        for bias in BIASES:
            if found := polish(guess(problem, x, p, bias=bias)):
                return replace(found, solver="cvxpy")
    return found


def _on_face(guessed: Guess) -> Solution | Stop:
    problem, J, face = guessed.problem, np.flatnonzero(guessed.support), guessed.face
    if len(J) == 0 or len(face.level) == 0:
        return Stop("the guessed face is empty")
    system = face.apply(problem.Phi.take(J, axis=1))
    fit, signs = face.apply(problem.y) - problem.tau * face.level, guessed.signs[0][J]
    x = np.zeros(len(guessed.x))
    if inverse := _lu(system):
        x[J], q = lapack.dgetrs(*inverse, fit, trans=1)[0], lapack.dgetrs(*inverse, signs)[0]
    else:
        # The least correction keeps the point inside the optimal face, where the method left it.
        q = guessed.p[face.rows]
        if face.summed is not None:
            q = np.append(q, largest(guessed.p))
        dx, dq = _least_squares(system, fit - system @ guessed.x[J], signs - q @ system)
        x[J], q = guessed.x[J] + dx, q + dq
        # Least squares would spread a near miss so thinly that the duality gap hides it.
        misfit = largest(fit - system @ x[J]) / (largest(problem.y) + problem.tau)
        if not (misfit := max(misfit, largest(signs - q @ system))) <= FACE_MISFIT:
            return Stop(f"the equations of the guessed face miss by {misfit:.0e}")
    x = without_dust(x)
    solution = prove(problem, x, face.expand(q, len(problem.y)))
    if not solution or not problem.homogeneous:
        return solution
    # Strict complementarity proves that exactly these columns are saturated by every optimal p.
    free = ~problem.fixed
    r, p = -problem.Phi @ x, solution.p
    pair = (r, p, solution.p_norm) if problem.alpha == 1 else (p, r, problem.tau)
    columns = _margin(x[free], solution.eta[free], 1.0, guessed.signs[0][free])
    rows = _margin(*pair, guessed.signs[1])
    # A row with a slightly wrong sign passes the duality gap, but belongs to the next vertex.
    if not (columns > ROUNDING and rows >= -ROUNDING):
        return Stop(f"the extended support has a margin of only {min(columns, rows):.0e}")
    return replace(solution, injective=bool(inverse) and rows > ROUNDING)


def _lu(system: Floats) -> tuple[Floats, Indices] | None:
    """Return the LU factors of the transpose of a square, invertible system."""
    if system.shape[0] != system.shape[1]:
        return None
    LU, swaps, _ = lapack.dgetrf(system.T)
    pivots = np.abs(LU.diagonal())
    return (LU, swaps) if pivots.min() > SINGULAR * pivots.max() else None


def _least_squares(A: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats]:
    """Return A⁺b and (Aᵀ)⁺c."""
    if (R := gram_factor(A)) is not None:
        return cholesky_solve(R, b @ A), A @ cholesky_solve(R, c)
    solve = partial(scipy.linalg.lstsq, cond=SINGULAR, check_finite=False, lapack_driver="gelsy")
    return solve(A, b)[0], solve(A.T, c)[0]


@compiled
def _margin(multiplier: Floats, value: Floats, bound: float, signs: Floats) -> float:
    """Return the least of the active entries' multipliers and the others' slacks, both relative."""
    peak, least = largest(multiplier), 1.0
    for i in range(len(signs)):
        margin = signs[i] * multiplier[i] / peak if signs[i] else 1 - abs(value[i]) / bound
        least = min(least, margin if margin == margin else 0.0)
    return least
