import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from sweep_helpers import assert_same_outcomes, contents, workflow
from typer.testing import CliRunner

import sparsesweep as ss
from sparsesweep.cli.commands import app
from sweepstore.backend import LocalBackend
from sweepstore.blocks import reopen_cells
from sweepstore.plans import read_layout

SOURCE = """
def trial(rng, algorithm: str, k: int):
    x = rng.random()
    return {"x": x + {"omp": 100, "l1": 0}[algorithm]}
"""
GRID = {"algorithm": ["l1", "omp"], "k": [1, 2]}


def defined(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace["trial"]


def test_the_refusal_gives_the_command_that_reuses(sweep):
    Path("w.toml").write_text(
        'experiment = "phase-transition"\ntrials = 3\n[parameters]\nn = 20\nm = 10\nk = [2, 6]'
    )
    old, before = sweep("old.zarr", "w.toml"), contents("old.zarr")
    with pytest.raises(ValueError, match="n is 20 in the store and swept") as refusal:
        sweep("old.zarr", "w.toml", overrides={"n": [20, 30]})
    command = shlex.split(str(refusal.value).splitlines()[-2])[1:]
    done = CliRunner().invoke(app, [*command, "--no-figures", "--workers", "1"])
    assert "Reused 6 cells; 6 left to compute." in done.stderr
    new = ss.open_results("old-2.zarr")
    np.testing.assert_array_equal(new.seconds.sel(n=20), old.seconds)
    assert (new.status == 1).all()
    assert contents("old.zarr") == before


def test_reuse_matches_values_whatever_gave_them(sweep):
    old = sweep("old", workflow(k=[1, 2, 4], n=[4, 8]))
    asked = workflow(trials=6, n=[8, 16], k={"formula": "n / 4"})
    new = sweep("new", asked, reuse="old")
    np.testing.assert_array_equal(new.seconds.sel(n=8)[:4], old.seconds.sel(k=2, n=8))
    assert_same_outcomes(new, sweep("fresh", asked))
    plain = sweep("plain", workflow(k=[4, 2], n=16), reuse="new")
    np.testing.assert_array_equal(plain.seconds.sel(k=4), new.seconds.sel(n=16)[:4])
    assert_same_outcomes(plain, sweep("fresh-plain", workflow(k=[4, 2], n=16)))
    with pytest.raises(ValueError, match="the seed is 0"):
        sweep("other", asked | {"seed": 1}, reuse="old")


def test_redo_mends_one_algorithm_and_records_the_code_of_each_cell(sweep, capsys, monkeypatch):
    old = sweep("s", workflow(defined(SOURCE), **GRID))
    mended = workflow(defined(SOURCE.replace("100", "0")), **GRID)
    with pytest.raises(ValueError, match="no longer gives its results: at algorithm=omp"):
        sweep("s", mended, redo={"algorithm": "l1"})
    new = ss.run(mended, "s", workers=1, redo={"algorithm": "omp"})
    assert "Redo discards 8 finished cells." in capsys.readouterr().err
    assert new.seconds.sel(algorithm="l1").equals(old.seconds.sel(algorithm="l1"))
    assert new.x.equals(sweep("fresh", mended).x)
    assert new.code_version.mean(["k", "trial"]).values.tolist() == [0, 1]
    assert len(json.loads(new.attrs["code"])) == 2
    assert ss.merge(["s"], "copy").code_version.equals(new.code_version)

    # As if it had been killed with one block to go.
    schema = read_layout(backend := LocalBackend("s")).schema
    last = np.zeros(schema.chunks, bool)
    last[1, 0, 0] = True
    with monkeypatch.context() as killed:
        killed.setattr(LocalBackend, "delete", lambda *_: None)
        new = sweep("s", mended, redo={"algorithm": "omp"})
    reopen_cells(backend, schema, (0, 0, 0), last)
    resumed = sweep("s", mended, redo={"algorithm": ["omp"]})
    assert (resumed.seconds != new.seconds).sum() == 1
    again = sweep("s", mended, redo={"algorithm": "omp", "trial": 0})
    assert (again.seconds != resumed.seconds).sum() == 2


def test_redo_fills_in_an_added_output_and_copies_know_where_it_is_lacking(sweep):
    sweep("s", workflow(defined(SOURCE), **GRID))
    wider = workflow(defined(SOURCE.replace('{"x":', '{"err": 0, "x":')), 8, **GRID)
    sweep("reused", wider, reuse="s", accept_changed_code=True)
    sweep("s", wider, accept_changed_code=True)
    ss.merge(["s"], "merged")
    for store in ("s", "reused", "merged"):
        table = ss.success_probability(store, lambda r: r.err < 0.1)
        assert (table.probability == 1).all()
        assert (table.undecided == 4).all()
    assert (filled := sweep("s", wider, redo={})).err.count() == 32
    assert "code_version" not in filled


@pytest.mark.parametrize(
    ("redo", "message"),
    [
        ({"algoritm": "omp"}, "Did you mean 'algorithm'"),
        ({"k": 3}, "has no k = 3"),
        ("k", "a dict"),
    ],
)
def test_a_mistyped_selection_discards_nothing(sweep, redo, message):
    sweep("s", asked := workflow(k=[1, 2]))
    before = contents("s")
    with pytest.raises(ValueError, match=message):
        sweep("s", asked, redo=redo)
    assert contents("s") == before


def test_an_added_parameter_at_its_default_leaves_the_draws(sweep):
    whole = sweep("whole", workflow(defined(SOURCE), 6, **GRID))
    sweep("s", workflow(defined(SOURCE), **GRID))
    trial = defined(
        SOURCE.replace("k: int", "k: int, scale: float = 1").replace("x +", "scale * x +")
    )
    with pytest.raises(ValueError, match=r"scale is 1\.0 in the store and 2"):
        sweep("s", workflow(trial, 6, scale=2, **GRID), accept_changed_code=True)
    grown = sweep("s", workflow(trial, 6, **GRID), accept_changed_code=True)
    np.testing.assert_array_equal(grown.x, whole.x)
    wider = sweep("wider", workflow(trial, 8, scale=[1, 2], **GRID), reuse="s")
    np.testing.assert_array_equal(wider.seconds.sel(scale=1)[..., :6], grown.seconds)
    assert not ss.replay("wider", trial, algorithm="l1", k=1, scale=1, trial=2).differences


def test_a_built_in_experiment_may_gain_a_parameter(sweep):
    asked = workflow("phase-transition", 2, n=20, m=10, k=[2, 6])
    sweep("s", asked)
    for plan in Path("s/_plan").iterdir():  # as a release without that parameter wrote it
        entries = json.loads(plan.read_text())
        del entries["fixed"]["correlation"], entries["record"]["defaults"]
        plan.write_text(json.dumps(entries))
    shutil.copytree("s", "old")
    assert (sweep("s", asked | {"trials": 3}).status == 1).all()
    assert ss.merge(["old", "s"], "merged").success.count() == 6


def test_a_finished_redo_is_not_taken_for_an_interrupted_one(sweep):
    sweep("s", workflow(k=[1], trials=2))
    sweep("s", workflow(k=[2], trials=4))
    with pytest.warns(UserWarning, match="4 more cells of the store match"):
        first = sweep("s", workflow(k=[1], trials=2), redo={})
    sweep("s", workflow(k=[3], trials=6))
    assert (
        sweep("s", workflow(k=[1, 2, 3], trials=2), redo={}).seconds[:2, :4] != first.seconds
    ).all()


def test_redo_mends_pooled_trials_and_a_merge_tells_mended_from_unmended(sweep):
    for name, seed in (("a", 0), ("b", 1), ("c", 2)):
        sweep(name, workflow("phase-transition", 1, n=12, m=8, k=[2, 4]) | {"seed": seed})
    old = ss.merge(["a", "b"], "ab")
    new = sweep("ab", workflow("phase-transition", 1, n=12, m=8, k=[2, 4]), redo={"k": 2})
    assert (new.seconds != old.seconds).values.tolist() == [[True, True], [False, False]]
    assert ss.merge(["c", "ab"], "all").code_version.values.tolist() == [[0, 1, 1], [0, 0, 0]]
