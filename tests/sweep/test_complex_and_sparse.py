"""Complex outputs and sparse inputs, from a run to its tables and figures."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from light_trials import number_in_file, spectrum, sum_of_squares
from sweep_helpers import assert_same_outcomes, workflow

import sparsesweep as ss
from sparsesweep.sweep.worker.collector import Collector
from sweepstore.views import dataset

NAN = complex(np.nan, np.nan)


@pytest.fixture(scope="module")
def run(client):
    return functools.partial(ss.run, client=client, progress=False)


@pytest.fixture(scope="module")
def store(run, tmp_path_factory):
    """It holds real cells first, and then grows by complex ones."""
    store = tmp_path_factory.mktemp("spectrum") / "store"
    assert run(workflow(spectrum, 3, k=[4]), store).z.dtype == float
    run(workflow(spectrum, 3, k=[4, -9]), store)
    return store


def assert_parts_close(found, expected):
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(np.array(found)), part(expected), atol=1e-12)


@pytest.mark.parametrize("in_memory_bytes", [0, 2**20])
def test_only_some_cells_are_complex(store, monkeypatch, in_memory_bytes):
    monkeypatch.setattr(dataset, "IN_MEMORY_BYTES", in_memory_bytes)
    results = ss.open_results(store)
    assert set(results.variables) == {"roots", "z", "seconds", "status", "k", "trial"}
    assert results.z.dtype == results.roots.dtype == complex
    assert_parts_close(results.z, [[3j, 1 + 3j, NAN], [2, 3, NAN]])
    assert_parts_close(results.roots.sel(trial=0), [[3j, 0, -3j], [2, -2, NAN]])


def test_awkward_complex_values():
    values = [1.5, complex(1, np.inf), complex(1, np.nan), np.complex64(2j), np.ma.masked, None]
    outcomes = [{"z": value} for value in values] + [{"z": 1.0, "_imag_z": 2.0}]
    outcomes.append({"v": np.ma.array([1j, 2j], mask=[0, 1])})
    rows = Collector({}, False, []).take(((i, o, 0.0) for i, o in enumerate(outcomes)), 1)
    found = [rows.values(row)["z"] for row in range(len(values))]
    assert_parts_close(found, [1.5, complex(1, np.inf), NAN, 2j, NAN, NAN])
    assert_parts_close(rows.values(7)["v"], [1j, NAN])
    assert list(rows.failures) == [6]


def test_replay(store, tmp_path):
    assert not ss.replay(store, spectrum, k=4, trial=1).differences
    cell = ss.replay(store, spectrum, k=-9, trial=1)
    assert not cell.differences
    assert list(cell.stored) == ["roots", "z"]
    assert cell.stored["z"] == cell["z"] == pytest.approx(1 + 3j)
    assert str(cell).count("1+3j") == 2
    cell.save(tmp_path / "cell.npz")
    assert np.load(tmp_path / "cell.npz")["z"] == cell["z"]


def test_exports(store, tmp_path):
    results = ss.open_results(store)
    row = pd.read_csv(ss.export(results, tmp_path / "a.csv")).iloc[1]
    names = ["z.real", "z.imag", "roots.imag[0]", "roots.imag[2]"]
    assert row[names].tolist() == pytest.approx([1, 3, 3, -3])
    with xr.open_dataset(ss.export(results, tmp_path / "a.nc")) as exported:
        xr.testing.assert_equal(exported, results)


def test_statistics_and_figures_show_both_parts_or_refuse(store, tmp_path):
    results = ss.open_results(store)
    table = ss.analysis.summary_table(results, max_outputs=1)
    np.testing.assert_allclose(table[["mean z.real", "mean z.imag"]], [[0.5, 3], [2.5, 0]])
    *figures, page = ss.report(store, tmp_path)
    assert {figure.stem for figure in figures} == {"mean-z_real", "mean-z_imag"}
    assert "mean z.imag" in page.read_text()
    assert ss.paired_difference(results, "k", -9, 4, output="z.imag").difference == pytest.approx(3)
    near = ss.success_probability(results.isel(trial=[0, 1]), lambda r: abs(r.z - 3j) < 0.1)
    assert near.probability.values.tolist() == [0.5, 0]
    for refused in (
        lambda: ss.paired_difference(results, "k", -9, 4, output="z"),
        lambda: ss.success_probability(results, "z"),
        lambda: ss.analysis.quartiles(results.z),
        lambda: ss.analysis.plot_curves(results.z, "k"),
        lambda: ss.analysis.plot_heat_map(results.z, "k", "trial"),
    ):
        with pytest.raises(ValueError, match=r"z is complex.*z\.imag"):
            refused()


@pytest.mark.parametrize(("before", "after"), [("1+2j", "1-2j"), ("1", "1+2j"), ("1+2j", "1")])
def test_a_changed_imaginary_part_is_noticed(run, tmp_path, before, after):
    read = number_in_file(str(tmp_path / "number"))
    (tmp_path / "number").write_text(before)
    run(workflow(read, 1), tmp_path / "store")
    (tmp_path / "number").write_text(after)
    with pytest.raises(ValueError, match=r"no longer gives its results.* z is .*2j"):
        run(workflow(read, 2), tmp_path / "store")
    with pytest.warns(UserWarning, match="Not as stored: z."):
        ss.replay(tmp_path / "store", read, trial=0)
    run(workflow(read, 1), tmp_path / "other")
    with pytest.raises(ValueError, match=r"z is .*2j.* Nothing is merged"):
        ss.merge([tmp_path / "store", tmp_path / "other"], tmp_path / "merged")


def test_cells_from_before_an_output_became_complex_lack_nothing(run, tmp_path):
    for trials, value in enumerate(["2.0", "3j"], start=1):
        (file := tmp_path / f"v{trials}.py").write_text(f"def f():\n    return {value}\n")
        results = run(workflow(f"{file}:f", trials), tmp_path / "s", accept_changed_code=True)
    assert results.value.values.tolist() == [2, 3j]
    assert set(results.coords) == {"trial"}


def test_merge_reuse_and_redo_keep_both_parts(run, store, tmp_path):
    whole = ss.open_results(store)
    run(workflow(spectrum, 3, k=4), tmp_path / "real")
    assert_same_outcomes(ss.merge([tmp_path / "real", store], tmp_path / "merged"), whole)
    sweep = workflow(spectrum, 3, k=[4, -9])
    xr.testing.assert_equal(run(sweep, tmp_path / "again", reuse=store), whole)
    redone = run(sweep, tmp_path / "again", redo={"k": -9})
    assert_same_outcomes(redone[list(whole)], whole)


def test_a_lost_imaginary_part_makes_its_cells_pending(run, tmp_path):
    whole = run(sweep := workflow(spectrum, 2, k=[4, -9]), tmp_path)
    for chunk in (tmp_path / "_imag_z/c").glob("*/*"):
        chunk.unlink()
    assert ss.open_results(tmp_path).status.values.tolist() == [[0, 0], [1, 1]]
    assert_same_outcomes(run(sweep, tmp_path), whole)


def test_a_store_of_a_dense_matrix_grows_with_its_sparse_copy(run, tmp_path):
    A = np.diag([1.0, 2.0])
    run(workflow(sum_of_squares, 1, A=A), tmp_path / "old")
    grown = run(workflow(sum_of_squares, 2, A=sp.csr_array(A)), tmp_path / "old")
    assert_same_outcomes(
        grown, run(workflow(sum_of_squares, 2, A=sp.coo_matrix(A)), tmp_path / "new")
    )
    assert grown.total.values.tolist() == [5, 5]
    assert [file.suffix for file in (tmp_path / "old/_inputs").iterdir()] == [".npy"]
    assert [file.suffix for file in (tmp_path / "new/_inputs").iterdir()] == [".npz"]


def test_a_million_rows_and_columns(run, tmp_path):
    @ss.experiment(check=lambda A: None if A.format == "csc" else "not as annotated")
    def trace(draws, A: sp.csc_array):
        ss.for_replay(A=A)
        return {"trace": A.trace(), "draw": draws.rng("x", A).random(), "format": A.format}

    A = sp.coo_array(([2j, 5, 7], ([0, 999_999, 3], [0, 999_999, 4])), (10**6, 10**6))
    assert ss.plan(workflow(trace, 2, A=A), workers=1).store_bytes < 10**7
    results = run(workflow(trace, 2, A=A), tmp_path / "store")
    assert results.trace.values.tolist() == [5 + 2j] * 2
    assert results["format"].flag_meanings == "csc"
    assert list(json.loads(results.input_shapes).values()) == [[10**6, 10**6]]
    ss.merge([tmp_path / "store"], tmp_path / "copy")
    cell = ss.replay(tmp_path / "copy", trace, trial=1)
    assert not cell.differences
    assert "shape (1000000, 1000000)" in str(cell)
    cell.save(tmp_path / "cell.npz")
    with np.load(tmp_path / "cell.npz") as saved:
        again = sp.coo_array((saved["A.data"], saved["A.coords"]), saved["A.shape"])
    assert (again != A).nnz == (cell["A"] != A).nnz == 0


def test_one_file_for_a_dense_and_a_sparse_parameter(run, tmp_path):
    def both(A: np.ndarray, B: sp.csr_matrix, C: sp.coo_array):
        return " ".join(type(matrix).__name__ for matrix in (A, B, C))

    sp.save_npz(file := tmp_path / "a.npz", sp.eye_array(3))
    results = run(workflow(both, 1, A=file, B=file, C=file), tmp_path / "store")
    assert json.loads(results.value.flag_words) == ["ndarray csr_matrix coo_array"]
