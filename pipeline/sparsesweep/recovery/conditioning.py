"""Scales, rank and condition number of a matrix, whatever the units of its rows and columns."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.norms import norm
from sparsesweep.recovery.tolerances import (
    DUST,
    ILL_CONDITIONED,
    SINGULAR,
    SUM_ERROR,
    ZERO_SINGULAR_VALUE,
)

SWEEPS, BALANCED = 4, 8.0  # at most so many passes, until the row sums are within this factor


@compiled
def scales(A: Floats) -> tuple[Floats, Floats]:
    """Return factors for the rows and the columns of A that even out the sums of its sizes.

    Those of the rows are powers of 2, so they round nothing; all are 1 if the rows are even.
    """
    m, n = A.shape
    rows, sums, columns = np.ones(m), np.empty(m), np.ones(n)
    noise = np.zeros(m, dtype=np.bool_)
    for sweep in range(SWEEPS + 1):
        totals = np.zeros(n)
        for i in range(m):
            total, row = 0.0, A[i]
            for j in range(n):
                total += abs(row[j]) * columns[j]
                totals[j] += abs(row[j]) * rows[i]
            sums[i] = total * rows[i]
        # A row of rounding errors, such as sin(πj), must not be blown up into an equation.
        noise |= sums <= DUST * sums.max() * (sweep == 0)
        columns = 1 / np.where(totals > 0, totals, np.inf if totals.any() else 1.0)
        columns[totals == 0] = columns.max()
        if noise.all() or sweep == SWEEPS or sums.max() <= BALANCED * sums[~noise].min():
            break
        rows[~noise] *= 2.0 ** np.rint(np.log2(sums.max() / sums[~noise]))
    return rows, columns


@dataclass(frozen=True)
class Spectrum:
    """The singular values of diag(rows)·A·diag(columns) above rounding, and their left vectors."""

    rows: Floats
    values: Floats
    U: Floats

    @classmethod
    def of(cls, A: Floats) -> Self:
        rows, columns = scales(np.ascontiguousarray(A))
        scaled = rows[:, None] * A * columns
        if A.shape[1] > len(A):
            scaled = scipy.linalg.qr(scaled.T, mode="r")[0][: len(A)].T
        U, values, _ = scipy.linalg.svd(scaled, full_matrices=False, lapack_driver="gesvd")
        kept = values > _zero(A) * values[0]
        return cls(rows, values[kept], U[:, kept])

    @property
    def condition(self) -> float:
        """Dependencies that hold to rounding do not count."""
        return float(self.values[0] / self.values[-1]) if len(self.values) else 1.0

    @property
    def whitening(self) -> Floats:
        """T such that TA has independent rows and, but for its columns' scales, is orthonormal."""
        return (self.rows[:, None] * self.U / self.values).T


def distance_to_null_space(A: Floats, v: Floats) -> Floats:
    """Bound, entry by entry, how far v is from an exact null vector of A with the same support.

    A small Av is not enough, since A may only be ill-conditioned. The bound is infinite if the
    singular values run down into rounding, which leaves the rank open.
    """
    support, distance = np.flatnonzero(v), np.zeros(len(v))
    A = A.take(support, axis=1)
    if (A := A[A.any(axis=1)]).size:
        rows, columns = scales(A)
        A, u = rows[:, None] * A * columns, v[support] / columns
        error = norm(A @ u, 2) + SUM_ERROR * norm(np.abs(A) @ np.abs(u), 2)
        least = _least_singular_value(A)
        distance[support] = columns * error / least if least else math.inf
    return distance


def advice(Phi: Floats, remedy: str) -> str:
    """Return a sentence for an error message if Φ is ill-conditioned."""
    if (condition := Spectrum.of(Phi).condition) < ILL_CONDITIONED:
        return ""
    return (
        f". Phi is ill-conditioned: its condition number after scaling is at least {condition:.0e}."
        f" {remedy}, or drop nearly dependent columns"
    )


def _least_singular_value(A: Floats) -> float:
    """Bound the least one that is not zero from below; 0 if that cannot be told."""
    gram = blas.dsyrk(1.0, A.T, trans=int(len(A) <= A.shape[1]))
    size = float(gram.diagonal().max())
    factor, failed = lapack.dpotrf(gram, overwrite_a=1, clean=0)
    # With a norm of 1, LAPACK's estimate is 1/‖G⁻¹‖₁, which is at most the least eigenvalue.
    if not failed and (least := lapack.dpocon(factor, 1.0)[0]) > SINGULAR * size:
        return math.sqrt(least)
    values = scipy.linalg.svdvals(A)
    least = values[values > _zero(A) * values[0]][-1]
    return float(least) if least > SINGULAR * values[0] else 0.0


def _zero(A: Floats) -> float:
    return ZERO_SINGULAR_VALUE * math.sqrt(sum(A.shape))
