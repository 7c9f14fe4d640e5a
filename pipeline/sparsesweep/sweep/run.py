"""Running a workflow: prepare, create or extend the store, compute what is missing."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import sparsesweep as ss
from sparsesweep import sweep
from sparsesweep.sweep import cluster
from sparsesweep.sweep.display import Display, count_of, duration
from sparsesweep.sweep.preparation import Preparation, local_memory, prepare
from sparsesweep.sweep.record import merged_layout
from sparsesweep.sweep.rehearsal import rehearse
from sparsesweep.sweep.sizing import MAX_BLOCK_CELLS, Sample, choose_chunks, time_cells
from sparsesweep.sweep.status import describe_errors
from sparsesweep.sweep.worker.calls import Job
from sparsesweep.sweep.worker.compatibility import environment
from sparsesweep.sweep.worker.inputs import save_inputs
from sparsesweep.sweep.worker.sandbox import borrowed, close_sandboxes, start_sandboxes
from sparsesweep.sweep.workflow.settings import Source
from sweepstore.backend import Backend, open_backend
from sweepstore.blocks import reopen_cells
from sweepstore.errors import StoreError, StoreGoneError
from sweepstore.layout import Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import find_layout, update_layout
from sweepstore.runs import RunNotes
from sweepstore.survey import Survey

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

SIZING_SECONDS = 0.25


@dataclass(frozen=True)
class RunOptions:
    client: Client | None = None
    workers: int | None = None
    scheduler: str | os.PathLike[str] | None = None
    detach: bool = False
    accept_changed_code: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.client, self.workers, self.scheduler)) > 1:
            raise ValueError("Give only one of workers, scheduler and client.")
        if self.detach and self.embedded:
            raise ValueError("A detached run needs a scheduler: the embedded one ends with you.")

    @property
    def embedded(self) -> bool:
        return self.client is None and self.scheduler is None


def run(
    workflow: Source,
    store: str | os.PathLike[str],
    client: Client | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | os.PathLike[str] | None = None,
    detach: bool = False,
    accept_changed_code: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Compute the cells of `workflow` that `store` lacks, and return all that the store holds.

    workflow   A shipped name, the path of a TOML file, or a dict of the same form, in which
               `experiment` may be a function and a matrix may be an array.
    store      A folder or an s3:// URL. It is created, resumed or extended, never overwritten.
    client     Any Dask client. Alternatives: `scheduler`, an address or a scheduler file, and
               `workers`, the size of the embedded cluster (by default one for each core).
    overrides  Entries that replace the workflow's, such as {"trials": 8, "k": [10, 20]}.
    detach     Return at once, and leave the run with the scheduler.
    accept_changed_code  Go on although your experiment's code has changed since the last run.

    Cells that are errors cause a warning, and the next run tries them again.

    >>> dict(ss.run("demo", "demo.zarr", overrides={"trials": 1, "k": [2, 4]}).sizes)["trial"]
    1
    """
    options = RunOptions(client, workers, scheduler, detach, accept_changed_code, progress)
    found = fill_store(workflow, store, overrides, options).found
    if found.counts[Status.ERROR] and not detach:
        warnings.warn(describe_errors(store, found.counts[Status.ERROR]), stacklevel=2)
    return ss.open_results(store)


def fill_store(
    workflow: Source,
    store: str | os.PathLike[str],
    overrides: Mapping[str, Any] | None,
    options: RunOptions,
) -> Preparation:
    """Do the work of `run`. The result's `found` is a survey of the workflow's cells."""
    display, backend = Display(options.progress), open_backend(store)
    prepared = prepare(workflow, overrides, backend, options.accept_changed_code)
    total = math.prod(prepared.workflow.shape)
    display.say(
        f"{prepared.workflow.experiment.name}: {count_of(total, 'cell')}, "
        f"{prepared.cells_to_do:,} to compute, in {backend.url}"
    )
    display.not_applicable(prepared.grid.reasons)
    if damaged := len(prepared.found.damaged):
        display.say(f"Damaged: {count_of(damaged, 'block')}; the cells hit are computed again.")
    if prepared.layout and not prepared.cells_to_do:
        # Metadata and inputs are mended, but a run that computes nothing is not recorded.
        update_layout(backend, lambda old: cast(Layout, old))
        save_inputs(backend, prepared.workflow.arrays)
        return prepared

    started = time.monotonic()
    with ExitStack() as cleanup:
        cleanup.callback(close_sandboxes, prepared.program)
        client, memory = _cluster(prepared, options, cleanup)
        if prepared.workflow.code and prepared.grid.memory < local_memory():
            rehearse(prepared, backend, options.accept_changed_code)
        schema = _schema(prepared, options, display)
        with _noted_run(backend, options.detach) as notes:
            layout = _write_plan(notes.backend, prepared, schema, options)
            if display.shown:
                display.say(f"Dashboard: {client.dashboard_link}")
            prepared.found = _compute(client, notes, prepared, layout, memory, options, display)
    if not options.detach:
        display.say(f"Finished in {duration(time.monotonic() - started)}.")
    return prepared


