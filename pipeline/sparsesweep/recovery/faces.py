"""From a nearly optimal pair to the exact one: guess the active sets, solve on them, prove."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from sparsesweep.arrays import Floats, Indices, Mask
from sparsesweep.jit import compiled
from sparsesweep.recovery.dense import SINGULAR, cholesky_solve, gram_factor
from sparsesweep.recovery.gram import ActiveColumns
from sparsesweep.recovery.newton import settle
from sparsesweep.recovery.norms import largest
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import ROUNDING, prove, without_dust


@dataclass(frozen=True)
class LossFace:
    """The equations Θr = τ·level that hold on one face of the ball ‖r‖_α ≤ τ.

    Θ keeps the rows S for α = ∞, and all rows for τ = 0. For α = 1 it keeps the rows outside Z and
    adds one, the signed sum of those in Z. The dual solution is p = Θᵀq.
    """

    rows: Indices
    summed: Floats | None
    level: Floats

    @classmethod
    def of(cls, alpha: float, signs: Floats) -> "LossFace":
        """`signs` is sign(p) on S or Z, and zero elsewhere."""
        if alpha == 1:
            rows = np.flatnonzero(signs == 0)
            return cls(rows, signs, np.arange(len(rows) + 1.0) == len(rows))
        rows = np.flatnonzero(signs)
        return cls(rows, None, signs[rows])

    @classmethod
    def exact(cls, m: int) -> "LossFace":
        return cls(np.arange(m), None, np.zeros(m))

    def apply(self, A: Floats) -> Floats:
        """Return ΘA."""
        if self.summed is None:
            return A[self.rows]
        return np.concatenate((A[self.rows], (self.summed @ A)[None]))

    def expand(self, q: Floats, m: int) -> Floats:
        """Return Θᵀq."""
        p = np.zeros(m) if self.summed is None else q[-1] * self.summed
        p[self.rows] = q[: len(self.rows)]
        return p


@dataclass(frozen=True)
class Guess:
    """A nearly optimal pair, with the signs of the columns and rows that look active."""

    x: Floats
    p: Floats
    pairs: list[tuple[Floats, Floats]]  # multipliers and bounded values: of columns, then of rows
    signs: list[Floats]  # likewise
    support: Mask
    face: LossFace | None

    @property
    def square(self) -> bool:
        return self.face is not None and len(self.face.level) == np.count_nonzero(self.support)

    def same_sets(self, other: "Guess") -> bool:
        return all((a == b).all() for a, b in zip(self.signs, other.signs, strict=True))


def guess(
    problem: Problem, x: Floats, p: Floats, earlier: Guess | None = None, bias: float = 1.0
) -> Guess:
    """Tell the active columns and rows by their multipliers and slacks; see `_active`."""
    m, tau, alpha = len(p), problem.tau, problem.alpha
    pairs = [(x, p @ problem.Phi)]
    if tau and problem.linear:
        r = problem.y - problem.Phi @ x
        pairs.append((r, p / largest(p)) if alpha == 1 else (p, r / tau))
    before = earlier.pairs if earlier else pairs
    signs = [_active(*now, *then, bias) for now, then in zip(pairs, before, strict=True)]
    signs[0] = np.where(problem.fixed, problem.s, signs[0])
    face = None
    if problem.linear:
        face = LossFace.of(alpha, signs[1]) if tau else LossFace.exact(m)
    return Guess(x, p, pairs, signs, problem.fixed | (signs[0] != 0), face)


def polish(problem: Problem, guessed: Guess) -> Solution | None:
    """Return the proved solution on the guessed sets, if they are right."""
    J, face = problem.active_columns(guessed.support), guessed.face
    if len(J) == 0:
        return None
    if face is None:
        columns = ActiveColumns(problem.Phi)
        columns.reset(J)
        return settle(problem, columns, guessed.x * guessed.support, guessed.p)
    if len(face.level) == 0:
        return None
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
    x = without_dust(x)
    solution = prove(problem, x, face.expand(q, len(problem.y)))
    if solution is None or not problem.homogeneous:
        return solution
    # Strict complementarity proves that exactly these columns are saturated by every optimal p.
    free = ~problem.fixed
    if not _strict(x[free], solution.eta[free], 1.0, guessed.signs[0][free]):
        return None
    r, p = -problem.Phi @ x, solution.p
    pair = (r, p, solution.p_norm) if problem.alpha == 1 else (p, r, problem.tau)
    return replace(solution, injective=bool(inverse) and _strict(*pair, guessed.signs[1]))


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
def _active(z: Floats, b: Floats, z_before: Floats, b_before: Floats, bias: float) -> Floats:
    """Return sign(b) where the bound |b| ≤ 1, with multiplier z, looks active, and 0 elsewhere.

    It does if z, in units of its large entries, exceeds `bias` times the slack. Under small noise
    some z are tiny yet active; they show by holding still while their slack collapses.
    """
    square = total = 0.0
    for value in z:
        square, total = square + value * value, total + abs(value)
    signs = np.zeros(len(b))
    for i in range(len(b)):
        slack = 1 - abs(b[i])
        held = abs(z[i]) > 0.5 * abs(z_before[i]) and slack < min(
            0.3 * (1 - abs(b_before[i])), 1e-2
        )
        if held or abs(z[i]) * total > bias * square * slack:
            signs[i] = math.copysign(1.0, b[i])
    return signs


@compiled
def _strict(multiplier: Floats, value: Floats, bound: float, signs: Floats) -> bool:
    """Whether each active entry has a multiplier and each other one a slack, beyond rounding."""
    peak = largest(multiplier)
    for i in range(len(signs)):
        margin = signs[i] * multiplier[i] / peak if signs[i] else 1 - abs(value[i]) / bound
        if not margin > ROUNDING:
            return False
    return True
