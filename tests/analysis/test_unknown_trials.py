"""Errors and interruptions that depend on the outcome must not move an interval off the truth."""

import heapq
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
import xarray as xr
from light_trials import slow_failures
from made_up_results import results

import sparsesweep as ss
from sparsesweep import sweep

K = np.arange(1, 17)
ENDS = ["lower", "upper"]


def holds(table, truth):
    return (table.lower <= truth) & (truth <= table.upper)


def falling(repeats, trials):
    """Trials whose probability of success is one half at k = 8.5."""
    limit = 8.5 + 2 * np.random.default_rng(0).standard_normal((repeats, 1, trials))
    return K[:, None] < limit


def stopped(seconds, workers, share, stop):
    """The status at the time `stop`. Each task takes `share` trials, one point after another."""
    status, free = np.zeros(seconds.shape, "u1"), [0.0] * workers
    for first in range(0, seconds.shape[-1], share):
        if (start := heapq.heappop(free)) > stop:
            break
        task = seconds[..., first : first + share]
        ends = start + task.cumsum().reshape(task.shape)
        status[..., first : first + share] = ends <= stop
        heapq.heappush(free, ends.max())
    return status


def interrupted(won, slow, workers, share, block, stop, **coords):
    seconds = np.where(won == slow, 100, 0.01) * np.random.default_rng(1).lognormal(size=won.shape)
    status = [stopped(run, workers, share, stop) for run in seconds]
    data = results(won, np.array(status), repeat=range(len(won)), **coords)
    return data.assign_attrs(trials_per_block=block)


# Workers, trials in a task, trials in a block, and when the run is stopped.
SCHEDULES = [
    (1, 1, 1, 3000),
    (32, 1, 1, 5),
    (32, 1, 1, 200),
    (32, 10, 10, 5),
    (8, 25, 25, 1500),
    (64, 10, 640, 5),
    (16, 10, 40, 300),
]


@pytest.mark.parametrize("schedule", SCHEDULES, ids=str)
@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_probabilities_cover_when_one_outcome_is_slow(schedule, p):
    won = np.random.default_rng(0).random((400, 640)) < p
    table = ss.success_probability(interrupted(won, False, *schedule))
    assert holds(table, p).mean() >= 0.94
    assert (table.trials + table.pending == 640).all()


@pytest.mark.parametrize("schedule", [(4, 1, 1, 4000), (4, 50, 50, 4000), (4, 160, 640, 4000)])
def test_trials_that_never_began_do_not_widen_the_interval(schedule):
    won = np.random.default_rng(0).random((50, 640)) < 0.5
    table = ss.success_probability(interrupted(won, False, *schedule))
    assert table.pending.min() > 300
    as_if_planned = 1.96 / np.sqrt(table.trials)
    assert ((table.upper - table.lower) < 1.4 * as_if_planned).all()


@pytest.mark.parametrize("slow", [False, True])
@pytest.mark.parametrize("schedule", [(32, 1, 1, 5), (32, 1, 1, 300), (16, 5, 20, 300)], ids=str)
def test_differences_cover_when_one_outcome_is_slow(schedule, slow):
    won = np.random.default_rng(0).random((400, 1, 200)) < np.array([0.6, 0.3])[:, None]
    gain = ss.paired_difference(interrupted(won, slow, *schedule, a=[1, 2]), "a", 1, 2)
    assert holds(gain, 0.3).mean() >= 0.94
    assert (gain.pairs + gain.pending == 200).all()


@pytest.mark.parametrize("schedule", [(16, 1, 1, 3000), (8, 5, 5, 6000)], ids=str)
def test_crossings_cover_when_failures_are_slow(schedule):
    data = interrupted(falling(100, 200), False, *schedule, k=K)
    found = ss.crossing(data, "k", resamples=100)
    assert holds(found, 8.5).mean() >= 0.92
    assert (found.upper - found.lower).median() < 4
    assert (found.pending == (data.status == 0).sum(["k", "trial"])).all()


def test_a_crossing_is_not_drawn_over_points_that_only_have_errors():
    data = results(falling(1, 100)[0], np.where((K >= 3) & (K <= 8), 2, 1)[:, None], k=K)
    for given in (data, data.chunk(k=3, trial=30)):
        found = ss.crossing(given, "k")
        assert 2 < found.lower <= 8.5 <= found.upper < 10
        assert np.isnan(found.crossing)
        assert (found.errors, found.trials) == (600, 1000)


