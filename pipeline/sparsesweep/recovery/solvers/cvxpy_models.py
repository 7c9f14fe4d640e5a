"""The problems as the paper writes them. Import this late, since cvxpy takes a second to load."""

import warnings
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers.tuning import CLARABEL_SETTINGS


def least_bound(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (p, v) for min ‖Φ_{I^c}ᵀp‖_∞ subject to Φ_Iᵀp = s."""
    Phi, unit = _normalised(problem.Phi)
    p, gamma = cp.Variable(len(Phi)), cp.Variable()
    constraints = _certificate_constraints(problem, Phi, p, gamma)
    for _ in _solutions(cp.Problem(cp.Minimize(gamma), constraints)):
        yield np.asarray(p.value) / unit, -np.asarray(constraints[0].dual_value)


def certificate(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min ‖p‖_β subject to Φ_Iᵀp = s and ‖Φᵀp‖_∞ ≤ 1."""
    Phi, unit = _normalised(problem.Phi)
    p = cp.Variable(len(Phi))
    constraints = _certificate_constraints(problem, Phi, p, 1.0)
    for _ in _solutions(cp.Problem(cp.Minimize(_norm(p, problem.beta)), constraints)):
        yield np.asarray(constraints[0].dual_value) / unit, np.asarray(p.value) / unit


def recovery(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min ‖x‖₁ subject to ‖Φx − y‖_α ≤ τ."""
    (Phi, unit), (y, y_unit) = _normalised(problem.Phi), _normalised(problem.y)
    x, r = cp.Variable(Phi.shape[1]), cp.Variable(len(y))
    fit = y - Phi @ x == r
    small = _norm(r, problem.alpha) <= problem.tau / y_unit if problem.tau else r == 0
    for _ in _solutions(cp.Problem(cp.Minimize(cp.norm1(x)), [fit, small])):
        yield np.asarray(x.value) * y_unit / unit, np.asarray(fit.dual_value) / unit


def _certificate_constraints(
    problem: Problem, Phi: Floats, p: cp.Variable, bound: cp.Variable | float
) -> list[cp.Constraint]:
    """The first constraint has x as its multiplier."""
    # Naming η keeps the dense matrix out of the inequalities, which is several times faster.
    eta, fixed = cp.Variable(Phi.shape[1]), problem.fixed
    bounds = [] if fixed.all() else [eta[~fixed] <= bound, -eta[~fixed] <= bound]
    return [Phi.T @ p == eta, eta[fixed] == problem.s[fixed], *bounds]


def _norm(u: cp.Variable, exponent: Any) -> cp.Expression:
    # By default pnorm rounds the exponent to a fraction; power cones take it as it is.
    exact = exponent in (1, 2, np.inf)
    return cp.norm(u, exponent) if exact else cp.pnorm(u, exponent, approx=False)


def _normalised(A: Floats) -> tuple[Floats, float]:
    """Scale to unit entries, because the solver's tolerances are partly absolute."""
    unit = float(np.sqrt(np.mean(A**2))) or 1.0
    return A / unit, unit


def _solutions(program: cp.Problem) -> Iterator[None]:
    """Try one setting after another, and yield each time that the variables hold a solution."""
    attempts: list[dict[str, Any]] = [
        {
            "solver": cp.CLARABEL,
            "accept_unknown": True,
            "max_step_fraction": step,
            "static_regularization_constant": ridge,
            **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance),
        }
        for tolerance, step, ridge in CLARABEL_SETTINGS
    ]
    for options in attempts + [{"solver": cp.SCIPY}] * program.is_lp():
        with warnings.catch_warnings():
            # An inaccurate answer may still be near enough to polish.
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            try:
                program.solve(warm_start=False, **options)
            except cp.SolverError:
                continue
        if program.status in cp.settings.SOLUTION_PRESENT:
            yield
