"""Runs that the scheduler drives, so that the client can leave.

With `--preload sparsesweep.sweep.detached` and the Dask setting `sparsesweep.detached-directory`,
a scheduler keeps such runs in that folder and takes them up again after a restart.
"""

import logging
import pickle
import threading
import time
from contextlib import suppress
from pathlib import Path

import dask
from distributed import Client, Scheduler

from sparsesweep.sweep.cluster.connection import one_message_if_lost
from sparsesweep.sweep.cluster.driver import Cancelled, Driver, Sweep
from sparsesweep.sweep.worker.task import note_ending
from sweepstore.backend import LocalBackend
from sweepstore.errors import StoreError

logger = logging.getLogger("distributed.sparsesweep")

RETRY_SECONDS = 10
MAX_RETRIES = 10_000  # more than a day's worth


class _Patience:
    """Nobody is there to run the command again, so wait for a full disk or an absent server."""

    retries = 0

    def __call__(self, error: Exception) -> bool:
        self.retries += 1
        if not isinstance(error, StoreError) or self.retries > MAX_RETRIES:
            return False
        logger.warning("%s The detached run will try again.", error)
        time.sleep(RETRY_SECONDS)
        return True


def detach(client: Client, sweep: Sweep) -> None:
    try:
        client.run_on_scheduler(_accept, pickle.dumps(sweep))
    except ImportError:
        raise ValueError("To detach, the scheduler needs sparsesweep installed too.") from None


def dask_setup(scheduler: Scheduler) -> None:
    """Dask calls this in a scheduler that preloads the module."""

    def take_up() -> None:
        for path in sorted(folder.glob("*.pickle")) if (folder := _folder()) else ():
            try:
                _start(scheduler, pickle.loads(path.read_bytes()))
            except Exception:
                logger.exception("Cannot take up the detached run in %s", path)

    async def when_started() -> None:
        await scheduler
        take_up()

    scheduler.loop.add_callback(when_started)


def _folder() -> Path | None:
    folder = dask.config.get("sparsesweep.detached-directory", None)
    return Path(folder) if folder else None


def _accept(packed: bytes, dask_scheduler: Scheduler) -> None:
    sweep: Sweep = pickle.loads(packed)
    if folder := _folder():
        LocalBackend(folder).create(f"{sweep.job.run}.pickle", packed)
    _start(dask_scheduler, sweep)


def _start(scheduler: Scheduler, sweep: Sweep) -> None:
    threading.Thread(target=_drive, args=(scheduler, sweep), daemon=True).start()


def _drive(scheduler: Scheduler, sweep: Sweep) -> None:
    with Client(scheduler.address, security=scheduler.security, set_as_default=False) as client:
        try:
            with one_message_if_lost(client):
                Driver(client, sweep, persist=_Patience()).drive()
            ending = "finished"
        except ConnectionError:  # the scheduler is closing; its successor goes on
            return
        except Cancelled:
            ending = "cancelled"
        except Exception as error:
            logger.error("The detached run on %s failed: %s", sweep.job.url, error)
            ending = f"failed: {error}"
        with suppress(Exception):  # the store may be the very thing that failed
            client.submit(note_ending, sweep.job, ending, retries=3).result()
    if folder := _folder():
        (folder / f"{sweep.job.run}.pickle").unlink(missing_ok=True)
