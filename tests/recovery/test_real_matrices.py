"""Matrices that are not random. The values are those of HiGHS or Clarabel."""

import math

import numpy as np
import pytest
import rational
import recovery_zoo as zoo
from recovery_cases import conjugate, lp_norm
from recovery_zoo import blur

import sparsesweep as ss
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.proof import least_residual, prove_verdict
from sparsesweep.recovery.solvers.active_sets import Guess
from sparsesweep.recovery.solvers.polish import polish

ROUNDING = 1e-14  # of a sum, as a share of the sizes of its terms


def spikes(n, plus, minus=()):
    return np.eye(n)[list(plus)].sum(axis=0) - np.eye(n)[list(minus)].sum(axis=0)


def assert_bounded(Phi, p, s=None):
    eta, room = p @ Phi, 1e-9 + ROUNDING * np.abs(p) @ np.abs(Phi)
    assert (np.abs(eta) <= 1 + room).all()
    assert s is None or (np.abs(eta - s) <= room)[s != 0].all()


def assert_witness(Phi, x0, v, least):
    rows = np.abs(Phi * v).max(axis=1)
    assert (
        np.abs(Phi @ v) <= 1e-8 * rows + 1e-13 * np.abs(Phi).max(axis=1) * np.abs(v).max()
    ).all()
    assert np.sign(x0) @ v - np.abs(v[x0 == 0]).sum() > least * np.abs(v).sum()


def assert_optimal(Phi, y, tau, alpha, x, p, value):
    error = ROUNDING * (np.abs(Phi) @ np.abs(x) + np.abs(y))
    residual = lp_norm(np.maximum(np.abs(y - Phi @ x) - error, 0), alpha)
    assert residual <= tau * (1 + 1e-9) + 1e-10 * lp_norm(y, alpha)
    dual = y @ p - tau * lp_norm(p, conjugate(alpha))
    assert abs(value - dual) <= min(1e-9 * abs(value) + error @ np.abs(p), 1e-6 * abs(value))


def assert_certificate(Phi, x0, found):
    if not found.identifiable:
        return assert_witness(Phi, x0, found.v, 0)
    s, v = np.sign(x0), found.v
    assert_bounded(Phi, found.p, s)
    assert_optimal(Phi, 0 * found.p, 1, found.alpha, -v, found.p, np.abs(v[s == 0]).sum() - s @ v)
    assert set(np.flatnonzero(s)) <= set(found.certain_support) <= set(found.extended_support)
    assert found.least_excess == len(found.certain_support) - np.count_nonzero(s)
    assert found.least_excess == found.support_excess or not found.regular


def assert_recovery(Phi, y, tau, alpha):
    found = ss.recover(Phi, y, tau, alpha)
    assert_bounded(Phi, found.p)
    assert_optimal(Phi, y, tau, alpha, found.x, found.p, np.abs(found.x).sum())
    return found


def assert_all_answered(Phi, x0, w, alphas=zoo.ALPHAS):
    """Return the solvers that answered."""
    verdict, path = ss.identifiability(Phi, x0), ss.certificate_path(Phi, x0, alphas)
    if verdict.identifiable:
        assert_bounded(Phi, verdict.p, np.sign(x0))
    if not verdict.unique:
        assert_witness(Phi, x0, verdict.v, -1e-9)
    for found in path:
        assert found.identifiable == verdict.identifiable
        assert_certificate(Phi, x0, found)
    noisy = [assert_recovery(Phi, Phi @ x0 + w, 1.1 * lp_norm(w, a), a) for a in alphas]
    return {
        found.solver for found in [verdict, *path, *noisy, assert_recovery(Phi, Phi @ x0, 0, 2)]
    }


@pytest.mark.parametrize(("n", "seed"), [(12, 0), (30, 1), (60, 2)])
@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_the_fast_solvers_answer_the_zoo(family, n, seed):
    assert assert_all_answered(*zoo.instance(family, n, seed)) == {"fast"}


@pytest.mark.slow
@pytest.mark.parametrize("n", [200, 1000])
@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_the_large_zoo(family, n):
    Phi, x0, w = zoo.instance(family, n, 0)
    if zoo.condition_after_scaling(Phi) > zoo.WELL_CONDITIONED:
        pytest.skip("ill-conditioned")
    assert assert_all_answered(Phi, x0, w, [1, 1.5, 2, math.inf])


