"""Small experiments and checks shared by the tests of the pipeline."""

from pathlib import Path
from typing import Literal

import sparsesweep as ss


@ss.experiment(shared=["algorithm"], check=lambda k, n: f"k = {k} exceeds n" if k > n else None)
def coin(rng, k: int, n: int = 8, p: float = 0.5, algorithm: Literal["fair", "bent"] = "fair"):
    x = rng.random()
    return {"x": x, "success": x < p + 0.2 * (algorithm == "bent")}


def workflow(experiment=coin, trials=4, **parameters):
    return {"experiment": experiment, "trials": trials, "parameters": parameters}


def run(workflow, store, workers=1, **options):
    return ss.run(workflow, store, workers=workers, progress=False, **options)


def assert_same_outcomes(first, second):
    import xarray as xr  # workers import this module for `coin`, and need none

    xr.testing.assert_equal(first.drop_vars("seconds"), second.drop_vars("seconds"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
