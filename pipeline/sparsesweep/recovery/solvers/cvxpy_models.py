"""The problems as the paper writes them, for cvxpy: the reference solver and the fallback.

Its answers are polished and proved like any other. cvxpy is imported late, as that takes a second.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.solvers.active_sets import guess
from sparsesweep.recovery.solvers.polish import polish

if TYPE_CHECKING:
    import cvxpy

# Tolerance, share of the step to the boundary, and regularisation. With its default regularisation
# Clarabel can break down at once on problems with many free variables.
CLARABEL_SETTINGS = ((1e-9, 0.99, 1e-8), (1e-13, 0.9, 1e-7), (1e-13, 0.6, 1e-6))


def solve(problem: Problem) -> Solution | None:
    """Return cvxpy's solution, once polished and proved."""
    for x, p in _certificate(problem) if problem.homogeneous else _recovery(problem):
        for bias in (1.0, 1e2, 1e-2, 1e4, 1e-4, 1e-6):
            if solution := polish(guess(problem, x, p, bias=bias)):
                return replace(solution, solver="cvxpy")
    return None


def least_bound(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (p, v) for min ‖Φ_{I^c}ᵀp‖_∞ subject to Φ_Iᵀp = s."""
    import cvxpy as cp

    Phi, unit = _normalised(problem.Phi)
    p, gamma = cp.Variable(len(Phi)), cp.Variable()
    constraints = _certificate_constraints(problem, Phi, p, gamma)
    for _ in _solutions(cp.Problem(cp.Minimize(gamma), constraints)):
        yield np.asarray(p.value) / unit, -np.asarray(constraints[0].dual_value)


def _certificate(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min ‖p‖_β subject to Φ_Iᵀp = s and ‖Φᵀp‖_∞ ≤ 1."""
    import cvxpy as cp

    Phi, unit = _normalised(problem.Phi)
    p = cp.Variable(len(Phi))
    constraints = _certificate_constraints(problem, Phi, p, 1.0)
    for _ in _solutions(cp.Problem(cp.Minimize(_norm(p, problem.beta)), constraints)):
        yield np.asarray(constraints[0].dual_value) / unit, np.asarray(p.value) / unit


def _recovery(problem: Problem) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min ‖x‖₁ subject to ‖Φx − y‖_α ≤ τ."""
    import cvxpy as cp

    (Phi, unit), (y, y_unit) = _normalised(problem.Phi), _normalised(problem.y)
    x, r = cp.Variable(Phi.shape[1]), cp.Variable(len(y))
    fit = y - Phi @ x == r
    small = _norm(r, problem.alpha) <= problem.tau / y_unit if problem.tau else r == 0
    for _ in _solutions(cp.Problem(cp.Minimize(cp.norm1(x)), [fit, small])):
        yield np.asarray(x.value) * y_unit / unit, np.asarray(fit.dual_value) / unit


def _certificate_constraints(
    problem: Problem, Phi: Floats, p: "cvxpy.Variable", bound: "cvxpy.Variable | float"
) -> list["cvxpy.Constraint"]:
    """The first constraint has x as its multiplier."""
    import cvxpy as cp

    # Naming η keeps the dense matrix out of the inequalities, which is several times faster.
    eta, fixed = cp.Variable(Phi.shape[1]), problem.fixed
    bounds = [] if fixed.all() else [eta[~fixed] <= bound, -eta[~fixed] <= bound]
    return [Phi.T @ p == eta, eta[fixed] == problem.s[fixed], *bounds]


def _norm(u: "cvxpy.Variable", exponent: Any) -> "cvxpy.Expression":
    import cvxpy as cp

    # By default pnorm rounds the exponent to a fraction; power cones take it as it is.
    return (
        cp.norm(u, exponent) if exponent in (1, 2, np.inf) else cp.pnorm(u, exponent, approx=False)
    )


def _normalised(A: Floats) -> tuple[Floats, float]:
    """Scale to unit entries, because the solver's tolerances are partly absolute."""
    unit = float(np.sqrt(np.mean(A**2))) or 1.0
    return A / unit, unit


def _solutions(program: "cvxpy.Problem") -> Iterator[None]:
    """Try one setting after another, and yield each time that the variables hold a solution."""
    import cvxpy as cp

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
