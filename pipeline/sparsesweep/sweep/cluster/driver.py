"""Feeding a run's blocks to a Dask cluster, a bounded number at a time."""

import itertools
import pickle
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from distributed import Client, Future, KilledWorker, wait
from numpy.typing import NDArray

from sparsesweep.sweep.worker.calls import Job
from sparsesweep.sweep.worker.task import Task, compute_block, leave_run, verify
from sweepstore.errors import StoreError
from sweepstore.layout import Index, Layout, Schema
from sweepstore.output import Status
from sweepstore.survey import Selection, Survey, selected_cells

TASKS_PER_THREAD = 2
PASSES = 5
WAIT_SECONDS = 0.25
ATTEMPTS = {StoreError: 3, KilledWorker: 10}

# Called with the cells just settled and the number of worker threads.
OnProgress = Callable[[Counter[Status], int], None]


class Cancelled(RuntimeError):
    """The run was stopped by `sparsesweep cancel`."""


@dataclass
class Sweep:
    """The part of a store's grid that one run is to fill."""

    job: Job
    layout: Layout
    selection: Selection
    applicable: NDArray[np.bool_]  # broadcasts to the layout's shape
    found: Survey

    def blocks(self, retry_errors: bool) -> Iterator[Index]:
        """The unfinished blocks, trial by trial.

        Later values of a parameter usually cost more. They go first, so that a run ends on short
        tasks and no worker waits long for the last.
        """
        finished = self.found.settled - (self.found.with_errors if retry_errors else set())
        *along_axes, along_trials = (
            np.unique(np.flatnonzero(mask) // chunk).tolist()
            for mask, chunk in zip(self.selection, self.layout.schema.chunks, strict=True)
        )
        for trial in along_trials:
            for rest in itertools.product(*map(reversed, along_axes)):
                if (*rest, trial) not in finished:
                    yield (*rest, trial)

    def task(self, index: Index, schema: Schema, retry_errors: bool) -> Task:
        layout = self.layout
        region = schema.region(index, layout.shape)
        applicable = np.zeros(schema.chunks, bool)
        part = np.broadcast_to(self.applicable, layout.shape)[region]
        applicable[tuple(map(slice, part.shape))] = part
        axes = {}
        for (dim, axis), span, mask, chunk in zip(
            layout.axes.items(), region, self.selection, schema.chunks, strict=False
        ):
            # Values that this run does not ask for may be unknown to it, so another stands in.
            asked = {i: axis[span.start + i] for i in np.flatnonzero(mask[span]).tolist()}
            spare = next(iter(asked.values()))
            axes[dim] = [asked.get(i, spare) for i in range(chunk)]
        trials = range(region[-1].start, region[-1].start + schema.chunks[-1])
        wanted = selected_cells(schema, index, self.selection)
        return Task(self.job, schema, index, axes, trials, wanted, applicable, retry_errors)


class Driver:
    """`persist` says whether to go on after a task has used up its attempts."""

    def __init__(
        self,
        client: Client,
        sweep: Sweep,
        on_progress: OnProgress = lambda settled, threads: None,
        persist: Callable[[Exception], bool] = lambda error: False,
    ) -> None:
        self._persist = persist
        self._client, self._sweep, self._on_progress = client, sweep, on_progress
        self._schema = sweep.layout.schema
        self._running: dict[Future[Any], tuple[Callable[..., Any], tuple[Any, ...], int]] = {}
        self._threads, self._counted = 0, -np.inf

    def drive(self) -> Survey:
        """Compute, then verify, until no cell is pending. Errors are retried once a run."""
        sweep = self._sweep
        try:
            for attempt in range(PASSES):
                self._compute(retry_errors=attempt == 0)
                self._submit(verify, (sweep.job, sweep.selection))
                while (found := self._next_result()) is None:
                    self._on_progress(Counter(), self._threads)
                sweep.found = cast(Survey, found)
                if not sweep.found.counts[Status.PENDING]:
                    return sweep.found
            raise StoreError(f"Cells written to {sweep.job.url} keep failing their checksums.")
        finally:
            self._stop()

    def _compute(self, retry_errors: bool) -> None:
        blocks = self._sweep.blocks(retry_errors)
        while True:
            room = TASKS_PER_THREAD * max(self._count_threads(), 1) - len(self._running)
            for index in itertools.islice(blocks, max(room, 0)):
                self._submit(compute_block, (self._sweep.task(index, self._schema, retry_errors),))
            if not self._running:
                return
            report = self._next_result()
            self._on_progress(report.counts if report else Counter(), self._threads)
            if report and report.cancelled:
                raise Cancelled("The run was cancelled.")
            if report:
                self._schema = report.schema

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...], n: int = 1) -> None:
        key = f"{function.__name__}-{uuid.uuid4().hex}"
        future = self._client.submit(
            pickle.loads, pickle.dumps(_Call(function, arguments)), key=key
        )
        self._running[future] = function, arguments, n

    def _next_result(self) -> Any:
        """The result of a task that has ended, or None after a short wait."""
        try:
            with self._client.as_current():
                future = wait(list(self._running), WAIT_SECONDS, "FIRST_COMPLETED").done.pop()
        except TimeoutError:
            self._count_threads()
            return None
        function, arguments, attempts = self._running.pop(future)
        try:
            return future.result()
        except (StoreError, KilledWorker) as error:
            if attempts >= ATTEMPTS[type(error)]:
                if not self._persist(error):
                    raise
                attempts = 0
            self._submit(function, arguments, attempts + 1)
            return None
        except ImportError as error:
            message = f"A worker does not have sparsesweep installed, or not in full: {error}."
            raise ValueError(message) from None
        finally:
            future.release()

    def _count_threads(self) -> int:
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() - self._counted > (2 if self._threads else 0.2):
            self._threads = sum(self._client.nthreads().values())
            self._counted = time.monotonic()
        return self._threads

    def _stop(self) -> None:
        with suppress(Exception):  # whatever ended the run is the thing to report
            if self._client.status == "running":
                job = self._sweep.job
                self._client.run(leave_run, job, on_error="ignore", callback_timeout=7)
        for future in self._running:
            future.release()


@dataclass(frozen=True)
class _Call:
    """Unpickling it makes the call.

    So a task is opaque bytes to the scheduler, which need not have sparsesweep, and a worker
    that lacks it fails that task with a plain ImportError.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments
