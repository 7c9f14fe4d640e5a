"""pyproject.toml names all that we import, its lower bounds work, and the image's pins fit it."""

import ast
import json
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import xarray as xr
from lab.s3 import MotoServer
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OURS = {"sparsesweep", "sweepstore"}


def declared(*extras):
    lists = [PROJECT["dependencies"], *(PROJECT["optional-dependencies"][name] for name in extras)]
    needs = [Requirement(line) for lines in lists for line in lines]
    return {canonicalize_name(need.name): need.specifier for need in needs if need.name not in OURS}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_all_that_we_import_is_declared():
    providers, needs = packages_distributions(), declared("s3", "compose", "sklearn")
    for folder in ("pipeline", "storage", "docker"):
        for path in (ROOT / folder).rglob("*.py"):
            for module in set(imported(path)) - OURS - sys.stdlib_module_names:
                assert needs.keys() & map(canonicalize_name, providers[module]), (module, path)


def test_every_dependency_is_pinned_in_the_image():
    lines = (ROOT / "docker/constraints.txt").read_text().splitlines()
    pins = [line.split("==") for line in lines if not line.startswith("#")]
    versions = {canonicalize_name(name): version for name, version in pins}
    for name, allowed in declared("s3", "compose").items():
        assert versions[name] in allowed, name


@pytest.mark.slow
def test_the_demo_on_the_lowest_versions(lab, monkeypatch):
    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for folder in ("pipeline", "storage", "workflows"):  # a build writes beside its source
        leftovers = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, f"source/{folder}", ignore=leftovers)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, "source")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    uv, python = (sys.executable, "-m", "uv"), "lowest/bin/python"
    run(*uv, "venv", "--python", sys.executable, "lowest")
    lowest = "--resolution lowest-direct --only-binary :all: -r source/pyproject.toml --extra s3"
    run(*uv, "pip", "install", "--python", python, *lowest.split())
    run(*uv, "pip", "install", "--python", python, "--no-deps", "./source")

    if sys.version_info[:2] == (3, 11):  # a later Python has no wheels of some
        listed = json.loads(run(*uv, "pip", "list", "--python", python, "--format", "json"))
        installed = {package["name"]: Version(package["version"]) for package in listed}
        bounds = {
            name: Version(bound.version)
            for name, allowed in declared("s3").items()
            for bound in allowed
            if bound.operator == ">="
        }
        assert {name: installed[name] for name in declared("s3")} == bounds

    sparsesweep, store = os.path.abspath("lowest/bin/sparsesweep"), "s3://sweeps/noise.zarr"
    run(sparsesweep, "run", "demo", "--store", "demo.zarr")
    run(sparsesweep, "report", "demo.zarr", "--out", "report")
    run(sparsesweep, "export", "demo.zarr", "demo.nc")
    assert any(Path("demo-figures").glob("*.png"))
    assert any(Path("report").glob("*.html"))
    with xr.open_dataset("demo.nc") as exported:
        assert (exported.status == 1).all()
        assert (exported.support_excess.notnull() == (exported.identifiable == 1)).all()

    # Dask only warns when it cannot use bokeh.
    run(python, "-c", "import distributed.dashboard.scheduler")
    MotoServer(lab, monkeypatch)
    run(sparsesweep, "run", "noise.toml", "--store", store, "--set", "pause=0", "--no-figures")
    run(python, "-c", f"import xarray; assert (xarray.open_zarr('{store}').status == 1).all()")
