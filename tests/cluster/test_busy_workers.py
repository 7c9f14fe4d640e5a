"""Every worker gets work: on a cluster that grows, on a large one, and with too few blocks."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from lab.processes import wait_for
from light_trials import nap
from sweep_helpers import assert_same_outcomes, run

import sparsesweep as ss
from sparsesweep.sweep.cluster import driver
from sparsesweep.sweep.cluster.connection import embedded_cluster
from sparsesweep.sweep.worker import sharing
from sweepstore.backend import open_backend
from sweepstore.plans import read_layout
from sweepstore.runs import RunNotes
from sweepstore.views.survey import errors

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}


def naps(trials, pauses, **settings):
    return {"experiment": nap, "trials": trials, "parameters": {"pause": pauses}, **settings}


def logged(file):
    """(process, trial) of each costly cell that has been computed."""
    rows = np.loadtxt(file)
    return rows[rows[:, 1] > 0][:, [0, 2]].T


def test_a_costly_extension_of_a_cheap_pilot_is_shared(tmp_path, monkeypatch):
    monkeypatch.setenv("NAP_LOG", str(log := tmp_path / "log"))
    store, failing = tmp_path / "store", {"overrides": {"fails": True}}
    run(naps(4, [0.0]), store, **failing)
    assert read_layout(open_backend(store)).schema.chunks[-1] > 80

    with pytest.warns(UserWarning, match="16 "):
        results = run(naps(80, [0.0, 0.1]), store, workers=3, **failing)
    processes, trials = logged(log)
    assert len(set(processes)) >= 3
    assert len(trials) <= 64 + 1  # one may end just as its block is handed back
    good = results.sel(trial=results.trial % 5 > 0)
    assert (good.status == 1).all()
    np.testing.assert_array_equal(good.x.sel(pause=0.1), good.x.sel(pause=0))
    assert (good.path.sel(pause=0.1).count("path_dim_0") == 2 + good.trial // 16).all()
    backend = open_backend(store)
    messages = {cell["trial"]: text for cell, text in errors(backend, read_layout(backend))}
    assert sorted(messages) == list(range(0, 80, 5))
    assert all(f"trial {trial}" in text for trial, text in messages.items())


@ss.experiment(batch=["k"])
def whole_batches(rng, k: list[int]):
    time.sleep(0.2)
    x = rng.random()
    for position in range(len(k)):
        yield position, {"x": x, "together": len(k), "process": os.getpid()}


@pytest.mark.slow
def test_sharing_keeps_batches_whole(tmp_path):
    workflow = {"experiment": whole_batches, "trials": 60, "parameters": {"k": [1, 2, 3]}}
    results = run(workflow | {"block": {"k": 3, "trial": 60}}, tmp_path, workers=3)
    assert len(np.unique(results.process)) >= 3
    assert (results.together == 3).sum() >= 3 * 59  # but for the one that was handed back


def assert_shared_without_loss(lab, store):
    lab.scheduler()
    workers = [lab.worker() for _ in range(6)]
    for worker in workers:
        worker.wait_to_say("Registered to")
    grid = "--set trials=1000 --set pause=0.02 --set block={k=3,trial=1000}"
    lab.run(grid, store).finish()
    assert all(worker.computed for worker in workers)
    assert (ss.open_results(store).status == 1).all()
    assert sum(worker.computed for worker in workers) <= 3000 + 10  # those cut by a handing back


@pytest.mark.slow
def test_processes_that_share_a_block_lose_no_cell(lab):
    assert_shared_without_loss(lab, "store")


@pytest.mark.slow
def test_processes_that_share_a_block_on_s3_lose_no_cell(lab, s3):
    assert_shared_without_loss(lab, "s3://sweeps/store")


def test_writers_take_turns_and_outwait_a_dead_one(tmp_path, monkeypatch):
    notes = RunNotes.start(backend := open_backend(tmp_path))

    def add_one():
        count = int(backend.get("count") or 0)
        time.sleep(0.001)
        backend.put("count", b"%d" % (count + 1))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: sharing.in_turn(notes, (0, 1), add_one), range(80)))
    assert backend.get("count") == b"80"

    monkeypatch.setattr(sharing, "STALE_TURN_SECONDS", 0.1)
    frozen, woken, commits = threading.Event(), threading.Event(), []

    def freeze():
        frozen.set()
        woken.wait()
        commits.append("late")

    with ThreadPoolExecutor(1) as threads:
        threads.submit(sharing.in_turn, notes, (0, 1), freeze)
        frozen.wait()
        sharing.in_turn(notes, (0, 1), add_one)
        woken.set()
    assert backend.get("count") == b"81"
    assert commits == ["late"] * 2  # having lost its turn, it commits again
    assert not any("turn" in key for key in backend.keys("_runs"))


class Peaks(SchedulerPlugin):
    workers = tasks = 0

    def __init__(self, scheduler):
        self.scheduler = scheduler
        scheduler.add_plugin(self)

    def transition(self, *args, **kwargs):
        self.workers = max(self.workers, len(self.scheduler.workers))
        self.tasks = max(self.tasks, len(self.scheduler.tasks))


@pytest.mark.parametrize(
    ("trials", "block"), [(150, 1), pytest.param(600, 600, marks=pytest.mark.slow)]
)
def test_an_adaptive_cluster_grows_to_its_maximum(tmp_path, trials, block):
    with (
        dask.config.set({"distributed.adaptive.target-duration": "1s"}),
        LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        cluster.adapt(minimum=0, maximum=6, interval="200ms", wait_count=15)
        peaks = Peaks(cluster.scheduler)
        workflow = naps(trials, [0.15], block={"trial": block})
        assert (ss.run(workflow, tmp_path, client, progress=False).status == 1).all()
    assert peaks.workers == 6


@pytest.mark.slow
def test_the_queue_stays_bounded_with_the_shortest_blocks(tmp_path):
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        peaks = Peaks(cluster.scheduler)
        results = ss.run(naps(2000, [0.0], block={}), tmp_path / "a", client, progress=False)
        wait_for(lambda: not cluster.scheduler.tasks, "the scheduler to forget the tasks")
    assert peaks.tasks <= 2 * driver.QUEUE_PER_THREAD  # with those that are being released
    assert_same_outcomes(results, run(naps(2000, [0.0]), tmp_path / "b"))


def roll_call(draws, folder: str, expected: int):
    """Ends early only if so many processes are in a cell at the same time."""
    Path(folder, str(os.getpid())).touch()
    deadline = time.monotonic() + 300
    while (present := len(os.listdir(folder))) < expected and time.monotonic() < deadline:
        time.sleep(1)
    return {"present": present}


@pytest.mark.slow
def test_128_threads_compute_at_once(tmp_path):
    (folder := tmp_path / "present").mkdir()
    parameters = {"folder": str(folder), "expected": 128}
    workflow = {"experiment": roll_call, "trials": 384, "block": {}, "parameters": parameters}
    with embedded_cluster(128, dashboard=False) as client:
        assert (ss.run(workflow, tmp_path / "store", client, progress=False).present >= 128).all()
