"""A cluster that fills one store after another, and the faults that can strike it meanwhile."""

import os
import re
import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from sweepstore.backend import open_backend
from sweepstore.output import Status
from sweepstore.plans import find_layout

from .processes import PATIENCE, wait_for
from .truth import MOST_TRIALS

FIRST_TRIALS = 83  # so that the extension cuts through a block
BRIEF_SECONDS = 0.1, 0.6
LONG_SECONDS = 16  # a frozen worker's tasks go to others after about 12
NOTICE_SECONDS = 5
FAULTS_PER_CHECK = 10
NO_SPACE = "No space left on device"


def exists(store):
    return find_layout(open_backend(store)) is not None


def delete(store):
    if "://" not in store:
        return shutil.rmtree(store)
    backend = open_backend(store)
    for key in list(backend.keys("")):
        backend.delete(key)


@contextmanager
def frozen(*processes):
    for process in processes:
        process.freeze()
    try:
        yield
    finally:
        for process in processes:
            process.thaw()


class Site:
    """A scheduler, two workers and their clients. A fault's method says whether it hit."""

    def __init__(self, lab, place, truth, random, relay=None):
        self.lab, self.place, self.truth, self.random = lab, place, truth, random
        self.relay, self.store, self.scale, self.trials = relay, f"{place}/store", 1, FIRST_TRIALS
        self.clients = {}  # each with the reasons that it has been given to fail
        self.sleepers = {}  # workers in a long freeze, each with the timer that ends it
        self.events = Counter()
        self._start_cluster()
        self.client = self._run()

    def go_through(self, deck, hits):
        for number, fault in enumerate(deck, 1):
            self._strike(fault)
            hits[fault] += 1
            print(f"{time.strftime('%X')} {self.lab.folder.name} {number}/{len(deck)} {fault}")
            if number % FAULTS_PER_CHECK == 0:
                self.check()
        self._settle()
        self._run().finish()
        assert self._is_complete()

    def check(self):
        return self.truth.check(self.store, self.scale)

    def kill_trial(self, worker, trial):
        with suppress(psutil.NoSuchProcess):
            trial.kill()
            return True

    def freeze_trial(self, worker, trial):
        with suppress(psutil.NoSuchProcess):
            trial.suspend()
            self._linger()
            trial.resume()
            return True

    def freeze_trial_for_good(self, worker, trial):
        with suppress(psutil.NoSuchProcess):
            trial.suspend()
            return True

    def freeze_worker(self, worker, trial):
        return self._freeze(worker)

    def freeze_worker_for_long(self, worker, trial):
        """Other faults go on meanwhile."""
        worker.freeze()
        self.sleepers[worker] = threading.Timer(LONG_SECONDS, worker.thaw)
        self.sleepers[worker].start()
        return True

    def freeze_client(self, worker, trial):
        return self._freeze(self.client)

    def freeze_scheduler(self, worker, trial):
        return self._freeze(self.scheduler)

    def kill_worker(self, worker, trial):
        worker.kill_9()
        self.workers[self.workers.index(worker)] = self.lab.worker()
        return True

    def kill_client(self, worker, trial):
        self.client.kill_9()
        del self.clients[self.client]
        self.check()
        killed, self.client = self.client, self._run()
        return killed.returncode < 0

    def kill_scheduler(self, worker, trial):
        self._excuse("connection to the Dask scheduler was lost")
        for process in (self.scheduler, *self.workers):  # Dask's workers do not reconnect
            process.kill_9()
        self._start_cluster()
        return self.client.wait(PATIENCE) != 0

    def second_client(self, worker, trial):
        """It wants some of the same cells, and extends the grid."""
        second = self._run("--set k=5,4")
        wait_for(lambda: _has_begun(second) or second.poll() is not None, "the second client")
        return _is_under_way(second) and _is_under_way(self.client)

    def replace_store(self, worker, trial):
        """The old run wakes up, with cells in hand, to a store of another scale at its path."""
        self._excuse("was deleted, moved or replaced", "does not see the same store")
        self._wake_sleepers()
        with frozen(*self.clients, *self.workers):
            self.check()
            delete(self.store)
            self.scale, self.trials = 3 - self.scale, FIRST_TRIALS
            self.lab.command(f"{self._line()} --set trials=3 --workers 1").finish()
        self._settle()
        assert self.check().status.shape == (4, 3)
        old, self.client = self.client, self._run()
        return old.returncode != 0

    def fill_disk(self, worker, trial):
        self._excuse(NO_SPACE)
        news, room = _News([*self.workers, *self.clients]), os.statvfs(self.place)
        with suppress(OSError):
            (ballast := Path(self.place, "ballast")).write_bytes(
                bytes(room.f_blocks * room.f_bsize)
            )
        deadline = time.monotonic() + NOTICE_SECONDS
        while not (hit := any(news.find(NO_SPACE))) and time.monotonic() < deadline:
            time.sleep(0.05)
        ballast.unlink()
        return hit

    def pause_s3(self, worker, trial, cutting=False):
        with self.relay.away(cutting) as noticed:
            hit = noticed.wait(NOTICE_SECONDS)
            self._linger()
        return hit

    def cut_s3(self, worker, trial):
        return self.pause_s3(worker, trial, cutting=True)

    def _strike(self, fault):
        """Try `fault` on a run that is computing, until it hits."""
        for _ in range(20):
            if getattr(self, fault)(*self._wait_for_work()):
                return
            self.events["faults that missed"] += 1
        raise AssertionError(f"{fault} never hits.")

    def _wait_for_work(self):
        """A worker and its trial's process that have computed a cell since the last fault."""
        news, deadline = _News(self.workers), time.monotonic() + PATIENCE
        while True:
            time.sleep(self.random.uniform(0.02, 0.15))
            if self.client.poll() is not None:
                self._run_again()
                deadline = time.monotonic() + PATIENCE
            assert time.monotonic() < deadline, f"The run hangs:\n{self.client.output}"
            asleep = [worker for worker, timer in self.sleepers.items() if timer.is_alive()]
            busy = [(w, pid) for w, pid in news.find(r"computed by (\d+)\.") if w not in asleep]
            news = _News(self.workers)
            if busy and _is_under_way(self.client):
                worker, pid = self.random.choice(busy)
                for child in worker.descendants():
                    with suppress(psutil.NoSuchProcess):
                        if child.pid == int(pid) and child.status() in ("running", "sleeping"):
                            return worker, child

    def _run_again(self):
        """Run the same command if it failed, else extend the store, or begin the next."""
        succeeded = self.client.returncode == 0
        self._settle()
        if self._is_complete():
            self.events["grids completed"] += 1
            if self.trials == MOST_TRIALS:
                delete(self.store)
                self.store = f"{self.place}/store{self.events['grids completed']}"
            self.trials = FIRST_TRIALS if self.trials == MOST_TRIALS else MOST_TRIALS
        elif succeeded:
            self.events["finished runs with cells undone by a late write"] += 1
        self.client = self._run()

    def _settle(self):
        """Every client must end, and may fail only for a reason that it was given."""
        for client, excuses in self.clients.items():
            status, output = client.wait(PATIENCE), client.output
            reason = next((excuse for excuse in excuses if excuse in output), None)
            assert status == 0 or reason, output
            assert "Traceback" not in output, output
            self.events[f"runs that stopped: {reason}" if status else "runs that finished"] += 1
        self.clients.clear()

    def _is_complete(self):
        status = self.check().status.sel(k=[1, 2, 3, 4])
        return status.sizes["trial"] == self.trials and (status == Status.DONE.value).all()

    def _line(self):
        fixed = f"--set scale={self.scale} --set pause=0.15"
        return f"run toss.toml --no-figures --store {self.store} {fixed}"

    def _run(self, more=""):
        line = f"{self._line()} --set trials={self.trials} --scheduler {self.lab.address} {more}"
        self.clients[client := self.lab.command(line)] = ["repeatedly"]
        return client

    def _start_cluster(self):
        self.scheduler = self.lab.scheduler()
        self.workers = [self.lab.worker(), self.lab.worker()]

    def _excuse(self, *reasons):
        for excuses in self.clients.values():
            excuses[:0] = reasons

    def _wake_sleepers(self):
        for worker, timer in self.sleepers.items():
            timer.cancel()
            worker.thaw()

    def _freeze(self, process):
        with frozen(process):
            self._linger()
            return process.poll() is None

    def _linger(self):
        time.sleep(self.random.uniform(*BRIEF_SECONDS))


class _News:
    """What processes print from now on."""

    def __init__(self, processes):
        self._starts = {process: process.log.stat().st_size for process in processes}

    def find(self, pattern):
        for process, start in self._starts.items():
            with process.log.open(errors="replace") as log:
                log.seek(start)
                yield from ((process, found) for found in re.findall(pattern, log.read())[-1:])


def _has_begun(client):
    return "Dashboard:" in client.output  # printed once its plan is in the store


def _is_under_way(client):
    return _has_begun(client) and "Finished in" not in client.output and client.poll() is None