def _cluster(
    prepared: Preparation, options: RunOptions, cleanup: ExitStack
) -> tuple[Client, float | None]:
    """The client, and the memory limit of a cell unless that is for each worker to say."""
    memory = prepared.workflow.settings.memory
    if options.embedded:
        workers = prepared.local_workers(options.workers)
        start_sandboxes(prepared.program, min(workers, prepared.cells_to_do))
        client = cleanup.enter_context(cluster.embedded_cluster(workers, options.progress))
        return client, memory or local_memory() / workers
    client = options.client or cleanup.enter_context(cluster.connect(options.scheduler or ""))
    with cluster.one_message_if_lost(client):
        cluster.check_software(client)
        prepared.check_memory(memory or cluster.largest_memory(client))
    return client, memory


def _schema(prepared: Preparation, options: RunOptions, display: Display) -> Schema:
    """The store's schema, or a new one. Kernels compile here, before the work fans out."""
    workflow, grid, program = prepared.workflow, prepared.grid, prepared.program
    needs_sizing = prepared.layout is None and workflow.settings.block is None
    needs_sizing &= grid.memory < local_memory()
    if workflow.experiment.warm_up and (options.embedded or needs_sizing):
        text = "Loading the kernels (the first run compiles them, which takes a while)"
        with display.waiting(text), borrowed(program) as sandbox:
            sandbox.prepare(lambda: None)
    if prepared.layout:
        return prepared.layout.schema
    sample = Sample(outputs=grid.outputs)
    if needs_sizing:
        memory = workflow.settings.memory or local_memory() / 2
        with display.waiting("Timing a few cells"):
            sample = time_cells(workflow, grid, program, SIZING_SECONDS, memory)
    if not options.embedded:
        close_sandboxes(program)
    chunks = choose_chunks(workflow, sample)
    if (cells := math.prod(chunks)) > (limit := 8 * MAX_BLOCK_CELLS):
        raise ValueError(f"A block of {cells:,} cells is too large; the limit is {limit:,}.")
    return Schema(chunks, {}, {}).including(sample.outputs)


def _write_plan(
    backend: Backend, prepared: Preparation, schema: Schema, options: RunOptions
) -> Layout:
    workflow, accept, before = prepared.workflow, options.accept_changed_code, prepared.stored

    def extend(old: Layout | None) -> Layout:
        if before and (old is None or old.schema.store_id != before.schema.store_id):
            raise StoreGoneError(backend.url)
        return merged_layout(old, workflow, schema, accept)

    if prepared.found.outdated:  # first, since the new plan no longer shows that the code changed
        extend(find_layout(backend))
        for index, cells in prepared.found.outdated.items():
            reopen_cells(backend, schema, index, cells)
    layout = update_layout(backend, extend)
    save_inputs(backend, workflow.arrays)
    return layout


@contextmanager
def _noted_run(backend: Backend, detach: bool) -> Iterator[RunNotes]:
    """Note in the store that a run is under way, and how it ends."""
    notes = RunNotes.start(backend)
    try:
        yield notes
    except StoreGoneError:
        raise
    except BaseException as error:
        stopped = isinstance(error, KeyboardInterrupt | cluster.Cancelled)
        with suppress(StoreError, StoreGoneError):
            impatient = RunNotes.join(open_backend(backend.url, 1), notes.name)
            impatient.end("cancelled" if stopped else f"failed: {error}")
        error.add_note("Finished cells are kept. Run the same command again to go on.")
        raise
    if not detach:
        notes.end("finished")


def _compute(
    client: Client,
    notes: RunNotes,
    prepared: Preparation,
    layout: Layout,
    memory: float | None,
    options: RunOptions,
    display: Display,
) -> Survey:
    job = Job(notes.backend.url, notes.name, prepared.program, environment(), memory)
    selection, applicable = prepared.selection(layout), prepared.applicable(layout)
    work = cluster.Sweep(job, layout, selection, applicable, prepared.found)
    with cluster.one_message_if_lost(client):
        cluster.check_store(client, job)
        if options.detach:
            sweep.detach(client, work)
            return prepared.found
        total = math.prod(prepared.workflow.shape)
        with display.progress(total, prepared.cells_to_do) as meter:
            return cluster.Driver(client, work, meter).drive()
