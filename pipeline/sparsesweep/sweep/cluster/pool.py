"""The tasks that a run has at the scheduler: each is seen to its end, whatever its worker does."""

import itertools
import pickle
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

from distributed import Client, Future, KilledWorker

from sparsesweep.sweep.cluster.workers import call_roll
from sparsesweep.sweep.worker.answers import TOPIC, deliver
from sweepstore.errors import StoreError

WAIT_SECONDS = 0.25
ROLL_SECONDS = 1
ROLL_SECONDS_PER_WORKER = 0.01
# After a pause of the whole cluster, some heartbeats come a little later than others.
ROLLS_UNTIL_FROZEN = 4
ATTEMPTS = {StoreError: 3, KilledWorker: 10}


@dataclass
class _Order:
    name: str
    packed: bytes
    label: Any  # handed back with the answer
    priority: int
    attempts: int = 1
    answer: bytes | None = None


# By key, for all the runs of this process, since a client has one handler for a topic.
_awaited: WeakValueDictionary[Any, _Order] = WeakValueDictionary()


def _receive(event: tuple[float, tuple[str, bytes]]) -> None:
    _, (key, answer) = event
    if order := _awaited.get(key):
        order.answer = answer


class Pool:
    """`persist` says whether to go on after a task has used up its attempts."""

    def __init__(
        self, client: Client, persist: Callable[[Exception], bool] = lambda error: False
    ) -> None:
        self._client, self._persist = client, persist
        self._running: dict[Future[Any], _Order] = {}
        self._ended: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        self._stuck: dict[Future[Any], str] = {}  # tasks on frozen workers, since given to others
        self._priorities = itertools.count(0, -1)
        self._missed_rolls: dict[str, int] = {}
        self._next_roll = 0.0
        self.threads = self.bytes = 0
        client.subscribe_topic(TOPIC, _receive)
        self._watch_workers()

    def __len__(self) -> int:
        return len(self._running)

    def submit(self, function: Callable[..., Any], *arguments: Any, label: Any = None) -> None:
        packed = pickle.dumps(_Call(deliver, (function, *arguments)))
        self._send(_Order(function.__name__, packed, label, next(self._priorities)))

    def answers(self) -> Iterator[tuple[Any, Any]]:
        """The label and the answer of every task that has ended, after at most a short wait."""
        ended = []
        with suppress(queue.Empty):
            ended.append(self._ended.get(timeout=WAIT_SECONDS))
            while True:
                ended.append(self._ended.get_nowait())
        for future in filter(self._running.__contains__, ended):
            order = self._withdraw(future)
            try:
                if order.answer is None:
                    self._try_again(future, order)
            finally:
                future.release()
            if order.answer is not None:
                yield order.label, pickle.loads(order.answer)
        self._watch_workers()

    def call(
        self, function: Callable[..., Any], *arguments: Any, tick: Callable[[], None] = lambda: None
    ) -> Any:
        """Run one task while the pool has no other, and wait for its answer."""
        self.submit(function, *arguments)
        while not (answers := list(self.answers())):
            tick()
        return answers[0][1]

    def close(self) -> None:
        for future in (*self._running, *self._stuck):
            future.release()

    def _send(self, order: _Order, **placement: Any) -> None:
        key = f"{order.name}-{uuid.uuid4().hex}"
        _awaited[key] = order
        future = self._client.submit(
            pickle.loads, order.packed, key=key, priority=order.priority, **placement
        )
        self._running[future] = order
        self.bytes += len(order.packed)
        future.add_done_callback(self._ended.put)

    def _withdraw(self, future: Future[Any]) -> _Order:
        order = self._running.pop(future)
        self.bytes -= len(order.packed)
        return order

    def _try_again(self, future: Future[Any], order: _Order) -> None:
        """Submit a failed task again, or raise its error."""
        try:
            if future.status == "finished":
                raise RuntimeError("The Dask scheduler does not pass on its workers' events.")
            future.result()
        except (StoreError, KilledWorker) as error:
            if order.attempts >= ATTEMPTS[type(error)]:
                if not self._persist(error):
                    raise
                order.attempts = 0
        except ImportError as error:
            message = f"A worker does not have sparsesweep installed, or not in full: {error}."
            raise ValueError(message) from None
        order.attempts += 1
        self._send(order)

    def _watch_workers(self) -> None:
        if self._client.status != "running":
            raise ConnectionError
        if time.monotonic() < self._next_roll:
            return
        roll = call_roll(self._client)
        self.threads = sum(roll.threads.values())
        if self.threads:
            pause = max(ROLL_SECONDS, ROLL_SECONDS_PER_WORKER * len(roll.threads))
            self._next_roll = time.monotonic() + pause
        self._missed_rolls = {name: self._missed_rolls.get(name, 0) + 1 for name in roll.silent}
        frozen = {name for name, rolls in self._missed_rolls.items() if rolls >= ROLLS_UNTIL_FROZEN}
        self._bypass(frozen, list(roll.threads))

    def _bypass(self, frozen: set[str], others: list[str]) -> None:
        """Give frozen workers' tasks to the others as well. The workers are not ours to remove.

        The first copy stays until its worker wakes or leaves, so that the scheduler sees a busy
        worker and sends it no more.
        """
        for future, worker in list(self._stuck.items()):
            if worker not in frozen:
                del self._stuck[future]
                future.release()
        if not frozen:
            return
        places = {
            key: worker
            for worker, keys in self._client.processing().items()
            if worker in frozen
            for key in keys
        }
        for future in [future for future in self._running if future.key in places]:
            self._stuck[future] = places[future.key]
            self._send(self._withdraw(future), workers=others, allow_other_workers=True)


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
