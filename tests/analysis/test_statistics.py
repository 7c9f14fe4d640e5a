import tracemalloc

import dask.array
import numpy as np
import pytest
import scipy.stats
import xarray as xr
from made_up_results import results

import sparsesweep as ss


def test_intervals_are_clopper_pearson():
    table = ss.success_probability(results(np.tri(11, 10, -1), k=range(11)), confidence=0.9)
    for k in range(11):
        exact = scipy.stats.binomtest(k, 10).proportion_ci(0.9)
        row = table.sel(k=k)
        assert [row.probability, row.lower, row.upper] == pytest.approx([k / 10, *exact])


def test_only_finished_trials_count_and_errors_widen_the_interval():
    status = [[1, 1, 1, 1, 2, 2, 0, 3], [0] * 8, [2] * 8]
    table = ss.success_probability(results([[1, 1, 1, 0, 0, 0, 0, 0]] * 3, status, k=[1, 2, 3]))
    np.testing.assert_array_equal(table.probability, [0.75, np.nan, np.nan])
    assert table.trials.values.tolist() == [4, 0, 0]
    assert table.errors.values.tolist() == [2, 0, 8]
    assert table.pending.values.tolist() == [1, 8, 0]
    low, high = (scipy.stats.binomtest(won, 7).proportion_ci() for won in (3, 6))
    np.testing.assert_allclose(table.lower, [low.low, 0, 0])
    np.testing.assert_allclose(table.upper, [high.high, 1, 1])


@pytest.mark.parametrize("lost", [0, 0.3])
def test_intervals_cover_even_if_errors_strike_only_successes(lost):
    rng, p = np.random.default_rng(0), np.array([0.02, 0.2, 0.5, 0.9])
    won = rng.random((4, 2000, 30)) < p[:, None, None]
    status = 1 + (won & (rng.random(won.shape) < lost))
    table = ss.success_probability(results(won, status, p=p, repeat=range(2000)))
    assert ((table.lower <= table.p) & (table.p <= table.upper)).mean("repeat").min() >= 0.95


def test_any_criterion_and_lists_as_dimensions():
    data = results([0.1, 0.2, 0.3, np.nan]).rename(success="error")
    assert ss.success_probability(data, lambda r: r.error < 0.25).probability == 0.5
    assert ss.success_probability(data, data.error < 0.15).probability == 0.25
    table = ss.success_probability(data, lambda r, most: r.error <= most, most=[0.1, 0.3])
    assert table.probability.sel(most=0.3) == 0.75


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "say what success means"),
        ({"success": "eror"}, "Did you mean 'error'"),
        ({"success": "error"}, "yes or no"),
        ({"success": lambda r: r.error}, "yes or no"),
        ({"success": lambda r, most=1: r.error < most, "mots": 1}, "Did you mean 'most'"),
        ({"confidence": 95}, "between 0 and 1"),
    ],
)
def test_a_bad_criterion_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        ss.success_probability(results([0.1, 0.2]).rename(success="error"), **options)


def test_large_results_are_read_in_chunks():
    shape, chunks = (40, 500_000), (40, 10_000)
    status = dask.array.ones(shape, chunks=chunks, dtype="u1")
    data = xr.Dataset({"status": (("k", "trial"), status), "size": (("k", "trial"), status * 0.5)})
    ss.success_probability(results([1]))
    tracemalloc.start()
    with dask.config.set(num_workers=2):
        table = ss.success_probability(data, lambda r: r["size"] < 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (table.successes == 500_000).all()
    assert peak < data["size"].nbytes / 5


def test_crossing_interpolates_rising_and_falling_curves():
    won = np.arange(10) < np.array([10, 8, 4, 0])[:, None]
    data = results([won, ~won, won * 0], side=["falls", "rises", "flat"], k=[0, 10, 30, 40])
    for given in (data, data.chunk(k=1, trial=3), data.isel(k=[2, 0, 3, 1])):
        np.testing.assert_allclose(ss.crossing(given, "k").crossing, [25, 25, np.nan])
    np.testing.assert_allclose(ss.crossing(data, "k", 0.9).crossing, [5, 37.5, np.nan])
    with pytest.raises(ValueError, match="finite numbers"):
        ss.crossing(data, "side")


def test_crossing_intervals_cover_when_the_cells_of_a_trial_are_correlated():
    x = np.linspace(-3, 3, 25)
    won = x[:, None] < np.random.default_rng(0).standard_normal((200, 1, 50))
    found = ss.crossing(results(won, repeat=range(200), x=x), "x", resamples=200)
    assert 0.9 <= ((found.lower <= 0) & (found.upper >= 0)).mean() <= 0.99


def test_crossing_admits_what_it_does_not_know():
    step = results([[1] * 9, [1] * 9, [0] * 9], k=[1, 2, 4])
    assert ss.crossing(step, "k").to_array().values.tolist() == [3, 2, 4, 27, 0, 0, 0]
    step.status.values = np.array([[1] * 9, [1] + [2] * 8, [1] * 9])
    assert ss.crossing(step, "k").lower < 2


def test_paired_means_match_the_paired_t_test():
    values = np.random.default_rng(0).standard_normal((2, 20))
    status = np.ones((2, 20))
    status[0, 0] = 0
    data = results(values, status, alpha=[2, np.inf])
    found = ss.paired_difference(data, "alpha", 2, np.inf, output="success")
    exact = scipy.stats.ttest_rel(*values[:, 1:]).confidence_interval()
    assert [found.lower, found.upper, found.pairs] == pytest.approx([*exact, 19])
    with pytest.raises(ValueError, match="alpha = 3 was not swept"):
        ss.paired_difference(data, "alpha", 2, 3, output="success")


@pytest.mark.parametrize("lost", [0, 0.3])
def test_paired_proportions_cover(lost):
    rng = np.random.default_rng(0)
    won = rng.random((2000, 60)) < np.array([0.6, 0.45])[:, None, None]
    status = 1 + (won & (rng.random(won.shape) < lost))
    found = ss.paired_difference(results(won, status, a=[1, 2], repeat=range(2000)), "a", 1, 2)
    assert ((found.lower <= 0.15) & (found.upper >= 0.15)).mean() >= 0.94
    if not lost:
        np.testing.assert_allclose(found.difference, won[0].mean(axis=1) - won[1].mean(axis=1))
        assert (found.upper - found.lower).mean() < 0.22  # unpaired, it would be 0.35


def test_an_undecided_trial_is_not_a_failure():
    table = ss.success_probability(results([1, 0, np.nan]))
    assert (table.probability, table.trials, table.errors) == (0.5, 2, 1)
