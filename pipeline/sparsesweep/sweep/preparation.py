"""Everything that `run` and `plan` find out before anything is written."""

import json
import math
import os
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.user_code.snapshot import Parcel
from sparsesweep.experiment.user_code.unpacking import IMPORTING
from sparsesweep.sweep import study
from sparsesweep.sweep.scope import Scope
from sparsesweep.sweep.study.adoption import adopt_defaults, adopt_dense_inputs, adopt_store
from sparsesweep.sweep.study.differences import Refusal, can_be_reused
from sparsesweep.sweep.study.record import Intent, merged_layout
from sparsesweep.sweep.study.redo import UNDER_WAY, Redo
from sparsesweep.sweep.study.reuse import check_reuse
from sparsesweep.sweep.worker.calls import Program
from sparsesweep.sweep.worker.system import check_platform
from sparsesweep.sweep.workflow.grid import Grid, inspect_grid
from sparsesweep.sweep.workflow.loading import Workflow, load_workflow
from sparsesweep.sweep.workflow.settings import Source
from sweepstore.backend import Backend
from sweepstore.blocks import Block
from sweepstore.layout import Index, Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import find_layout, read_layout
from sweepstore.trials import Trials
from sweepstore.views.survey import Survey, count_statuses, selected_cells, survey


@dataclass
class Preparation:
    workflow: Workflow
    grid: Grid
    program: Program
    intent: Intent
    redo: Redo | None = None
    redo_marker: bytes | None = None
    reuse: tuple[Backend, Layout] | None = None
    # What `look_at` finds:
    stored: Layout | None = None  # the store's plan as it is
    layout: Layout | None = None  # that plan once extended; None if there is no store yet
    found: Survey = field(default_factory=Survey)  # of the workflow's cells
    discarded: int = 0  # finished cells that `redo` selects
    outside: int = 0  # those that it would select beyond the workflow's grid
    needed: NDArray[np.int64] | None = None  # with a precision, the trials of each point

    @property
    def cells_to_do(self) -> int:
        return self.found.counts[Status.PENDING] + self.found.counts[Status.ERROR]

    def scope(self, layout: Layout) -> Scope:
        return Scope.of(self.workflow.as_layout(), layout, self.grid.applicable, self.needed)

    def extended(self, old: Layout | None, schema: Schema | None = None) -> Layout:
        return merged_layout(
            old, self.workflow, schema or Schema((), self.grid.outputs, {}), self.intent
        )

    def look_at(
        self, backend: Backend | None, stored: Layout | None, in_rounds: bool = True
    ) -> None:
        """Find which cells the store lacks; with a precision, those of the next round."""
        workflow, precision = self.workflow, self.workflow.settings.precision
        self.stored, self.needed = stored, None
        if precision and in_rounds:
            most = workflow.settings.trials
            held = (self._trials_held(layout) for layout in (stored, self.reuse and self.reuse[1]))
            workflow.round_trials = max(study.precision.first_round(most, precision), *held)
            if backend and stored and not (self.redo or self.reuse):
                scope = self.scope(self.extended(stored))
                planned = study.precision.next_round(
                    backend, scope, workflow.experiment, most, precision
                )
                workflow.round_trials, self.needed = planned
        if backend and stored:
            self.layout = self.extended(stored)
            self._survey(backend, stored, self.scope(self.layout))
        else:
            self.found = Survey(Counter({Status.PENDING: math.prod(workflow.shape)}))

    def _trials_held(self, layout: Layout | None) -> int:
        """How many of the workflow's trials, counted from its first, a store has room for."""
        settings = self.workflow.settings
        asked = Trials.of(settings.seed, settings.first_trial, settings.trials)
        return int(np.argmin(np.r_[asked.positions_in(layout.draws) >= 0, False])) if layout else 0

    def _survey(self, backend: Backend, stored: Layout, scope: Scope) -> None:
        layout, selection = scope.layout, scope.selection
        chosen, everywhere = Counter[Status](), Counter[Status]()
        code_changed = layout.record["code"] != stored.record["code"]

        def outdated(index: Index, block: Block) -> NDArray[np.bool_]:
            """Cells that were ruled out and no longer are, and those to be redone."""
            cells: NDArray[np.bool_] = block.status >= Status.NOT_APPLICABLE.value
            if cells.any():
                # Where a trial ruled itself out it took time, and it would do so again.
                cells &= (scope.ruled_out(index) == 0) & (
                    code_changed | np.isnan(block.arrays["seconds"])
                )
            if self.redo:
                again = self.redo.cells(layout, index)
                everywhere.update(count_statuses(block.status[again]))
                again &= selected_cells(layout.schema, index, selection)
                chosen.update(count_statuses(block.status[again]))
                cells |= again & (block.status != Status.PENDING.value)
            return cells

        self.found = survey(backend, layout, selection, outdated)
        self.discarded = chosen[Status.DONE]
        self.outside = everywhere[Status.DONE] - self.discarded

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


