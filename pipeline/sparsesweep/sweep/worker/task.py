"""What runs on a Dask worker: compute the missing cells of one block and commit them."""

import asyncio
import functools
import math
import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from distributed import get_worker
from distributed.system import MEMORY_LIMIT
from numpy.typing import NDArray

from sparsesweep.sweep.worker.calls import Job, Request
from sparsesweep.sweep.worker.compatibility import environment, incompatibility
from sparsesweep.sweep.worker.inputs import load_input
from sparsesweep.sweep.worker.sandbox import Stopped, Supervisor, borrowed, close_sandboxes
from sparsesweep.sweep.worker.sharing import Pace, Progress
from sparsesweep.sweep.worker.system import check_platform
from sparsesweep.sweep.worker.writer import Writer
from sweepstore.backend import open_backend
from sweepstore.layout import Derived, Index, Schema, Value
from sweepstore.output import Status
from sweepstore.plans import read_layout
from sweepstore.runs import RunNotes
from sweepstore.trials import Trials
from sweepstore.views.survey import Selection, Survey, survey

COMMIT_SECONDS = 5
NOTE_SECONDS = 2
STORE_PATIENCE = 120


@dataclass(frozen=True)
class Task:
    job: Job
    schema: Schema
    index: Index
    axes: Mapping[str, Sequence[Value]]  # the block's own part of each axis
    derived: Mapping[str, Derived]
    trials: Trials
    wanted: NDArray[np.bool_]
    ruled_out: NDArray[np.uint8]  # the status of each cell that is not to be computed, else 0
    retry_errors: bool
    patience: float = math.inf  # seconds after which it may hand back the rest, to be shared
    shared: bool = False  # whether other tasks have other cells of the block


@dataclass(frozen=True)
class Report:
    counts: Counter[Status]  # of the cells that the task has settled
    schema: Schema
    cancelled: bool
    seconds: float
    progress: Progress


class _Run:
    """What the tasks of one run share within a worker process."""

    def __init__(self, url: str, name: str) -> None:
        self.notes = RunNotes.join(open_backend(url, STORE_PATIENCE), name)
        if not self.notes.visible:
            raise ValueError(
                f"A worker on {os.uname()[1]} does not see the same store at {url} as the client. "
                "Unless it was just deleted or replaced, use a folder that every host mounts at "
                "that path, or an s3:// store."
            )
        self.cancelled = False
        self._noted = -np.inf

    def keep_in_touch(self) -> None:
        if time.monotonic() - self._noted > NOTE_SECONDS:
            self._noted = time.monotonic()
            self.cancelled |= self.notes.cancelled
            if self.notes.silence > 2 * NOTE_SECONDS:
                self.notes.report_alive()


_joined = functools.lru_cache(maxsize=16)(_Run)
_busy: dict[object, str] = {}  # the tasks under way in this process, and their runs
_ended: set[str] = set()


def compute_block(task: Task) -> Report:
    """Safe to run twice, late, or beside another writer."""
    job, worker, started = task.job, get_worker(), time.perf_counter()
    check_worker(job)
    run, state = _joined(job.url, job.run), worker.state.tasks.get(worker.get_current_task())
    writer = Writer(run.notes, task.schema, task.index, task.shared)
    status = writer.stored.status
    todo = task.wanted & ((status == Status.PENDING) | (status == Status.ERROR) & task.retry_errors)
    writer.new.status[todo] = task.ruled_out[todo]
    cells = np.flatnonzero(todo & (task.ruled_out == 0))
    pace = Pace(cells, len(task.trials), job.program.batched, task.patience)

    def tick() -> None:
        run.keep_in_touch()
        abandoned = state is not None and state.state == "cancelled"  # the client is gone
        if run.cancelled or abandoned or job.run in _ended or pace.too_slow():
            raise Stopped
        if time.monotonic() - writer.committed > COMMIT_SECONDS:
            writer.commit()

    share = (worker.memory_manager.memory_limit or MEMORY_LIMIT) / worker.state.nthreads
    fetch = functools.partial(load_input, run.notes.backend)
    _busy[tick] = job.run
    try:
        with suppress(Stopped):
            tick()
            with borrowed(job.program) as sandbox:
                if len(cells):  # start-up says nothing of the cells' pace
                    sandbox.prepare(tick)
                pace.start_clock()
                request = Request(
                    task.axes, task.trials, cells, writer.schema.outputs, task.derived
                )
                for rows in sandbox.compute(request, Supervisor(fetch, tick, job.memory or share)):
                    writer.add(rows)
                    pace.add(rows.cells)
    finally:
        try:
            writer.commit()
        finally:
            del _busy[tick]
    seconds = time.perf_counter() - started
    return Report(writer.counts, writer.schema, run.cancelled, seconds, pace.progress)


def check_worker(job: Job) -> None:
    """Refuse to work with other software, or on another store, than the client's."""
    check_platform()
    if problem := incompatibility(job.environment, environment()):
        raise ValueError(f"A worker on {os.uname()[1]} {problem}")
    _joined(job.url, job.run)


def verify(job: Job, selection: Selection) -> Survey:
    """Survey the store from a worker, since a detached run has no client to do it."""
    check_worker(job)
    notes = _joined(job.url, job.run).notes
    notes.report_alive()  # which fails if the store is another by now
    backend = notes.backend
    layout = read_layout(backend)
    grown = zip(selection, layout.shape, strict=True)  # another client may have added cells
    return survey(backend, layout, [np.pad(mask, (0, n - len(mask))) for mask, n in grown])


def note_ending(job: Job, how: str) -> None:
    _joined(job.url, job.run).notes.end(how)


async def leave_run(job: Job) -> None:
    """Stop this worker's tasks, give them a moment to commit, and end their child processes."""
    _ended.add(job.run)
    deadline = time.monotonic() + 5
    while job.run in list(_busy.values()) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    close_sandboxes(job.program)
