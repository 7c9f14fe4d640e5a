"""Dense products and factors. A matrix may be float32, to halve the traffic; vectors never are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack, qr

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.tolerances import CLEAR_PIVOT, SINGULAR

Matrix = NDArray[np.floating[Any]]
TILE = 32


@compiled
def dot(a: Matrix, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def add_multiple(out: Floats, factor: float, a: Matrix) -> None:
    for i in range(len(a)):
        out[i] += factor * a[i]


@compiled
def correlate(A: Matrix, rows: Indices, u: Floats) -> Floats:
    """Return A[rows] @ u."""
    out = np.empty(len(rows))
    rest = len(rows) % 4
    # Four rows at a time, and backwards: `combine` has just left the last ones in the cache.
    for i in range(len(rows) - 4, rest - 1, -4):
        a, b, c, d = A[rows[i]], A[rows[i + 1]], A[rows[i + 2]], A[rows[i + 3]]
        au = bu = cu = du = 0.0
        for t in range(len(u)):
            au += a[t] * u[t]
            bu += b[t] * u[t]
            cu += c[t] * u[t]
            du += d[t] * u[t]
        out[i], out[i + 1], out[i + 2], out[i + 3] = au, bu, cu, du
    for i in range(rest):
        out[i] = dot(A[rows[i]], u)
    return out


@compiled
def combine(A: Matrix, rows: Indices, x: Floats) -> Floats:
    """Return x @ A[rows]."""
    out = np.zeros(A.shape[1])
    rest = len(rows) % 4
    for i in range(rest):
        add_multiple(out, x[i], A[rows[i]])
    for i in range(rest, len(rows), 4):
        a, b, c, d = A[rows[i]], A[rows[i + 1]], A[rows[i + 2]], A[rows[i + 3]]
        xa, xb, xc, xd = x[i], x[i + 1], x[i + 2], x[i + 3]
        for t in range(len(out)):
            out[t] += xa * a[t] + xb * b[t] + xc * c[t] + xd * d[t]
    return out


@compiled
def products(A: Floats, rows: Indices, x: Floats, u: Floats) -> tuple[Floats, Floats]:
    """Return x @ A[rows] and A[rows] @ u, in one pass over A."""
    combined, correlated = np.zeros(len(u)), np.empty(len(rows))
    for i in range(len(rows)):
        a, xa, au = A[rows[i]], x[i], 0.0
        for t in range(len(u)):
            combined[t] += xa * a[t]
            au += a[t] * u[t]
        correlated[i] = au
    return combined, correlated


@compiled
def transposed(A: Matrix, rows: Indices, columns: Indices, out: Matrix) -> None:
    """Set out = A[rows][:, columns].T, from a few rows at a time, which stay in the cache."""
    for top in range(0, len(rows), TILE):
        some = rows[top : top + TILE]
        for j in range(len(columns)):
            column, line = A[:, columns[j]], out[j, top:]
            for i in range(len(some)):
                line[i] = column[some[i]]


@compiled
def cholesky_solve(R: Matrix, u: Floats) -> Floats:
    """Return (RᵀR)⁻¹u, for the leading block of an upper triangular R."""
    x, size = u.copy(), len(u)
    # Four rows at a time: a triangle by hand, and one loop over all that lies to its right.
    for top in range(0, size, 4):
        end = min(top + 4, size)
        for i in range(top, end):
            x[i] /= R[i, i]
            for j in range(i + 1, end):
                x[j] -= R[i, j] * x[i]
        if end < size:
            a, b, c, d = R[top, end:], R[top + 1, end:], R[top + 2, end:], R[top + 3, end:]
            xa, xb, xc, xd, rest = x[top], x[top + 1], x[top + 2], x[top + 3], x[end:]
            for t in range(len(rest)):
                rest[t] -= xa * a[t] + xb * b[t] + xc * c[t] + xd * d[t]
    for top in range((size - 1) // 4 * 4, -1, -4):
        end = min(top + 4, size)
        if end < size:
            a, b, c, d = R[top, end:], R[top + 1, end:], R[top + 2, end:], R[top + 3, end:]
            xa, xb, xc, xd, rest = x[top], x[top + 1], x[top + 2], x[top + 3], x[end:]
            for t in range(len(rest)):
                xa -= a[t] * rest[t]
                xb -= b[t] * rest[t]
                xc -= c[t] * rest[t]
                xd -= d[t] * rest[t]
            x[top], x[top + 1], x[top + 2], x[top + 3] = xa, xb, xc, xd
        for i in range(end - 1, top - 1, -1):
            for j in range(i + 1, end):
                x[i] -= R[i, j] * x[j]
            x[i] /= R[i, i]
    return x


def cholesky(B: Matrix, diagonal: Floats, ridge: float) -> Matrix | None:
    """Return the upper factor of BᵀB + diag(diagonal), with its diagonal raised by a share `ridge`.

    The precision is that of B, which may lie in either order. None means not positive definite.
    """
    single = B.dtype == np.float32
    syrk, potrf = (blas.ssyrk, lapack.spotrf) if single else (blas.dsyrk, lapack.dpotrf)
    if B.size == 0:
        return np.diag(np.sqrt(diagonal)).astype(B.dtype)
    gram = syrk(1.0, B.T, lower=1) if B.flags.c_contiguous else syrk(1.0, B, trans=1, lower=1)
    _raise_diagonal(gram.T, diagonal, ridge)
    lower, failed = potrf(gram, lower=1, overwrite_a=1, clean=0)
    return None if failed else lower.T


def gram_factor(A: Floats) -> Matrix | None:
    """Return the Cholesky factor of AᵀA if A's columns are clearly independent.

    The Gram matrix squares the condition number, so None does not prove that they are dependent.
    """
    squares = np.einsum("ij,ij->j", A, A)
    if A.shape[1] > len(A) or not (squares > SINGULAR**2 * squares.max()).all():
        return None
    R = cholesky(A, np.zeros(A.shape[1]), 0.0)
    return R if R is not None and (R.diagonal() ** 2 > CLEAR_PIVOT * squares).all() else None


def column_span(A: Floats) -> tuple[Floats, Indices]:
    """Return an orthonormal basis of A's range, and A's columns with independent ones first."""
    lengths = np.linalg.norm(A, axis=0)
    Q, R, order = qr(A / np.where(lengths > 0, lengths, 1), mode="economic", pivoting=True)
    return Q[:, : np.count_nonzero(np.abs(R.diagonal()) > SINGULAR)], order.astype(np.intp)


def independent(A: Floats) -> bool:
    """Whether the columns of A are."""
    return gram_factor(A) is not None or column_span(A)[0].shape[1] == A.shape[1]


@compiled
def _raise_diagonal(gram: Matrix, diagonal: Floats, ridge: float) -> None:
    for i in range(len(diagonal)):
        entry = (gram[i, i] + diagonal[i]) * (1 + ridge)
        # An empty row is coupled to nothing, so any pivot serves.
        gram[i, i] = entry if entry != 0 else 1.0
