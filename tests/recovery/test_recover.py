import math

import cvxpy as cp
import numpy as np
import pytest
from recovery_cases import (
    ALPHAS,
    KINDS,
    awkward,
    conjugate,
    cvxpy_norm,
    gaussian,
    lp_norm,
    optimal_value,
)

import sparsesweep as ss
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers.continuation import from_nearby


def assert_optimal(Phi, y, tau, alpha, found):
    assert lp_norm(y - Phi @ found.x, alpha) <= tau + 1e-9 * lp_norm(y, alpha)
    assert np.abs(Phi.T @ found.p).max() <= 1 + 1e-9
    dual = y @ found.p - tau * lp_norm(found.p, conjugate(alpha))
    assert np.abs(found.x).sum() == pytest.approx(dual, rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_every_answer_is_optimal(kind, seed):
    Phi, x0, rng = awkward(kind, seed)
    w = 10 ** rng.uniform(-3, -1) * rng.standard_normal(len(Phi))
    for alpha in ALPHAS:
        tau = rng.uniform(1, 3) * lp_norm(w, alpha)
        found = ss.recover(Phi, Phi @ x0 + w, tau, alpha)
        assert_optimal(Phi, Phi @ x0 + w, tau, alpha, found)
        assert found.solver == "fast"
    found = ss.recover(Phi, Phi @ x0)
    assert_optimal(Phi, Phi @ x0, 0, 2, found)
    assert found.solver == "fast"


@pytest.mark.parametrize("tau_ratio", [0, 0.2, 2])
@pytest.mark.parametrize("alpha", ALPHAS)
def test_agrees_with_cvxpy_and_has_exact_zeros(alpha, tau_ratio):
    Phi, x0 = gaussian(25, 50, 5)
    w = 0.05 * np.random.default_rng(1).standard_normal(25)
    y, tau, x = Phi @ x0 + w, tau_ratio * lp_norm(w, alpha), cp.Variable(50)
    fast, slow = (ss.recover(Phi, y, tau, alpha, solver) for solver in ("fast", "cvxpy"))
    assert (fast.solver, slow.solver) == ("fast", "cvxpy")
    fit = cvxpy_norm(Phi @ x - y, alpha) <= tau if tau else Phi @ x == y
    assert np.abs(fast.x).sum() == pytest.approx(optimal_value(cp.norm1(x), [fit]))
    assert 5 <= np.count_nonzero(fast.x) <= 25
    assert list(np.flatnonzero(fast.x)) == list(np.flatnonzero(slow.x))


@pytest.mark.parametrize(("m", "n", "k"), [(30, 60, 3), (30, 60, 9), (200, 300, 80), (40, 20, 10)])
@pytest.mark.parametrize(("Phi_scale", "y_scale"), [(1, 1), (1e6, 1e-6), (1e-6, 1e6)])
def test_basis_pursuit_returns_the_signal_at_any_scale(m, n, k, Phi_scale, y_scale):
    Phi, x0 = gaussian(m, n, k)
    x = ss.recover(Phi_scale * Phi, y_scale * Phi @ x0).x
    assert list(np.flatnonzero(x)) == list(np.flatnonzero(x0))
    assert x * Phi_scale / y_scale == pytest.approx(x0, abs=1e-10)


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize("alpha", [1, 1.5, 2, 5, math.inf])
def test_tau_below_the_smallest_residual_is_infeasible(alpha, solver):
    Phi, _ = gaussian(12, 5, 0)
    y, x = np.random.default_rng(1).standard_normal(12), cp.Variable(5)
    smallest = optimal_value(cvxpy_norm(Phi @ x - y, alpha), [])
    for tau in (0, 0.999 * smallest):
        with pytest.raises(ss.InfeasibleError, match="smallest residual") as refusal:
            ss.recover(Phi, y, tau, alpha, solver)
        assert float(str(refusal.value).split()[-1]) == pytest.approx(smallest)
    tau = 1.001 * smallest
    assert_optimal(Phi, y, tau, alpha, ss.recover(Phi, y, tau, alpha, solver))


@pytest.mark.parametrize("alpha", [1, 2, 3, math.inf])
def test_a_zero_matrix_fits_nothing(alpha):
    with pytest.raises(ss.InfeasibleError):
        ss.recover(np.zeros((2, 3)), [1, 2], 0.5, alpha)


@pytest.mark.parametrize("alpha", [1, 2, 3, math.inf])
def test_the_solution_vanishes_as_tau_reaches_the_norm_of_y(alpha):
    Phi, x0 = gaussian(10, 20, 3)
    y = Phi @ x0
    assert not ss.recover(Phi, y, 1.000001 * lp_norm(y, alpha), alpha).x.any()
    assert np.count_nonzero(ss.recover(Phi, y, 0.9999 * lp_norm(y, alpha), alpha).x) == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"tau": -1}, "tau"),
        ({"tau": math.nan}, "tau"),
        ({"alpha": 0}, "alpha"),
        ({"solver": "x"}, "solver"),
        ({"y": [1]}, "y"),
    ],
)
def test_bad_input_is_named(arguments, named):
    with pytest.raises(ValueError, match=f"^{named} "):
        ss.recover(**{"Phi": np.eye(2), "y": [1, 2], **arguments})


