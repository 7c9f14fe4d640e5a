"""Logistic fits and means, with fixed and with adaptive trials."""

import numpy as np
import pytest
import xarray as xr
from made_up_results import results
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import ttest_1samp

import sparsesweep as ss
from sparsesweep.sweep.study.precision import checkpoints, is_narrow

K = np.arange(9)
MIDPOINT, SCALE = 4.3, 0.8
WIDTH = 2 * np.log(9) * SCALE


def flips(trials, studies=None, nested=True, seed=0):
    """Each trial fails beyond a logistic threshold, which nested cells share."""
    shape = (studies or 1, 1 if nested else len(K), trials)
    success = K[:, None] < np.random.default_rng(seed).logistic(MIDPOINT, SCALE, shape)
    return success if studies else success[0]


def adaptive(success, precision, **coords):
    """What a run with `precision` would have kept of these trials."""
    most, won = success.shape[-1], success.cumsum(-1)
    needed = np.full(success.shape[:-1], most)
    for n in reversed(list(checkpoints(most))):
        needed[is_narrow(won[..., n - 1], n - won[..., n - 1], 0, precision)] = n
    status = np.where(np.arange(most) < needed[..., None], 1, 4)
    return results(success, status, **coords).assign_attrs(precision=precision)


def covered(table, truth, lower="lower", upper="upper"):
    return float(((table[lower] <= truth) & (truth <= table[upper])).mean())


@pytest.mark.parametrize("x", [K, K * 1e-9, K + 1e9, 3.0**K])
def test_the_fit_maximises_the_likelihood(x):
    success, unit = flips(40), (x - x[4]) / (x[5] - x[4])
    signs = np.where(success, 1, -1)
    best = minimize(
        lambda p: -log_expit(signs * (p[0] - unit[:, None]) * p[1]).sum(),
        [0, 1],
        method="Nelder-Mead",
        options={"xatol": 1e-8},
    ).x
    fit = ss.fit_transition(results(success, k=x), "k", resamples=50)
    assert (fit.crossing - x[4]) / (x[5] - x[4]) == pytest.approx(best[0], abs=1e-5)
    assert fit.width / (x[5] - x[4]) == pytest.approx(2 * np.log(9) / best[1], rel=1e-5)
    assert fit.lower < fit.crossing < fit.upper
    assert fit.width_lower < fit.width < fit.width_upper


def test_a_rising_curve_mirrors_a_falling_one():
    falling, rising = (ss.fit_transition(results(s, k=K), "k") for s in (flips(30), ~flips(30)))
    xr.testing.assert_allclose(falling, rising)


@pytest.mark.parametrize("rises", [False, True])
def test_a_step_lies_between_its_grid_values(rises):
    k = np.array([1, 2, 10, 14, 100])
    few, many = (
        ss.fit_transition(results(np.tile((k[:, None] > 10) == rises, trials), k=k), "k")
        for trials in (4, 400)
    )
    for fit in (few, many):
        assert (fit.lower, fit.crossing, fit.upper) == (10, 12, 14)
        assert fit.width == fit.width_lower == 0
    assert 0 < many.width_upper < 4 < few.width_upper < np.inf


def test_one_point_within_a_step():
    fit = ss.fit_transition(results(np.arange(100) < np.c_[[100, 80, 0]], k=[0, 8, 16]), "k")
    assert (fit.lower, fit.crossing, fit.upper) == (8, 11, 16)


@pytest.mark.parametrize("wins", [(9, 9, 9), (0, 0, 0), (9, 8, 6), (0, 9, 0)])
def test_no_transition_is_extrapolated(wins):
    fit = ss.fit_transition(results(np.arange(9) < np.c_[list(wins)], k=[1, 2, 3]), "k")
    assert fit[["crossing", "lower", "upper", "width"]].to_dataarray().isnull().all()
    assert fit.trials == 27


def test_unknown_trials_only_widen_the_fit():
    success, status = flips(200), np.ones((len(K), 200))
    status[:4, 150:], status[:, 190:] = 2, 0
    fit = ss.fit_transition(results(success, status, k=K), "k")
    assert (fit.errors, fit.undecided, fit.pending, fit.trials) == (160, 0, 90, 1550)
    left_out = ss.fit_transition(results(success, np.where(status == 1, 1, 3), k=K), "k")
    assert (fit.crossing, fit.width) == (left_out.crossing, left_out.width)
    for outcome in (False, True):
        filled = np.where(status == 2, outcome, success)[:, :190]
        whole = ss.fit_transition(results(filled, k=K), "k")
        assert fit.lower < whole.crossing < fit.upper
        assert fit.width_lower < whole.width < fit.width_upper


