"""How a task's answer reaches the client: as an event, sent just before the task ends.

A result of Dask's stays on its worker until it is fetched, and a worker that froze in between
would hold up the client.
"""

import pickle
from collections.abc import Callable
from typing import Any

from distributed import get_worker

TOPIC = "sparsesweep"  # one for all runs, since a scheduler never forgets a topic


def deliver(function: Callable[..., Any], *arguments: Any) -> None:
    worker = get_worker()
    answer = pickle.dumps(function(*arguments))
    worker.log_event(TOPIC, (worker.get_current_task(), answer))
