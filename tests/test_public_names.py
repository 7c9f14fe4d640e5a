"""What `help()` shows: examples that run, readable signatures and exported types."""

import doctest
import inspect
import re
import subprocess
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest

import sparsesweep as ss

NAMESPACES = (ss, ss.algorithms, ss.analysis, ss.dictionary, ss.models, ss.recovery, ss.theory)
PUBLIC = {
    getattr(space, name)
    for space in NAMESPACES
    for name in space.__all__
    if callable(getattr(space, name))
}
FUNCTIONS = sorted(filter(inspect.isfunction, PUBLIC), key=lambda function: function.__name__)
WITH_EXAMPLE = sorted(
    (item for item in PUBLIC if ">>>" in (item.__doc__ or "")), key=lambda item: item.__name__
)


@pytest.fixture(scope="module")
def folder(client, tmp_path_factory):
    """Holds small.zarr, the store that examples call `results`."""
    folder = tmp_path_factory.mktemp("examples")
    parameters = {"n": 12, "m": 10, "k": [1, 2, 12], "alpha": [1, 2]}
    workflow = {"experiment": "support-stability", "trials": 4, "parameters": parameters}
    ss.run(workflow, folder / "small.zarr", client, progress=False)
    return folder


@pytest.mark.parametrize("item", WITH_EXAMPLE, ids=lambda item: item.__name__)
def test_example_runs(item, folder, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(folder)
    names = {"np": np, "ss": ss, "results": ss.open_results("small.zarr")}
    example = doctest.DocTestParser().get_doctest(item.__doc__, names, item.__name__, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0
    plt.close("all")


def test_each_main_function_has_an_example():
    main = (getattr(ss, name) for name in ss.__all__)
    assert [f.__name__ for f in filter(inspect.isfunction, main) if f not in WITH_EXAMPLE] == []


def test_signatures_do_not_spell_out_array_types():
    spelled_out = re.compile(r"_Supports|numpy\.dtype|xarray\.core")
    assert [f.__name__ for f in FUNCTIONS if spelled_out.search(str(inspect.signature(f)))] == []


def test_returned_types_are_exported():
    for function in FUNCTIONS:
        for name in re.findall(r"\w+", str(inspect.signature(function).return_annotation)):
            kind = function.__globals__.get(name)
            if inspect.isclass(kind) and kind.__module__.startswith(("sparsesweep", "sweepstore")):
                assert kind in PUBLIC, f"{function.__name__} returns {name}"


def test_a_probability_needs_no_kernel_and_no_plotting(folder):
    script = f"""
import sys, sparsesweep as ss
from sparsesweep.experiment.catalogue import find_experiment
ss.success_probability({str(folder / "small.zarr")!r})
for name in "noisy-recovery phase-transition dictionary-recovery dictionary-landscape".split():
    assert find_experiment(name).success
print(sorted({{"numba", "cvxpy", "matplotlib"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
