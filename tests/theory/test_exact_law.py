"""The whole pipeline against a probability that is known exactly: P(J = I) for α = 2."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import sparsesweep as ss

M, N, K = 6, 9, [1, 2, 3]
BATCHES, BATCH_SIZE = 40, 50
LAW = ss.theory.no_excess_probability(M, N, K)
RARE = 1e-3  # how often a right pipeline would fail one check, had the seed been another


@pytest.fixture(scope="module")
def store(client, tmp_path_factory):
    path = tmp_path_factory.mktemp("law") / "law.zarr"
    workflow = {"experiment": "support-stability", "seed": 0}
    workflow["parameters"] = {"m": M, "n": N, "k": K, "alpha": 2}
    # In two runs, so that an extension which repeated the first trials would show.
    for trials in (BATCHES * BATCH_SIZE // 2, BATCHES * BATCH_SIZE):
        ss.run(workflow | {"trials": trials}, path, client, progress=False)
    return path


@pytest.fixture(scope="module")
def batches(store):
    results = ss.open_results(store)
    trials = np.arange(BATCHES * BATCH_SIZE).reshape(BATCHES, BATCH_SIZE)
    tables = [ss.success_probability(results.isel(trial=some), confidence=0.8) for some in trials]
    return xr.concat(tables, "batch")


def covers(table, probability):
    return ((table.lower <= probability) & (probability <= table.upper)).values


def test_the_intervals_hold_the_law_and_exclude_its_neighbours(store):
    table = ss.success_probability(store, confidence=1 - RARE)
    assert (table.trials == BATCHES * BATCH_SIZE).all()
    assert covers(table, LAW).all()
    for m, n in [(M - 1, N), (M + 1, N), (M, N + 2), (M, N - 2)]:
        assert not covers(table, ss.theory.no_excess_probability(m, n, K)).all()


def test_intervals_miss_the_law_as_often_as_they_should(batches):
    """Exactly so, for the 80% Clopper-Pearson interval of each possible count."""
    counts = np.arange(BATCH_SIZE + 1)[:, None]
    law = stats.binom(BATCH_SIZE, LAW)
    too_extreme = np.minimum(law.cdf(counts), law.sf(counts - 1)) < 0.1
    missed = ~covers(batches, LAW)
    np.testing.assert_array_equal(missed, too_extreme[batches.successes.values, range(len(K))])
    least, most = stats.binom(BATCHES, (law.pmf(counts) * too_extreme).sum(0)).interval(1 - RARE)
    assert ((least <= missed.sum(0)) & (missed.sum(0) <= most)).all()
    assert missed.any()


def test_trials_are_independent(store, batches):
    deviations = (batches.successes.values - BATCH_SIZE * LAW) ** 2 / (BATCH_SIZE * LAW * (1 - LAW))
    least, most = stats.chi2(BATCHES).interval(1 - RARE)
    assert ((least < deviations.sum(0)) & (deviations.sum(0) < most)).all()
    norms = ss.open_results(store)["norm"].sel(k=1).dropna("trial").values
    assert len(np.unique(norms)) == len(norms)
