"""Proves that τ is below the smallest residual."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import scipy.linalg

from sparsesweep.core.arrays import Floats
from sparsesweep.core.errors import InfeasibleError
from sparsesweep.recovery.numerics.conditioning import Spectrum
from sparsesweep.recovery.numerics.norms import norm
from sparsesweep.recovery.numerics.tolerances import ROUNDING, TOLERANCE
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import Solution, Statement, Stop
from sparsesweep.recovery.proof import least_residual

Kind = TypeVar("Kind", bound=Statement)
NNLS_STEPS = 30  # for each column


def refuse_if_infeasible(problem: Kind, solve: Callable[[Kind], Solution | Stop]) -> None:
    """Raise if some p with Φᵀp = 0 has ⟨y, p⟩ > τ‖p‖_β, for then ‖y − Φx‖_α > τ for every x.

    For a nonnegative x, Φᵀp ≤ 0 is enough. The best p has the least norm for a given ⟨y, p⟩, so
    it is a certificate, which `solve` finds.
    """
    if (A := problem.block) is None:
        return
    outside = _outside_the_cone if problem.penalty.nonnegative else _outside_the_range
    for p in outside(problem, A, solve):
        if (smallest := least_residual(problem, p)) > problem.tau * (1 + TOLERANCE):
            raise InfeasibleError(
                f"infeasible: tau = {problem.tau:g} is below the smallest residual"
                f"{' of a nonnegative x' * problem.penalty.nonnegative}, {smallest:.9g}"
            )


def _outside_the_range(
    problem: Kind, A: Floats, solve: Callable[[Kind], Solution | Stop]
) -> Iterator[Floats]:
    spectrum = Spectrum.of(A)
    rows, U, y = spectrum.rows, spectrum.U, spectrum.rows * problem.y.reshape(-1, len(A))

    def projected(q: Floats) -> Floats:
        return q - q @ U @ U.T

    if norm(outside := projected(y), 2) <= ROUNDING * norm(y, 2):
        return
    outside = projected(outside)
    if problem.loss((outside / rows).ravel()) <= problem.tau:
        return
    if problem.alpha == 2 and (rows == 1).all():
        yield outside.ravel()
        return
    span = scipy.linalg.block_diag(*[U / rows[:, None]] * len(y))
    columns = np.column_stack(((outside / rows).ravel() / norm(outside, 2), span))
    if best := solve(_least_norm(problem, columns)):
        yield (rows * projected(best.p.reshape(y.shape) / rows)).ravel()
    yield (rows * outside).ravel()


def _outside_the_cone(
    problem: Kind, A: Floats, solve: Callable[[Kind], Solution | Stop]
) -> Iterator[Floats]:
    from scipy.optimize import nnls

    y, lengths = problem.y, np.linalg.norm(A, axis=0)
    A = A[:, lengths > 0] / lengths[lengths > 0]
    try:
        x = nnls(A, y, maxiter=NNLS_STEPS * A.shape[1])[0] if A.size else np.empty(0)
    except RuntimeError:
        return
    r = y - A @ x
    if problem.loss(r) <= problem.tau + ROUNDING * problem.loss(y):
        return
    r -= A[:, x > 0] @ np.linalg.lstsq(A[:, x > 0], r)[0]
    if problem.alpha != 2:
        columns = np.column_stack((y / norm(y, 2), A)) * norm(r, 2) / norm(y, 2)
        if best := solve(_least_norm(problem, columns)):
            yield best.p
    yield r


def _least_norm(problem: Kind, columns: Floats) -> Kind:
    """State min ‖p‖_β subject to η = 1 on the first column, and η = 0 or η ≤ 0 on the others."""
    first = np.eye(1, columns.shape[1])[0]
    penalty = Penalty(np.arange(len(first)), first, problem.penalty.nonnegative)
    return problem.of_certificate(problem.like(columns), first, problem.alpha, penalty)
