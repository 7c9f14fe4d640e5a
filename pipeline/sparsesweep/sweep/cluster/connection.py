"""Starting the embedded cluster, or joining another and checking its workers."""

import asyncio
import importlib.metadata
import json
import logging
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

import dask
from distributed import Client, Security
from distributed.comm import CommClosedError

from sparsesweep.sweep.cluster.embedded import SETTINGS, EmbeddedCluster
from sparsesweep.sweep.cluster.workers import ask
from sparsesweep.sweep.worker.calls import Job
from sparsesweep.sweep.worker.compatibility import environment, incompatibility
from sparsesweep.sweep.worker.task import check_worker


@contextmanager
def embedded_cluster(workers: int, dashboard: bool) -> Iterator[Client]:
    """A cluster whose workers live in this process.

    Each computes in its own child process (see `sandbox`). So a script needs no `__main__` guard,
    and no worker can outlive the client.
    """
    with (
        dask.config.set(SETTINGS),
        tempfile.TemporaryDirectory(prefix="sparsesweep-") as scratch,  # closed to other users
        EmbeddedCluster(workers, dashboard, scratch) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def connect(scheduler: str | os.PathLike[str]) -> Iterator[Client]:
    """Connect to an address or through a scheduler file. TLS follows Dask's own settings."""
    address = os.fspath(scheduler)
    is_file = "://" not in address and (":" not in address or os.path.exists(address))
    if is_file and not os.path.isfile(address):
        raise FileNotFoundError(f"{address} is neither a scheduler file nor a host:port address.")
    try:
        target = json.loads(Path(address).read_bytes())["address"] if is_file else address
    except (ValueError, LookupError, TypeError):
        raise ValueError(f"{address} is not a Dask scheduler file.") from None
    if target.startswith("tls://") and not Security().get_connection_args("client")["ssl_context"]:
        raise ValueError(
            f"The scheduler at {target} needs TLS. Give the certificates in Dask's settings, "
            "under distributed.comm.tls."
        )
    try:
        client = Client(target, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"Cannot reach the Dask scheduler at {address}: {error}") from None
    try:
        yield client
    finally:
        # Closing a client that is trying to reconnect logs a traceback which says nothing new.
        logger = logging.getLogger("distributed.client")
        disabled, logger.disabled = logger.disabled, True
        try:
            client.close()
        finally:
            logger.disabled = disabled


@contextmanager
def one_message_if_lost(client: Client) -> Iterator[None]:
    """Dask reports a lost scheduler in many ways, according to the call that it interrupts."""
    try:
        yield
    except Exception as error:
        cut = isinstance(error, CommClosedError | CancelledError | ConnectionError)
        if cut or client.status != "running":
            raise ConnectionError("The connection to the Dask scheduler was lost.") from error
        raise


def check_software(client: Client) -> None:
    """Check the workers that are there now; each later one checks itself in its first task."""
    # A standard function goes first, since a worker without sparsesweep cannot unpickle ours.
    for worker, version in ask(client, importlib.metadata.version, "sparsesweep").items():
        if isinstance(version, ImportError):
            raise ValueError(f"The worker {worker} does not have sparsesweep installed.")
    for worker, found in ask(client, environment).items():
        if isinstance(found, ImportError):
            raise ValueError(f"The worker {worker} has another version of sparsesweep: {found}.")
        if isinstance(found, dict) and (problem := incompatibility(environment(), found)):
            raise ValueError(f"The worker {worker} {problem}")


def check_store(client: Client, job: Job) -> None:
    for outcome in ask(client, _check_off_loop, job).values():
        if isinstance(outcome, str):
            raise ValueError(outcome)


def largest_memory(client: Client) -> float:
    """The memory that the best placed worker has for each thread; infinite if none says."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    shares = ((worker["memory_limit"] or float("inf")) / worker["nthreads"] for worker in workers)
    return float(max(shares, default=float("inf")))


async def _check_off_loop(job: Job) -> str | None:
    try:
        await asyncio.to_thread(check_worker, job)
    except (ValueError, OSError) as error:
        return str(error)
    return None
