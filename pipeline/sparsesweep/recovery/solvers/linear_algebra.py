"""Dense products and factors. A matrix may be float32, to halve the traffic; vectors never are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack, qr

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.tolerances import CLEAR_PIVOT, SINGULAR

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
def transposed(A: Floats, rows: Indices, columns: Indices, out: Matrix) -> None:
    """Set out = A[rows][:, columns].T, in tiles that stay in the cache."""
    for top in range(0, len(rows), TILE):
        for left in range(0, len(columns), TILE):
            for j in range(left, min(left + TILE, len(columns))):
                for i in range(top, min(top + TILE, len(rows))):
                    out[j, i] = A[rows[i], columns[j]]


@compiled
def cholesky_solve(R: Matrix, b: Floats) -> Floats:
    """Return (RᵀR)⁻¹b, for the leading block of an upper triangular R."""
    x = b.copy()
    for i in range(len(x)):
        x[i] /= R[i, i]
        add_multiple(x[i + 1 :], -x[i], R[i, i + 1 : len(x)])
    for i in range(len(x) - 1, -1, -1):
        x[i] = (x[i] - dot(R[i, i + 1 : len(x)], x[i + 1 :])) / R[i, i]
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
