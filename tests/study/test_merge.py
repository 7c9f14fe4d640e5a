import contextlib
import json
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from light_trials import case_itself, from_file, scaled_sum, words
from sweep_helpers import assert_same_outcomes, coin, contents, workflow
from typer.testing import CliRunner

import sparsesweep as ss
from sparsesweep.cli.commands import app
from sweepstore.backend import LocalBackend
from sweepstore.trials import Trials


@pytest.mark.parametrize("seed", range(20))
def test_every_draw_has_one_position_and_one_label(seed):
    rng, trials, expected = np.random.default_rng(seed), Trials(), set()
    for its_seed, first, count in rng.integers([0, 0, 1], [2, 20, 9], (6, 3)).tolist():
        trials = trials.including(added := Trials.of(its_seed, first, count))
        expected |= {(its_seed, first + i) for i in range(count)}
        labels, seeds, numbers = trials.at(np.arange(len(trials)))
        assert sorted(zip(seeds, numbers, strict=True)) == sorted(expected)
        assert len(set(labels)) == len(expected)
        assert numbers[added.positions_in(trials)].tolist() == list(range(first, first + count))
        start = int(rng.integers(len(trials)))
        assert (
            trials.part(start, 99).labels[: len(trials) - start].tolist() == labels[start:].tolist()
        )


def test_a_sweep_shared_between_machines_equals_the_whole(sweep):
    sweep("b", workflow(k=[3, 1], trials=4) | {"first_trial": 3, "block": {"k": 2, "trial": 3}})
    sweep("a", workflow(k=[1, 3], trials=4) | {"block": {"trial": 2}})
    assert ss.open_results("b").trial.values.tolist() == [3, 4, 5, 6]
    before = contents("a"), contents("b")
    assert_same_outcomes(ss.merge(["b", "a"], "c"), sweep("whole", workflow(k=[1, 3], trials=7)))
    assert (contents("a"), contents("b")) == before
    assert_same_outcomes(
        sweep("c", workflow(k=[1, 3], trials=9)), sweep("whole", workflow(k=[1, 3], trials=9))
    )


def test_fixed_parameters_become_dimensions_and_seeds_further_trials(sweep):
    a, b = sweep("a", workflow(k=[1, 5], n=4)), sweep("b", workflow(k=5, n=8) | {"seed": 7})
    assert "8 done" in CliRunner().invoke(app, "merge a b --into c").stdout
    merged = ss.open_results("c")
    assert dict(merged.sizes) == {"n": 2, "k": 2, "trial": 8}
    np.testing.assert_array_equal(merged.status.sel(n=4)[:, :4], a.status)
    np.testing.assert_array_equal(merged.x.sel(n=8, k=5)[4:], b.x)
    assert merged.trial_seed.values.tolist() == [0] * 4 + [7] * 4
    assert xr.open_zarr("c").x.trial_number.values.tolist() == [0, 1, 2, 3] * 2
    assert ss.replay("c", coin, n=8, k=5, trial=6)["x"] == b.x[2]
    grown = sweep("c", workflow(k=5, n=8, trials=6))
    assert np.unique(grown.x.sel(n=8, k=5)).size == 10


def test_words_arrays_and_errors_are_copied_by_value(sweep):
    with warnings.catch_warnings(action="ignore"):
        for size in (3, 2):
            sweep(str(size), workflow(words, 2, size=size))
        whole = sweep("whole", workflow(words, 2, size=[2, 3]))
    assert_same_outcomes(merged := ss.merge(["3", "2"], "c"), whole)
    errors = {e["cell"]["size"]: e["message"][:13] for e in json.loads(merged.attrs["errors"])}
    assert errors == {2: "OSError: no 2", 3: "OSError: no 3"}


def test_a_shared_cell_counts_once_and_must_agree(sweep, tmp_path):
    for name, value in zip("abc", "112", strict=True):
        (tmp_path / "value").write_text(value)
        sweep(name, workflow(from_file, 2))
    assert ss.merge(["a", "b", "a"], "ab").x.values.tolist() == [1, 1]
    with pytest.raises(ValueError, match=r"At trial=0, x is 1\.0 in .*a and 2\.0 in .*c"):
        ss.merge(["a", "c"], "ac")
    assert not (tmp_path / "ac").exists()


def test_other_code_other_inputs_and_other_targets_are_refused(sweep):
    sweep("a", workflow(scaled_sum(1), 1, Phi=np.eye(2)))
    sweep("code", workflow(scaled_sum(2), 1, Phi=np.eye(2)))
    sweep("input", workflow(scaled_sum(1), 1, Phi=np.eye(3)))
    for stores, into, message in [
        (["a", "code"], "new", "the code differs"),
        (["a", "input"], "new", "the matrix given as Phi differs"),
        (["a"], "code", "holds another sweep"),
        (["a"], "a/inside", "untouched"),
    ]:
        with pytest.raises(ValueError, match=message):
            ss.merge(stores, into)
    ss.merge(["a"], "new")
    assert ss.replay("new", scaled_sum(1))["value"] == 2


def test_a_merge_cut_short_at_any_write_resumes(sweep, monkeypatch):
    for name, k in (("a", 1), ("b", 2)):
        sweep(name, workflow(k=k, trials=2) | {"block": {"trial": 2}})
    whole, write = ss.merge(["a", "b"], "whole"), LocalBackend._write
    for allowed in range(0, 99, 2):
        writes = iter(range(allowed))

        def until_killed(*arguments, writes=writes, **options):
            if next(writes, None) is None:
                raise KeyboardInterrupt
            return write(*arguments, **options)

        with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(LocalBackend, "_write", until_killed)
            ss.merge(["a", "b"], f"c{allowed}")
            break
        xr.testing.assert_equal(ss.merge(["a", "b"], f"c{allowed}"), whole)
    assert 20 < allowed < 98


def test_a_parameter_may_be_called_case_or_be_left_out(sweep):
    asked = workflow(case_itself, 1, case=[1, 2, 3], m={"formula": "case // 2"})
    sweep("a", asked)
    sweep("b", asked, overrides={"p": 0.5})
    assert ss.merge(["a", "b"], "c").value.values.ravel().tolist() == [1, 2, 3] * 2
    assert sweep("c", asked | {"trials": 2}).value.count() == 9


def test_every_pair_of_stores_must_fit(sweep):
    for name, k in (("a", {"k": [2]}), ("b", {"rho": [0.5]})):
        sweep(name, workflow("phase-transition", 1, n=12, m=8, **k))
    with pytest.raises(ValueError, match="different ones of k and rho"):
        ss.merge(["a", "b"], "c")
    for name, scale in (("one", 1), ("two", 2)):
        np.save("P.npy", scale * np.eye(8, 12))
        sweep(name, workflow("phase-transition", 1, n=12, m=8, k=[2], matrix="P.npy"))
    with pytest.raises(ValueError, match=r"the matrix in P\.npy differs"):
        ss.merge(["a", "one", "two"], "c")


def test_a_store_of_format_1_merges(tmp_path):
    old = Path(__file__).parents[1] / "store" / "format-1-own.zarr"
    xr.testing.assert_equal(ss.merge([old], tmp_path / "new"), ss.open_results(old))


def test_an_unfinished_runs_interval_does_not_depend_on_its_first_trial(sweep):
    lowers = []
    for first in (0, 6):
        asked = workflow(k=1, p=1, trials=20) | {"first_trial": first, "block": {"trial": 10}}
        results = sweep(str(first), asked)
        results["status"] = results.status * (np.arange(20) % 10 < 5)
        lowers.append(ss.success_probability(results).lower.item())
    assert lowers[0] == lowers[1]