@pytest.mark.parametrize("level", [1e-4, 1e-6, 1e-9])
@pytest.mark.parametrize("alpha", [1, 1.5, 2, 4, math.inf])
def test_tiny_noise_gives_the_support_of_moderate_noise(alpha, level):
    Phi, x0 = gaussian(60, 80, 12)
    w = np.random.default_rng(1).standard_normal(60)
    tiny, moderate = (
        ss.recover(Phi, Phi @ x0 + size * w, 1.2 * size * lp_norm(w, alpha), alpha)
        for size in (level, 1e-2)
    )
    assert tiny.solver == "fast"
    assert np.count_nonzero(tiny.x) > 12
    assert list(np.flatnonzero(tiny.x)) == list(np.flatnonzero(moderate.x))


@pytest.mark.parametrize("kind", ["gaussian", "rademacher", "repeated-columns", "tall"])
@pytest.mark.parametrize("alpha", [1, 1.5, 2, 4, math.inf])
def test_a_start_does_not_change_the_answer(alpha, kind):
    Phi, x0, rng = awkward(kind, 1)
    w, found = rng.standard_normal(len(Phi)), None
    for level, ratio in [(0.01, 1), (0.01, 3), (0.1, 1), (0.1, 1e4), (1e-3, 2), (1, 1)]:
        arguments = Phi, Phi @ x0 + level * w, ratio * lp_norm(level * w, alpha), alpha
        found, cold = ss.recover(*arguments, start=found), ss.recover(*arguments)
        assert found.x == pytest.approx(cold.x, abs=1e-8)
        assert list(np.flatnonzero(found.x)) == list(np.flatnonzero(cold.x))


@pytest.mark.parametrize("alpha", [1, 1.5, 2, 4, math.inf])
def test_a_nearby_start_needs_no_interior_point(alpha):
    Phi, x0 = gaussian(30, 50, 5)
    w = np.random.default_rng(1).standard_normal(30)
    start = ss.recover(Phi, Phi @ x0 + 0.1 * w, lp_norm(0.1 * w, alpha), alpha)
    arguments = Phi, Phi @ x0 + 0.3 * w, lp_norm(0.2 * w, alpha), alpha
    found = from_nearby(Problem.of_recovery(*arguments), start.x, start.p)
    assert_optimal(*arguments, found)
    assert found.sharp
    assert list(np.flatnonzero(found.x)) != list(np.flatnonzero(start.x))
    with pytest.raises(ValueError, match=r"^start "):
        ss.recover(np.eye(2), [1, 2], 0.1, start=start)
