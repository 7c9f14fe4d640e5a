"""`kill -9` of a worker, the scheduler or the client."""

import itertools
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import xarray as xr
from lab.processes import PATIENCE, is_alive, wait_for

# A client that is killed just before it puts its nth file in place.
DOOMED_CLIENT = """
import itertools, os, sys
from sparsesweep.cli.commands import main

countdown = itertools.count(int(sys.argv.pop(1)), -1)

def watch(event, arguments):
    if event in ("os.rename", "os.link") and "/store" in str(arguments[1]) and not next(countdown):
        os.kill(os.getpid(), 9)

sys.addaudithook(watch)
main()
"""
KILLS = 15
STAGES = [(1, 4), (3, 7), (4, 11)]  # values of k, and trials: each cuts through the last's blocks


def grid(k, trials):
    return f"--set k={str(list(range(1, k + 1))).replace(' ', '')} --set trials={trials}"


def test_a_killed_client_leaves_no_embedded_worker_behind(lab, undisturbed):
    line = "run noise.toml --store store --workers 2 --set trials=12 --set memory=200MB"
    client = lab.command(line, FAULTY_HOST="1")  # so that one worker hangs, holding the GIL
    client.wait_to_say("computed 3 9")
    family = client.descendants()
    assert len(family) >= 2
    client.kill_9()
    wait_for(lambda: not any(map(is_alive, family)), "the workers to end", seconds=10)

    finished = undisturbed.finished_cells("store")
    lab.run("--set trials=12").finish()
    undisturbed.assert_equals("store", trials=12)
    undisturbed.assert_kept(finished, "store")


@pytest.mark.slow
def test_a_killed_scheduler_is_reported_and_the_next_run_goes_on(lab, undisturbed):
    scheduler, worker, client = lab.scheduler(), lab.worker(), lab.run()
    worker.wait_to_compute(10)
    scheduler.kill_9()
    output = client.finish(2)
    assert "connection to the Dask scheduler was lost" in output
    assert "Run the same command again" in output

    finished = undisturbed.finished_cells("store")
    lab.scheduler(), lab.worker()
    lab.run().finish()
    undisturbed.assert_equals("store")
    undisturbed.assert_kept(finished, "store")


@pytest.mark.slow
def test_a_detached_run_outlives_its_scheduler(lab, undisturbed):
    def start_cluster():
        keeping = {"DASK_SPARSESWEEP__DETACHED_DIRECTORY": str(lab.folder / "detached")}
        return lab.scheduler("--preload sparsesweep.sweep.detached", **keeping), lab.worker()

    scheduler, worker = start_cluster()
    lab.run("--detach --set trials=40").finish()
    worker.wait_to_compute(10)
    scheduler.kill_9()
    worker.kill_9()
    finished = undisturbed.finished_cells("store")
    assert len(finished) < 120

    start_cluster()
    lab.command("status store --watch").finish()
    undisturbed.assert_equals("store", trials=40)
    undisturbed.assert_kept(finished, "store")
    wait_for(lambda: not any(Path("detached").iterdir()), "the scheduler to forget the run")


@pytest.mark.slow
@pytest.mark.parametrize("extending", [False, True], ids=["creation", "extension"])
def test_a_kill_before_each_write(lab, undisturbed, extending):
    """From the plan and the metadata to the end of the first commit."""
    for writes in itertools.count():
        store = f"store{writes}"
        if extending:
            lab.run(f"{grid(1, 1)} --set pause=0", store).finish()
        finished = undisturbed.finished_cells(store) if extending else {}
        line = f"{writes} run noise.toml --store {store} --workers 1 --set pause=0 {grid(2, 2)}"
        lab.start([sys.executable, "-c", DOOMED_CLIENT, *line.split()]).finish(-signal.SIGKILL)
        after = undisturbed.finished_cells(store) if Path(store, "_plan/0.json").exists() else {}
        assert finished.items() <= after.items()

        lab.run(f"{grid(2, 2)} --set pause=0", store).finish()
        undisturbed.assert_equals(store, k=2, trials=2)
        undisturbed.assert_equals(xr.open_zarr(store).load(), k=2, trials=2)
        if len(after) == 4:
            break
    assert writes > 10


class Storm:
    """A cluster whose processes are killed at random moments, and started again."""

    def __init__(self, lab, undisturbed, seed):
        self.lab, self.undisturbed, self.random = lab, undisturbed, random.Random(seed)
        self.scheduler, self.workers = lab.scheduler(), [lab.worker(), lab.worker()]
        self.kills = Counter()

    def fill(self, store, k, trials):
        """Run the command until it succeeds. Whatever has counted once must stay, and be right."""
        finished = set()
        while True:
            schedulers_killed = self.kills["scheduler"]
            client = self.lab.run(f"{grid(k, trials)} --set pause=0.1", store)
            while self.kills.total() < KILLS and self._wait_for_a_moment(client, store):
                self._kill(client)
                earlier, finished = finished, set(self.undisturbed.finished_cells(store))
                assert earlier <= finished
            if client.wait(PATIENCE) == 0:
                return self.undisturbed.assert_equals(store, k, trials)
            if client.returncode != -signal.SIGKILL:  # the only excuse for a client to give up
                assert self.kills["scheduler"] > schedulers_killed, client.output
                assert "connection to the Dask scheduler was lost" in client.finish(2)

    def _wait_for_a_moment(self, client, store):
        """Start-up takes longer than the work, so the dice are thrown once something happens."""

        def progress():
            cells = sum(process.computed for process in self.lab.processes)
            return cells, len(list(Path(store, "_plan").glob("*.json")))

        before = progress()
        wait_for(lambda: progress() != before or client.poll() is not None, "the run to move")
        time.sleep(self.random.uniform(0, self.random.choice([0.05, 0.8])))
        return client.poll() is None

    def _kill(self, client):
        victim = self.random.choice(["client", "scheduler", "worker", "trial"])
        which = self.random.randrange(2)
        trials = [child for worker in self.workers for child in worker.descendants()]
        if victim == "trial" and trials:
            with suppress(psutil.NoSuchProcess):
                self.random.choice(trials).kill()
                self.kills[victim] += 1
        elif victim == "worker":
            family = self.workers[which].descendants()
            self.workers[which].kill_9()
            wait_for(lambda: not any(map(is_alive, family)), "its trials to end", seconds=10)
            self.workers[which] = self.lab.worker()
            self.kills[victim] += 1
        elif victim == "scheduler":
            self.scheduler.kill_9()
            for worker in self.workers:  # Dask's workers do not reconnect
                worker.kill_9()
            self.workers = [self.lab.worker(), self.lab.worker()]
            self.scheduler = self.lab.scheduler()
            self.kills[victim] += 1
        else:
            client.kill_9()
            self.kills["client"] += 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_random_kills(lab, undisturbed, seed):
    """Fifteen kills for each seed, 120 in all, while stores are created, filled and extended."""
    storm = Storm(lab, undisturbed, seed)
    for number in itertools.count():
        for k, trials in STAGES:
            storm.fill(f"store{number}", k, trials)
        if storm.kills.total() >= KILLS:
            break
    print("Kills:", dict(storm.kills))