def test_crossings_cover_when_errors_strike_successes():
    won = falling(300, 50)
    status = 1 + (won & (np.random.default_rng(1).random(won.shape) < 0.3))
    found = ss.crossing(results(won, status, repeat=range(300), k=K), "k", resamples=200)
    assert holds(found, 8.5).mean() >= 0.95


def test_a_new_end_of_the_grid_leaves_the_crossing_until_it_is_begun():
    data = results(falling(1, 50)[0], (K < 14)[:, None], k=K)
    xr.testing.assert_equal(
        ss.crossing(data, "k")[ENDS], ss.crossing(data.sel(k=K[:13]), "k")[ENDS]
    )


def test_an_interruption_does_not_sharpen_a_step():
    step = results([[1] * 20, [1] * 20, [0] * 20], np.arange(20) < 15, k=[1, 2, 4])
    assert ss.crossing(step, "k")[ENDS].to_array().values.tolist() == [2, 4]


def test_a_stopped_run_gives_one_interval_however_it_is_held(tmp_path):
    won = np.random.default_rng(0).random((3, 100)) < 0.5
    data = interrupted(won, False, 8, 5, 10, 200)
    table = ss.success_probability(data)
    backwards = data.isel(trial=slice(None, None, -1))
    for given in (data.chunk(trial=7), backwards, ss.export(data, tmp_path / "a.nc")):
        xr.testing.assert_equal(ss.success_probability(given), table)
        assert ss.crossing(given, "repeat", resamples=2).pending == table.pending.sum()
    xr.testing.assert_equal(ss.success_probability(data.sel(repeat=1)), table.sel(repeat=1))


def test_a_real_run_that_is_stopped_while_failures_are_slow(tmp_path):
    workflow = {"experiment": slow_failures, "trials": 200, "seed": 47, "block": {"trial": 1}}
    workflow["parameters"] = {"folder": str(tmp_path)}
    store, deadline = tmp_path / "s.zarr", time.monotonic() + 90
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(ss.run, workflow, store, workers=8, progress=False)
        while len(list(tmp_path.glob("asleep-*"))) < 8 and time.monotonic() < deadline:
            time.sleep(0.1)
        sweep.cancel_runs(store)
        assert "cancelled" in str(running.exception())
    table = ss.success_probability(store)
    assert scipy.stats.binomtest(*[int(table.trials)] * 2).proportion_ci().low > 0.5
    assert table.lower < 0.5 < table.upper
    assert table.pending == 200 - table.trials
    row = ss.analysis.summary_table(store).iloc[0]
    assert (row["pending"], row["P lower"]) == (table.pending, table.lower)


def test_every_table_counts_what_it_leaves_out():
    data = results([[1, 0, np.nan, 0, 0, 0, 0]] * 2, [1, 1, 1, 2, 2, 0, 3], k=[1, 2])
    names = ["errors", "undecided", "pending"]
    for table, counts in [
        (ss.success_probability(data).sel(k=1), [3, 1, 1]),
        (ss.crossing(data, "k"), [6, 2, 2]),
        (ss.paired_difference(data, "k", 1, 2), [3, 1, 1]),
        (ss.paired_difference(data, "k", 1, 2, output="success"), [2, 0, 1]),
        (ss.analysis.output_means(data).sel(k=1), [2, 0, 1]),
        (ss.analysis.summary_table(data).iloc[0], [2, 1, 1]),
    ]:
        assert [table[name] for name in names] == counts


@pytest.mark.parametrize(
    "table",
    [
        ss.success_probability,
        ss.analysis.summary_table,
        ss.analysis.output_means,
        lambda data: ss.crossing(data, "k"),
        lambda data: ss.paired_difference(data, "k", 1, 2),
        lambda data: ss.paired_difference(data, "k", 1, 2, output="success"),
    ],
)
def test_a_trial_cannot_count_twice(table):
    data = results([[1, 1, 0], [0, 1, 0]], k=[1, 2])
    for doubled in (xr.concat([data, data], "trial"), data.isel(trial=[0, 1, 1])):
        with pytest.raises(ValueError, match="more than once"):
            table(doubled)


def test_a_large_difference_keeps_its_spread():
    values = np.array([1e9 + np.resize([-1.0, 1.0], 100), np.zeros(100)])
    exact = scipy.stats.ttest_rel(*values).confidence_interval()
    for data in (results(values, a=[1, 2]), results(values, a=[1, 2]).chunk(trial=7)):
        found = ss.paired_difference(data, "a", 1, 2, output="success")
        assert [found.lower, found.upper] == pytest.approx(exact, abs=1e-5, rel=0)
