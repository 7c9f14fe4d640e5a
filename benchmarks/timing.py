"""Timing and tables shared by the benchmarks."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits


def timed(function, repeats=1):
    """Return (result, least seconds) over `repeats` calls on one BLAS thread."""
    seconds = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.perf_counter()
            result = function()
            seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def command_line_seconds(workflow, settings, workers):
    """Return the core-seconds of `sparsesweep run`, start-up and figures included."""
    with tempfile.TemporaryDirectory() as folder:
        command = [Path(sys.executable).with_name("sparsesweep"), "run", workflow]
        command += [f"--store={folder}/s.zarr", f"--workers={workers}"]
        command += [f"--set={name}={value}" for name, value in settings.items()]
        return workers * timed(lambda: subprocess.run(command, check=True, capture_output=True))[1]


def heading(title, *columns):
    """Start a Markdown table, so that the output can go into the docs as it is."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    texts = [f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell for cell in cells]
    print("|", " | ".join(map(str, texts)), "|", flush=True)
