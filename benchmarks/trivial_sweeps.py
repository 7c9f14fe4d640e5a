"""One sweep of trivial cells, by sparsesweep or a peer, on two workers, saved as it goes.

`python -m benchmarks.trivial_sweeps TOOL CELL TRIALS FOLDER` prints the sum of the stored values.
Each tool is imported only when it is chosen, since start-up is timed too.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

VALUES = list(range(10))
WORKERS = 2


def arithmetic(a, b, trial):
    return float(a * b + trial)


def seeded(a, b, trial):
    """The least that a Monte Carlo cell does: one draw from a stream of its own."""
    return a * b + np.random.default_rng([a, b, trial]).random()


def our_arithmetic(draws, a: int, b: int):
    return {"value": float(a * b + draws.trial)}


def our_seeded(rng, a: int, b: int):
    return {"value": a * b + rng.random()}


def workflow(cell, trials):
    experiment = {arithmetic: our_arithmetic, seeded: our_seeded}[cell]
    return {"experiment": experiment, "trials": trials, "parameters": {"a": VALUES, "b": VALUES}}


def with_sparsesweep(cell, trials, folder):
    import sparsesweep as ss

    results = ss.run(workflow(cell, trials), f"{folder}/store", workers=WORKERS, progress=False)
    return results.value.sum()


def with_xyzpy(cell, trials, folder):
    import xyzpy

    crop = xyzpy.Runner(cell, "value").Crop("crop", parent_dir=folder, batchsize=10_000)
    crop.sow_combos({"a": VALUES, "b": VALUES, "trial": range(trials)}, verbosity=0)
    with ProcessPoolExecutor(WORKERS) as pool:
        crop.grow_missing(executor=pool, verbosity=0)
    return crop.reap().value.sum()


def psweep_cell(cell, point):
    return {"value": cell(point["a"], point["b"], point["trial"])}


def with_psweep(cell, trials, folder):
    import psweep

    axes = {"a": VALUES, "b": VALUES, "trial": range(trials)}
    points = psweep.pgrid([psweep.plist(name, axis) for name, axis in axes.items()])
    table = psweep.run(
        partial(psweep_cell, cell), points, poolsize=WORKERS, tmpsave=True, calc_dir=folder
    )
    return table["value"].sum()


def with_pipefunc(cell, trials, folder):
    from pipefunc import PipeFunc, Pipeline

    mapspec = "a[i], b[j], trial[t] -> value[i, j, t]"
    pipeline = Pipeline([PipeFunc(cell, "value", mapspec=mapspec)])
    inputs = {"a": VALUES, "b": VALUES, "trial": list(range(trials))}
    with ProcessPoolExecutor(WORKERS) as pool:
        results = pipeline.map(inputs, folder, executor=pool, storage="file_array")
    return results["value"].output.sum()


if __name__ == "__main__":
    tool, cell, trials, folder = sys.argv[1:]
    print(float(globals()[f"with_{tool}"](globals()[cell], int(trials), folder)))
