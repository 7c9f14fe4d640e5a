import importlib
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sparsesweep as ss

MARKUP = "<script>document.title='ran'</script>"
FORMULA = "=1+1"


@pytest.fixture(scope="module")
def results(client, tmp_path_factory):
    def mine(rng: np.random.Generator, size: int, label: str):
        if size == 3 and label == FORMULA:
            raise RuntimeError(label + "<img src=x>")
        kind = "very small" if size < 2 else "=large"
        return {"success": size < 2, "value": size / 2, "pair": np.r_[size, -size], "kind": kind}

    parameters = {"size": [1, 2, 3], "label": [MARKUP, FORMULA]}
    workflow = {"experiment": mine, "trials": 2, "parameters": parameters}
    store = tmp_path_factory.mktemp("report") / "mine.zarr"
    with pytest.warns(match="error"):
        return ss.run(workflow, store, client=client)


def test_csv_has_a_row_a_cell_and_no_formulas(results, tmp_path, monkeypatch):
    whole = ss.export(results, tmp_path / "all.csv")
    table = pd.read_csv(whole)
    assert len(table) == 12
    assert set(table.label) == {MARKUP, f"'{FORMULA}"}
    done = table[table.status == 1]
    assert done["pair[1]"].tolist() == (-done["size"]).tolist() == (-2 * done.value).tolist()
    assert done.groupby("size").kind.first().tolist() == ["very small", "'=large", "'=large"]
    monkeypatch.setattr(importlib.import_module("sparsesweep.analysis.export"), "_ROWS_AT_ONCE", 3)
    assert ss.export(results.chunk(), tmp_path / "pieces.csv").read_text() == whole.read_text()


def test_netcdf_keeps_everything(results, tmp_path):
    for number, dataset in enumerate([results, results.chunk(), ss.success_probability(results)]):
        with xr.open_dataset(ss.export(dataset, tmp_path / f"{number}.nc")) as read:
            xr.testing.assert_equal(read, dataset)
            assert read.attrs["workflow"] == results.attrs["workflow"]
    with pytest.raises(ValueError, match=r"\.csv or \.nc"):
        ss.export(results, tmp_path / "a.xlsx")


def test_the_page_is_complete_and_keeps_text_as_text(results, tmp_path):
    *figures, path = ss.report(results, tmp_path)
    page = path.read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("<img") == len(figures) / 2 == 2
    assert "<script" not in page
    for expected in (
        "10 done",
        "2 error",
        "=1+1&lt;img src=x&gt;",
        "size = [1, 2, 3]",
        np.__version__,
    ):
        assert expected in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_in_a_browser(results, tmp_path):
    page = ss.report(results, tmp_path)[-1]
    options = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *options, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert "<title>mine · sparsesweep</title>" in shown
    assert "<td>&lt;script&gt;" in shown


def test_a_criterion_may_compare_an_output_with_its_word_or_its_code(results):
    code = results.kind.flag_meanings.split().index("very_small")
    for data in (results, results.chunk()):
        for criterion in (
            lambda r: r.kind == "very small",
            lambda r: r.kind != "=large",
            lambda r: r.kind.isin(["very small", "tiny"]),
            lambda r: r.kind == code,
            data.kind == code,
        ):
            table = ss.success_probability(data, criterion).sel(label=MARKUP)
            assert table.probability.values.tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="pass a function"):
        ss.success_probability(results, results.kind == "very small")


def test_export_spares_the_input_matrix(results, tmp_path):
    (tmp_path / "phi.csv").write_text("1,2,3")
    with pytest.raises(ValueError, match="input matrix"):
        ss.export(results.assign_attrs(inputs='{"data/phi.csv": ""}'), tmp_path / "phi.csv")
    assert (tmp_path / "phi.csv").read_text() == "1,2,3"


def test_drawing_the_wrong_kind_of_data_says_what_is_expected(results, tmp_path):
    for wrong in (results, ss.success_probability(results).probability):
        with pytest.raises(ValueError, match="success_probability returns"):
            ss.analysis.plot_probability(wrong, "size")
    with pytest.raises(ValueError, match="results of a sweep"):
        ss.analysis.save_figures(ss.crossing(results, "size"), tmp_path)
