"""From a nearly optimal pair to the exact one: guess the active sets, solve on them, prove."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from sparsesweep.arrays import Floats, Indices, Mask
from sparsesweep.jit import compiled
from sparsesweep.recovery.dense import SINGULAR
from sparsesweep.recovery.gram import ActiveColumns
from sparsesweep.recovery.newton import settle
from sparsesweep.recovery.norms import largest
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import ROUNDING, prove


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
    column_signs: Floats
    row_signs: Floats
    support: Mask
    face: LossFace | None

    @property
    def square(self) -> bool:
        return self.face is not None and len(self.face.level) == np.count_nonzero(self.support)

    def same_sets(self, other: "Guess") -> bool:
        return bool(
            (self.column_signs == other.column_signs).all()
            and (self.row_signs == other.row_signs).all()
        )


def guess(problem: Problem, x: Floats, p: Floats, bias: float = 1.0) -> Guess:
    """Call active what has a multiplier larger than `bias` times its slack, both in own units."""
    m, tau, alpha = len(p), problem.tau, problem.alpha
    column_signs = np.where(problem.fixed, problem.s, _active(x, p @ problem.Phi, 1.0, bias))
    row_signs, face = np.zeros(m), None
    if tau == 0:
        face = LossFace(np.arange(m), None, row_signs)
    elif problem.linear:
        r = problem.y - problem.Phi @ x
        row_signs = _active(r, p, largest(p), bias) if alpha == 1 else _active(p, r, tau, bias)
        face = LossFace.of(alpha, row_signs)
    return Guess(x, p, column_signs, row_signs, problem.fixed | (column_signs != 0), face)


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
    fit, signs = face.apply(problem.y) - problem.tau * face.level, guessed.column_signs[J]
    x = np.zeros(len(guessed.x))
    if inverse := _lu(system):
        x[J], q = lapack.dgetrs(*inverse, fit, trans=1)[0], lapack.dgetrs(*inverse, signs)[0]
    else:
        # The least correction keeps the point inside the optimal face, where the method left it.
        q = guessed.p[face.rows]
        if face.summed is not None:
            q = np.append(q, largest(guessed.p))
        x[J] = guessed.x[J] + _least_squares(system, fit - system @ guessed.x[J])
        q = q + _least_squares(system.T, signs - q @ system)
    if not problem.homogeneous:
        x[np.abs(x) < 1e-2 * ROUNDING * largest(x)] = 0
    solution = prove(problem, x, face.expand(q, len(problem.y)))
    if solution is None or not problem.homogeneous:
        return solution
    # Strict complementarity proves that exactly these columns are saturated by every optimal p.
    free = ~problem.fixed
    if not _strict(x[free], solution.eta[free], 1.0, guessed.column_signs[free]):
        return None
    r, p = -problem.Phi @ x, solution.p
    pair = (r, p, solution.p_norm) if problem.alpha == 1 else (p, r, problem.tau)
    return replace(solution, injective=bool(inverse) and _strict(*pair, guessed.row_signs))


def _lu(system: Floats) -> tuple[Floats, Indices] | None:
    """Return the LU factors of the transpose of a square, invertible system."""
    if system.shape[0] != system.shape[1]:
        return None
    LU, swaps, _ = lapack.dgetrf(system.T)
    pivots = np.abs(LU.diagonal())
    return (LU, swaps) if pivots.min() > SINGULAR * pivots.max() else None


def _least_squares(A: Floats, b: Floats) -> Floats:
    return np.asarray(scipy.linalg.lstsq(A, b, 1e-12, False, False, False, "gelsy")[0])


@compiled
def _active(multiplier: Floats, value: Floats, bound: float, bias: float) -> Floats:
    square = total = 0.0
    for z in multiplier:
        square, total = square + z * z, total + abs(z)
    signs = np.zeros(len(value))
    for i in range(len(value)):
        if abs(multiplier[i]) * total > bias * square * (1 - abs(value[i]) / bound):
            signs[i] = math.copysign(1.0, value[i])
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
