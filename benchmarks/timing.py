"""Timing and tables shared by the benchmarks."""

import time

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


def heading(title, *columns):
    """Start a Markdown table, so that the output can go into the docs as it is."""
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    texts = [f"{float(f'{cell:.3g}'):g}" if isinstance(cell, float) else cell for cell in cells]
    print("|", " | ".join(map(str, texts)), "|", flush=True)
