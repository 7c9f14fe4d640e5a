import math
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import Field
from sweep_helpers import workflow

import sparsesweep as ss
from sparsesweep.sweep.workflow.grid import inspect_grid
from sparsesweep.sweep.workflow.loading import load_workflow
from sparsesweep.sweep.workflow.settings import parse_assignments, shipped_workflows


@ss.experiment(one_of=[("alpha", "inv_alpha")])
def typed(
    rng,
    k: Annotated[int, Field(ge=0)] = 1,
    delta: float = 0.5,
    alpha: Annotated[float, Field(ge=1)] | None = 2,
    inv_alpha: float | None = None,
    matrix: Literal["gaussian"] | np.ndarray = "gaussian",
):
    return 0.0


def load(overrides=None, **parameters):
    return load_workflow(workflow(typed, **parameters), overrides)


@pytest.mark.parametrize(
    ("name", "given", "values"),
    [
        ("k", {"start": 10, "stop": 40, "step": 10}, (10, 20, 30, 40)),
        ("k", {"start": 5, "stop": 0, "step": -2}, (5, 3, 1)),
        ("k", {"start": 1, "stop": 10, "num": 8, "log": True}, (1, 2, 3, 4, 5, 7, 10)),
        ("k", [1, 1.0, np.int64(1), 2], (1, 2)),
        ("k", range(3), (0, 1, 2)),
        ("delta", {"start": 0.1, "stop": 0.4, "step": 0.1}, (0.1, 0.2, 0.3, 0.4)),
        ("delta", {"start": 0, "stop": 1, "num": 4}, (0, 1 / 3, 2 / 3, 1)),
        ("delta", {"start": 1e-3, "stop": 0.1, "num": 3, "log": True}, (0.001, 0.01, 0.1)),
        ("delta", np.arange(1, 4) * 0.1, (0.1, 0.2, 0.3)),
        ("alpha", [math.inf, "inf", "Inf", "∞", math.pi], (math.inf, math.pi)),
        ("matrix", ["Gaussian", "gaussian"], ("gaussian",)),
    ],
)
def test_axis_values(name, given, values):
    assert load(**{name: given}).axes == {name: values}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"delt": 1}, "Did you mean 'delta'"),
        ({"trials": 1, "K": 1}, "Did you mean 'k'"),
        ({"seed": 1}, r"move it above \[parameters\]"),
        ({"k": -1}, "k: -1 is not allowed"),
        ({"k": 1.5}, "k: 1.5 is not allowed"),
        ({"k": "1:10"}, "A range is written"),
        ({"k": True}, "not a number"),
        ({"k": []}, "0 values"),
        ({"k": [[1, 2]]}, "k: "),
        ({"delta": math.nan}, "delta: nan"),
        ({"alpha": 0.5}, "greater than or equal to 1"),
        ({"alpha": 1, "inv_alpha": 1}, "exactly one of"),
        ({"matrix": "gausian"}, "Did you mean 'gaussian'"),
        ({"matrix": ""}, "matrix: the name is empty"),
        ({"matrix": np.array([[np.nan]])}, "NaN"),
        ({"k": {"start": 1, "stop": 9}}, "either step or num"),
        ({"k": {"start": 1, "stop": 9, "steps": 1}}, "Did you mean 'step'"),
        ({"k": {"start": 1, "stop": 9, "step": -1}}, "never leads"),
        ({"k": {"start": 0, "stop": 9, "num": 3, "log": True}}, "zero"),
        ({"k": {"start": 1, "stop": 10**12, "step": 1}}, "1,000,000"),
        ({"k": range(10**12)}, "1,000,000"),
        ({"k": range(1000), "delta": range(1000), "trials": 10**6}, "limit is 1,000,000,000"),
        ({"trials": 0}, "trials = 0"),
    ],
)
def test_refusals(parameters, message):
    with pytest.raises(ValueError, match=message):
        load(**parameters)


def test_overrides():
    texts = ["trials=8", "inv_alpha=0,0.5", "k.stop=3", "matrix=[gaussian]", "parameters.delta=1"]
    loaded = load(parse_assignments(texts), alpha=[1, 2], k={"start": 1, "stop": 9, "step": 1})
    assert loaded.axes == {"k": (1, 2, 3), "inv_alpha": (0, 0.5), "matrix": ("gaussian",)}
    assert loaded.fixed == {"delta": 1, "alpha": None}
    assert loaded.settings.trials == 8


def test_cells_that_are_not_applicable_are_known_beforehand():
    grid = inspect_grid(load_workflow(workflow(k=[2, 9], p=[0.1, 0.2])))
    assert grid.reasons == {"k = 9 exceeds n": 8}
    with pytest.raises(ValueError, match="No cell of the grid is applicable: k = 9 exceeds n"):
        inspect_grid(load_workflow(workflow(k=9)))


def test_file_saved_on_windows(tmp_path):
    path = tmp_path / "copy.toml"
    text = shipped_workflows()["demo"].read_text(encoding="utf-8")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_workflow(path).describe() == load_workflow("demo").describe()
    path.write_text(text, encoding="utf-16")
    with pytest.raises(ValueError, match="save it as UTF-8"):
        load_workflow(path)


@pytest.mark.parametrize("name", shipped_workflows())
def test_shipped_workflows_are_valid(name):
    assert inspect_grid(load_workflow(name)).outputs


@pytest.mark.parametrize("path", [r"data\new.npy", r"data\table", r"C:\Users\phi.npy"])
def test_a_windows_path_between_double_quotes_names_the_backslash(tmp_path, path):
    text = f'experiment = "phase-transition"\ntrials = 1\n[parameters]\nk = 1\nmatrix = "{path}"'
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises((ValueError, FileNotFoundError), match="write / "):
        load_workflow(tmp_path / "a.toml")
