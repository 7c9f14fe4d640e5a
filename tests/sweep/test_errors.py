"""A trial that goes wrong costs its own cell and no other."""

import os

import numpy as np
import pytest
from light_trials import batched, single
from sweep_helpers import run, workflow

import sparsesweep as ss
from sparsesweep.sweep.status import list_errors


@pytest.mark.parametrize("experiment", [single, batched])
@pytest.mark.parametrize(
    ("fault", "limits", "message"),
    [
        ("raise", {}, "ZeroDivisionError: no luck (in misbehave"),
        ("crash", {}, "crashed its process (Segmentation fault"),
        ("exit", {}, "exit status 3"),
        ("hang", {"timeout": 1}, "longer than the timeout, 1 s"),
        ("eat", {"memory": "300 MB"}, "more memory than the limit, 0.3 GB"),
    ],
)
def test_only_the_guilty_cell_is_an_error(tmp_path, experiment, fault, limits, message):
    settings = {"block": {"k": 3, "trial": 3}, **limits}
    with pytest.warns(UserWarning, match="k=2 trial=1"):
        results = run(workflow(experiment, 3, k=[1, 2, 3], fault=fault) | settings, tmp_path)
    np.testing.assert_array_equal(results.value, [[1, 2, 3], [2, np.nan, 4], [3, 4, 5]])
    ((cell, text),) = list_errors(tmp_path)
    assert cell == {"k": 2, "trial": 1}
    assert message in text


def test_a_rerun_retries_errors_but_not_failed_recoveries(tmp_path, monkeypatch):
    def flaky(draws):
        if draws.trial == 1 and "FLAKY" in os.environ:
            raise OSError("not now")
        return False

    monkeypatch.setenv("FLAKY", "1")
    with pytest.warns(UserWarning, match="not now"):
        first = run(workflow(flaky, 3), tmp_path)
    monkeypatch.delenv("FLAKY")
    second = run(workflow(flaky, 3), tmp_path)
    assert first.status.values.tolist() == [1, 2, 1]
    assert second.success.values.tolist() == [0, 0, 0]
    np.testing.assert_array_equal(first.seconds[[0, 2]], second.seconds[[0, 2]])
    assert list_errors(tmp_path) == []


def test_a_result_that_cannot_be_stored_is_an_error_of_its_cell(tmp_path):
    def odd(draws, k: int = 0):
        if draws.trial == 7:
            raise ss.NotApplicable("seven")
        return [{"x": 1}, {"x": b"1"}, {"k": 1}, {"x": "text"}, {"x": [1, 2]}, None, {"x": 2}][
            draws.trial
        ]

    with pytest.warns(UserWarning, match="5 cells"):
        results = run(workflow(odd, 8) | {"block": {"trial": 8}}, tmp_path)
    assert results.status.values.tolist() == [1, 2, 2, 2, 2, 2, 1, 3]