@pytest.mark.parametrize("nested", [True, False])
@pytest.mark.parametrize("precision", [None, 0.1])
def test_coverage_and_bias(nested, precision):
    """Over 200 studies, a share of 0.95 has a standard error of 0.015."""
    success, grid = flips(150, 200, nested), {"study": range(200), "k": K}
    data = adaptive(success, precision, **grid) if precision else results(success[..., :30], **grid)
    fit, half = (find(data, "k", resamples=200) for find in (ss.fit_transition, ss.crossing))
    for table in (fit, half):
        assert covered(table, MIDPOINT) > 0.91
        assert abs(table.crossing.mean() - MIDPOINT) < table.crossing.std() / 4
    assert covered(fit, WIDTH, "width_lower", "width_upper") > 0.91
    assert fit.width.mean() == pytest.approx(WIDTH, rel=0.04)


@pytest.mark.parametrize("nested", [True, False])
def test_means_and_differences_hold_with_adaptive_trials(nested):
    data = adaptive(flips(150, 1000, nested), 0.1, study=range(1000), k=K)
    assert len(np.unique(data.success.count("trial"))) > 3
    data["error"] = np.random.default_rng(1).normal(size=data.success.shape) - data.success
    truth = xr.apply_ufunc(expit, (MIDPOINT - data.k) / SCALE)
    checks = [(ss.mean_output(data, "error"), "mean", -truth)]
    for a, b in ((3, 4), (2, 6), (1, 4)):
        gain = float(truth[a] - truth[b])
        checks += [
            (ss.paired_difference(data, "k", a, b), "difference", gain),
            (ss.paired_difference(data, "k", a, b, output="error"), "difference", -gain),
        ]
    for table, name, value in checks:
        assert covered(table, value) > 0.94
        bias = (table[name] - value).mean("study")
        assert (abs(bias) < (table.upper - table.lower).mean("study") / 10).all()


def test_a_mean_has_students_interval_and_counts_what_it_leaves_out():
    data = results(np.ones((2, 7)), [[1, 1, 1, 1, 2, 0, 4], [1, 0, 0, 0, 0, 0, 0]], k=[1, 2])
    data["error"] = data.success * [1, 2, 6, np.nan, 9, 9, 9]
    table = ss.mean_output(data, "error", confidence=0.9)
    first, second = table.sel(k=1), table.sel(k=2)
    assert (first.mean, first.trials, first.errors, first.pending) == (3, 3, 1, 1)
    expected = ttest_1samp([1, 2, 6], 0).confidence_interval(0.9)
    assert (float(first.lower), float(first.upper)) == pytest.approx(expected)
    assert second.mean == 1
    assert np.isnan(second.lower)
    xr.testing.assert_allclose(ss.mean_output(data.chunk(trial=2), "error", confidence=0.9), table)


def test_a_word_has_no_mean():
    data = results(np.ones(3))
    data["solver"] = data.success.assign_attrs(flag_meanings="fast slow")
    with pytest.raises(ValueError, match="solver is a word"):
        ss.mean_output(data, "solver")


def test_parameters_may_be_called_width_and_mean():
    status = np.where(np.arange(20) < 18, 1, 0)
    data = results(flips(20, 2), status, width=[1, 2], mean=K)
    assert ss.fit_transition(data, "mean", resamples=20).width.dims == ("width_",)
    assert ss.mean_output(data, "success").mean.dims == ("width", "mean_")
    assert ss.success_probability(data).probability.dims == ("width", "mean")


def test_a_derived_parameter_can_be_the_axis():
    plain = results(flips(30), np.where(np.arange(30) < 28, 1, 0), k=K)
    cases = plain.assign_coords(case=("k", [f"k={k}" for k in K])).swap_dims(k="case")
    cases = cases.assign_coords(m=("case", K // 2)).isel(case=np.roll(K, 3))
    for find in (ss.crossing, ss.fit_transition):
        xr.testing.assert_equal(find(cases, "k"), find(plain.chunk(k=2), "k"))
    assert ss.paired_difference(cases, "k", 2, 6).equals(ss.paired_difference(plain, "k", 2, 6))
    with pytest.raises(ValueError, match="m is derived from case"):
        ss.fit_transition(cases, "m")
