import dataclasses

import numpy as np
import pytest
import scipy.linalg

import sparsesweep as ss
from sparsesweep import dictionary as dl

SIGNS = dl.SignalModel(1, noise_level=0.05)
PROFILE = dl.SignalModel(2, "profile", profile=(1, 2), noise_level=0.05)


def tilted(p):
    D = np.eye(p)
    D[:2, 1] = 0.03, np.sqrt(1 - 0.03**2)
    return D


# fmt: off
# μ_k, B, Γ, C_min, C_max, r_lo, r_hi; then at r: the gap, the sample size, and the outlier budgets
# per inlier at four times that size.
CASES = [
    (np.eye(64), SIGNS, 0.03,
     [0, 1, 0, 0, 0.28571429, 0, 0.057142857,
      1.7578125e-06, 1.258478e+15, 1.7578125e-06, 1.7228394e-06, 1.3079424e-08, 1.2715658e-08]),
    (tilted(65), SIGNS, 0.03,
     [0.03, 1.0148892, 0.042426407, 0.03156351, 0.26857143, 0.0078908776, 0.052857143,
      1.2755263e-06, 2.4652141e+15, 1.2755263e-06, 1.192855e-06, 8.8585578e-09, 8.6121824e-09]),
    (tilted(130), PROFILE, 0.02,
     [0.03, 1.0148892, 0.042426407, 0.028407159, 0.18016319, 0.0047345265, 0.023638433,
      1.467834e-06, 2.850055e+16, 1.467834e-06, 1.0512001e-06, 7.5336035e-09, 7.4329636e-09]),
    (scipy.linalg.helmert(171) * np.sqrt(171 / 170), dl.SignalModel(1), 0.07055,
     [0.0058823529, 1.0029369, 1.0029369, 0.28193954, 0.28235294, 0.070484885, 0.070588235,
      3.3580974e-09, 1.2293912e+22, 3.3580974e-09, 4.8397447e-10, 2.1769328e-12, 2.3860546e-12]),
]
# fmt: on


@pytest.mark.parametrize(("D0", "model", "r", "expected"), CASES)
def test_cases_that_meet_every_hypothesis(D0, model, r, expected):
    g = ss.guarantees(D0, model, 0.25, r)
    n = g.sample_size(r)
    budgets = np.array(dataclasses.astuple(g.outlier_budget(r, 4 * n))) / (4 * n)
    constants = g.coherence, g.operator_norm, g.gram_residual, g.c_min, g.c_max
    np.testing.assert_allclose(
        [*constants, *g.radius_interval, g.gap(r), n, *budgets], expected, rtol=1e-7
    )
    assert g.outlier_budget(r, n / 2) is None
    assert str(g).count(" yes") == 5
    assert f"{n:.3g} inliers" in str(g)


@pytest.mark.parametrize(
    ("case", "with_56", "printed"),
    [
        (CASES[0], 7.643985768e15, 7.655825657e15),
        (CASES[1], 1.497369208e16, 1.499737881e16),
        (CASES[2], 1.703650578e17, 1.708457801e17),
        (CASES[3], 6.822636951e22, 6.844257723e22),
    ],
)
def test_the_simplified_sample_sizes(case, with_56, printed):
    D0, model, r, _ = case
    g = ss.guarantees(D0, model, 0.25)
    sizes = [g.sample_size(r, equation=equation) for equation in ("56", "28")]
    assert sizes == pytest.approx([with_56, printed], rel=1e-8)
    assert g.sample_size(1.0, equation="28") is None
    with pytest.raises(ValueError, match="equation must be one of"):
        g.sample_size(r, equation="29")


def test_both_sides_of_the_hypotheses():
    g = ss.guarantees(tilted(130), PROFILE, 0.25)
    sides = [(h.left, h.right) for h in g.hypotheses]
    noise = np.array([0.05, 0.1979464688]) / np.sqrt(5)
    expected = [(0.03, 0.25), (2, 2.001340806), (0.1175237087, 0.7453559925), (0.25, 0.25), noise]
    np.testing.assert_allclose(sides, expected)
    assert g.expectation_bound(0.02) == pytest.approx(2.5 / 520 * 0.02 * (0.02 - 0.004208468045))
    assert g.expectation_bound(0.004) is g.expectation_bound(0.16) is g.gap(0.024) is None


@pytest.mark.parametrize(
    ("D0", "model", "lam", "failed"),
    [
        (dl.reference_dictionary("orthonormal", 64), SIGNS, 0.25, []),
        (np.eye(63), SIGNS, 0.25, ["18"]),
        (np.eye(64), SIGNS, 0.26, ["22"]),
        (np.eye(64), dl.SignalModel(1, noise="gaussian", noise_level=1e-9), 0.25, ["23"]),
        (dl.reference_dictionary("dirac-hadamard", 64), SIGNS, 0.25, ["19", "23"]),
        (np.ones((1, 2)), dl.SignalModel(2), 0.25, ["17", "18", "19", "23"]),
    ],
)
def test_a_failed_hypothesis_leaves_no_guarantee(D0, model, lam, failed):
    g = ss.guarantees(D0, model, lam)
    assert [h.equation for h in g.hypotheses if not h.holds] == failed
    results = g.radius_interval, g.gap(0.03), g.sample_size(0.03), g.outlier_budget(0.03, 1e30)
    assert {result is None for result in results} == {bool(failed)}
    assert ("Theorems 1 and 2: No guarantee" in str(g)) == bool(failed)


