"""The problems as the paper writes them. Import this late, since cvxpy takes a second to load."""

import warnings
from collections.abc import Iterator
from typing import Any, cast

import cvxpy as cp
import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import Statement
from sparsesweep.recovery.solvers.tuning import CLARABEL_SETTINGS


def least_bound(problem: Statement) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (p, v) for the least bound γ on η off I, where η_I = s and η = Φᵀp."""
    Phi, unit = _normalised(problem.block)
    p, gamma = cp.Variable(len(problem.y)), cp.Variable()
    constraints = _certificate_constraints(problem, Phi, p, gamma)
    # A bound with one side can fall for ever.
    floor = [gamma >= 0] * problem.penalty.nonnegative
    for _ in _solutions(cp.Problem(cp.Minimize(gamma), constraints + floor)):
        yield np.asarray(p.value) / unit, -np.asarray(constraints[0].dual_value)


def certificate(problem: Statement) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min ‖p‖_β subject to Φᵀp ∈ ∂R(x⁰)."""
    Phi, unit = _normalised(problem.block)
    p = cp.Variable(len(problem.y))
    constraints = _certificate_constraints(problem, Phi, p, 1.0)
    size = _norm(_moduli(problem, p), problem.beta)
    for _ in _solutions(cp.Problem(cp.Minimize(size), constraints)):
        yield np.asarray(constraints[0].dual_value) / unit, np.asarray(p.value) / unit


def recovery(problem: Statement) -> Iterator[tuple[Floats, Floats]]:
    """Yield estimates (x, p) for min R(x) subject to ‖Φx − y‖_α ≤ τ."""
    (Phi, unit), (y, y_unit) = _normalised(problem.block), _normalised(problem.y)
    penalty = problem.penalty
    x, r = cp.Variable(len(problem.s), nonneg=penalty.nonnegative), cp.Variable(len(y))
    fit = y - _times(Phi, x) == r
    loss = _norm(_moduli(problem, r), problem.alpha)
    small = loss <= problem.tau / y_unit if problem.tau else r == 0
    if penalty.nonnegative:
        cost = penalty.weights @ x
    else:
        cost = sum(map(cp.sum, _sizes(penalty, x, penalty.weights > 0)), cp.Constant(0))
    for _ in _solutions(cp.Problem(cp.Minimize(cost), [fit, small])):
        yield np.asarray(x.value) * y_unit / unit, np.asarray(fit.dual_value) / unit


def _certificate_constraints(
    problem: Statement, Phi: Floats, p: cp.Variable, bound: cp.Variable | float
) -> list[cp.Constraint]:
    """The first constraint has x as its multiplier."""
    # Naming η keeps the dense matrix out of the inequalities, which is several times faster.
    eta, fixed, penalty = cp.Variable(len(problem.s)), problem.fixed, problem.penalty
    if fixed.all():
        closeness = []
    elif penalty.nonnegative:
        closeness = [(eta + 1 - penalty.weights)[~fixed]]
    elif penalty.entrywise:
        closeness = [eta[~fixed], -eta[~fixed]]
    else:
        closeness = _sizes(penalty, eta, ~problem.fixed_groups)
    equal = [eta[fixed] == problem.s[fixed]] if fixed.any() else []
    return [_times(Phi.T, p) == eta, *equal, *(part <= bound for part in closeness)]


def _times(A: Floats, u: cp.Variable) -> cp.Expression:
    """Apply A to each channel of u."""
    if u.size == A.shape[1]:
        return cast(cp.Expression, A @ u)
    return cp.vec(A @ u.reshape((A.shape[1], -1), order="F"), order="F")


def _sizes(penalty: Penalty, u: cp.Variable, wanted: Mask) -> list[cp.Expression]:
    """Return ‖u_g‖₂ for the wanted groups, in one vector for each size of group."""
    counts, order = np.bincount(penalty.group_of), np.argsort(penalty.group_of, kind="stable")
    starts, sizes = np.cumsum(counts) - counts, []
    for count in np.unique(counts[wanted]):
        entries = order[starts[wanted & (counts == count), None] + np.arange(count)]
        groups = u[entries.ravel()].reshape(entries.shape, order="C")
        sizes.append(cp.abs(groups) if count == 1 else cp.norm(groups, 2, axis=1))
    return sizes


def _moduli(problem: Statement, u: cp.Variable) -> cp.Expression:
    return cp.norm(u.reshape((-1, 2), order="C"), 2, axis=1) if problem.paired else u


def _norm(u: cp.Expression, exponent: Any) -> cp.Expression:
    # By default pnorm rounds the exponent to a fraction; power cones take it as it is.
    exact = exponent in (1, 2, np.inf)
    return cp.norm(u, exponent) if exact else cp.pnorm(u, exponent, approx=False)


def _normalised(A: Floats | None) -> tuple[Floats, float]:
    """Scale to unit entries, because the solver's tolerances are partly absolute."""
    assert A is not None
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
