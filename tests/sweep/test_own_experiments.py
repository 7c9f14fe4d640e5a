import dataclasses
import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from sweep_helpers import run, workflow

import sparsesweep as ss
from sparsesweep.experiment.catalogue import find_experiment
from sparsesweep.experiment.user_code.snapshot import Snapshot

SOURCE = """
import numpy as np
SCALE = 2
def helper(x):
    return SCALE * x
def mine(rng):
    return {"x": helper(rng.random()), "in": rng.integers(3) in {1, 2}}
"""


def fingerprint(experiment):
    return Snapshot(experiment).fingerprint


def defined(source):
    """As in a notebook: the function lives in no file."""
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return ss.experiment(namespace["mine"])


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("def mine(rng):", '# A comment.\n\ndef mine(rng):\n    """A docstring."""', True),
        ("SCALE = 2", "SCALE = 2\nUNUSED = 1", True),
        ("SCALE = 2", "SCALE = 3", False),
        ("SCALE = 2", "SCALE = np.full(1, 2)", False),
        ("SCALE * x", "SCALE + x", False),
        ("rng.random()", "rng.normal()", False),
        ("{1, 2}", "{0, 2}", False),
    ],
)
def test_fingerprint(old, new, same):
    changed = defined(SOURCE.replace(old, new))
    assert (fingerprint(defined(SOURCE)) == fingerprint(changed)) is same


@pytest.mark.parametrize(
    "template",
    [
        "class C:\n _s = @\nget = lambda: C._s",
        "class C:\n _g = staticmethod(lambda: @)\nget = lambda: C._g()",
        "class C:\n _g = property(lambda self: @)\nget = lambda: C()._g",
        "class C:\n g = functools.cached_property(lambda self: @)\nget = lambda: C().g",
        "class C:\n s: int\nc = dataclasses.dataclass(slots=True)(C)(@)\nget = lambda: c.s",
        "c = types.SimpleNamespace(s=@, g=lambda: 0)\nget = lambda: c.s",
        "get = functools.singledispatch(lambda x: 0)\nget.register(int, lambda x: @)",
        "get = {0: @}.get",
        "get = functools.partial(max, @)",
        "get = lambda: get.s\nget.s = @",
        "pattern = re.compile('@')\nget = lambda: pattern",
        "table = pandas.DataFrame({'a': [@], 'b': ['x']})\nget = lambda: table",
    ],
)
def test_the_fingerprint_follows_objects(template):
    source = f"import dataclasses, functools, pandas, re, types\n{template}\n"
    source += "def mine(rng):\n return get()"
    first, again, second = (fingerprint(defined(source.replace("@", s))) for s in "112")
    assert first == again != second


def test_a_wrapper_of_a_built_in_experiment_is_the_users():
    built_in = find_experiment("phase-transition")

    def wrapper(value):
        return ss.experiment(functools.wraps(built_in.function)(lambda **given: value))

    assert built_in.built_in
    assert not wrapper(1).built_in
    assert not dataclasses.replace(built_in, version=9).built_in
    assert fingerprint(wrapper(1)) != fingerprint(wrapper(2))


def test_another_numpy_is_refused_unless_accepted_and_both_are_recorded(tmp_path):
    run(workflow(k=1), tmp_path)
    plan = tmp_path / "_plan/0.json"
    plan.write_text(plan.read_text().replace(f'"numpy": "{np.__version__}"', '"numpy": "1.0.0"'))
    with pytest.raises(ValueError, match=r"NumPy was 1\.0\.0"):
        run(workflow(k=1, trials=5), tmp_path)
    for trials, recorded in [(4, "1.0.0"), (5, f"1.0.0, {np.__version__}")]:
        results = run(workflow(k=1, trials=trials), tmp_path, accept_changed_code=True)
        assert json.loads(results.attrs["versions"])["numpy"] == recorded


def test_changed_code_is_refused_unless_accepted(tmp_path):
    run(workflow(defined(SOURCE)), tmp_path)
    changed = workflow(defined(SOURCE.replace("SCALE = 2", "SCALE = -1")), trials=6)
    with pytest.raises(ValueError, match="the code of mine"):
        run(changed, tmp_path)
    run(changed, tmp_path, accept_changed_code=True)
    assert np.sign(run(changed, tmp_path).x).values.tolist() == [1, 1, 1, 1, -1, -1]


