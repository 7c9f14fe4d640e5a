"""Running a workflow: prepare, create or extend the store, compute what is missing."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import sparsesweep as ss
from sparsesweep import sweep
from sparsesweep.sweep import cluster, study
from sparsesweep.sweep.display import Display, count_of, duration
from sparsesweep.sweep.first_writes import begin_run, write_plan
from sparsesweep.sweep.preparation import Preparation, local_memory, prepare
from sparsesweep.sweep.rehearsal import rehearse
from sparsesweep.sweep.sizing import MAX_BLOCK_CELLS, Sample, choose_chunks, time_cells
from sparsesweep.sweep.status import describe_errors
from sparsesweep.sweep.study.redo import UNDER_WAY
from sparsesweep.sweep.worker.calls import Job
from sparsesweep.sweep.worker.compatibility import environment
from sparsesweep.sweep.worker.inputs import save_inputs
from sparsesweep.sweep.worker.sandbox import borrowed, close_sandboxes, start_sandboxes
from sparsesweep.sweep.worker.system import make_room_for
from sparsesweep.sweep.workflow.settings import Source
from sweepstore.backend import Backend, open_backend
from sweepstore.errors import StoreError, StoreGoneError
from sweepstore.layout import Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import read_layout, update_layout
from sweepstore.runs import RunNotes
from sweepstore.views.survey import Survey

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
    redo: Mapping[str, Any] | None = None
    reuse: str | os.PathLike[str] | None = None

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
    reuse: str | os.PathLike[str] | None = None,
    redo: Mapping[str, Any] | None = None,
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
    reuse      Another store, from which every matching finished cell is taken.
    redo       Cells to discard and compute again, such as {"algorithm": "omp"}; {} is all.

    Cells that are errors cause a warning, and the next run tries them again.

    >>> dict(ss.run("demo", "demo.zarr", overrides={"trials": 1, "k": [2, 4]}).sizes)["trial"]
    1
    """
    options = RunOptions(
        client, workers, scheduler, detach, accept_changed_code, progress, redo, reuse
    )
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
    other = None if options.reuse is None else open_backend(options.reuse)
    prepared = prepare(
        workflow, overrides, backend, options.accept_changed_code, options.redo, other
    )
    settings, cells = (
        prepared.workflow.settings,
        count_of(math.prod(prepared.workflow.shape), "cell"),
    )
    if settings.precision and options.detach:
        raise ValueError("A run with a precision cannot detach: your process decides each round.")
    extent = f"{cells}, {prepared.cells_to_do:,} to compute"
    if settings.precision:
        extent = (
            f"up to {count_of(settings.trials, 'trial')} a point, until ±{settings.precision:g}"
        )
    display.say(f"{prepared.workflow.experiment.name}: {extent}, in {backend.url}")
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
        client, memory = _cluster(prepared, options, cleanup, display)
        if prepared.workflow.code and prepared.grid.memory < local_memory():
            rehearse(prepared, backend, options.accept_changed_code)
        schema = _schema(prepared, options, display)
        if not getattr(client.cluster, "scheduler_address", "").startswith("inproc://"):
            close_sandboxes(prepared.program)  # only workers in this process can take them over
        with _noted_run(backend, options.detach) as notes:
            begin_run(notes, prepared, schema, display)
            if display.shown:
                display.say(f"Dashboard: {client.dashboard_link}")
            prepared.found = _compute(client, notes, prepared, memory, options, display)
            if prepared.redo_marker and not options.detach:
                notes.backend.delete(UNDER_WAY)
    if not options.detach:
        display.say(f"Finished in {duration(time.monotonic() - started)}.")
    return prepared


def _cluster(
    prepared: Preparation, options: RunOptions, cleanup: ExitStack, display: Display
) -> tuple[Client, float | None]:
    """The client, and the memory limit of a cell unless that is for each worker to say."""
    memory = prepared.workflow.settings.memory
    if options.embedded:
        wanted = prepared.local_workers(options.workers)
        if (workers := make_room_for(wanted)) < wanted:
            display.say(f"The limit on open files allows only {workers} of {wanted} workers.")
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
    workflow = replace(prepared.workflow, round_trials=None)
    grid, program = prepared.grid, prepared.program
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
    can_judge = workflow.experiment.success or "success" in sample.outputs or not sample.outputs
    if workflow.settings.precision and not can_judge:
        raise ValueError(study.precision.NO_CRITERION)
    chunks = choose_chunks(workflow, sample)
    if (cells := math.prod(chunks)) > (limit := 8 * MAX_BLOCK_CELLS):
        raise ValueError(f"A block of {cells:,} cells is too large; the limit is {limit:,}.")
    return Schema(chunks, {}, {}).including(sample.outputs)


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
    memory: float | None,
    options: RunOptions,
    display: Display,
) -> Survey:
    backend = notes.backend
    job = Job(backend.url, notes.name, prepared.program, environment(), memory)

    def work() -> cluster.Sweep:
        return cluster.Sweep(job, prepared.scope(cast(Layout, prepared.layout)), prepared.found)

    def next_round() -> cluster.Sweep | None:
        prepared.look_at(backend, layout := read_layout(backend))
        if not (pending := prepared.found.counts[Status.PENDING]):
            return None
        write_plan(backend, prepared, layout.schema)
        meter.extend(math.prod(prepared.workflow.shape), pending)
        return work()

    with cluster.one_message_if_lost(client):
        cluster.check_store(client, job)
        if options.detach:
            sweep.detach(client, work())
            return prepared.found
        with display.progress(math.prod(prepared.workflow.shape), prepared.cells_to_do) as meter:
            driver = cluster.Driver(client, work(), meter)
            if not prepared.workflow.settings.precision:
                return driver.drive()
            driver.drive(next_round)
            return prepared.found