def test_the_table_reports_proposition_3_where_the_theorems_fail():
    g = ss.guarantees(dl.reference_dictionary("dirac-hadamard", 64), SIGNS, 0.25)
    assert g.sign_radius == pytest.approx((0.25 * 0.75 - 0.05) / 3.5)
    assert g.sign_lam_interval == pytest.approx((0.05 / 0.75, 0.5))
    assert g.lam_interval is g.resolution_limit is None
    assert "true signs, for ‖D − D°‖_F < 0.03929.\n  It holds for 0.06667 < λ ≤ 0.5." in str(g)
    assert "1,000 of 1,000" in str(g)


def test_a_coherence_of_one_half_is_not_rounded_into_a_guarantee():
    D0 = dl.reference_dictionary("orthonormal", 2, seed=2) @ [[1, 0.5], [0, np.sqrt(0.75)]]
    assert ss.guarantees(D0, dl.SignalModel(1), 0.25).sign_radius is None


def test_the_admissible_lam_and_the_limit_are_where_theorem_1_ends():
    def at(lam):
        return ss.guarantees(tilted(130), PROFILE, lam)

    (low, high), limit = at(1).lam_interval, at(1).resolution_limit
    assert (low, high) == pytest.approx((0.25 * 0.05 / 0.1979464688, 0.25))
    inside = [at(lam).holds for lam in (0.999 * low, 1.001 * low, high, 1.001 * high)]
    assert inside == [False, True, True, False]
    assert at(low * (1 + 1e-9)).radius_interval == pytest.approx((limit, limit))
    assert f"by (27) for no r below {limit:.4g}" in str(at(1))


@pytest.mark.parametrize("law", ["gaussian", "spike-and-slab", "compressible"])
@pytest.mark.parametrize("noise", [{}, {"noise": "gaussian", "snr": 20}])
def test_nothing_is_guaranteed_for_a_law_that_breaks_its_assumptions(law, noise):
    model = dl.SignalModel(1, law, decay=2 if law == "compressible" else None, **noise)
    g = ss.guarantees(np.eye(64), model, 0.01)
    assert {g.radius_interval, g.lam_interval, g.resolution_limit, g.sample_size(0.001)} == {None}
    assert g.sign_radius is g.sign_lam_interval is None
    assert (g.expectation_bound(0.1) is not None) == (law == "gaussian")  # needs Assumption A only
    assert f"The {law} law breaks Assumption B" in str(g)
    assert "nan" not in str(g)
    if law != "gaussian":
        with pytest.raises(ValueError, match="exactly k atoms"):
            dl.expected_rise(np.eye(64), np.eye(64), model, 0.01)


def lemma_11(D, x, s, lam):
    """As it is printed."""
    J = s != 0
    inverse, fit = np.linalg.inv(D[:, J].T @ D[:, J]), np.linalg.pinv(D[:, J]) @ x
    leak = np.abs(D[:, ~J].T @ (x - D[:, J] @ fit)).max()
    spread = np.abs(D[:, ~J].T @ D[:, J] @ inverse).sum(axis=1).max()
    return (np.sign(fit - lam * inverse @ s[J]) == s[J]).all() and leak + lam * spread < lam


@pytest.mark.parametrize("scale", [1, 1e-6, 1e6])
def test_lemma_11_is_as_printed_and_the_lasso_bears_it_out(scale):
    D = dl.reference_dictionary("spherical", 30, 45) * np.linspace(0.8, 1.2, 45)
    X, A = dl.SignalModel(2, "spike-and-slab", snr=30).draw(D, 200)
    X, lam, signs = scale * X, scale * 0.1, np.sign(A.toarray())
    test = dl.sign_guarantee(D, X, A, lam)
    assert test.holds.tolist() == [
        lemma_11(D, *pair, lam) for pair in zip(X.T, signs.T, strict=True)
    ]
    assert 0.3 < test.holds.mean() < 0.9
    assert dl.sign_recovery(ss.sparse_code(D, X, lam), A)[test.holds].all()
    for i in np.flatnonzero(test.holds & signs.any(axis=0))[:20]:
        for end, inward in (test.least_lam[i], 1 + 1e-6), (test.greatest_lam[i], 1 - 1e-6):
            assert (np.sign(ss.sparse_code(D, X[:, i], end * inward)) == signs[:, i]).all()
            assert not lemma_11(D, X[:, i], signs[:, i], end / inward)