@pytest.mark.parametrize("seed", range(40))
def test_small_integer_matrices_have_the_support_of_rational_arithmetic(seed):
    rng = np.random.default_rng(seed)
    Phi = 1.0 * rng.integers(-(seed % 3), 2 + seed % 2, (rng.integers(2, 6), rng.integers(3, 8)))
    x0 = spikes(Phi.shape[1], [0], [1] * rng.integers(2))
    path = ss.certificate_path(Phi, x0, [1, 2, math.inf])
    if not path[0].identifiable:
        assert rational.linear_support(Phi, x0, 1) is None
        return
    for found in path:
        J = rational.true_support(Phi, x0, found)
        assert set(found.certain_support) == J == set(found.extended_support)


@pytest.mark.parametrize(("sigma", "spike"), [(0.5, 0), (0.5, 4), (0.7, 0), (1, 4)])
def test_under_a_blur_the_exact_support_lies_between_the_two_sets(sigma, spike):
    Phi, x0 = blur(9, sigma), spikes(9, [spike])
    for found in ss.certificate_path(Phi, x0, [1, 2, math.inf]):
        J = rational.true_support(Phi, x0, found)
        assert set(found.certain_support) <= J <= set(found.extended_support)


@pytest.mark.parametrize(
    ("n", "sigma", "spike", "alpha", "norm"),
    [(30, 0.7, 15, 1, 0.5698457), (16, 1, 8, 1, 0.3989423), (12, 1, 0, 1.5, 0.7590796)],
)
def test_the_norm_under_a_blur(n, sigma, spike, alpha, norm):
    found = ss.certificate(blur(n, sigma), spikes(n, [spike]), alpha)
    assert found.norm == pytest.approx(norm, abs=1e-7)


def test_rounding_leaves_the_support_open_under_a_blur():
    # p is constant, so that η_j falls short of 1 only by the tails that the border cuts off.
    found = ss.certificate(blur(30, 0.7), spikes(30, [15]), 1)
    assert list(found.certain_support) == [15]
    assert set(range(7, 24)) <= set(found.extended_support)
    assert (found.least_excess, found.regular) == (0, False)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("Phi", [blur(60, 1), blur(60, 2), zoo.ricker(60, 2)])
def test_three_spikes(Phi, seed):
    places = np.random.default_rng(seed).choice(60, 3, replace=False)
    x0 = spikes(60, places[:2], places[2:])
    assert_certificate(Phi, x0, ss.certificate(Phi, x0, 1.5))


def test_decays_are_not_infeasible():
    Phi = np.exp(-np.linspace(10, 320, 32)[:, None] / np.geomspace(10, 2000, 60))
    found = assert_recovery(Phi, Phi @ spikes(60, [5], [9]), 0, 2)
    assert np.abs(found.x).sum() == pytest.approx(2)


@pytest.mark.parametrize("seed", range(3))
def test_monomials_of_large_variables(seed):
    rng = np.random.default_rng(seed)
    Phi = zoo.monomials(rng.uniform(-1, 1, (120, 3)) * [20, 25, 45], 5)
    x0 = spikes(56, [1, 5], [2])
    assert ss.identifiability(Phi, x0).unique
    assert_all_answered(Phi, x0, 0.1 * rng.standard_normal(120))


@pytest.mark.parametrize("seed", range(10))
def test_an_injective_matrix_identifies_every_signal(seed):
    x0 = np.random.default_rng(seed).integers(-1, 2, 12)
    assert ss.identifiability(np.vander(np.linspace(0, 1, 40), 12), x0).unique


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(40, 1), (1, 100)], ids=["rows", "columns"])
def test_mixed_units(shape, seed):
    rng = np.random.default_rng(seed)
    even, x0 = rng.standard_normal((40, 100)), spikes(100, range(4), range(4, 8))
    Phi = even * 10 ** rng.uniform(-6, 6, shape)
    assert_all_answered(Phi, x0, 0.01 * np.abs(Phi @ x0).mean() * rng.standard_normal(40))
    if shape[1] == 1:
        assert ss.identifiability(Phi, x0).unique == ss.identifiability(even, x0).unique
        assert ss.recover(Phi, Phi @ x0).x == pytest.approx(ss.recover(even, even @ x0).x)


