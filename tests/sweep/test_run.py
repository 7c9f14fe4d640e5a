import json
import warnings

import numpy as np
import psutil
import pytest
import xarray as xr
from sweep_helpers import assert_same_outcomes, coin, contents, run, workflow

import sparsesweep as ss


def test_results_are_those_of_a_plain_loop(tmp_path):
    def power(draws, a: int, b: float):
        return {"value": a**b + draws.trial}

    results = run(workflow(power, a=[3, 1, 2], b=[0.5, 2]), tmp_path, workers=2)
    expected = [[[a**b + t for t in range(4)] for b in (0.5, 2)] for a in (1, 2, 3)]
    np.testing.assert_array_equal(results.value, expected)
    assert results.value.dims == ("a", "b", "trial")
    assert not [p for p in psutil.Process().children() if "sweep.child" in " ".join(p.cmdline())]


def test_outcomes_do_not_depend_on_blocks_workers_or_order(tmp_path):
    first = run(workflow(k=[1, 2, 9], p=[0.3, 0.6]), tmp_path / "a")
    reordered = workflow(p=[0.6, 0.1 + 0.2], k=[9, 2.0, 1]) | {"block": {"k": 2, "trial": 3}}
    assert_same_outcomes(first, run(reordered, tmp_path / "b", workers=2))
    assert first.status.sel(p=0.3, trial=0).values.tolist() == [1, 1, 3]
    assert first.x.sel(k=9).isnull().all()
    assert len(np.unique(first.x.sel(k=[1, 2]))) == 16


def test_a_shared_dimension_sees_one_draw(tmp_path):
    results = run(workflow(k=1, algorithm=["fair", "bent"], trials=2000), tmp_path)
    np.testing.assert_array_equal(results.x.sel(algorithm="fair"), results.x.sel(algorithm="bent"))
    np.testing.assert_allclose(results.success.mean("trial"), [0.5, 0.7], atol=0.03)


def test_extension_computes_only_new_cells(tmp_path):
    block = {"block": {"k": 2, "trial": 3}}
    small = run(workflow(k=[3, 4, 5]) | block, tmp_path / "a")
    large = run(workflow(k=[5, 1, 3, 4], trials=8), tmp_path / "a")
    xr.testing.assert_equal(large.sel(k=small.k, trial=small.trial), small)  # timings included
    assert_same_outcomes(large, run(workflow(k=[1, 3, 4, 5], trials=8), tmp_path / "b"))

    before = contents(tmp_path / "a")
    run(workflow(k=[4.0, 3]), tmp_path / "a")
    run(workflow(k=5, n=[8]), tmp_path / "a")
    assert contents(tmp_path / "a") == before


def test_only_the_cells_asked_for_are_computed(tmp_path):
    run(workflow(k=[1], trials=2), tmp_path)
    results = run(workflow(k=[2], trials=3), tmp_path)
    assert results.status.values.tolist() == [[1, 1, 0], [1, 1, 1]]


def test_plain_xarray_reads_the_store(tmp_path):
    results = run(workflow(k=[1, 9], p=[0.5, np.inf], algorithm=["fair", "bent"]), tmp_path)
    with warnings.catch_warnings(action="error"):
        plain = xr.open_zarr(tmp_path).load()
    np.testing.assert_array_equal(plain.x, results.x)
    assert plain.success.sel(k=1, p=np.inf, algorithm="bent").mean() == 1
    assert plain.status.flag_meanings == "pending done error not_applicable"
    assert json.loads(plain.attrs["workflow"])["parameters"]["n"] == 8


def other(rng, k: int):
    return 1.0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "the seed is 0 in the store and 1 in the workflow"),
        ({"n": 9}, "n is 8 in the store and 9 in the workflow"),
        ({"p": [0.5, 0.6]}, "p is 0.5 in the store and swept in the workflow"),
        ({"experiment": other}, "the experiment is coin in the store and other"),
        ({"experiment": ss.experiment(coin.function, version=2)}, "sampling version is 1"),
    ],
)
def test_another_sweep_is_refused(tmp_path, change, message):
    run(workflow(k=[1]), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        run(workflow(k=[1]), tmp_path, overrides=change)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "thesis.tex").write_text("precious")
    with pytest.raises(ValueError, match="holds other files"):
        run(workflow(k=1), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_cell_larger_than_memory_is_refused_before_anything_is_written(tmp_path):
    large = ss.experiment(other, memory=lambda k: 8 * k**2)
    with pytest.raises(ValueError, match=r"needs about 800,000\.0 GB"):
        run(workflow(large, k=[1, 10**7]), tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_plan_writes_nothing_and_leaves_out_finished_cells(tmp_path):
    estimate = ss.plan(workflow(k=[1, 2, 9], trials=100), tmp_path)
    assert (estimate.cells, estimate.cells_to_do, estimate.store_bytes) == (300, 200, 300 * 29)
    assert not contents(tmp_path)
    run(workflow(k=[1, 2, 9], trials=10), tmp_path)
    assert ss.plan(workflow(k=[1, 2, 9], trials=100), tmp_path).cells_to_do == 180
