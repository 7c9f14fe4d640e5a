"""From a nearly optimal pair to the exact one: solve on the guessed active sets, and prove."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.extended_support import graded, margins
from sparsesweep.recovery.numerics.conditioning import scales
from sparsesweep.recovery.numerics.linear_algebra import cholesky_solve, gram_factor
from sparsesweep.recovery.numerics.norms import largest, norm, share
from sparsesweep.recovery.numerics.tolerances import DUST, NO_TIE, SAFETY, SINGULAR, TIE, TOLERANCE
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import clean_residual, prove, without_dust
from sparsesweep.recovery.solvers.active_sets import Guess, guess
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.method import euclidean, settle
from sparsesweep.recovery.solvers.tuning import (
    BIASES,
    LARGE_FACE,
    NEAR_ZERO_TAU,
    SINGLE_FROM,
    SMALL_FACE,
)


def polish(guessed: Guess) -> Solution | Stop:
    """Return the proved solution on the guessed sets, if they are right or very nearly so."""
    problem, support = guessed.problem, guessed.support
    if not support.any():
        return Stop("no column looks active")
    if problem.linear:
        for found in map(_on_face, guessed.made_square()):
            if found and is_final(problem, found):
                return found
        return _on_face(guessed)
    columns = ActiveColumns(problem.Phi)
    columns.reset(problem.active_columns(support))
    return settle(problem, columns, guessed.x * support, guessed.p)


def from_small_tau(problem: Problem) -> Solution | Stop:
    """For τ = 0, try the face that a small τ leads to: quick and right if x is sparse enough."""
    relaxed = replace(problem, tau=NEAR_ZERO_TAU * norm(problem.y, 2))
    share = SMALL_FACE if problem.Phi.size < SINGLE_FROM else LARGE_FACE
    near = euclidean(relaxed, ActiveColumns(problem.Phi), share * len(problem.y))
    return near and polish(guess(problem, near.x, near.p))


def from_cvxpy(problem: Problem) -> Solution | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import certificate, recovery

    best: Solution | Stop = Stop("it found no solution")
    for x, p in certificate(problem) if problem.homogeneous else recovery(problem):
        for bias in BIASES:
            guessed = guess(problem, x, p, bias=bias)
            found = polish(guessed) or as_it_stands(guessed)
            if found and is_final(problem, found):
                return replace(found, solver="cvxpy")
            if not best or (found and found.gap < best.gap):
                best = found
    return best and replace(best, solver="cvxpy")


def is_final(problem: Problem, found: Solution) -> bool:
    """Whether a better guess could not improve on it."""
    return found.sharp or (found.settled and not (problem.homogeneous and problem.linear))


def as_it_stands(guessed: Guess) -> Solution | Stop:
    """Prove the pair itself, with zeros where x is inactive. This serves if no face stands out."""
    problem, x = guessed.problem, guessed.x * guessed.support
    if not problem.homogeneous:
        return prove(problem, x, guessed.p)
    # Of a certificate's multiplier, small entries can stay: they do not decide J.
    found = [
        prove(problem, v / norm(clean_residual(problem, v), problem.alpha), guessed.p)
        for v in (x, guessed.x)
    ]
    return min(filter(None, found), key=lambda solution: solution.gap, default=found[1])


def _on_face(guessed: Guess) -> Solution | Stop:
    problem, J, face = guessed.problem, np.flatnonzero(guessed.support), guessed.face
    if len(J) == 0 or len(face.level) == 0:
        return Stop("the guessed face is empty")
    system = face.apply(problem.Phi.take(J, axis=1))
    fit, signs = face.apply(problem.y) - problem.tau * face.level, guessed.target[J]
    rows, columns = scales(system)
    system *= rows[:, None]
    system *= columns
    fit, signs = rows * fit, columns * signs
    solve, square = _solver(system)
    # The least correction keeps the point inside the optimal face, where the method left it.
    x_J, q = guessed.x[J] / columns, face.coordinates(guessed.p) / rows
    for _ in range(2):
        dx, dq = solve(fit - system @ x_J, signs - q @ system)
        x_J, q = x_J + dx, q + dq
    # Least squares would spread a near miss so thinly that the duality gap hides it.
    misfit = 0.0
    if not square:
        misfit = max(
            share(fit - system @ x_J, np.abs(system) @ np.abs(x_J)),
            share(signs - q @ system, np.abs(q) @ np.abs(system)),
        )
        if not misfit <= TOLERANCE:
            return Stop(f"the equations of the guessed face miss by {misfit:.0e}")
    x = np.zeros(len(guessed.x))
    x[J] = columns * x_J
    solution = prove(problem, without_dust(problem, x), face.expand(rows * q, len(problem.y)))
    if not solution or misfit > TIE:
        return solution
    if problem.tau == 0:
        return replace(solution, settled=True)
    scaled_x = np.zeros(len(x))
    scaled_x[J] = x_J
    noise = max(share(dx, x_J), share(dq, q))
    return _with_margins(guessed, solution, scaled_x, noise, square)


def _with_margins(
    guessed: Guess, solution: Solution, scaled_x: Floats, noise: float, square: bool
) -> Solution:
    """Strict complementarity proves that exactly these columns are saturated by every optimal p.

    A row with a slightly wrong sign passes the duality gap but belongs to the next vertex, so the
    rows need margins too.
    """
    problem, p, eta = guessed.problem, solution.p, solution.eta
    free, r = ~problem.fixed, problem.y - problem.Phi @ solution.x
    pair = (r, p, solution.p_norm) if problem.alpha == 1 else (p, r, problem.tau)
    columns = margins(scaled_x, problem.penalty.folded(eta), 1.0, guessed.signs[0])[free].min(
        initial=1.0
    )
    rows = margins(*pair, guessed.signs[1])
    noise = SAFETY * max(noise, largest((eta - guessed.target)[guessed.support]), DUST)
    if square and min(columns, rows.min()) > noise:
        return replace(solution, injective=True, settled=True, sharp=True)
    clear = max(noise, NO_TIE)
    tied = columns > clear and ((np.abs(rows) <= TIE) | (rows > clear)).all()
    return replace(solution, settled=True, sharp=bool(tied) and not graded(problem.Phi))


def _solver(A: Floats) -> tuple[Callable[[Floats, Floats], tuple[Floats, Floats]], bool]:
    """Return the map from (b, c) to A⁺b and (Aᵀ)⁺c, and whether A is square and invertible."""
    if len(A) == A.shape[1]:
        LU, swaps, _ = lapack.dgetrf(A.T)
        if (pivots := np.abs(LU.diagonal())).min() > SINGULAR * pivots.max():
            solve = partial(lapack.dgetrs, LU, swaps)
            return lambda b, c: (solve(b, trans=1)[0], solve(c)[0]), True
    elif (R := gram_factor(A)) is not None:
        return lambda b, c: (cholesky_solve(R, b @ A), A @ cholesky_solve(R, c)), False
    elif (L := gram_factor(A.T)) is not None:
        return lambda b, c: (cholesky_solve(L, b) @ A, cholesky_solve(L, A @ c)), False
    fit = partial(scipy.linalg.lstsq, cond=SINGULAR, check_finite=False, lapack_driver="gelsy")
    return lambda b, c: (fit(A, b)[0], fit(A.T, c)[0]), False
