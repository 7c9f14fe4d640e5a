"""How far a store has got, its errors, and stopping its runs."""

import math
import os
import time
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from sparsesweep.sweep.display import count_of, duration
from sweepstore.backend import open_backend
from sweepstore.layout import Layout, Value, cell_name
from sweepstore.output import Status
from sweepstore.plans import read_layout
from sweepstore.runs import SILENT_SECONDS, all_runs, open_runs
from sweepstore.views.survey import errors, survey

Store = str | os.PathLike[str]


def list_errors(store: Store, limit: int | None = None) -> list[tuple[dict[str, Value], str]]:
    """The coordinates and the message of each cell that is an error."""
    backend = open_backend(store)
    return list(islice(errors(backend, read_layout(backend)), limit))


def describe_errors(store: Store, count: int, shown: int = 5) -> str:
    lines = [f"{count_of(count, 'cell')} ended in an error; running again retries them."]
    for cell, message in list_errors(store, shown):
        lines.append(f"  {cell_name(cell)}: {message}")
    if count > shown:
        lines.append(f"  ... and {count - shown:,} more, which `status --errors` lists")
    return "\n".join(lines)


@dataclass(frozen=True)
class StoreStatus:
    layout: Layout
    counts: Counter[Status]
    damaged_blocks: int
    running: bool
    activity: str

    @property
    def tally(self) -> str:
        total, counts = self.counts.total(), self.counts
        unneeded = f", {n:,} not needed" if (n := counts[Status.NOT_NEEDED]) else ""
        return (
            f"{counts[Status.DONE]:,} done, {counts[Status.PENDING]:,} pending, "
            f"{count_of(counts[Status.ERROR], 'error')}, "
            f"{counts[Status.NOT_APPLICABLE]:,} not applicable{unneeded} "
            f"({100 * (total - counts[Status.PENDING]) // total}% of {count_of(total, 'cell')})"
        )

    def __str__(self) -> str:
        sizes = zip(self.layout.dims, self.layout.shape, strict=True)
        lines = [
            f"{self.layout.record['experiment']}: {' × '.join(f'{n:,} {dim}' for dim, n in sizes)}",
            self.tally,
            f"Last run: {self.activity}",
        ]
        if self.damaged_blocks:
            lines.append(
                f"Damaged: {count_of(self.damaged_blocks, 'block')}. The cells hit count as "
                "pending, and running again recomputes them."
            )
        return "\n".join(lines)


def store_status(store: Store) -> StoreStatus:
    backend = open_backend(store)
    layout = read_layout(backend)
    # Runs are looked at before cells, so the counts of a run that has ended are final.
    silence = min((run.silence for run in open_runs(backend)), default=math.inf)
    running = silence < SILENT_SECONDS
    last = next(reversed(all_runs(backend)), None)
    if running:
        activity = f"running, but silent for {duration(silence)}" if silence > 15 else "running"
    elif last is None:
        activity = "none yet"
    else:
        silent = f"no worker has reported for {duration(last.silence)}"
        activity = last.ending or ("cancelled" if last.cancelled else silent)
    found = survey(backend, layout)
    if running and not found.counts[Status.PENDING] + found.counts[Status.ERROR]:
        running, activity = False, "finished"
    return StoreStatus(layout, found.counts, len(found.damaged), running, activity)


def cancel_runs(store: Store) -> int:
    """Ask the runs on a store to stop, wait a little for them, and return how many there were."""
    backend = open_backend(store)
    read_layout(backend)
    runs = open_runs(backend)
    for run in runs:
        run.cancel()
    deadline = time.monotonic() + 8
    while time.monotonic() < deadline and any(
        run.ending is None and run.silence < SILENT_SECONDS for run in runs
    ):
        time.sleep(0.2)
    return len(runs)
