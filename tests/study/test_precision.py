"""Adaptive trials."""

import numpy as np
import pytest
import xarray as xr
from light_trials import logistic_study, transition
from scipy.signal import fftconvolve
from scipy.special import expit
from scipy.stats import binom
from sweep_helpers import assert_same_outcomes, run, workflow

import sparsesweep as ss
from sparsesweep.analysis.statistics.intervals import clopper_pearson
from sparsesweep.sweep.status import store_status
from sparsesweep.sweep.study.precision import TAIL, checkpoints, is_narrow


def adaptive(precision, trials=5000, k=(-1, 0, 36, 40, 46), **more):
    return workflow(transition, trials, k=list(k)) | {"precision": precision} | more


def test_the_result_is_the_same_however_it_is_reached(sweep):
    results = sweep("s", adaptive(0.05))
    table = ss.success_probability(results).isel(k=slice(1, None))
    assert ((table.upper - table.lower) <= 0.1).all()
    assert table.trials[0] < table.trials[3] < table.trials[2] < 600
    assert set(np.unique(results.status)) == {1, 3, 4}
    assert_same_outcomes(
        run(adaptive(0.05, block={"k": 2, "trial": 50}), "two", workers=2), results
    )

    sweep("grown", adaptive(0.1, k=[46, 40]))
    sweep("grown", adaptive(0.05, trials=100))
    assert_same_outcomes(sweep("grown", adaptive(0.05)), results)
    assert sweep("s", adaptive(0.05)).seconds.equals(results.seconds)
    assert_same_outcomes(sweep("reused", adaptive(0.05), reuse="s"), results)
    assert_same_outcomes(
        sweep("s", adaptive(0.05), redo={"k": 40}).drop_vars("code_version"), results
    )
    assert "not needed" in store_status("s").tally
    assert sweep("s", workflow(transition, 100, k=[0])).success.sel(k=0).count() == 100


def test_a_transition_needs_a_third_of_the_trials(sweep):
    table = ss.success_probability(results := sweep("s", adaptive(0.02, k=range(80))))
    uniform = 2449  # the fewest trials for which the ordinary interval at ½ is that narrow
    assert np.diff(clopper_pearson(uniform / 2, uniform / 2, 0, 0.025)) == pytest.approx(
        0.04, abs=2e-5
    )
    assert 3 * table.trials.sum() < 80 * uniform
    found = ss.crossing(results, "k", resamples=200)
    assert found.lower < 40 < found.upper < found.lower + 1


@pytest.mark.parametrize("precision", [0.2, 0.05, 0.02])
def test_the_exact_coverage_is_at_least_95_percent(precision):
    stages = [(n, np.arange(n + 1)) for n in checkpoints(int(1.3 / precision**2) + 20)]
    rules = [
        (n, is_narrow(s, n - s, 0, precision), *clopper_pearson(s, n - s, 0, TAIL))
        for n, s in stages
    ]
    for p in np.r_[np.linspace(0.002, 0.5, 40), np.linspace(0.5, 2.5, 40) * precision]:
        going_on, covered = np.ones(1), 0
        for n, stops, lower, upper in rules:
            more = n + 1 - len(going_on)
            going_on = fftconvolve(going_on, binom.pmf(np.arange(more + 1), more, p))
            covered += going_on[stops & (lower <= p) & (p <= upper)].sum()
            going_on *= ~stops
        assert covered >= 0.95


def test_coverage_and_crossings_by_simulation(sweep):
    """Each value of `copy` is an independent study."""
    results = sweep(
        "s", workflow(logistic_study, 5000, copy=range(200), k=range(6)) | {"precision": 0.1}
    )
    table, truth = ss.success_probability(results), xr.apply_ufunc(expit, 2.3 - results.k)
    assert ((table.lower <= truth) & (truth <= table.upper)).mean() > 0.95
    found = ss.crossing(results, "k", resamples=100)
    assert found.crossing.mean() == pytest.approx(2.3, abs=0.04)
    assert ((found.lower <= 2.3) & (found.upper >= 2.3)).mean() > 0.9


def test_precision_needs_a_criterion(sweep, tmp_path):
    with pytest.raises(ValueError, match="what success means"):
        sweep("s", workflow(lambda rng: rng.random()) | {"precision": 0.1})
    assert not (tmp_path / "s").exists()
