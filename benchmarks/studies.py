"""Studies that grow: merging, and adaptive trials against a uniform sweep."""

import itertools
import tempfile
import time

import numpy as np

import sparsesweep as ss
from sparsesweep.analysis.statistics.intervals import clopper_pearson

from .scale import CELLS_PER_TRIAL, command
from .timing import heading, row
from .trivial_sweeps import arithmetic, workflow

SPARSESWEEP = ("-c", "from sparsesweep.cli import main; main()")
PRECISION = 0.02


def merging():
    heading("Merging two halves, through the command line", "cells", "s", "peak MB")
    for cells in (10**6, 10**7):
        with tempfile.TemporaryDirectory() as folder:
            half = cells // CELLS_PER_TRIAL // 2
            stores = [f"{folder}/{first}" for first in (0, half)]
            for first, store in zip((0, half), stores, strict=True):
                ss.run(workflow(arithmetic, half) | {"first_trial": first}, store, progress=False)
            output, *cost = command(*SPARSESWEEP, "merge", *stores, "--into", f"{folder}/both")
            assert f"{cells:,} done" in output
            row(f"{cells:,}", *cost)


def adaptive_trials():
    """The uniform sweep has the fewest trials that give the precision at a probability of ½."""
    widths = ((n, np.diff(clopper_pearson(n / 2, n / 2, 0, 0.025))) for n in itertools.count(1))
    uniform = next(n for n, width in widths if width <= 2 * PRECISION)
    parameters = {"n": 100, "m": 80, "k": list(range(1, 81)), "alpha": 2}
    sweep = {"experiment": "support-stability", "parameters": parameters}
    title = f"support-stability, 80×100, k = 1 to 80, to ±{PRECISION}, on two workers"
    heading(title, "trials", "cells", "s", "widest half-width")
    ss.recovery.warm_up()
    for name, settings in (
        ("uniform", {"trials": uniform}),
        ("adaptive", {"trials": 5000, "precision": PRECISION}),
    ):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            table = ss.success_probability(ss.run(sweep | settings, folder, progress=False))
            seconds, widest = time.perf_counter() - start, (table.upper - table.lower).max() / 2
            row(name, f"{int(table.trials.sum()):,}", seconds, float(widest))


def main():
    merging()
    adaptive_trials()
