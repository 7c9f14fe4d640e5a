"""Starting the programs that a user would start, and ending them all afterwards."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

SPARSESWEEP = [sys.executable, "-c", "from sparsesweep.cli import main; main()"]
DASK = [sys.executable, "-m", "dask"]
PATIENCE = 120
WORKFLOW = """
experiment = "noise.py:noise"
trials = 10
block = { k = 2, trial = 3 }

[parameters]
k = [1, 2, 3]
matrix = "matrix.npy"
pause = 0.05
"""


def wait_for(condition, what, seconds=PATIENCE, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(pause)
    return found


def free_port():
    """Below the range of outgoing connections, so that it stays free while its server restarts."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(15000, 32000)))
            return port


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def write_workflow(folder):
    shutil.copy(Path(__file__).with_name("noise.py"), folder)
    np.save(folder / "matrix.npy", np.arange(6.0).reshape(2, 3))
    (folder / "noise.toml").write_text(WORKFLOW)


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            super().__init__(command, start_new_session=True, **streams, **options)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def computed(self):
        """How many cells this process and its children have computed."""
        return self.output.count("computed ")

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True)
        return []

    def wait_until(self, condition, what):
        wait_for(lambda: condition() or self.poll() is not None, what)
        assert condition(), f"It ended before {what}:\n{self.output}"

    def wait_to_say(self, text):
        self.wait_until(lambda: text in self.output, f"saying {text!r}")

    def wait_to_compute(self, cells):
        self.wait_until(lambda: self.computed >= cells, f"computing {cells} cells")

    def kill_9(self):
        self.kill()
        self.wait()

    def freeze(self):
        self.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.send_signal(signal.SIGCONT)

    def finish(self, status=0):
        """Wait for a command, and return what it printed."""
        assert self.wait(PATIENCE) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


class Lab:
    """A folder with the workflow `noise.toml`, and the processes started in it.

    `inside` is a command prefix that runs a process on another host (see `hosts`).
    """

    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.address = None
        write_workflow(folder)

    def start(self, command, inside=(), **environment):
        log = self.folder / f"{len(self.processes)}.log"
        variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | environment
        self.processes.append(Process([*inside, *command], log, cwd=self.folder, env=variables))
        return self.processes[-1]

    def command(self, line, **options):
        return self.start([*SPARSESWEEP, *line.split()], **options)

    def run(self, arguments="", store="store", **options):
        """Start a client: of the scheduler if there is one, else with an embedded worker."""
        cluster = f"--scheduler {self.address}" if self.address else "--workers 1"
        line = f"run noise.toml --no-figures --store {store} {cluster} {arguments}"
        return self.command(line, **options)

    def scheduler(self, arguments="", host="127.0.0.1", **options):
        """Start a scheduler, at the address of the last one if there was one."""
        file = self.folder / "scheduler.json"
        file.unlink(missing_ok=True)
        port = self.address.rpartition(":")[2] if self.address else free_port()
        line = f"scheduler --host {host} --port {port} --scheduler-file {file} {arguments}"
        process = self._dask(line, **options)
        process.wait_to_say("Scheduler at")
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), "the scheduler file")
        self.address = json.loads(file.read_text())["address"]
        return process

    def worker(self, arguments="--no-nanny", host="127.0.0.1", **options):
        where = "" if "--scheduler-file" in arguments else self.address
        return self._dask(f"worker {where} --host {host} --nthreads 1 {arguments}", **options)

    def joined_worker(self, *arguments, **options):
        worker = self.worker(*arguments, **options)
        worker.wait_to_say("Registered to")
        return worker

    def close(self):
        for process in reversed(self.processes):
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            print(f"--- {' '.join(map(str, process.args))}\n{process.output[-2000:]}")

    def _dask(self, line, **options):
        quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return self.start([*DASK, *line.split(), *quiet], **options)
