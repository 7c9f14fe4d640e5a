"""One sweep of trivial cells, by sparsesweep or a peer, on two workers, saved as it goes.

`python -m benchmarks.trivial_sweeps TOOL TRIALS FOLDER` prints the sum of the stored values.
Each tool is imported only when it is chosen, since start-up is timed too.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

VALUES = list(range(10))
WORKERS = 2


def value(a, b, trial):
    return float(a * b + trial)


def trivial(draws, a: int, b: int):
    return {"value": value(a, b, draws.trial)}


def workflow(trials):
    return {"experiment": trivial, "trials": trials, "parameters": {"a": VALUES, "b": VALUES}}


def with_sparsesweep(trials, folder):
    import sparsesweep as ss

    results = ss.run(workflow(trials), f"{folder}/store", workers=WORKERS, progress=False)
    return results.value.sum()


def with_xyzpy(trials, folder):
    import xyzpy

    crop = xyzpy.Runner(value, "value").Crop("crop", parent_dir=folder, batchsize=10_000)
    crop.sow_combos({"a": VALUES, "b": VALUES, "trial": range(trials)}, verbosity=0)
    with ProcessPoolExecutor(WORKERS) as pool:
        crop.grow_missing(executor=pool, verbosity=0)
    return crop.reap().value.sum()


def psweep_cell(cell):
    return {"value": value(cell["a"], cell["b"], cell["trial"])}


def with_psweep(trials, folder):
    import psweep

    axes = {"a": VALUES, "b": VALUES, "trial": range(trials)}
    cells = psweep.pgrid([psweep.plist(name, axis) for name, axis in axes.items()])
    table = psweep.run(psweep_cell, cells, poolsize=WORKERS, tmpsave=True, calc_dir=folder)
    return table["value"].sum()


def with_pipefunc(trials, folder):
    from pipefunc import PipeFunc, Pipeline

    mapspec = "a[i], b[j], trial[t] -> value[i, j, t]"
    pipeline = Pipeline([PipeFunc(value, "value", mapspec=mapspec)])
    inputs = {"a": VALUES, "b": VALUES, "trial": list(range(trials))}
    with ProcessPoolExecutor(WORKERS) as pool:
        results = pipeline.map(inputs, folder, executor=pool, storage="file_array")
    return results["value"].output.sum()


if __name__ == "__main__":
    tool, trials, folder = sys.argv[1:]
    print(float(globals()[f"with_{tool}"](int(trials), folder)))
