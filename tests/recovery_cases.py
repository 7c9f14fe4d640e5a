"""Seeded instances, ordinary and awkward, and plain cvxpy solves to compare with."""

import math
import warnings

import cvxpy as cp
import numpy as np

from sparsesweep.models.ensembles import draw_matrix
from sparsesweep.models.sparse_signals import signed_permutation, sparse_signal

ALPHAS = [1, 1.0004, 1.3, 2, math.pi, 1500, 3000, math.inf]
ENSEMBLES = ["gaussian", "rademacher", "unit-norm", "correlated", "partial-dct", "partial-hadamard"]
KINDS = [*ENSEMBLES, "repeated-columns", "dependent-rows", "binary", "tall", "with-identity"]


def gaussian(m, n, k, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((m, n)), sparse_signal(*signed_permutation(rng, n), k)


def awkward(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n = int(rng.choice([8, 16, 32]))
    m = n + 5 if kind == "tall" else int(rng.integers(3, n + 1))
    Phi = draw_matrix(rng, kind if kind in ENSEMBLES else "gaussian", m, n)
    if kind == "repeated-columns":
        Phi[:, 1], Phi[:, 2], Phi[:, 3] = Phi[:, 0], 0, -Phi[:, -1]
    elif kind == "dependent-rows":
        Phi = np.vstack([Phi, Phi[0], Phi[0] + Phi[1], 0 * Phi[0]])
    elif kind == "binary":
        Phi = 1.0 * (Phi > 0)
    elif kind == "with-identity":
        Phi[:, :m] = np.eye(m)
    k = int(rng.integers(1, min(n, m // 2) + 1))
    return Phi, sparse_signal(*signed_permutation(rng, n), k), rng


def conjugate(alpha):
    return math.inf if alpha == 1 else 1 / (1 - 1 / alpha)


def lp_norm(u, exponent):
    peak = np.abs(u).max()
    return peak and peak * np.linalg.norm(u / peak, exponent)


def optimal_value(objective, constraints, solver=cp.CLARABEL):
    program = cp.Problem(cp.Minimize(objective), constraints)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program.solve(solver)
    # cvxpy's own evaluation of the objective underflows for large exponents.
    return program.solution.opt_val


def cvxpy_norm(u, exponent):
    return (
        cp.norm(u, exponent) if exponent in (1, math.inf) else cp.pnorm(u, exponent, approx=False)
    )
