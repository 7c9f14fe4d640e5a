"""Parameters, words and file names that do not fit a plain array, and folders that are in use."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from light_trials import NOT_UTF8, WORDS, mixed
from made_up_results import results
from matplotlib.figure import Figure

import sparsesweep as ss


@pytest.fixture(scope="module")
def store(client, tmp_path_factory):
    store = tmp_path_factory.mktemp("mixed") / "s.zarr"
    parameters = {"p": [None, 10, 2, 7], "rule": [NOT_UTF8, None, 0.5, 2]}
    with pytest.warns(match="error"):
        ss.run({"experiment": mixed, "trials": 3, "parameters": parameters}, store, client)
    return store


@pytest.fixture(scope="module", params=["store", "netCDF"])
def data(store, request):
    source = store if request.param == "store" else ss.export(store, store.with_suffix(".nc"))
    return ss.analysis.as_dataset(source).compute()


def test_each_value_of_a_mixed_axis_can_be_selected(data, store):
    for rule in (NOT_UTF8, None, 0.5):
        found = [data["size"].sel(p=p, rule=rule, trial=0) for p in (None, 10, 2)]
        assert found == [-1, 10, 2]
    assert (data.status.sel(rule=2) == 2).all()
    assert xr.open_zarr(store)["size"].sel(p=2).max() == 2


def test_tables_take_a_mixed_axis(data):
    assert ss.success_probability(data).probability.sel(p=2, rule=None) == 1
    assert ss.crossing(data, "p").crossing.sel(rule=None) == 4.5
    assert ss.paired_difference(data, "p", 2, None, output="size").difference.sel(rule=0.5) == 3
    assert ss.paired_difference(data, "rule", None, 2).errors.sel(p=None) == 3
    table = ss.analysis.summary_table(data)
    assert table.p.tolist()[::4] == [2, 7, 10, None]
    assert table.rule.tolist()[:4] == [NOT_UTF8, None, 0.5, 2]


def test_figures_name_the_none(data):
    table = ss.success_probability(data)
    ax = ss.analysis.plot_probability(table, "p", ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "7", "10", "None"]
    assert ax.lines[1].get_label() == "None"
    ax = ss.analysis.plot_heat_map(table.probability, "rule", "p", ax=Figure().subplots())
    assert ax.collections[0].get_array()[:, 0].tolist() == [1, 0, 0, 0]


def test_words_stay_distinct_and_are_exported_as_returned(data, tmp_path):
    for p, word in zip([None, 10, 2, 7], WORDS, strict=True):
        table = ss.success_probability(data.sel(rule=None), lambda r, word=word: r.why == word)
        assert table.probability.sel(p=p) == table.probability.sum() == 1
    assert len(set(data.why.flag_meanings.split())) == len(WORDS)
    table = pd.read_csv(ss.export(data, tmp_path / "a.csv"), dtype=str, keep_default_na=False)
    found = table[table.rule == "None"].groupby("p").why.first().to_dict()
    assert found == {"None": WORDS[0], "10": WORDS[1], "2": WORDS[2], "7": r"caf\udce9.npy"}


def test_the_report_shows_a_file_name_that_is_not_utf8(store, tmp_path):
    page = ss.report(store, tmp_path)[-1].read_text(encoding="utf-8")
    assert r"cannot read caf\udce9.npy" in page
    assert "<td>None</td>" in page


def test_csv_spreads_a_wide_output_in_order(tmp_path):
    data = results(np.ones((3, 6)), k=[1, 2, 3])
    x = np.arange(18 * 64 * 128.0).reshape(3, 6, 64, 128)
    data["x"] = ("k", "trial", "row", "column"), x
    header, *rows = ss.export(data, tmp_path / "a.csv").read_text().splitlines()
    assert header.startswith('k,trial,success,status,"x[0, 0]","x[0, 1]",')
    assert header.endswith(',"x[63, 127]"')
    np.testing.assert_array_equal(np.loadtxt(rows, delimiter=",")[:, 4:], x.reshape(18, -1))


def test_only_our_own_files_are_replaced(tmp_path):
    (tmp_path / "probability.png").write_text("mine")
    (tmp_path / "report.html").symlink_to("nowhere")
    expected = ["probability.2.png", "probability.pdf", "report.2.html"]
    pages = []
    for success in ([1, 0], [1, 1]):
        with pytest.warns(match="is left as it is"):
            paths = ss.report(results(success), tmp_path)
        assert [path.name for path in paths] == expected
        pages.append(paths[-1].read_bytes())
    assert pages[0] != pages[1]
    (tmp_path / "probability.pdf").write_bytes(edited := paths[1].read_bytes() + b"% a note")
    with pytest.warns(match="is left as it is"):
        assert ss.analysis.save_figures(results([1]), tmp_path)[1].name == "probability.2.pdf"
    assert (tmp_path / "probability.pdf").read_bytes() == edited
    assert (tmp_path / "probability.png").read_text() == "mine"
    assert not (tmp_path / "nowhere").exists()


def test_a_file_in_the_folders_place_and_figures_of_one_name(tmp_path):
    (tmp_path / "figures").write_text("mine")
    data = results([0.5, 2]).rename(success="a b")
    with pytest.warns(match="is left as it is"):
        paths = ss.analysis.save_figures(data.assign(a_b=data["a b"] * 2), tmp_path / "figures")
    assert [path.name for path in paths[::2]] == ["mean-a_b.png", "mean-a_b.2.png"]
    assert paths[0].parent.name == "figures.2"
    assert (tmp_path / "figures").read_text() == "mine"
