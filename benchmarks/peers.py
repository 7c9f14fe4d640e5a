"""The recovery problems as a careful user would hand them to other solvers."""

import math
import warnings

import cvxpy as cp
import daqp
import numpy as np
import scipy.optimize
import scipy.sparse
import spgl1

from benchmarks.timing import timed
from sparsesweep.models.ensembles import draw_matrix
from sparsesweep.models.sparse_signals import signed_permutation, sparse_signal
from sparsesweep.recovery.numerics.norms import conjugate, norm

# Our answers are proved to 1e-9. A peer counts if its optimal value is right to this.
PEER_ACCURACY = 1e-6
SCS_SECONDS = 5  # of iterations, after which its answer counts as it is


def instance(m, n, k, seed=0, ensemble="gaussian"):
    rng = np.random.default_rng([seed, m, n, k])
    return draw_matrix(rng, ensemble, m, n), sparse_signal(*signed_permutation(rng, n), k)


def fastest(contenders, exact, repeats=1):
    """Return (name, seconds) of the fastest contender that finds the value `exact`.

    If none does, the fastest of all stands in and is marked with a star.
    """
    runs = {name: timed(solve, repeats) for name, solve in contenders.items()}
    right = {n: s for n, (value, s) in runs.items() if abs(value / exact - 1) <= PEER_ACCURACY}
    pool = right or {f"{name}*": seconds for name, (_, seconds) in runs.items()}
    return min(pool.items(), key=lambda entry: entry[1])


def cvxpy_solvers(alpha, large):
    """Name the solvers worth trying. On large dense problems the others are far behind."""
    if alpha == 2:
        return ["CLARABEL", "SCS"]
    if large:
        return ["CLARABEL"]
    return ["CLARABEL", "SCS"] + ["HIGHS"] * (alpha in (1, math.inf))


def cvxpy_certificate(Phi, x0, alpha, solver):
    on, beta = x0 != 0, conjugate(alpha)
    p, eta = cp.Variable(len(Phi)), cp.Variable(len(x0))
    # Each solver gets the statement that it solves faster.
    if solver == "DAQP":
        off = Phi[:, ~on].T @ p
        constraints = [Phi[:, on].T @ p == x0[on], off <= 1, off >= -1]
    else:
        constraints = [Phi.T @ p == eta, eta[on] == x0[on], eta[~on] <= 1, eta[~on] >= -1]
    solve(cp.sum_squares(p) if alpha == 2 else _norm(p, beta), constraints, solver)
    return math.inf if p.value is None else norm(p.value, beta)


def daqp_certificate(Phi, x0):
    """Return a function that solves for α = 2; preparing DAQP's arrays is not timed."""
    on, m = x0 != 0, len(Phi)
    arrays = np.eye(m), np.zeros(m), Phi.T.copy(), np.where(on, x0, 1), np.where(on, x0, -1)
    return lambda: np.linalg.norm(daqp.solve(*arrays, np.where(on, 5, 0).astype(np.intc))[0])


def cvxpy_recovery(Phi, y, tau, alpha, solver):
    x, r = cp.Variable(Phi.shape[1]), cp.Variable(len(y))
    fit = [Phi @ x - y == r, _norm(r, alpha) <= tau] if tau else [Phi @ x == y]
    solve(cp.norm1(x), fit, solver)
    return math.inf if x.value is None else norm(x.value, 1)


def highs_recovery(Phi, y, tau, alpha):
    """Solve the linear program in x = x⁺ − x⁻ and the residual, by HiGHS's interior point."""
    (m, n), identity = Phi.shape, scipy.sparse.eye_array(len(y))
    blocks, bounds, budget = [Phi, -Phi], [(0, None)] * (2 * n), {}
    if tau and alpha == 1:
        blocks, bounds = [*blocks, identity, -identity], bounds + [(0, None)] * (2 * m)
        budget = {"A_ub": [np.arange(len(bounds)) >= 2 * n], "b_ub": [tau]}
    elif tau:
        blocks, bounds = [*blocks, identity], bounds + [(-tau, tau)] * m
    A = scipy.sparse.hstack([scipy.sparse.csc_array(block) for block in blocks])
    cost = 1.0 * (np.arange(len(bounds)) < 2 * n)
    return scipy.optimize.linprog(
        cost, A_eq=A, b_eq=y, bounds=bounds, method="highs-ipm", **budget
    ).fun


def spgl1_recovery(Phi, y, tau):
    tolerances = dict.fromkeys(("bp_tol", "ls_tol", "opt_tol"), 1e-8)
    return norm(spgl1.spgl1(Phi, y, sigma=tau, iter_lim=3000, **tolerances)[0], 1)


def _norm(u, exponent):
    return (
        cp.norm(u, exponent)
        if exponent in (1, 2, math.inf)
        else cp.pnorm(u, exponent, approx=False)
    )


def solve(objective, constraints, solver):
    # Clarabel would otherwise use every core.
    options = {"CLARABEL": {"max_threads": 1}, "SCS": {"time_limit_secs": SCS_SECONDS}}.get(
        solver, {}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            cp.Problem(cp.Minimize(objective), constraints).solve(solver, **options)
        except cp.SolverError:
            return
