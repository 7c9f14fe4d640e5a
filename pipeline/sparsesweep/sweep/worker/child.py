"""The process in which trials run. It answers pickled messages from its `Sandbox`."""

import ctypes
import fcntl
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sparsesweep.core.garbage import few_collections
from sparsesweep.experiment.catalogue import resolve_experiment
from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.matrices import Matrices
from sparsesweep.experiment.seeds import watching
from sparsesweep.experiment.user_code.reach import Reach
from sparsesweep.experiment.user_code.unpacking import unpack
from sparsesweep.sweep.worker.calls import Caller, Outcome, Program, Request
from sparsesweep.sweep.worker.collector import Collector, describe_error
from sparsesweep.sweep.worker.generator_guard import GeneratorGuard, SharedGenerator

SEND_SECONDS = 0.05
COMPILE_SECONDS, LOCK_POLL_SECONDS = 60, 0.01
_PR_SET_PDEATHSIG = 1
_helpers: list[subprocess.Popen[bytes]] = []  # kept, since Python warns of one that is dropped
_CLEAN_UP = 'read -r _; kill -9 "-$0" 2>/dev/null; rm -rf -- "$1"'


def main(parent: int) -> None:
    _die_with(parent)
    scratch = _leave_nothing_behind()
    # The pipes move to other descriptors, so that a trial can print.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: object) -> None:
        outbox.write(pickle.dumps(message))
        outbox.flush()

    program: Program = pickle.load(inbox)
    try:
        experiment = _load(program, scratch)
        held = [] if isinstance(program.experiment, str) else Reach(experiment).generators
    except (Exception, SystemExit) as error:
        advice = ". Pass data that the workers lack as a matrix parameter"
        return send(describe_error(error) + advice * isinstance(error, FileNotFoundError))
    send(None)
    arrays = Matrices()
    guard = GeneratorGuard(held)
    while True:
        request, new_arrays, each = pickle.load(inbox)
        arrays.update(new_arrays)
        outcomes = Caller(experiment, program, request, arrays).outcomes()
        try:
            _answer(guard.watch(outcomes) if held else outcomes, program, request, each, send)
        except SharedGenerator as reason:
            return send(str(reason))


def _answer(
    outcomes: Iterator[Outcome],
    program: Program,
    request: Request,
    each: bool,
    send: Callable[[Any], None],
) -> None:
    """Send results in bundles, or one by one if `each`, and then None."""
    taken = [
        *request.axes,
        *request.derived,
        *(name for name, value in program.fixed.items() if value is not None),
    ]
    collector = Collector(request.outputs, program.declares_outputs, taken)
    with ExitStack() as tracing:
        if request.traced:  # a rehearsal, whose prints would look like repeated cells
            tracing.enter_context(redirect_stdout(tracing.enter_context(open(os.devnull, "w"))))
            streams = tracing.enter_context(watching())
        while len((rows := collector.take(outcomes, -1 if each else SEND_SECONDS)).cells):
            send(rows)
    if request.traced:
        send(
            replace(
                rows, streams=frozenset((key, str(rng.bit_generator.state)) for key, rng in streams)
            )
        )
    send(None)


def _load(program: Program, scratch: Path) -> Experiment:
    if isinstance(program.experiment, str):
        with few_collections():
            experiment = resolve_experiment(program.experiment, Path())
    else:
        experiment = unpack(program.experiment, scratch)
    if experiment.version != program.version:
        raise ValueError(f"its sampling version here is {experiment.version}")
    if experiment.warm_up:
        with _one_compiler(experiment.name), few_collections():
            experiment.warm_up()
    return experiment


@contextmanager
def _one_compiler(name: str) -> Iterator[None]:
    """Let one process of a host compile. The others wait, and then load what it has cached."""
    folder = os.environ.get("NUMBA_CACHE_DIR", "")
    folder = folder if os.path.isdir(folder) else tempfile.gettempdir()
    path = os.path.join(folder, f"sparsesweep-{os.getuid()}-{name}.lock")
    with ExitStack() as files:
        with suppress(OSError):  # without the lock, each compiles for itself
            lock = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            files.callback(os.close, lock)
            if os.fstat(lock).st_uid == os.getuid():  # another user's file must not stall a run
                _wait_for_turn(lock)
        yield


def _wait_for_turn(lock: int) -> None:
    """Take the lock, or wait until its holder is done or seems frozen."""
    kind, deadline = fcntl.LOCK_EX, time.monotonic() + COMPILE_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, kind | fcntl.LOCK_NB)
        kind = fcntl.LOCK_SH
        time.sleep(LOCK_POLL_SECONDS)


def _leave_nothing_behind() -> Path:
    """However this process ends, a shell then ends those that it started and removes a folder."""
    scratch = tempfile.mkdtemp(prefix="sparsesweep-")
    watched, lifeline = os.pipe()
    command = ["/bin/sh", "-c", _CLEAN_UP, str(os.getpid()), scratch]
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _helpers.append(subprocess.Popen(command, stdin=watched, start_new_session=True, **quiet))
    os.close(watched)
    null = os.open(os.devnull, os.O_WRONLY)
    os.register_at_fork(after_in_child=lambda: os.dup2(null, lifeline, inheritable=False))
    return Path(scratch)


def _die_with(parent: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # works while the GIL is held
        with suppress(OSError):  # when memory runs out, lose this process and not its worker
            Path("/proc/self/oom_score_adj").write_text("1000")

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        main(int(sys.argv[1]))
