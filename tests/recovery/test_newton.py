"""The parts of Newton's method, against NumPy."""

import numpy as np
import pytest
from recovery_cases import gaussian

import sparsesweep as ss
from sparsesweep.models.ensembles import draw_matrix
from sparsesweep.recovery.numerics.linear_algebra import cholesky_solve
from sparsesweep.recovery.numerics.tolerances import CLEAR_ROUGH_PIVOT, SAFETY
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers.newton import method
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns
from sparsesweep.recovery.solvers.newton.complement import Complement, cheaper_columns
from sparsesweep.recovery.solvers.newton.loss_tangent import Curve, tangent, units
from sparsesweep.recovery.solvers.verdicts import by_newton

ALPHAS = [1.01, 1.5, 2.0, 3.0, 100.0]


@pytest.mark.parametrize("shape", [(30, 40), (200, 300)], ids=["double", "single"])
def test_solves_stay_right_while_columns_and_weights_change(shape):
    rng = np.random.default_rng(0)
    Phi, (m, n) = rng.standard_normal(shape), shape
    columns = ActiveColumns(Phi)
    columns.reset(np.arange(m // 2))
    for _ in range(8):
        weights, q = rng.uniform(0.5, 2, m), rng.standard_normal(m)
        columns.prepare(weights)
        occupied = columns.members != HOLE
        J, excess = columns.members[occupied], occupied * rng.standard_normal(len(occupied))
        dx, du, _, _ = columns.solve(weights, q, excess, 1e-4)
        A = Phi[:, J]
        exact = np.linalg.solve(A.T * weights @ A, q @ A + excess[occupied])
        assert dx[occupied] == pytest.approx(exact, abs=1e-4)
        assert du == pytest.approx(A @ exact, abs=1e-4)
        assert not dx[~occupied].any()
        x = np.isin(np.arange(n), J) * rng.standard_normal(n)
        assert columns.times(x) == pytest.approx(Phi @ x)
        assert columns.lengths_and_pivot()[1] > 0.1
        leaving = rng.choice(np.flatnonzero(occupied), 2, replace=False)
        columns.change(leaving, rng.choice(np.setdiff1d(np.arange(n), J), 2, replace=False))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_triangular_solves_of_every_size_read_only_the_leading_triangle(dtype):
    rng = np.random.default_rng(5)
    for size in range(14):
        R, u = np.triu(rng.random((size, size)) + 2 * np.eye(size)).astype(dtype), rng.random(size)
        buffer = np.full((16, 16), np.nan, dtype)
        buffer[np.triu_indices(size)] = R[np.triu_indices(size)]
        assert R.T @ (R @ cholesky_solve(buffer, u)) == pytest.approx(u, abs=1e-12)


def test_a_factor_is_renewed_for_changed_weights_but_serves_tempered_ones():
    rng = np.random.default_rng(6)
    columns, q = ActiveColumns(rng.standard_normal((200, 300))), rng.standard_normal(200)
    columns.reset(np.arange(100))
    columns.prepare(np.ones(200))
    weights = 7 * np.where(np.arange(200) < 30, 10 ** rng.uniform(1, 3, 200), 1)
    tempered = columns.tempered(weights)
    assert tempered.max() <= 4.001 * tempered.min()
    columns.prepare(tempered, keep=True)
    assert columns.solve(tempered, q, np.zeros(100), 0.1)
    assert 0 < columns.extra_iterations < 9
    columns.prepare(weights)
    assert columns.solve(weights, q, np.zeros(100), 0.1)
    assert columns.extra_iterations == 0


def test_a_repeated_column_is_not_independent():
    columns = ActiveColumns(np.array([[1.0, 1], [2, 2], [3, 3]]))
    columns.reset(np.arange(2))
    columns.prepare(np.ones(3))
    assert columns.lengths_and_pivot()[1] < 1e-11


@pytest.mark.parametrize("alpha", ALPHAS)
def test_the_tangent_touches_the_curve_where_the_sum_is_kept(alpha):
    p, r = np.random.default_rng(1).standard_normal((2, 200))
    p_hat, r_hat, slope, distance = tangent(2 * p, 3 * r, 2.0, 3.0, alpha, 1e-300)
    q, u = p_hat / 2, r_hat / 3
    assert q + u == pytest.approx(p + r, rel=0.01)
    assert distance == pytest.approx((np.abs(q - p) + np.abs(u - r)).max())
    seen = np.minimum(np.abs(q), np.abs(u)) > 1e-200
    assert q[seen] == pytest.approx((np.sign(u) * np.abs(u) ** (alpha - 1))[seen])
    assert slope[seen] == pytest.approx((alpha - 1) * p_hat[seen] / r_hat[seen])


@pytest.mark.parametrize("alpha", ALPHAS)
def test_a_point_on_a_curve_gives_back_that_curve(alpha):
    r = np.random.default_rng(2).uniform(-1, 1, 50)
    p = 7 * np.sign(r) * np.abs(r) ** (alpha - 1)
    nu, rho, _ = units(p, r, alpha)
    *_, slope, distance = tangent(p, r, nu, rho, alpha, 1e-3)
    assert distance < 1e-12
    assert 1e-3 * 0.999 < (slope * rho / nu).min() <= (slope * rho / nu).max() < 1e3 * 1.001


def test_the_system_off_the_active_set_gives_the_same_step():
    rng = np.random.default_rng(3)
    Phi, weights, q = rng.standard_normal((200, 220)), rng.uniform(0.5, 2, 200), rng.random(200)
    columns = cheaper_columns(ActiveColumns(Phi), 160, 41)
    assert isinstance(columns, Complement)
    columns.reset(np.arange(160))
    columns.prepare(weights)
    columns.change(np.array([3, 7]), np.array([170, 180, 190]))
    occupied = columns.members != HOLE
    A, excess = Phi[:, columns.members[occupied]], occupied * rng.standard_normal(163)
    move = columns.solve(weights, q, excess, 1e-5)
    exact = np.linalg.solve(A.T * weights @ A, q @ A + excess[occupied])
    assert np.linalg.norm(move.dx[occupied] - exact) < 0.02 * np.linalg.norm(exact)
    assert move.du == pytest.approx(A @ move.dx[occupied], abs=1e-4)
    assert move.dp @ A + excess[occupied] == pytest.approx(move.left[occupied], abs=1e-3)


@pytest.mark.parametrize("mixing", [0, 1.02, 1.05])
def test_equal_columns_do_not_look_independent_from_off_the_active_set(mixing):
    Phi = np.random.default_rng(0).standard_normal((240, 260))
    Phi[:, 1] = Phi[:, 0]
    Phi[1:] -= mixing * Phi[:-1]  # ill-conditioned, though no pivot of ΦΦᵀ shows it
    columns = cheaper_columns(ActiveColumns(Phi), 220, 41)
    assert isinstance(columns, Complement)
    columns.reset(np.arange(200))
    assert columns.lengths_and_pivot()[1] < CLEAR_ROUGH_PIVOT / SAFETY


def test_margins_are_judged_by_the_distance_of_the_true_residual(monkeypatch):
    curves, errors, proved = [], [], method._proved

    def recorded_curve(*start):
        curves.append(Curve(*start))
        return curves[-1]

    def checked(at, distance, converged):
        problem, curve = at.problem, curves[-1]
        r = problem.y - problem.Phi @ at.x
        errors.append(tangent(at.p, r, curve.nu, curve.rho, problem.alpha, 1e-3)[3] - distance)
        return proved(at, distance, converged)

    monkeypatch.setattr(method, "Curve", recorded_curve)
    monkeypatch.setattr(method, "_proved", checked)
    ss.certificate_path(*gaussian(240, 260, 150), [40 / i for i in range(1, 40)])
    assert len(errors) > 30
    assert max(errors) < 1e-12


@pytest.mark.parametrize("ensemble", ["gaussian", "rademacher", "partial-hadamard", "partial-dct"])
def test_a_long_path_with_a_large_support_agrees_with_single_solves(ensemble):
    Phi, x0 = draw_matrix(np.random.default_rng(4), ensemble, 235, 256), gaussian(1, 256, 135)[1]
    path = ss.certificate_path(Phi, x0, [40 / i for i in range(1, 40)])
    assert {found.solver for found in path} == {"fast"}
    for found in path[::6]:
        alone = ss.certificate(Phi, x0, found.alpha)
        assert list(found.certain_support) == list(alone.extended_support)
        assert found.norm == pytest.approx(alone.norm, rel=1e-9)


def test_columns_saturated_by_a_tie_move_inwards_too():
    # The Euclidean certificate (1, 0) saturates column 1, whose multiplier is zero.
    Phi = np.array([[1.0, 1], [0, 1]])
    verdict = by_newton(Problem.of_certificate(Phi, np.array([1.0, 0])))
    assert verdict.unique
    assert verdict.p[0] == pytest.approx(1)
    assert abs(verdict.p @ Phi[:, 1]) < 0.9
