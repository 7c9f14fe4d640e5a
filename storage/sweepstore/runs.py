"""Small notes under `_runs/`, by which any shell that sees the store follows or stops a run.

They also tie a run to its store: another store at the same path does not have them.
"""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from sweepstore.backend import Backend, LocalBackend
from sweepstore.errors import StoreGoneError
from sweepstore.output import as_text

# Running tasks renew their note every few seconds.
SILENT_SECONDS = 60


@dataclass(frozen=True)
class RunNotes:
    backend: Backend
    name: str

    @classmethod
    def start(cls, backend: Backend) -> "RunNotes":
        name = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        cls(backend, name)._put("started", "")
        (notes := cls.join(backend, name)).report_alive()
        return notes

    @classmethod
    def join(cls, backend: Backend, name: str) -> "RunNotes":
        """Notes whose `backend` writes only while the run's store is at its path."""
        return cls(_Fenced(backend, f"_runs/{name}"), name)

    @property
    def visible(self) -> bool:
        """The name is unique, so a process that finds it sees the same store as the client."""
        return self._get("started") is not None

    @property
    def silence(self) -> float:
        """Seconds since the run last gave a sign of life."""
        try:
            return time.time() - float(self._get("alive") or 0)
        except ValueError:  # as a power cut leaves it
            return time.time()

    @property
    def cancelled(self) -> bool:
        return self._get("cancel") is not None

    @property
    def ending(self) -> str | None:
        return self._get("ended")

    def report_alive(self) -> None:
        self._put("alive", str(time.time()))

    def shut_out(self) -> None:
        """From now on none of the run's writes lands."""
        if self.ending is None and not self.cancelled:
            self.end("stopped by a run with new code")
        self.backend.delete(f"_runs/{self.name}/started")

    def cancel(self) -> None:
        self._put("cancel", "")

    def end(self, how: str) -> None:
        self._put("ended", how)

    def _get(self, note: str) -> str | None:
        data = self.backend.get(f"_runs/{self.name}/{note}")
        return None if data is None else data.decode(errors="replace")

    def _put(self, note: str, text: str) -> None:
        self.backend.put(f"_runs/{self.name}/{note}", as_text(text).encode())


class _Fenced:
    def __init__(self, backend: Backend, folder: str) -> None:
        local = isinstance(backend, LocalBackend)
        self._backend = LocalBackend(backend.url, staging=folder) if local else backend
        self.url, self.parallel_reads, self._folder = backend.url, backend.parallel_reads, folder

    def get(self, key: str) -> bytes | None:
        return self._backend.get(key)

    def keys(self, folder: str) -> Iterator[str]:
        return self._backend.keys(folder)

    def put(self, key: str, data: bytes) -> None:
        self._same_store().put(key, data)

    def create(self, key: str, data: bytes) -> bool:
        return self._same_store().create(key, data)

    def delete(self, key: str) -> None:
        self._same_store().delete(key)

    def _same_store(self) -> Backend:
        if self.get(f"{self._folder}/started") is None:
            raise StoreGoneError(self.url)
        return self._backend


def all_runs(backend: Backend) -> list[RunNotes]:
    """Oldest first."""
    names = {key.partition("/")[0] for key in backend.keys("_runs") if "/" in key}
    return [RunNotes(backend, name) for name in sorted(names)]


def open_runs(backend: Backend) -> list[RunNotes]:
    """Runs that neither ended nor were cancelled. One that was killed stays here, silent."""
    return [run for run in all_runs(backend) if run.ending is None and not run.cancelled]