def test_a_table_in_raw_units_near_its_least_residual():
    Phi, y = pytest.importorskip("sklearn.datasets").load_breast_cancer(return_X_y=True)
    least = np.linalg.norm(y - Phi @ np.linalg.lstsq(Phi, y)[0])
    found = assert_recovery(Phi, y, 1.001 * least, 2)
    assert np.abs(found.x).sum() == pytest.approx(73.88867)
    with pytest.raises(ss.InfeasibleError, match=f"{least:.7g}"[:-1]):
        ss.recover(Phi, y, 0.999 * least)


def test_a_numerically_singular_matrix_gets_an_answer_or_a_remedy():
    Phi = blur(60, 5)
    for y in (Phi @ spikes(60, [25], [27]), np.random.default_rng(0).standard_normal(60)):
        try:
            assert_recovery(Phi, y, 0, 2)
        except ss.UnprovedError as error:
            refusal = str(error)
    assert "ill-conditioned" in refusal
    assert "Use tau > 0" in refusal
    assert "alpha" not in refusal


def test_a_nearly_null_vector_is_no_witness():
    # The matrix is injective, though Φv is below 1e-11 for its last singular vectors.
    Phi = blur(40, 2.6)
    U, _, Vt = np.linalg.svd(Phi)
    assert np.linalg.norm(Phi @ Vt[-1]) < 1e-11
    assert not prove_verdict(Problem.of_certificate(Phi, np.sign(Vt[-1])), None, Vt[-1])
    assert least_residual(Problem.of_recovery(Phi, U[:, -1], 0.0, 2.0), U[:, -1]) == 0


def test_an_equation_in_small_units_counts():
    Phi = np.array([[1, 1], [1e-12, 0]])
    assert ss.recover(Phi * [1, 2], [3, 1e-12]).x == pytest.approx([1, 1])
    with pytest.raises(ss.InfeasibleError):
        ss.recover(Phi[:, :1], [1, 2e-12])


def test_a_row_of_rounding_errors_is_no_equation():
    rng = np.random.default_rng(0)
    Phi, x0 = (
        np.vstack((rng.standard_normal((20, 30)), np.sin(np.pi * np.arange(30)))),
        np.eye(30)[4],
    )
    assert ss.recover(Phi, np.append(Phi[:-1] @ x0, 0)).x == pytest.approx(x0)


@pytest.mark.parametrize("margin", [1e-9, 1e-10, 5e-12])
def test_the_neighbouring_vertex_is_not_taken_for_the_answer(margin):
    # For α = ∞, J = {0}. The vertex on {0, 1} is p ≈ (1, −margin), whose gap is only 2·margin.
    Phi, x0 = np.array([[1, 1 - margin / 2], [0.5, 0]]), np.array([1.0, 0])
    problem, p = Problem.of_certificate(Phi, x0, math.inf), np.array([1.0, 0])
    wrong = polish(Guess(problem, np.zeros(2), p, [(p, p)] * 2, [np.ones(2), np.ones(2)]))
    assert not (wrong and wrong.sharp)
    found = ss.certificate(Phi, x0, math.inf)
    assert list(found.certain_support) == [0]


@pytest.mark.parametrize("seed", range(100))
def test_tiny_matrices_full_of_zeros_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    (m, n), scale = rng.integers(1, 7, 2), 10.0 ** rng.choice([-30, 0, 30])
    Phi = scale * rng.integers(-1, 2, (m, n)) * (rng.random((m, n)) < rng.random())
    x0, alpha = 1.0 * rng.integers(-1, 2, n), rng.choice([1, 1.2, 2, 5, math.inf])
    w = 0.3 * scale * rng.integers(-1, 2, m)
    assert_certificate(Phi, x0, ss.certificate(Phi, x0, alpha))
    assert_recovery(Phi, Phi @ x0 + w, 1.2 * lp_norm(w, alpha), alpha)
