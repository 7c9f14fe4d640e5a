"""Runs that the scheduler drives, so that the client can leave.

With `--preload sparsesweep.sweep.detached` and the Dask setting `sparsesweep.detached-directory`,
a scheduler keeps such runs in that folder and takes them up again after a restart.
"""

import asyncio
import copy
import logging
import pickle
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler

from sparsesweep.sweep.cluster.connection import one_message_if_lost
from sparsesweep.sweep.cluster.driver import Cancelled, Driver, Sweep
from sparsesweep.sweep.cluster.pool import Pool
from sparsesweep.sweep.worker.compatibility import environment, incompatibility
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
        client.run_on_scheduler(_accept, pickle.dumps(sweep), sweep.job.environment)
    except ImportError:
        message = "To detach, the scheduler needs sparsesweep installed too, in the same version."
        raise ValueError(message) from None


def dask_setup(scheduler: Scheduler) -> None:
    """Dask calls this in a scheduler that preloads the module."""

    async def take_up() -> None:
        await scheduler
        for path in sorted(folder.glob("*.pickle")) if (folder := _folder()) else ():
            try:
                sweep = pickle.loads(path.read_bytes())
                _start(await asyncio.to_thread(_connect, scheduler), sweep)
            except Exception:
                logger.exception("Cannot take up the detached run in %s", path)

    scheduler.loop.add_callback(take_up)


def _folder() -> Path | None:
    folder = dask.config.get("sparsesweep.detached-directory", None)
    return Path(folder) if folder else None


async def _accept(packed: bytes, software: Mapping[str, str], dask_scheduler: Scheduler) -> None:
    """Whatever could keep the run from starting happens here, while the client is listening."""
    if problem := incompatibility(software, environment()):
        raise ValueError(f"The scheduler, which drives a detached run, {problem}")
    sweep: Sweep = pickle.loads(packed)
    client = await asyncio.to_thread(_connect, dask_scheduler)
    try:
        if folder := _folder():
            LocalBackend(folder).create(f"{sweep.job.run}.pickle", packed)
    except StoreError:
        await asyncio.to_thread(client.close)
        raise
    _start(client, sweep)


def _connect(scheduler: Scheduler) -> Client:
    """`dask scheduler --tls-cert` gives no certificate for a client, so its own serves."""
    security: Any = copy.copy(scheduler.security)
    if not security.tls_client_cert:
        security.tls_client_cert = security.tls_scheduler_cert
        security.tls_client_key = security.tls_scheduler_key
    try:
        return Client(scheduler.address, security=security, set_as_default=False)
    except OSError as error:
        raise ValueError(f"To detach, the scheduler must be able to call itself: {error}") from None


def _start(client: Client, sweep: Sweep) -> None:
    threading.Thread(target=_drive, args=(client, sweep), daemon=True).start()


def _drive(client: Client, sweep: Sweep) -> None:
    with client:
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
        # The store may be the very thing that failed.
        with suppress(Exception), closing(Pool(client)) as pool:
            pool.call(note_ending, sweep.job, ending)
    if folder := _folder():
        (folder / f"{sweep.job.run}.pickle").unlink(missing_ok=True)
