"""Telling the workers that answer from those that are frozen, and asking only the former."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from distributed import Client
from distributed.scheduler import heartbeat_interval

FROZEN_SECONDS = 10
MISSED_HEARTBEATS = 5
ROUND_SECONDS = 6


@dataclass(frozen=True)
class Roll:
    threads: dict[str, int] = field(default_factory=dict)  # of each worker that answers
    frozen: frozenset[str] = frozenset()


def call_roll(client: Client) -> Roll:
    """A worker is frozen if its last heartbeat is long before the latest of any worker.

    Cells run in child processes, so no cell delays a heartbeat. A pause of the scheduler or of
    the whole cluster singles out nobody, and only the scheduler's clock is read.
    """
    workers = client.scheduler_info(n_workers=-1).get("workers", {})
    latest = max((worker["last_seen"] for worker in workers.values()), default=0)
    cutoff = latest - max(FROZEN_SECONDS, MISSED_HEARTBEATS * heartbeat_interval(len(workers)))
    frozen = frozenset(name for name, worker in workers.items() if worker["last_seen"] < cutoff)
    threads = {name: worker["nthreads"] for name, worker in workers.items() if name not in frozen}
    return Roll(threads, frozen)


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
