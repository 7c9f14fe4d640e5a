"""Trials run in a child process, so one that crashes, hangs or eats memory costs only its cell."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, Any, cast

import numpy as np
import psutil

from sparsesweep.experiment.matrices import Matrix
from sparsesweep.sweep.worker.calls import Program, Request
from sparsesweep.sweep.worker.collector import Rows
from sweepstore.output import Status

POLL_SECONDS = 0.05
POLLS_UNTIL_FROZEN = 200
CHILD_SETTINGS = {
    **{f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA", "BLIS")},
    "VECLIB_MAXIMUM_THREADS": "1",  # Accelerate, on macOS
    # glibc then reuses large temporaries, instead of mapping them afresh for every cell.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}
_CLOSED = object()


class Stopped(Exception):
    """Raised by a supervisor's `tick` to end the work."""


class Died(Exception):
    """The child is gone. Its cell is blamed once this has happened `attempts` times running."""

    def __init__(self, message: str, attempts: int) -> None:
        super().__init__(message)
        self.attempts = attempts


@dataclass(frozen=True)
class Supervisor:
    fetch: Callable[[str], Matrix]  # an input matrix, by its digest
    tick: Callable[[], None]  # called many times a second
    memory: float


class Sandbox:
    """One child process, which keeps its experiment loaded and its input matrices."""

    _ready: bool

    def __init__(self, program: Program) -> None:
        self.program = program
        self.peak_memory = 0
        self._start()

    def prepare(self, tick: Callable[[], None]) -> None:
        """Wait until the experiment is loaded and warmed up, starting a new child if need be."""
        deaths = 0
        while not self._ready or self._child.poll() is not None:
            if self._child.poll() is not None and (self._ready or deaths):
                self.close()
                self._start()
            try:
                problem = self._receive(tick)
            except Died as death:
                if (deaths := deaths + 1) < 5:
                    continue
                problem = str(death)
            if problem:
                raise ValueError(f"The experiment cannot be loaded on {os.uname()[1]}: {problem}")
            self._ready = True

    def compute(self, request: Request, supervisor: Supervisor) -> Iterator[Rows]:
        """Yield every requested cell, as a result or as an error."""
        todo = request.cells
        each = self.program.timeout is not None  # whether each cell is reported as it ends
        alone = False  # whether a batched function is given one cell at a time
        deaths = 0
        while len(todo):
            self.prepare(supervisor.tick)
            asked, reported = todo[:1] if alone else todo, [todo[:0]]
            try:
                for rows in self._exchange(replace(request, cells=asked), supervisor, each):
                    reported.append(rows.cells)
                    deaths = 0
                    yield rows
                todo = todo[len(asked) :]
            except Died as death:
                todo = todo[~np.isin(todo, np.concatenate(reported))]
                each, deaths = True, deaths + 1
                if deaths < death.attempts or not len(todo):
                    continue
                # Cells run in order, except within a batch: there the culprit must run alone.
                deaths, alone = 0, self.program.batched and len(asked) > 1
                if not alone:
                    failure = {int(todo[0]): (Status.ERROR, str(death))}
                    yield Rows(todo[:1], np.array([np.nan]), failure)
                    todo = todo[1:]

    def close(self) -> None:
        if self._child.poll() is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        with suppress(OSError):
            cast(IO[bytes], self._child.stdin).close()

    def _start(self) -> None:
        paths = {"PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path)}
        self._child = subprocess.Popen(
            [sys.executable, "-Pum", f"{__package__}.child", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | CHILD_SETTINGS | paths,
            start_new_session=True,  # Ctrl-C goes to the client, which stops things in order
        )
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._sent: set[str] = set()
        self._frozen_polls = 0
        self._ready = False
        threading.Thread(target=_read, args=(self._child.stdout, self._inbox), daemon=True).start()
        self._send(self.program)

    def _exchange(self, request: Request, supervisor: Supervisor, each: bool) -> Iterator[Rows]:
        needed = request.digests(self.program) - self._sent
        self._send((request, {digest: supervisor.fetch(digest) for digest in needed}, each))
        self._sent |= needed
        while True:
            deadline = time.monotonic() + (self.program.timeout or np.inf)
            rows = self._receive(supervisor.tick, deadline, supervisor.memory)
            if rows is None:
                return
            if isinstance(rows, str):  # a fault of the experiment, and not of one cell
                raise ValueError(rows)
            yield rows

    def _send(self, message: object) -> None:
        """From a thread, since a suspended child would block the one that is to notice it."""
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        threading.Thread(target=_write, args=(self._child.stdin, data), daemon=True).start()

    def _receive(
        self, tick: Callable[[], None], deadline: float = np.inf, memory: float = np.inf
    ) -> Any:
        while True:
            tick()
            if (death := self._overstepped(deadline, memory)) is None:
                try:
                    message = self._inbox.get(timeout=POLL_SECONDS)
                except queue.Empty:
                    continue
                if message is not _CLOSED:
                    return message
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(1)
            self.close()
            raise death or _death(self._child.returncode)

    def _overstepped(self, deadline: float, memory: float) -> Died | None:
        if not self._inbox.empty():
            return None
        if time.monotonic() > deadline:
            return Died(f"The trial took longer than the timeout, {self.program.timeout:g} s.", 1)
        with suppress(psutil.Error):
            process = psutil.Process(self._child.pid)
            frozen = process.status() == psutil.STATUS_STOPPED
            self._frozen_polls = self._frozen_polls + 1 if frozen else 0
            if self._frozen_polls > POLLS_UNTIL_FROZEN:
                return Died("The trial's process was suspended repeatedly.", 3)
            used = process.memory_info().rss
            self.peak_memory = max(self.peak_memory, used)
            if used > memory:
                return Died(f"The trial used more memory than the limit, {memory / 1e9:.3g} GB.", 2)
        return None


def _death(code: int) -> Died:
    if code in (-signal.SIGKILL, -signal.SIGTERM):  # this may have come from outside
        return Died("The trial's process was killed repeatedly, perhaps for lack of memory.", 3)
    how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
    return Died(f"The trial crashed its process ({how}).", 2)


def _write(pipe: IO[bytes], data: bytes) -> None:
    with suppress(BrokenPipeError, ValueError):  # the next read tells how the child died
        pipe.write(data)
        pipe.flush()


def _read(pipe: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    try:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(pipe))
    finally:
        inbox.put(_CLOSED)


_idle: list[Sandbox] = []
_idle_lock = threading.Lock()


@contextmanager
def borrowed(program: Program) -> Iterator[Sandbox]:
    """A sandbox for `program`, which this process keeps for its next task unless interrupted."""
    with _idle_lock:
        sandbox = next((idle for idle in _idle if idle.program == program), None)
        if sandbox:
            _idle.remove(sandbox)
        elif _idle:  # one from another run makes room
            _idle.pop(0).close()
    sandbox = sandbox or Sandbox(program)
    try:
        yield sandbox
    except BaseException:
        sandbox.close()
        raise
    with _idle_lock:
        _idle.append(sandbox)


def start_sandboxes(program: Program, count: int) -> None:
    """Let children load the experiment while the caller does something else."""
    with _idle_lock:
        _idle.extend(Sandbox(program) for _ in range(count))


def close_sandboxes(program: Program) -> None:
    with _idle_lock:
        for sandbox in [idle for idle in _idle if idle.program == program]:
            _idle.remove(sandbox)
            sandbox.close()
