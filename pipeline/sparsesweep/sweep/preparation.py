"""Everything that `run` and `plan` find out before anything is written."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.user_code.snapshot import Parcel
from sparsesweep.experiment.user_code.unpacking import IMPORTING
from sparsesweep.sweep.record import adopt_store, merged_layout
from sparsesweep.sweep.worker.calls import Program
from sparsesweep.sweep.workflow.grid import Grid, inspect_grid
from sparsesweep.sweep.workflow.loading import Workflow, load_workflow
from sparsesweep.sweep.workflow.settings import Source
from sweepstore.backend import Backend
from sweepstore.blocks import Block
from sweepstore.layout import Index, Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import find_layout
from sweepstore.survey import Selection, Survey, survey


@dataclass
class Preparation:
    workflow: Workflow
    grid: Grid
    program: Program
    layout: Layout | None  # the store's plan once extended; None if there is no store yet
    found: Survey  # of the workflow's cells
    stored: Layout | None = None  # the store's plan as it was

    @property
    def cells_to_do(self) -> int:
        return self.found.counts[Status.PENDING] + self.found.counts[Status.ERROR]

    def selection(self, layout: Layout) -> Selection:
        """The workflow's cells within the store's grid."""
        return [positions >= 0 for positions in self._positions(layout)]

    def applicable(self, layout: Layout) -> NDArray[np.bool_]:
        """`grid.applicable`, in the order of the store's axes."""
        applicable = self.grid.applicable
        for axis, positions in enumerate(self._positions(layout)[:-1]):
            if applicable.shape[axis] > 1:
                applicable = applicable.take(positions, axis)
        return applicable

    def wrongly_ruled_out(
        self, layout: Layout, code_changed: bool
    ) -> Callable[[Index, Block], NDArray[np.bool_]]:
        """Finds the cells that are stored as not applicable, and that may apply now."""
        applicable = np.broadcast_to(self.applicable(layout), layout.shape)

        def cells(index: Index, block: Block) -> NDArray[np.bool_]:
            ruled_out: NDArray[np.bool_] = block.status == Status.NOT_APPLICABLE.value
            if ruled_out.any():
                part = applicable[layout.schema.region(index, layout.shape)]
                ruled_out[tuple(map(slice, part.shape))] &= part
                # Where the trial itself said so, it took time, and it would say so again.
                ruled_out &= code_changed | np.isnan(block.arrays["seconds"])
            return ruled_out

        return cells

    def check_memory(self, available: float) -> None:
        limit = min(self.workflow.settings.memory or math.inf, available)
        if self.grid.memory > limit:
            raise ValueError(
                f"The largest cell needs about {self.grid.memory / 1e9:,.1f} GB of memory; "
                f"the limit is {limit / 1e9:,.1f} GB."
            )

    def local_workers(self, asked: int | None) -> int:
        """By default one for each core, as far as memory allows."""
        from dask.system import CPU_COUNT

        if asked is not None and not 1 <= asked <= (most := max(64, 8 * CPU_COUNT)):
            raise ValueError(f"The number of workers must be from 1 to {most}, not {asked}.")
        need = max(self.workflow.settings.memory or self.grid.memory, 1)
        workers = asked or max(1, min(CPU_COUNT, int(local_memory() // need)))
        self.check_memory(local_memory() / workers)
        return workers

    def _positions(self, layout: Layout) -> list[NDArray[np.intp]]:
        """Along each dimension of the store, a value's position in the workflow, or -1."""
        positions = []
        for dim, stored in layout.axes.items():
            asked = {value: i for i, value in enumerate(self.workflow.axes[dim])}
            positions.append(np.array([asked.get(value, -1) for value in stored]))
        trials = np.zeros(layout.trials, np.int8)
        trials[self.workflow.settings.trials :] = -1
        return [*positions, trials]


def prepare(
    source: Source,
    overrides: Mapping[str, Any] | None,
    backend: Backend | None,
    accept_changed_code: bool,
) -> Preparation:
    if IMPORTING in os.environ:
        raise ValueError(
            "A module that the experiment imports starts a sweep at its top level. "
            'Put that under `if __name__ == "__main__":`.'
        )
    workflow = load_workflow(source, overrides)
    if stored := backend and find_layout(backend):
        adopt_store(workflow, stored)
    # The code is taken before any hook runs and fills a cache.
    program = make_program(
        workflow, workflow.code.parcel() if workflow.code else workflow.experiment.name
    )
    grid = inspect_grid(workflow)
    prepared = Preparation(workflow, grid, program, None, Survey())
    if backend and stored:
        schema = Schema((), grid.outputs, {})
        prepared.layout = layout = merged_layout(stored, workflow, schema, accept_changed_code)
        outdated = prepared.wrongly_ruled_out(
            layout, layout.record["code"] != stored.record["code"]
        )
        prepared.found = survey(backend, layout, prepared.selection(layout), outdated)
        prepared.stored = stored
    else:
        prepared.found.counts[Status.PENDING] = math.prod(workflow.shape)
    return prepared


def make_program(workflow: Workflow, code: str | Parcel) -> Program:
    experiment = workflow.experiment
    return Program(
        experiment=code,
        version=experiment.version,
        batched=bool(experiment.batch),
        declares_outputs=experiment.outputs is not None,
        seed=workflow.settings.seed,
        fixed=workflow.fixed,
        inputs={
            (name, value): workflow.inputs[value]
            for name, parameter in workflow.parameters.items()
            if parameter.takes_array
            for value in workflow.values(name)
            if isinstance(value, str) and value in workflow.inputs
        },
        timeout=workflow.settings.timeout,
    )


def local_memory() -> float:
    """What the trials on this machine may use together."""
    from distributed.system import MEMORY_LIMIT  # it knows of container limits

    return 0.9 * MEMORY_LIMIT