@pytest.mark.parametrize("seed", range(5))
def test_lemma_11_proves_nothing_where_the_code_is_not_unique(seed):
    D = dl.reference_dictionary("spherical", 3, 2, seed)[:, [0, 0, 1]]
    signs = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1]]).T
    test = dl.sign_guarantee(D, D @ signs, signs, 0.1)
    assert not test.holds.any()
    assert test.irrepresentability == pytest.approx([1, np.inf, np.inf])
    assert (test.least_lam == np.inf).all()


def test_dirac_hadamard_constants():
    D = dl.reference_dictionary("dirac-hadamard", 16)
    assert [dl.cumulative_coherence(D, k) for k in range(5)] == [0, 0.25, 0.5, 0.75, 1]
    for k, delta in enumerate([0, 0.25, 0.3535533906, 0.5], start=1):
        assert dataclasses.astuple(dl.rip_constants(D, k)) == pytest.approx((delta, delta, True))
    assert dl.rip_constants(D, 4, max_supports=10) == dl.Isometry(0.75, 0.75, exact=False)
    assert dl.frame_bound(D) == pytest.approx(2)
    assert dl.frame_bound(D[:, :15]) == 0
    with pytest.raises(ValueError, match="unit columns"):
        dl.cumulative_coherence(2 * D, 1)


def test_counterexamples_to_the_printed_bounds():
    turned, negated = np.eye(64), np.eye(64)
    turned[:2, 0], negated[0, 0] = (np.cos(1), np.sin(1)), -1
    assert dl.expected_rise(turned, np.eye(64), SIGNS, 0.25).terms[0] == pytest.approx(
        0.01106364716
    )
    assert dl.expected_rise(negated, np.eye(64), SIGNS, 0.25).value == pytest.approx(-0.0078125)


def test_proposition_1_is_the_mean_over_signals():
    D0 = dl.reference_dictionary("spherical", 8, 12)
    D = dl.sphere_point(D0, np.random.default_rng(1).standard_normal(D0.shape), 0.5)
    X, A = PROFILE.draw(D0, 40_000)
    rises = dl.fixed_sign_costs(D, X, A, 0.25) - dl.fixed_sign_costs(D0, X, A, 0.25)
    expected = dl.expected_rise(D, D0, PROFILE, 0.25)
    assert expected.value == pytest.approx(rises.mean(), abs=3 * rises.std() / 200)
    sampled = dl.expected_rise(D, D0, PROFILE, 0.25, max_supports=60)
    assert (expected.exact, sampled.exact) == (True, False)
    assert sampled.value == pytest.approx(expected.value, rel=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_propositions_2_and_3_hold_at_the_lowest_point_found(seed):
    D0 = tilted(130)
    g, (X, A) = ss.guarantees(D0, PROFILE, 0.25), PROFILE.draw(D0, 500, seed)
    assert g.sign_radius == pytest.approx((0.25 * 0.94 - 0.05) / 3.5 / np.sqrt(5))
    r = 0.999 * g.sign_radius
    D = dl.search_sphere(D0, X, 0.25, r, steps=4, seed=seed).dictionary
    assert dl.sign_recovery(ss.sparse_code(D, X, 0.25), A).all()
    assert dl.expected_rise(D, D0, PROFILE, 0.25).value >= g.expectation_bound(r) > 0


def test_the_search_reaches_the_known_infimum():
    X = np.hstack([np.eye(64), -np.eye(64)])  # every noiseless signal once, so F is its expectation
    found = dl.search_sphere(np.eye(64), X, 0.25, r=0.03)
    assert found.upper_bound == pytest.approx(5.271855469e-06, rel=1e-8)
    assert found.upper_bound < found.random_rise


@pytest.mark.parametrize("r", [1e-8, 0.3, 2, 3.9, 2 * np.sqrt(5)])
def test_sphere_points_are_at_the_exact_distance(r):
    D0 = dl.reference_dictionary("spherical", 3, 5)
    direction = np.random.default_rng(1).standard_normal((3, 5)) * [1, 10, 1, 0.1, 1]
    D = dl.sphere_point(D0, direction, r)
    assert np.linalg.norm(D - D0) == pytest.approx(r, rel=1e-7)
    np.testing.assert_allclose(np.linalg.norm(D, axis=0), 1)
    with pytest.raises(ValueError, match="r cannot exceed"):
        dl.sphere_point(D0, direction, 4.5)


@pytest.mark.parametrize("seed", range(6))
def test_the_largest_sphere_is_one_point_of_the_same_cost(seed):
    D0 = dl.reference_dictionary("spherical", 4, 8, seed)
    X, _ = dl.SignalModel(2).draw(D0, 1, seed)
    found = dl.search_sphere(D0, X, 0.1, 2 * np.sqrt(8), seed=seed)
    np.testing.assert_allclose(found.dictionary, -D0, atol=1e-6)
    assert found.upper_bound == pytest.approx(0, abs=1e-6)
