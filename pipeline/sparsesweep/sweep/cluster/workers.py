"""Telling the workers that answer from those that are frozen, and asking only the former."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client
from distributed.scheduler import heartbeat_interval

SILENT_SECONDS = 8
MISSED_HEARTBEATS = 5
ROUND_SECONDS = 6


@dataclass(frozen=True)
class Roll:
    threads: dict[str, int]  # of each worker that answers
    silent: set[str]


def call_roll(client: Client) -> Roll:
    """A worker is silent if its last heartbeat is long before the latest of any worker.

    Cells run in child processes, so no cell delays a heartbeat. Only the scheduler's clock is read.
    """
    workers = client.scheduler_info(n_workers=-1).get("workers", {})
    latest = max((worker["last_seen"] for worker in workers.values()), default=0)
    cutoff = latest - max(SILENT_SECONDS, MISSED_HEARTBEATS * heartbeat_interval(len(workers)))
    silent = {name for name, worker in workers.items() if worker["last_seen"] < cutoff}
    threads = {name: worker["nthreads"] for name, worker in workers.items() if name not in silent}
    return Roll(threads, silent)


def ask(
    client: Client, function: Callable[..., Any], *arguments: Any, rounds: int = 3
) -> dict[str, Any]:
    """Each worker's answer or exception. By a later round, one that has just frozen is known."""
    for _ in range(rounds):
        if not (workers := list(call_roll(client).threads)):
            break
        with suppress(TimeoutError):
            answers = client.run(
                function,
                *arguments,
                workers=workers,
                on_error="return",
                callback_timeout=ROUND_SECONDS,
            )
            return dict(answers)
    return {}
