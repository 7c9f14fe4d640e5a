"""Feeding a run's blocks to a Dask cluster, a bounded number at a time."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import cast

import dask
import numpy as np
from dask.utils import parse_timedelta
from distributed import Client

from sparsesweep.sweep.cluster.embedded import EmbeddedCluster
from sparsesweep.sweep.cluster.pool import Pool
from sparsesweep.sweep.cluster.shares import SharedBlock
from sparsesweep.sweep.cluster.workers import ask
from sparsesweep.sweep.scope import Scope
from sparsesweep.sweep.worker.calls import Job
from sparsesweep.sweep.worker.task import Report, Task, compute_block, leave_run, verify
from sweepstore.errors import StoreError
from sweepstore.layout import Index, Schema
from sweepstore.output import Status
from sweepstore.views.survey import Survey, selected_cells

PASSES = 5
TASKS_PER_THREAD = 2
# Bounds on the longer queue that lets an adaptive cluster grow.
QUEUE_PER_THREAD, QUEUE_TASKS, QUEUE_BYTES = 256, 4096, 2**26
# Seconds before a task may hand back its block: more for each round of blocks still to come.
LEAST_PATIENCE, PATIENCE_PER_ROUND, MOST_PATIENCE = 1, 4, 60

# Called with the cells just settled and the number of worker threads.
OnProgress = Callable[[Counter[Status], int], None]


class Cancelled(RuntimeError):
    """The run was stopped by `sparsesweep cancel`."""


@dataclass
class Sweep:
    """The part of a store's grid that one run is to fill."""

    job: Job
    scope: Scope
    found: Survey

    def __post_init__(self) -> None:
        self.layout, self.selection = self.scope.layout, self.scope.selection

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
        places = []
        for span, mask, chunk in zip(region[:-1], self.selection, schema.chunks, strict=False):
            # Values that this run does not ask for may be unknown to it, so another stands in.
            asked = np.flatnonzero(mask[span])
            places.append(np.full(chunk, span.start + asked[0]))
            places[-1][asked] = span.start + asked
        axes = {
            dim: [axis[i] for i in at]
            for (dim, axis), at in zip(layout.axes.items(), places, strict=True)
        }
        derived = {name: table.part(places) for name, table in layout.derived.items()}
        trials = layout.draws.part(region[-1].start, schema.chunks[-1])
        wanted, ruled_out = (
            selected_cells(schema, index, self.selection),
            self.scope.ruled_out(index),
        )
        return Task(self.job, schema, index, axes, derived, trials, wanted, ruled_out, retry_errors)


class Driver:
    """`persist` says whether to go on after a task has used up its attempts."""

    def __init__(
        self,
        client: Client,
        sweep: Sweep,
        on_progress: OnProgress = lambda settled, threads: None,
        persist: Callable[[Exception], bool] = lambda error: False,
    ) -> None:
        self._client, self._sweep, self._on_progress = client, sweep, on_progress
        self._pool = Pool(client, persist)
        self._schema = sweep.layout.schema
        self._task_seconds = math.inf  # a running mean
        # Dask adds workers until they could do the submitted tasks in its target duration.
        # With twice that in the queue, an adaptive cluster doubles for as long as there is work.
        target = parse_timedelta(dask.config.get("distributed.adaptive.target-duration"))
        self._queue_seconds = 0 if isinstance(client.cluster, EmbeddedCluster) else 2 * target

    def drive(self, next_round: Callable[[], Sweep | None] = lambda: None) -> Survey:
        """Fill the sweep, and then those that `next_round` gives. Errors are retried once a run."""
        sweep = self._sweep
        with closing(self._pool):
            try:
                self._fill(retry_errors=True)
                while more := next_round():
                    self._sweep, self._schema = more, more.layout.schema
                    self._fill(retry_errors=False)
                return self._sweep.found
            finally:
                with suppress(Exception):  # whatever ended the run is the thing to report
                    if self._client.status == "running":
                        ask(self._client, leave_run, sweep.job, rounds=1)

    def _fill(self, retry_errors: bool) -> None:
        """Compute, then verify, until no cell is pending."""
        for attempt in range(PASSES):
            self._compute(retry_errors and attempt == 0)
            self._sweep.found = self._verify()
            if not self._sweep.found.counts[Status.PENDING]:
                return
        raise StoreError(f"Cells written to {self._sweep.job.url} keep failing their checksums.")

    def _compute(self, retry_errors: bool) -> None:
        pool, tasks = self._pool, self._whole_blocks(retry_errors)
        shared: list[SharedBlock] = []
        while True:
            while self._has_room():
                if shared:
                    pool.submit(compute_block, shared[0].deal(self._threads), label=shared[0])
                    shared = [block for block in shared if block.has_cells]
                elif task := next(tasks, None):
                    pool.submit(compute_block, task, label=task.index)
                else:
                    break
            if not len(pool):
                return
            settled: Counter[Status] = Counter()
            for origin, report in pool.answers():
                self._take_in(report)
                settled += report.counts
                if len(report.progress.handed_back):
                    if not isinstance(origin, SharedBlock):
                        origin = SharedBlock(self._sweep.task(origin, self._schema, retry_errors))
                    if origin not in shared:
                        shared.append(origin)
                if isinstance(origin, SharedBlock):
                    origin.learn(report.progress)
            self._on_progress(settled, pool.threads)

    def _whole_blocks(self, retry_errors: bool) -> Iterator[Task]:
        """Handing a block back costs a new child process, so it is soon only if threads idle."""
        count = sum(1 for _ in self._sweep.blocks(retry_errors))
        for started, index in enumerate(self._sweep.blocks(retry_errors)):
            rounds = (count - started + min(len(self._pool), self._threads)) // self._threads
            patience = min(LEAST_PATIENCE + PATIENCE_PER_ROUND * rounds, MOST_PATIENCE)
            yield replace(self._sweep.task(index, self._schema, retry_errors), patience=patience)

    def _take_in(self, report: Report) -> None:
        if report.cancelled:
            raise Cancelled("The run was cancelled.")
        self._schema = report.schema
        earlier = report.seconds if math.isinf(self._task_seconds) else self._task_seconds
        self._task_seconds = (earlier + report.seconds) / 2  # as Dask estimates it

    def _has_room(self) -> bool:
        if len(self._pool) < TASKS_PER_THREAD * self._threads:
            return True
        depth = min(self._queue_seconds / self._task_seconds, QUEUE_PER_THREAD)
        tasks = min(depth * self._threads, QUEUE_TASKS)
        return len(self._pool) < tasks and self._pool.bytes < QUEUE_BYTES

    def _verify(self) -> Survey:
        def tick() -> None:
            self._on_progress(Counter(), self._pool.threads)

        sweep = self._sweep
        return cast(Survey, self._pool.call(verify, sweep.job, sweep.selection, tick=tick))

    @property
    def _threads(self) -> int:
        return max(self._pool.threads, 1)
