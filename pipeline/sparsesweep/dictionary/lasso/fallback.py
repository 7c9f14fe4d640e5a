"""The optimality conditions on the atoms themselves, and a lasso that needs no Gram matrix."""

import numpy as np
import scipy.optimize

from sparsesweep.core.arrays import Floats
from sparsesweep.core.errors import UnprovedError
from sparsesweep.dictionary.lasso.active_set import KKT_TOLERANCE

_NNLS_STEPS_PER_ATOM = 100


def kkt_residual(a: Floats, slopes: Floats, lam: float) -> float:
    """How far the slopes Dᵀ(x − Da) are from λ·sign(a) on the support, or above λ off it."""
    errors = np.where(a == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(a)))
    return float(errors.max())


def unproved(error: float) -> UnprovedError:
    return UnprovedError(
        f"a sparse code could not be proved: its KKT residual is {error:.1e}, above "
        f"{KKT_TOLERANCE:g}. The atoms are too nearly dependent for so small a lam, "
        "or the values are too large for float64"
    )


def solve_by_nnls(D: Floats, x: Floats, lam: float | Floats, nonnegative: bool = False) -> Floats:
    """Solve a lasso that is too ill-conditioned for the Gram matrix. Nothing is proved yet.

    Its dual projects x on {|Dᵀθ| ≤ λ}, which Lawson and Hanson reduce to non-negative least
    squares; that works on D itself, by orthogonal transformations.
    """
    (m, p), steps = D.shape, _NNLS_STEPS_PER_ATOM * D.shape[1]
    length, both = np.linalg.norm(x), D if nonnegative else np.hstack([D, -D])
    excess = (both.T @ x - np.resize(lam, both.shape[1])) / length
    try:
        u, _ = scipy.optimize.nnls(np.vstack([both, excess]), np.eye(1, m + 1, m)[0], maxiter=steps)
    except (RuntimeError, ValueError):
        u = np.full(len(excess), np.nan)
    a: Floats = (u if nonnegative else u[:p] - u[p:]) * length / (1 - excess @ u)
    return a


def code_by_nnls(D: Floats, x: Floats, lam: float) -> Floats:
    """Return a proved code of at most min(m, p) atoms, or raise."""
    with np.errstate(all="ignore"):
        a = solve_by_nnls(D, x, lam)
        error = kkt_residual(a, D.T @ (x - D @ a), lam) / max(lam, np.abs(D.T @ x).max())
    if error <= KKT_TOLERANCE and np.count_nonzero(a) <= min(D.shape):
        return a
    raise unproved(error)
