"""What a run would cost, found without writing anything."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sparsesweep.sweep.display import count_of, duration
from sparsesweep.sweep.preparation import local_memory, prepare
from sparsesweep.sweep.sizing import choose_chunks, time_cells
from sparsesweep.sweep.worker.sandbox import close_sandboxes
from sparsesweep.sweep.workflow.settings import Source
from sweepstore.backend import open_backend
from sweepstore.layout import Schema
from sweepstore.output import Status

TIMING_SECONDS = 4.0
START_UP_SECONDS = 3.0


@dataclass(frozen=True)
class Plan:
    """What a run would cost. Printing it gives a summary."""

    shape: Mapping[str, int]
    block: Mapping[str, int]
    cells_to_do: int
    not_applicable: Counter[str]
    store_bytes: int  # before compression
    worker_bytes: int
    workers: int
    seconds: float  # on `workers` cores like this machine's; inf if no timed cell ended
    timed_cells: int
    errors: tuple[str, ...]  # met while timing
    precision: float | None  # with one, all these figures are upper bounds

    @property
    def cells(self) -> int:
        return math.prod(self.shape.values())

    def __str__(self) -> str:
        def product(sizes: Mapping[str, int]) -> str:
            return " × ".join(f"{size:,} {dim}" for dim, size in sizes.items())

        time = (
            f"about {duration(self.seconds)}" if self.seconds < math.inf else "over a minute a cell"
        )
        lines = {
            "Grid": f"{product(self.shape)} = {count_of(self.cells, 'cell')}",
            "To compute": f"{self.cells_to_do:,} ({self.not_applicable.total():,} not applicable)",
            "Block": product(self.block),
            "Store": f"{self.store_bytes / 1e6:,.1f} MB before compression",
            "Memory": f"about {self.worker_bytes / 1e6:,.0f} MB a worker",
            "Time": f"{time} on {count_of(self.workers, 'worker')}, "
            f"from {count_of(self.timed_cells, 'timed cell')}",
        }
        if not self.cells_to_do:
            del lines["Memory"], lines["Time"]
        if self.precision:
            lines["Precision"] = f"points stop at ±{self.precision:g}, so these are upper bounds"
        if self.errors:
            lines["Errors"] = f"{len(self.errors):,} while timing, such as {self.errors[0]}"
        return "\n".join(f"{label:<12}{text}" for label, text in lines.items())


def plan(
    workflow: Source,
    store: str | os.PathLike[str] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    accept_changed_code: bool = False,
) -> Plan:
    """Estimate the cells, bytes and time that `run` needs, from a few seconds of timed cells.

    With `store`, the cells that it holds are left out. `workers` may be the size of any cluster.

    >>> ss.plan("demo", overrides={"trials": 1, "k": [2, 4]}).shape["k"]
    2
    """
    backend = None if store is None else open_backend(store)
    prepared = prepare(workflow, overrides, backend, accept_changed_code, in_rounds=False)
    loaded, grid, program = prepared.workflow, prepared.grid, prepared.program
    if workers is not None and workers < 1:
        raise ValueError(f"The number of workers must be at least 1, not {workers}.")
    prepared.check_memory(local_memory())
    workers = workers or prepared.local_workers(None)
    unmarked = max(grid.reasons.total() - prepared.found.counts[Status.NOT_APPLICABLE], 0)
    to_do = prepared.cells_to_do - unmarked
    try:
        budget = TIMING_SECONDS if to_do else 0
        sample = time_cells(loaded, grid, program, budget, loaded.settings.memory or local_memory())
    finally:
        close_sandboxes(program)
    schema = Schema(choose_chunks(loaded, sample), sample.outputs, {})
    schema = prepared.layout.schema if prepared.layout else schema
    dims, cells = (*loaded.axes, "trial"), math.prod(loaded.shape)
    blocks = math.prod(math.ceil(n / c) for n, c in zip(loaded.shape, schema.chunks, strict=True))
    busy = min(workers, max(1, math.ceil(blocks * to_do / cells)))
    return Plan(
        shape=dict(zip(dims, loaded.shape, strict=True)),
        block=dict(zip(dims, schema.chunks, strict=True)),
        cells_to_do=to_do,
        not_applicable=grid.reasons,
        store_bytes=cells * schema.bytes_per_cell + loaded.arrays.nbytes,
        worker_bytes=int(max(sample.memory, grid.memory)),
        workers=workers,
        seconds=START_UP_SECONDS + to_do * sample.seconds / busy if to_do else 0.0,
        timed_cells=sample.cells,
        errors=tuple(sample.errors),
        precision=loaded.settings.precision,
    )