def test_script_without_a_main_guard_and_its_helper_module(tmp_path):
    (tmp_path / "helpers.py").write_text("def double(x):\n    return 2 * x\n")
    (tmp_path / "script.py").write_text(
        "import helpers\nimport sparsesweep as ss\n"
        "def mine(draws):\n    print('noise')\n    return helpers.double(draws.trial)\n"
        "print(ss.run({'experiment': mine, 'trials': 3}, 'store').value.values)\n"
    )

    def script():
        command = [sys.executable, "-B", "script.py"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=100)

    assert script().stdout == "[0. 2. 4.]\n"
    (tmp_path / "helpers.py").write_text("def double(x):\n    return 3 * x\n")
    assert "the code of mine" in script().stderr


def test_outputs_may_appear_and_grow(tmp_path):
    def growing(rng, n: int):
        return {"ramp": np.arange(n), "size": ["small", "large"][n > 2]} | (
            {"late": n} if n > 2 else {}
        )

    run(workflow(growing, 1, n=[2]), tmp_path)
    results = run(workflow(growing, 1, n=[2, 5]), tmp_path).isel(trial=0)
    ramps = [[0, 1, np.nan, np.nan, np.nan], [0, 1, 2, 3, 4]]
    np.testing.assert_array_equal(results.ramp, ramps)
    np.testing.assert_array_equal(xr.open_zarr(tmp_path).ramp[:, 0], ramps)
    np.testing.assert_array_equal(results.late, [np.nan, 5])
    assert results["size"].flag_meanings == "large small"
    assert results["size"].values.tolist() == [1, 0]


def test_a_batch_gets_one_trials_pending_cells_in_order(tmp_path):
    class Seen(NamedTuple):
        position: int
        together: int

    @ss.experiment(batch=["k", "alpha"])
    def path(rng, k: list[int], alpha: list[float]):
        for position in range(len(k)):
            yield position, Seen(position, len(k))

    results = run(workflow(path, 2, k=[2, 1], alpha=[3, 1]), tmp_path)
    assert results.position.sel(trial=1).values.tolist() == [[0, 1], [2, 3]]
    results = run(workflow(path, 2, k=[0, 1, 2], alpha=[3, 1]), tmp_path)
    assert results.together.sel(trial=1).values.tolist() == [[2, 2], [4, 4], [4, 4]]


def test_matrix_files(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    folder.mkdir()
    np.save(folder / "a.npy", np.eye(2))
    (folder / "b.csv").write_text("1.0,2.0\n3.0,4.0\n")
    (folder / "total.py").write_text(
        "import numpy as np\ndef total(rng, Phi: np.ndarray):\n    return Phi.sum()\n"
    )
    (folder / "w.toml").write_text(
        'experiment = "total.py:total"\ntrials = 1\n[parameters]\nPhi = ["a.npy", "b.csv"]\n'
    )
    monkeypatch.chdir(tmp_path)
    assert run("study/w.toml", "store").value.sel(Phi="b.csv").item() == 10
    matrices = [np.eye(2, dtype=int), np.ones((3, 3))]  # the first is a.npy again
    results = run("study/w.toml", "store", overrides={"Phi": matrices})
    assert results.value.values.ravel().tolist() == [2, 10, 9]
    assert list(json.loads(results.attrs["input_shapes"]).values()) == [[2, 2], [2, 2], [3, 3]]

    np.save(folder / "a.npy", 2 * np.eye(2))
    with pytest.raises(ValueError, match=r"a\.npy has changed"):
        run("study/w.toml", "store")
    assert ss.replay("store", "study/total.py:total", Phi="a.npy")["value"] == 2


def test_the_example(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples")
    overrides = {"trials": 10, "k": [1, 10, 40]}
    results = run(tmp_path / "examples/own_algorithm.toml", tmp_path / "store", overrides=overrides)
    probability = ss.success_probability(results, lambda r: r.relative_error < 1e-6).probability
    assert probability.sel(k=[1, 40]).values.tolist() == 3 * [[1, 0]]
    middle = probability.sel(k=10, algorithm=["basis-pursuit", "omp", "thresholding"]).values
    assert middle[0] > middle[1] > middle[2]
