"""An output that a change of code adds or removes is unknown in the cells of the other code."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import sparsesweep as ss
from sweepstore.backend import LocalBackend
from sweepstore.blocks import Block, commit_block
from sweepstore.layout import Layout, Schema
from sweepstore.output import Output
from sweepstore.plans import update_layout
from sweepstore.views import dataset

NAN = np.nan


def write(store, values, trials, **record):
    """One run, which finishes the given {trial: outputs}. Its record says what code it had."""
    backend, record = LocalBackend(store), record | {"experiment": "mine"}
    outputs = {name: Output() for cell in values.values() for name in cell}

    def plan(old):
        old = old or Layout({}, trials, Schema((3,), {}, {}), {}, {})
        declared = outputs if record.get("built_in") else {}
        return replace(old, trials=trials, schema=old.schema.including(declared), record=record)

    update_layout(backend, plan)
    schema = update_layout(
        backend, lambda old: replace(old, schema=old.schema.including(outputs))
    ).schema
    for trial, cell in values.items():
        block = Block.empty(schema)
        block.status[trial % 3] = 1
        for name, value in cell.items():
            block.arrays[name][trial % 3] = value
        commit_block(backend, schema, (trial // 3,), block, {})


def counts(data, criterion=lambda r: r.err < 0.1):
    table = ss.success_probability(data, criterion)
    return int(table.successes), int(table.trials - table.successes), int(table.undecided)


@pytest.fixture(params=[False, True], ids=["in memory", "lazy"])
def store(request, tmp_path, monkeypatch):
    if request.param:
        monkeypatch.setattr(dataset, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(dataset, "LAZY_CHUNK_BYTES", 0)
    return tmp_path / "s"


@pytest.fixture(scope="module")
def grown(client, tmp_path_factory):
    """50 trials of x, then 50 of x and err."""
    folder = tmp_path_factory.mktemp("grown")
    for trials, more in [(50, ""), (100, ", 'err': 0.0")]:
        source = f"def mine(rng, k: int):\n    return {{'x': rng.random(){more}}}\n"
        (folder / "mine.py").write_text(source)
        workflow = {"experiment": f"{folder}/mine.py:mine", "parameters": {"k": [2, 1]}}
        data = ss.run(workflow | {"trials": trials}, folder / "s", client, accept_changed_code=True)
    return data


def test_an_added_output_is_undecided_in_older_cells(grown, tmp_path):
    exported = ss.export(grown, tmp_path / "a.nc")
    for data in (
        grown,
        grown.chunk(trial=30),
        grown.sortby("trial", ascending=False),
        grown[["status", "x", "err"]],
        ss.analysis.as_dataset(exported),
        xr.load_dataset(exported),
    ):
        data = data.sel(k=1)
        data = data.assign(small=data.err < 0.1)
        for criterion in (
            lambda r: r.err < 0.1,
            lambda r: (r.x < 2) & ~(r["err"] > 0.1),
            lambda r: r.small,
            lambda _, data=data: data.err < 0.1,
            data.err < 0.1,
            (data.x < 2) & (data.err < 0.1),
            np.logical_and(data.x < 2, data.err < 0.1),
            data.x.where(data.err < 0.1) < 2,
            "small",
        ):
            assert counts(data, criterion) == (50, 0, 50)
        assert counts(data, "err") == (0, 50, 50)
        assert counts(data, lambda r: r.x < 2) == counts(data, data.x < 2) == (100, 0, 0)
        assert counts(data, data.x > 0.5) == counts(data, lambda r: r.x > 0.5)
        assert counts(data.isel(trial=np.argsort(data.trial.values)[40:60])) == (10, 0, 10)


def test_the_other_tables_count_the_cells_without_it(grown, tmp_path):
    assert ss.paired_difference(grown, "k", 1, 2, output="err").undecided == 50
    assert ss.paired_difference(grown, "k", 1, 2, output="x").pairs == 100
    assert ss.paired_difference(grown, "k", 1, 2, grown.err < 1).undecided == 50
    assert ss.crossing(grown, "k", success=lambda r: r.err < r.k - 1).undecided == 100
    assert ss.analysis.output_means(grown).undecided.values.tolist() == [50, 50]
    assert "without err" in ss.report(grown, tmp_path)[-1].read_text(encoding="utf-8")
    assert pd.read_csv(ss.export(grown, tmp_path / "a.csv"))["_lacks_err"].sum() == 100


def test_a_nan_that_is_meant_stays_a_failure(store):
    write(store, {0: {"x": 1}}, 2, code=["a"])
    write(store, {1: {"x": 1, "err": 0}, 2: {"x": 1}}, 3, code=["a"])  # err turns up late
    write(store, {3: {"x": 1, "err": 0}, 4: {"x": 1, "err": NAN}}, 5, code=["a", "b"])
    assert counts(store) == (2, 3, 0)


def test_a_store_that_was_half_finished_at_the_change(store):
    write(store, {0: {"x": 1}, 4: {"x": 1}}, 6, code=["a"])
    later = {1: 0, 2: NAN, 3: 0, 5: 1, 6: NAN}
    write(store, {t: {"x": 1, "err": err} for t, err in later.items()}, 7, code=["a", "b"])
    assert counts(store) == (2, 3, 2)
    shutil.rmtree(store / "_finished")  # from the plans alone, trial 2 might be an old one
    assert counts(store) == (2, 2, 3)


@pytest.mark.parametrize("noted", [True, False])
@pytest.mark.parametrize(("trials", "instead"), [(3, {}), (6, {"error": 0})])
def test_a_removed_output_is_undecided_in_newer_cells(store, noted, trials, instead):
    write(store, {t: {"x": 1, "err": e} for t, e in enumerate([0, NAN, 0])}, trials, code=["a"])
    write(store, {t: {"x": 1} | instead for t in (3, 4, 5)}, 6, code=["a", "b"])
    if not noted:
        shutil.rmtree(store / "_finished")
    assert counts(store) == (2, 1, 3)


def test_each_cell_is_judged_by_the_code_that_computed_it(store):
    write(store, {0: {"x": 1}}, 4, code=["a"])
    write(store, {1: {"x": 1, "err": 0}}, 4, code=["a", "b"])
    write(store, {2: {"y y": 1}}, 4, code=["a", "b", "c"])
    write(store, {3: {"x": 1, "err": 0, "y y": 1}}, 4, code=["a", "b", "c", "d"])
    for data in (store, ss.export(store, store.with_suffix(".nc"))):
        assert counts(data) == counts(data, "y y") == (2, 0, 2)
        assert counts(data, "x") == (3, 0, 1)
        assert counts(data, lambda r: r.x * r.err < 1) == (2, 0, 2)


def test_an_upgrade_lets_a_criterion_fall_back(store):
    write(store, {0: {"excess": 0}, 1: {"excess": NAN}}, 2, built_in=1, versions={"numpy": "2"})
    write(store, {2: {"excess": NAN}}, 3, built_in=1, versions={"numpy": "2, 3"})
    write(store, {3: {"excess": 5, "least": 0}}, 4, built_in=1, versions={"numpy": "2, 3"})
    assert counts(store, lambda r: r.get("least", r.excess) <= 0) == (2, 2, 0)
    assert counts(store, lambda r: r.excess <= 0) == (1, 3, 0)
    assert counts(store, lambda r: r.least <= 0) == (1, 0, 3)