def prepare(
    source: Source,
    overrides: Mapping[str, Any] | None,
    backend: Backend | None,
    accept_changed_code: bool,
    redo: Mapping[str, Any] | None = None,
    reuse: Backend | None = None,
    in_rounds: bool = True,
) -> Preparation:
    check_platform()
    if IMPORTING in os.environ:
        raise ValueError(
            "A module that the experiment imports starts a sweep at its top level. "
            'Put that under `if __name__ == "__main__":`.'
        )
    workflow = load_workflow(source, overrides)
    if stored := find_layout(backend) if backend else None:
        adopt_store(workflow, stored)
    if redo is not None and not stored:
        raise ValueError("There is no store yet, and so nothing to redo.")
    if redo is not None and reuse:
        raise ValueError("Give either redo or reuse: the other store may hold the same fault.")
    if old := reuse and read_layout(reuse):
        check_reuse(reuse, old, stored, workflow, accept_changed_code)
        adopt_defaults(workflow, stored or old)
        adopt_dense_inputs(workflow, stored or old)
    # The code is taken before any hook runs and fills a cache.
    code = workflow.code.parcel() if workflow.code else workflow.experiment.name
    prepared = Preparation(
        workflow, inspect_grid(workflow), make_program(workflow, code), Intent(accept_changed_code)
    )
    prepared.reuse = (reuse, old) if reuse and old else None
    if redo is not None and backend and stored:
        if not workflow.settings.precision:
            workflow.all_trials = stored.draws.including(workflow.draws)
        selected = Redo(redo, workflow)
        prepared.redo_marker = selected.marker(workflow)
        # If it was cut short, the finished cells of its selection are new ones.
        if backend.get(UNDER_WAY) == prepared.redo_marker:
            prepared.look_at(backend, stored, in_rounds)
            if prepared.found.counts[Status.PENDING]:
                return prepared
        # Naming the cells that no longer hold says that the others do.
        prepared.redo, prepared.intent = selected, Intent(accept_changed_code=True, renew=True)
    try:
        prepared.look_at(backend, stored, in_rounds)
    except Refusal as refusal:
        if not (backend and stored and can_be_reused(stored, workflow)):
            raise
        heading, differences, _ = refusal.args
        raise Refusal(heading, differences, _reuse_advice(source, overrides, backend.url)) from None
    return prepared


def _reuse_advice(source: Source, overrides: Mapping[str, Any] | None, url: str) -> str:
    new = f"{url.removesuffix('.zarr')}-2.zarr"
    words = ["sparsesweep", "run", "WORKFLOW" if isinstance(source, Mapping) else str(source)]
    for key, value in (overrides or {}).items():
        if isinstance(value, Mapping):
            entries = (f"{k} = {json.dumps(v, default=float)}" for k, v in value.items())
            value = "{" + ", ".join(entries) + "}"
        words += ["--set", f"{key}={value}"]
    return (
        "A new store can take over its finished cells:\n"
        f"  {shlex.join([*words, '--store', new, '--reuse', url])}\n"
        f"or ss.run(workflow, {new!r}, reuse={url!r})."
    )


def make_program(workflow: Workflow, code: str | Parcel) -> Program:
    experiment = workflow.experiment
    return Program(
        experiment=code,
        version=experiment.version,
        batched=bool(experiment.batch),
        declares_outputs=experiment.outputs is not None,
        fixed=workflow.fixed,
        added=workflow.added,
        inputs={
            (name, value): workflow.inputs[value]
            for name, parameter in workflow.parameters.items()
            if parameter.takes_array
            for value in workflow.values(name)
            if isinstance(value, str) and value in workflow.inputs
        },
        sparse_types={name: p.sparse_type for name, p in workflow.parameters.items()},
        timeout=workflow.settings.timeout,
    )


def local_memory() -> float:
    """What the trials on this machine may use together."""
    from distributed.system import MEMORY_LIMIT  # it knows of container limits

    return 0.9 * MEMORY_LIMIT
