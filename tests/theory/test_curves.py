"""The predicted curves, against known values and against their formulas solved in other ways."""

import math

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import sparsesweep as ss
from sparsesweep.theory.losses import reach_by_size

NONNEGATIVE = ss.L1(nonnegative=True)
DELTAS = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]


@pytest.mark.parametrize(
    ("regulariser", "rho"),
    [
        (None, [0.18943, 0.26738, 0.38569, 0.53371, 0.67817]),
        (ss.L1([3, 3]), [0.18943, 0.26738, 0.38569, 0.53371, 0.67817]),
        (NONNEGATIVE, [0.24098, 0.36509, 0.55823, 0.76588, 0.90266]),
        (ss.GroupL1(2), [0.26434, 0.34563, 0.45789, 0.58983, 0.71581]),
        (ss.GroupL1(list("abababab")), [0.33490, 0.41069, 0.51016, 0.62545, 0.73739]),
        (ss.GroupL1(8), [0.39277, 0.45855, 0.54398, 0.64566, 0.74862]),
    ],
)
def test_transitions(regulariser, rho):
    np.testing.assert_allclose(ss.donoho_tanner(DELTAS, regulariser), [0, *rho, 1], atol=1e-5)


def test_complex_data_doubles_the_groups_or_for_a_real_signal_the_rows():
    doubled = ss.donoho_tanner(DELTAS, ss.GroupL1(4), complex_data=True)
    np.testing.assert_allclose(doubled, ss.donoho_tanner(DELTAS, ss.GroupL1(8)))
    real_signal = ss.donoho_tanner([0.25, 0.8], NONNEGATIVE, complex_data=True)
    np.testing.assert_allclose(real_signal, [2 * 0.55823, 1 / 0.8], atol=1e-5)
    as_groups = ss.expected_excess(400, 800, 60, 2, ss.GroupL1(2))
    assert ss.expected_excess(200, 400, 60, 2, complex_data=True) == pytest.approx(as_groups)


def test_transitions_at_the_edges():
    tiny = np.array([1e-200, 1e-100])
    np.testing.assert_allclose(ss.donoho_tanner(tiny), -0.5 / np.log(tiny), rtol=0.01)
    assert 0.9999 < ss.donoho_tanner(1 - 1e-9) < 1
    # χ_b is nearly constant for a large group, and then δ = 2ε − ε².
    limit = (1 - np.sqrt(1 - 0.3)) / 0.3
    assert ss.donoho_tanner(0.3, ss.GroupL1(10**5)) == pytest.approx(limit, abs=1e-4)
    # A fifth of the entries are free, and take a row each.
    below, above = ss.donoho_tanner([0.19, 0.21], ss.L1([0, 1, 1, 1, 1]))
    assert below == 0 < above


@pytest.mark.parametrize("seed", range(3))
def test_weights_and_unequal_groups_meet_the_statistical_dimension_by_sampling(seed):
    rng = np.random.default_rng(seed)
    sizes, weights = rng.integers(1, 6, 300), rng.uniform(0, 2, 300) * (rng.random(300) > 0.1)
    regulariser = ss.GroupL1(np.repeat(np.arange(300), sizes), weights)
    active = 0.6 * ss.donoho_tanner(0.6, regulariser)
    lengths = np.sqrt(rng.chisquare(sizes, (500, 300)))

    def dimension(t):
        off = (np.maximum(lengths - t * weights, 0) ** 2).mean(axis=0)
        return (active * (sizes + (t * weights) ** 2) + (1 - active) * off).sum() / sizes.sum()

    assert optimize.minimize_scalar(dimension, bounds=(0, 9)).fun == pytest.approx(0.6, abs=0.004)


def test_amp_threshold():
    found = ss.theory.amp_threshold([0.2, 0.5, 1, 3])
    np.testing.assert_allclose(found, [1.408, 0.877, 0, 0], atol=5e-4)

    # For complex data it maximises the ρ at which the error of state evolution still falls.
    def negated_density(t):
        off = math.exp(-(t**2)) - math.sqrt(math.pi) * t * math.erfc(t)
        return (off - 0.3) / (1 + t**2 - off)

    best = optimize.minimize_scalar(negated_density, bounds=(0, 4)).x
    assert ss.theory.amp_threshold(0.3, complex_data=True) == pytest.approx(best, abs=1e-4)


def test_expected_excess():
    losses = [1, 1.5, 2, 4, "inf"]
    known = [
        [20.46, 5.72, 4.23, 13.54, 67.27],
        [179.56, 129.63, 121.79, 139.03, 175.71],
        [263.26, 235.44, 232.72, 236.28, 244.17],
    ]
    found = ss.expected_excess(900, 1000, [[100], [300], [500]], losses)
    np.testing.assert_allclose(found, known, rtol=2e-3)
    found = ss.expected_excess(300, 1200, 60, losses)
    np.testing.assert_allclose(found, [111.64, 68.39, 60.83, 77.94, 106.07], rtol=2e-3)
    assert ss.expected_excess(300, 1200, 60, 2, NONNEGATIVE) == pytest.approx(27.85, abs=0.01)
    assert ss.expected_excess(400, 800, 60, 2, ss.GroupL1(2)) == pytest.approx(35.97, abs=0.01)
    assert ss.expected_excess(400, 800, 35, 2, ss.GroupL1(4)) == pytest.approx(20.21, abs=0.01)


