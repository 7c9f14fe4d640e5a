"""Small notes under `_runs/`, by which any shell that sees the store follows or stops a run."""

import time
import uuid
from dataclasses import dataclass

from sweepstore.backend import Backend

# Running tasks renew their note every few seconds.
SILENT_SECONDS = 60


@dataclass(frozen=True)
class RunNotes:
    backend: Backend
    name: str

    @classmethod
    def start(cls, backend: Backend) -> "RunNotes":
        notes = cls(backend, f"{time.time_ns()}-{uuid.uuid4().hex[:8]}")
        notes.report_alive()
        return notes

    @property
    def visible(self) -> bool:
        """The name is unique, so a process that finds it sees the same store as the client."""
        return self._get("alive") is not None

    @property
    def silence(self) -> float:
        """Seconds since the run last gave a sign of life."""
        return time.time() - float(self._get("alive") or 0)

    @property
    def cancelled(self) -> bool:
        return self._get("cancel") is not None

    @property
    def ending(self) -> str | None:
        return self._get("ended")

    def report_alive(self) -> None:
        self._put("alive", str(time.time()))

    def cancel(self) -> None:
        self._put("cancel", "")

    def end(self, how: str) -> None:
        self._put("ended", how)

    def _get(self, note: str) -> str | None:
        data = self.backend.get(f"_runs/{self.name}/{note}")
        return None if data is None else data.decode(errors="replace")

    def _put(self, note: str, text: str) -> None:
        self.backend.put(f"_runs/{self.name}/{note}", text.encode())


def all_runs(backend: Backend) -> list[RunNotes]:
    """Oldest first."""
    names = {key.partition("/")[0] for key in backend.keys("_runs") if "/" in key}
    return [RunNotes(backend, name) for name in sorted(names)]


def open_runs(backend: Backend) -> list[RunNotes]:
    """Runs that neither ended nor were cancelled. One that was killed stays here, silent."""
    return [run for run in all_runs(backend) if run.ending is None and not run.cancelled]
