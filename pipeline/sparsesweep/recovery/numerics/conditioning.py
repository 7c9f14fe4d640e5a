"""Scales, rank and condition number of a matrix, whatever the units of its rows and columns."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
from scipy.linalg import blas, lapack

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.norms import norm
from sparsesweep.recovery.numerics.tolerances import (
    CLEAR_ROUGH_EIGENVALUE,
    DUST,
    ILL_CONDITIONED,
    SINGULAR,
    SUM_ERROR,
    ZERO_SINGULAR_VALUE,
)

SPARE_COLUMNS = 1.2  # for each row, in a first attempt to show that the rows are independent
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


def row_factors(sizes: Floats) -> Floats:
    """Return the powers of 2 that even out rows of these sizes; all are 1 if they are even."""
    real = sizes > DUST * sizes.max()
    if not real.any() or sizes.max() <= BALANCED * sizes[real].min():
        return np.ones(len(sizes))
    return np.where(real, 2.0 ** np.rint(np.log2(sizes.max() / sizes)), 1.0)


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
        U, values, _ = scipy.linalg.svd(scaled, full_matrices=False)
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
    A = np.ascontiguousarray(A if v.all() else A.take(support, axis=1))
    if len(support):
        rows, columns = scales(A)
        A, u = _scaled(A, rows, columns), v[support] / columns
        if not A.size:
            return distance
        error = norm(A @ u, 2) + SUM_ERROR * norm(sizes_of_terms(A, u), 2)
        least = _least_singular_value(A)
        distance[support] = columns * error / least if least else math.inf
    return distance


def advice(Phi: Floats, remedy: str) -> str:
    """Return a sentence for an error message if Φ is ill-conditioned."""
    if (condition := Spectrum.of(Phi).condition) < ILL_CONDITIONED:
        for axis, lines in enumerate(("columns", "rows")):
            sizes = np.abs(Phi).max(axis=axis)
            if (spread := sizes.max() / sizes[sizes > 0].min(initial=math.inf)) >= ILL_CONDITIONED:
                return (
                    f". The {lines} of Phi differ in size by {spread:.0e}, so that rounding in the "
                    f"large ones can outweigh the small ones. {remedy}, or normalise the {lines}"
                )
        return ""
    return (
        f". Phi is ill-conditioned: its condition number after scaling is at least {condition:.0e}."
        f" {remedy}, or drop nearly dependent columns"
    )


@compiled
def sizes_of_terms(A: Floats, x: Floats) -> Floats:
    """Return |A||x|."""
    sizes = np.zeros(len(A))
    for i in range(len(A)):
        total = 0.0
        for j in range(len(x)):
            total += abs(A[i, j] * x[j])
        sizes[i] = total
    return sizes


@compiled
def sizes_by_column(p: Floats, A: Floats) -> Floats:
    """Return |A|ᵀ|p|."""
    sizes = np.zeros(A.shape[1])
    for i in range(len(p)):
        for j in range(len(sizes)):
            sizes[j] += abs(p[i] * A[i, j])
    return sizes


@compiled
def _scaled(A: Floats, rows: Floats, columns: Floats) -> Floats:
    """Return diag(rows)·A·diag(columns) without its zero rows."""
    out, kept = np.empty(A.shape), 0
    for i in range(len(A)):
        total = 0.0
        for j in range(len(columns)):
            out[kept, j] = rows[i] * A[i, j] * columns[j]
            total += abs(out[kept, j])
        kept += total > 0
    return out[:kept]


def _least_singular_value(A: Floats) -> float:
    """Bound the least one that is not zero from below; 0 if that cannot be told."""
    wide = A if len(A) <= A.shape[1] else A.T
    # Leaving out columns only lowers it. A few more than the rows, in float32, mostly do.
    some = wide[:, : int(SPARE_COLUMNS * len(wide))].astype(np.float32)
    for B, clear in ((some, CLEAR_ROUGH_EIGENVALUE), (wide, SINGULAR)):
        syrk = blas.get_blas_funcs("syrk", (B,))
        potrf, pocon = lapack.get_lapack_funcs(("potrf", "pocon"), (B,))
        gram = syrk(1.0, B.T, trans=1, lower=1)
        size = float(gram.diagonal().max())
        factor, failed = potrf(gram, lower=1, overwrite_a=1, clean=0)
        # For a norm of 1, LAPACK estimates 1/‖G⁻¹‖₁, which is at most the least eigenvalue.
        if not failed and (least := pocon(factor, 1.0, "L")[0]) > clear * size:
            return math.sqrt(least)
    values = scipy.linalg.svdvals(A)
    least = values[values > _zero(A) * values[0]][-1]
    return float(least) if least > SINGULAR * values[0] else 0.0


def _zero(A: Floats) -> float:
    return ZERO_SINGULAR_VALUE * math.sqrt(sum(A.shape))