def test_expected_excess_at_the_edges():
    near, ends = ss.expected_excess(900, 1000, 100, [[1.0004, 3000], [1, "∞"]])
    np.testing.assert_allclose(near, ends, rtol=3e-3)
    # At the transition, J has m entries whatever the loss.
    last = 900 * ss.donoho_tanner(0.9)
    found = ss.expected_excess(900, 1000, [[0], [last - 1e-6], [last + 1e-6], [1000]], [1, 2, 9])
    expected = np.broadcast_to([[0], [900 - last], [np.nan], [np.nan]], (4, 3))
    np.testing.assert_allclose(found, expected, rtol=1e-3)
    for m in (1000, 3000):
        found = ss.expected_excess(m, 1000, [0, 500, 999, 1000], 3)
        assert found[0] == found[3] == 0 < found[2] < 1 < found[1] < 500
    assert ss.expected_excess(4, 5, 0, 2, ss.L1([0, 1, 0, 1, 1])) == pytest.approx(2)
    huge = ss.expected_excess(9 * 10**11, 10**12, 3e11, 4)
    assert huge == pytest.approx(1e9 * ss.expected_excess(900, 1000, 300, 4))


@pytest.mark.parametrize("row_parts", [1, 2])
@pytest.mark.parametrize(("alpha", "s"), [(1.01, 0.7), (1.3, 30), (3, 0.2), (20, 2.5)])
def test_reach_against_adaptive_quadrature(alpha, s, row_parts):
    def moments(g):
        q = optimize.brentq(lambda q: q + s * q ** (1 / (alpha - 1)) - g, 0, g, maxiter=999)
        return np.array([q * q, g * q, g * g]) * g ** (row_parts - 1) * math.exp(-g * g / 2)

    square, product, whole = integrate.quad_vec(moments, 0, 10, epsrel=1e-6)[0]
    size = math.sqrt(square / whole)
    assert reach_by_size(alpha, row_parts)(size) == pytest.approx(product / whole / size, rel=1e-3)


def test_a_crossing_is_where_the_mean_reaches_its_level():
    losses = np.array([[1], [2.5], [np.inf]])
    k = ss.theory.excess_crossing(900, 1000, [0, 1, 50, 150], losses)
    levels = np.broadcast_to([math.log(2), 1.5, 50.5, 150.5], k.shape)
    np.testing.assert_allclose(ss.expected_excess(900, 1000, k, losses), levels, rtol=0.01)
    capped = ss.theory.excess_crossing(400, 800, [500, "inf"], 1, ss.GroupL1(4))
    np.testing.assert_allclose(capped, 400 * 0.51016 / 4, rtol=1e-4)
    assert np.isnan(ss.theory.excess_crossing(50, 50, 40, 2))


def test_the_exact_law():
    found = ss.theory.no_excess_probability(900, 1000, [0, 50, 70, 90, 901])
    np.testing.assert_allclose(found, [1, 0.9623, 0.5815, 0.0953, 0], atol=5e-5)
    # With one row, the support's column must be the longest.
    assert ss.theory.no_excess_probability(1, 7, 1) == pytest.approx(1 / 7)
    assert ss.theory.no_excess_probability(5, 5, 5) == pytest.approx(1)


def test_state_evolution():
    found = ss.theory.state_evolution(0.5, 0.1, 0.2, 0.3)
    assert (found.threshold, found.effective_noise) == pytest.approx((1.4907, 0.35140), abs=5e-5)
    assert found.mse == pytest.approx(0.04174, abs=5e-6)
    assert (found.support_found, found.false_discoveries) == pytest.approx((0.912, 0.573), abs=5e-4)
    values = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    by_name, by_values = (
        ss.theory.state_evolution(0.5, 0.1, 0.2, [0.01, 1], law) for law in ("gaussian", values)
    )
    np.testing.assert_allclose(by_name.mse, by_values.mse, rtol=2e-3)


def test_state_evolution_at_the_edges():
    least_squares = ss.theory.state_evolution(3, 0.1, 0.1, 1e-7).mse
    assert least_squares == pytest.approx(0.1**2 * 3 / (3 - 1), rel=1e-5)
    nothing = ss.theory.state_evolution(0.5, 0.1, 0.2, 1000)
    assert (nothing.mse, nothing.support_found, nothing.false_discoveries) == pytest.approx(
        (0.1, 0, 0)
    )
    transition = 0.5 * ss.donoho_tanner(0.5) * np.array([0.99, 1.01])
    before, after = ss.theory.state_evolution(0.5, transition, 0, 1e-8).mse
    assert before < 1e-12 < 1e-3 < after


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.donoho_tanner(1.2), "between 0 and 1"),
        (lambda: ss.donoho_tanner(0.5, "nonnegative"), "regulariser must be"),
        (lambda: ss.donoho_tanner(0.5, ss.L1([0, 0])), "every weight is 0"),
        (lambda: ss.expected_excess(5, 10, 6, 2, ss.GroupL1(2)), "between 0 and 5, not 6"),
        (lambda: ss.expected_excess(5, 10, 1, 2, ss.GroupL1(3)), "do not fill"),
        (lambda: ss.expected_excess(5, 10, 1, 2, ss.L1([1, 2])), "10 entries"),
        (lambda: ss.expected_excess(5, 10, 1, [2, 0.5]), "alpha must lie"),
        (lambda: ss.theory.excess_crossing(5, 10, -1, 2), "at least 0"),
        (lambda: ss.theory.no_excess_probability(5, 10, 1.5), "whole numbers"),
        (lambda: ss.theory.state_evolution(0.5, 0.1, 0.2, 0), "lam must be above 0"),
        (lambda: ss.theory.state_evolution(0.5, 0.1, 0.2, 1, "uniform"), "signal must be one of"),
        (lambda: ss.theory.wainwright_threshold(10, 10), "k must lie"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
