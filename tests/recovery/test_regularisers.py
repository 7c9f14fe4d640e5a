"""Weights, signs, groups, complex data and joint sparsity, against cvxpy and by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
import regularised_cases as cases
from recovery_zoo import FAMILIES

import sparsesweep as ss
from sparsesweep.recovery.numerics.norms import conjugate, norm
from sparsesweep.recovery.solvers.groups.losses import project

ALPHAS = [1, 1.0004, 1.5, 2, math.pi, 3000, math.inf]
POLYHEDRAL = cases.KINDS[:4]


@pytest.mark.parametrize("kind", cases.KINDS)
def test_recovery_has_the_value_that_cvxpy_finds(kind):
    case = cases.draw(kind, 10, 18, 6, seed=1)
    y = case.Phi @ case.x0 + 0.05 * case.noise
    for alpha, tau in (2, 0), *((a, norm(0.05 * case.noise, a)) for a in (1, 2, 4, math.inf)):
        data = y if tau else case.Phi @ case.x0
        found = ss.recover(case.Phi, data, tau, alpha, regulariser=case.regulariser)
        value = cases.cvxpy_value(case, data, tau, alpha)
        assert case.weights @ case.sizes(found.x) == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize("k", [2, 6, 13])
@pytest.mark.parametrize("kind", cases.KINDS)
def test_answers_meet_the_optimality_conditions(kind, k):
    case = cases.draw(kind, 20, 42, k, seed=k)
    options, clean = {"regulariser": case.regulariser}, case.Phi @ case.x0
    verdict = ss.identifiability(case.Phi, case.x0, **options)
    cases.check_verdict(case, verdict)
    exact = ss.recover(case.Phi, clean, **options)
    cases.check_recovery(case, clean, 0, 2, exact)
    assert np.allclose(exact.x, case.x0) == verdict.unique
    assert (
        not verdict.unique
        or ((exact.x != 0) == (case.x0 != 0))[case.weights[case.labels] > 0].all()
    )
    for found in ss.certificate_path(case.Phi, case.x0, ALPHAS, **options):
        assert (found.identifiable, found.solver) == (verdict.identifiable, "fast")
        cases.check_certificate(case, found)
        y, tau = clean + 0.01 * case.noise, norm(0.01 * case.noise, found.alpha)
        cases.check_recovery(
            case, y, tau, found.alpha, ss.recover(case.Phi, y, tau, found.alpha, **options)
        )


@pytest.mark.parametrize("kind", cases.KINDS)
def test_cvxpy_is_selectable_and_passes_the_same_proof(kind):
    for k in 3, 9:
        case = cases.draw(kind, 10, 18, k, seed=2)
        options, y = {"regulariser": case.regulariser}, case.Phi @ case.x0
        ours, theirs = (
            ss.certificate(case.Phi, case.x0, 3, s, **options) for s in ("fast", "cvxpy")
        )
        assert theirs.norm == pytest.approx(ours.norm, rel=1e-8)
        assert np.array_equal(theirs.extended_support, ours.extended_support)
        for tau in 0, 0.1:
            found = ss.recover(case.Phi, y, tau, 1.5, "cvxpy", **options)
            assert found.solver == "cvxpy"
            cases.check_recovery(case, y, tau, 1.5, found)


@pytest.mark.parametrize(
    ("seed", "m", "n", "k", "size", "excess", "length"),
    [
        (1, 60, 120, 6, 2, 2, 0.378415990421),
        (4, 400, 800, 80, 2, 117, 0.680114540100),
        (5, 400, 800, 45, 4, 61, 0.480292830910),
        (7, 400, 800, 110, 2, None, math.inf),
    ],
)
def test_group_certificates_that_clarabel_confirms(seed, m, n, k, size, excess, length):
    state = np.random.RandomState(seed)
    Phi, X = state.standard_normal((m, n)), np.zeros((n // size, size))
    X[state.permutation(n // size)[:k]] = state.standard_normal((k, size))
    found = ss.certificate(Phi, X.ravel(), 2, regulariser=ss.GroupL1(size))
    assert (found.support_excess, found.least_excess) == (excess, excess)
    assert found.norm == pytest.approx(length, rel=1e-10)
    assert found.regular == found.identifiable


@pytest.mark.parametrize("alpha", [1, 2, 4, math.inf])
@pytest.mark.parametrize("kind", ["groups", "complex", "joint", "nonnegative-weighted"])
def test_the_extended_support_is_that_of_the_solution_for_a_small_tau(kind, alpha):
    case = cases.draw(kind, 30, 60, 7, seed=3)
    found = ss.certificate(case.Phi, case.x0, alpha, regulariser=case.regulariser)
    x = ss.recover(case.Phi, case.Phi @ case.x0, 1e-5, alpha, regulariser=case.regulariser).x
    assert found.regular
    assert np.flatnonzero(case.sizes(x)).tolist() == found.extended_support.tolist()


@pytest.mark.parametrize(
    "family", ["sampled-blur", "legendre", "partial-hadamard", "expander", "steps"]
)
@pytest.mark.parametrize("kind", ["nonnegative", "unpenalised", "groups", "complex"])
def test_structured_matrices(kind, family):
    Phi = FAMILIES[family](np.random.default_rng(0), 20, 32)
    case = cases.draw(kind, *Phi.shape, 4, seed=4, Phi=Phi)
    options, y = {"regulariser": case.regulariser}, case.Phi @ case.x0
    cases.check_verdict(case, ss.identifiability(case.Phi, case.x0, **options))
    cases.check_certificate(case, ss.certificate(case.Phi, case.x0, 2, **options))
    for tau in 0, 0.01 * norm(y, 2):
        cases.check_recovery(case, y, tau, 2, ss.recover(case.Phi, y, tau, **options))


@pytest.mark.parametrize(
    ("of_matrix", "of_signal"), [(1e-6, 1e6), (1e6, 1e-6), (1e30, 1e30), (1e-30, 1e-30)]
)
@pytest.mark.parametrize("kind", ["nonnegative-weighted", "labels", "complex-joint"])
def test_units_change_no_support(kind, of_matrix, of_signal):
    case = cases.draw(kind, 20, 42, 5, seed=5)
    y = case.Phi @ case.x0 + 0.01 * case.noise

    def supports(a, b):
        x = ss.recover(a * case.Phi, a * b * y, a * b * 0.3, 1.5, regulariser=case.regulariser).x
        found = ss.certificate(a * case.Phi, b * case.x0, 1.5, regulariser=case.regulariser)
        return np.flatnonzero(x).tolist(), found.extended_support.tolist()

    assert supports(of_matrix, of_signal) == supports(1, 1)


def test_rows_in_small_units_count_in_full():
    case = cases.draw("complex", 20, 42, 5, seed=6)
    Phi = case.Phi * np.geomspace(1e-5, 1e5, 20)[:, None]
    assert ss.recover(Phi, Phi @ case.x0).x == pytest.approx(case.x0, abs=1e-9)
    assert ss.identifiability(Phi, case.x0).unique


def test_groups_of_one_entry_are_the_l1_norm_under_other_names():
    case = cases.draw("weighted", 20, 42, 5, seed=7)
    labels = np.array([f"c{j:02}" for j in range(42)])[::-1]
    found = ss.certificate(case.Phi, case.x0, 1, regulariser=ss.GroupL1(labels, case.weights[::-1]))
    J = ss.certificate(case.Phi, case.x0, 1, regulariser=case.regulariser).extended_support
    assert found.extended_support.tolist() == sorted(labels[J])


def test_a_copy_of_a_group_is_saturated_and_spoils_uniqueness():
    case = cases.draw("groups", 20, 42, 3, seed=8)
    used = np.flatnonzero(case.x0)
    case.Phi[:, (used + 3) % 42] = case.Phi[:, used]
    verdict = ss.identifiability(case.Phi, case.x0, regulariser=case.regulariser)
    assert (verdict.identifiable, verdict.unique) == (True, False)
    cases.check_verdict(case, verdict)
    found = ss.certificate(case.Phi, case.x0, 2, regulariser=case.regulariser)
    assert {used[0] // 3, (used[0] // 3 + 1) % 14} <= set(found.certain_support)
    assert not found.regular


def test_a_signal_can_be_unique_with_no_strict_certificate():
    """Every certificate saturates the second group, but only x⁰ gives y along those rays."""
    Phi, regulariser = [[1, 0, 1, 0], [0, 1, 1, 0]], ss.GroupL1(2)
    assert ss.identifiability(Phi, [1, 0, 0, 0], regulariser=regulariser).unique


@pytest.mark.parametrize("alpha", [1, 2, 3, math.inf])
@pytest.mark.parametrize("kind", ["nonnegative", "complex", "joint", "complex-nonnegative"])
def test_a_tau_below_the_smallest_residual_is_infeasible(kind, alpha):
    case = cases.draw(kind, 12, 6, 3, seed=9)
    with pytest.raises(ss.InfeasibleError, match="smallest residual") as error:
        ss.recover(case.Phi, case.noise, 1e-3, alpha, regulariser=case.regulariser)
    smallest = float(str(error.value).split()[-1])
    found = ss.recover(case.Phi, case.noise, 1.001 * smallest, alpha, regulariser=case.regulariser)
    cases.check_recovery(case, case.noise, 1.001 * smallest, alpha, found)


def test_a_large_nonnegative_signal_is_refuted_without_cvxpy():
    case = cases.draw("nonnegative", 150, 600, 75, seed=0)
    found = ss.identifiability(case.Phi, case.x0, regulariser=case.regulariser)
    assert (found.identifiable, found.solver) == (False, "fast")
    cases.check_verdict(case, found)


@pytest.mark.parametrize("seed", range(6))
def test_ties_of_a_nonnegative_signal_under_fourier_rows(seed):
    rng = np.random.default_rng(seed)
    Phi, x0 = ss.models.draw_matrix(rng, "partial-fourier", 8, 36), 1.0 * (rng.permutation(36) < 8)
    case = replace(cases.draw("nonnegative", 8, 36, 8, seed), Phi=Phi, x0=x0)
    cases.check_verdict(case, ss.identifiability(Phi, x0, regulariser=case.regulariser))


def test_a_positive_matrix_cannot_give_a_negative_measurement():
    with pytest.raises(ss.InfeasibleError, match=r"nonnegative x, 1$"):
        ss.recover([[1, 2, 0], [0, 1, 3]], [-1, 2], regulariser=ss.L1(nonnegative=True))


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize(("tau", "alpha"), [(2.0, 2), (1.5, math.inf), (3.0, 1)])
def test_columns_that_cost_nothing_may_fit_alone(tau, alpha, nonnegative):
    Phi, y = np.column_stack((np.ones(4), np.eye(4))), np.array([5, 5, 5, 7.2])
    found = ss.recover(Phi, y, tau, alpha, regulariser=ss.L1([0, 1, 1, 1, 1], nonnegative))
    assert not found.x[1:].any()
    assert norm(Phi @ found.x - y, alpha) <= tau * (1 + 1e-9)


@pytest.mark.parametrize("alpha", [1, 2, math.inf])
@pytest.mark.parametrize("kind", [*POLYHEDRAL, "complex"])
def test_a_start_does_not_change_the_answer(kind, alpha):
    case = cases.draw(kind, 20, 42, 5, seed=10)
    y, start = case.Phi @ case.x0 + 0.01 * case.noise, None
    for tau in 0.3, 0.35, 1.0, 0.2:
        start = ss.recover(case.Phi, y, tau, alpha, regulariser=case.regulariser, start=start)
        cold = ss.recover(case.Phi, y, tau, alpha, regulariser=case.regulariser)
        assert start.x == pytest.approx(cold.x, abs=1e-7)


@pytest.mark.parametrize("alpha", [1, 2, math.inf])
@pytest.mark.parametrize("kind", POLYHEDRAL)
def test_the_closed_form_is_the_solution_exactly_inside_its_interval(kind, alpha):
    case = cases.draw(kind, 30, 50, 5, seed=11)
    options = {"alpha": alpha, "regulariser": case.regulariser}
    safe = ss.noise_constants(case.Phi, case.x0, **options)
    w = case.noise * 0.5 * safe.max_noise / norm(case.noise, alpha)
    low, high = ss.predict(case.Phi, case.x0, w, 0, **options).tau_interval
    assert low <= 0.5 * safe.max_tau < safe.max_tau <= high
    for tau, inside in (
        (0.9 * low, False),
        (1.01 * low, True),
        (0.99 * high, True),
        (1.1 * high, False),
    ):
        forecast = ss.predict(case.Phi, case.x0, w, tau, **options)
        x = ss.recover(case.Phi, case.Phi @ case.x0 + w, tau, **options).x
        assert forecast.holds == inside == np.allclose(forecast.x, x, rtol=0, atol=1e-7 * tau)


@pytest.mark.parametrize(
    ("kind", "named"),
    [("groups", "groups"), ("complex", "complex data"), ("joint", "joint sparsity")],
)
def test_there_is_no_closed_form_where_signs_are_directions(kind, named):
    case = cases.draw(kind, 10, 18, 3, seed=0)
    with pytest.raises(ValueError, match=f"no closed form for {named}"):
        ss.predict(case.Phi, case.x0, case.noise, 0.1, 2, regulariser=case.regulariser)


@pytest.mark.parametrize(
    ("x0", "regulariser", "named"),
    [
        ([1, 0, 0, 0], lambda: ss.L1([1, -1, 1, 1]), "at least 0"),
        ([1, 0, 0, 0], lambda: ss.L1([1, math.nan, 1, 1]), "weights"),
        ([1, 0, 0, 0], lambda: ss.L1([1, 1]), "4 entries"),
        ([1, 0, 0, 0], lambda: ss.L1(True), "weights must be a list"),
        ([1, 0, 0, 0], lambda: ss.GroupL1(3), "do not fill"),
        ([1, 0, 0, 0], lambda: ss.GroupL1(0), "size of groups"),
        ([1, 0, 0, 0], lambda: ss.GroupL1([[0, 1], [2, 3]]), "one label for each"),
        ([1, 0, 0, 0], lambda: ss.GroupL1([0, 0, 1]), "3 labels"),
        ([1, 0, 0, 0], lambda: ss.GroupL1(2, [1, 1, 1, 1]), "one per group"),
        ([1, 0, 0, 0], lambda: ss.GroupL1(["g2", "g2", "g10", "g10"], [1, 2]), "'g10' sorts"),
        ([1, 0, 0, 0], lambda: "nonnegative", "ss.L1"),
        ([-1, 0, 0, 0], lambda: ss.L1(nonnegative=True), "at least 0"),
        ([1j, 0, 0, 0], lambda: ss.L1(nonnegative=True), "real"),
        (np.ones((4, 2)), lambda: ss.L1(nonnegative=True), "joint sparsity"),
        (np.ones((2, 4)), lambda: None, "in columns"),
    ],
)
def test_bad_input_is_named(x0, regulariser, named):
    with pytest.raises(ValueError, match=named):
        ss.certificate(np.eye(3, 4), x0, 2, regulariser=regulariser())


@pytest.mark.parametrize("alpha", ALPHAS)
def test_the_projection_is_normal_to_the_ball(alpha):
    z = np.append(np.random.default_rng(0).lognormal(0, 2, 30), 0.0)
    rho, cut, _ = project(z, float(alpha))
    beta = conjugate(alpha)
    assert rho + cut == pytest.approx(z, rel=1e-11)
    assert (norm(rho, alpha), rho @ cut) == pytest.approx((1, norm(cut, beta)), rel=1e-11)
