import math

import numpy as np
import pytest
import xarray as xr
from recovery_zoo import blur

import sparsesweep as ss
from sparsesweep.experiments.support_stability.trial import success, support_stability


def workflow(trials, **parameters):
    return {"experiment": "support-stability", "trials": trials, "parameters": parameters}


def test_cells_are_the_certificates_of_their_instances(client, tmp_path):
    grid = {"n": 30, "m": 20, "k": [0, 3, 8, 18, 19, 40], "alpha": [1, 3, "inf"]}
    results = ss.run(workflow(3, **grid), tmp_path / "fast.zarr", client=client)
    slow = ss.run(workflow(3, solver="cvxpy", **grid), tmp_path / "cvxpy.zarr", client=client)
    np.testing.assert_array_equal(results.support_excess, slow.support_excess)
    np.testing.assert_allclose(results.norm, slow.norm, rtol=1e-9)
    assert results.answered_by.flag_meanings == "fast cvxpy"
    assert (results.answered_by.sel(k=3) == 0).all()
    assert (slow.answered_by.sel(k=3) == 1).all()
    assert (results.status.sel(k=40) == 3).all()
    assert (results.support_excess.sel(k=8) > 0).any()

    refuted = results.sel(k=[18, 19])
    assert (refuted.identifiable == 0).all()
    assert refuted.support_excess.isnull().all()
    assert (ss.success_probability(refuted, max_excess=math.inf).probability == 0).all()


@pytest.mark.slow
def test_mean_excess_at_the_papers_size(client, tmp_path):
    """Means and standard deviations over 50 other matrices, from an independent solver."""
    grid = {"n": 1000, "m": 900, "k": [100, 300], "alpha": [1, 2, 4, "inf"]}
    mean = np.array([[19.8, 4.2, 13.2, 66.1], [174.3, 118.7, 137.1, 173.6]])
    deviation = np.array([[5.8, 2.3, 4.4, 7.9], [14.9, 15.4, 16.0, 15.5]])
    results = ss.run(workflow(20, **grid), tmp_path / "s.zarr", client=client)
    difference = results.support_excess.mean("trial").values - mean
    assert (np.abs(difference) < 3.5 * deviation * math.sqrt(1 / 20 + 1 / 50)).all()


@pytest.mark.parametrize(
    ("trial", "k", "alpha"),
    [(0, 530, math.inf), (12, 460, 1), (177, 210, 1)],
    ids=["a multiplier of 4e-7", "a float32 factor that gives no direction", "a residual of 2e-8"],
)
def test_hard_cells_of_the_papers_sweep_need_no_fallback(trial, k, alpha):
    cell = support_stability(ss.Draws(0, trial), n=1000, m=900, k=[k], alpha=[alpha])
    outputs = dict(cell)[0]
    assert (outputs["answered_by"], outputs["regular"]) == ("fast", True)


def test_success_is_undecided_only_between_the_two_excesses():
    nan, limits = math.nan, xr.DataArray([0, 1, 2, 3, math.inf], dims="limit")
    cells = {"identifiable": [1, 1, 0, 1], "support_excess": [1, 3, nan, 2]}
    old = xr.Dataset({name: ("trial", values) for name, values in cells.items()})
    # The last cell dates from before there was a least excess.
    new = old.assign(least_excess=("trial", [1, 1, nan, nan]))
    expected = [[0, 1, 1, 1, 1], [0, nan, nan, 1, 1], [0, 0, 0, 0, 0], [0, 0, 1, 1, 1]]
    np.testing.assert_array_equal(success(new, limits), expected)
    np.testing.assert_array_equal(success(old, limits), np.nan_to_num(expected))


def test_an_open_support_is_neither_a_success_nor_a_failure(client, tmp_path):
    np.save(tmp_path / "blur.npy", blur(30, 0.7))
    grid = {"matrix": str(tmp_path / "blur.npy"), "k": 1, "alpha": [1, 2]}
    results = ss.run(workflow(4, **grid), tmp_path / "s.zarr", client=client)
    assert (results.status == 1).all()
    is_open = results.least_excess < results.support_excess
    assert is_open.sum("trial").values.tolist() == [4, 0]
    table = ss.success_probability(results, max_excess=[0, 30])
    assert table.trials.transpose("alpha", ...).values.tolist() == [[0, 4], [4, 4]]
