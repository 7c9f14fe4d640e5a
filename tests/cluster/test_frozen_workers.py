"""SIGSTOP of a worker. Dask itself would wait five minutes, which is more than these tests do."""

import os
import time

import psutil
import pytest
from distributed import Client
from lab.processes import wait_for

from sparsesweep.sweep.cluster import workers
from sparsesweep.sweep.cluster.pool import Pool


@pytest.fixture
def pair(lab):
    lab.scheduler()
    started = lab.worker(), lab.worker()
    for worker in started:
        worker.wait_to_say("Registered to")
    return started


def test_an_answer_arrives_from_a_worker_that_froze_after_its_task(lab):
    lab.scheduler()
    worker = lab.joined_worker()
    with Client(lab.address, set_as_default=False) as client:
        pool = Pool(client)
        pool.submit(os.getpid, label="pid")
        wait_for(lambda: any(client.has_what().values()), "the task to end")
        worker.freeze()
        assert wait_for(lambda: list(pool.answers()), "the answer") == [("pid", worker.pid)]


def test_the_tasks_of_a_frozen_worker_go_to_another(lab, pair, monkeypatch):
    monkeypatch.setattr(workers, "SILENT_SECONDS", 0)  # five heartbeats remain
    monkeypatch.setattr("sparsesweep.sweep.cluster.pool.ROLL_SECONDS", 0.1)
    frozen, healthy = pair
    with Client(lab.address, set_as_default=False) as client:
        pool, pids = Pool(client), []
        frozen.freeze()
        for _ in range(6):
            pool.submit(os.getpid)
        wait_for(lambda: pids.extend(pid for _, pid in pool.answers()) or not len(pool), "tasks")
        assert pids == [healthy.pid] * 6
        assert list(workers.ask(client, os.getpid).values()) == [healthy.pid]

        frozen.thaw()
        wait_for(lambda: not list(pool.answers()) and pool.threads == 2, "the worker to wake")
        wait_for(lambda: not any(client.has_what().values()), "its tasks to be forgotten")


@pytest.mark.slow
@pytest.mark.parametrize("detach", ["", "--detach"])
@pytest.mark.parametrize("after_cells", [0, 2, 50], ids=["start", "in a task", "near the end"])
def test_a_run_ends_without_its_frozen_worker(lab, undisturbed, pair, after_cells, detach):
    frozen, healthy = pair
    if not after_cells:
        frozen.freeze()
    client = lab.run(f"--set trials=20 {detach}")
    if after_cells:
        frozen.wait_to_compute(1)
        wait_for(lambda: frozen.computed + healthy.computed >= after_cells, "more cells")
        frozen.freeze()
    client.finish()
    assert "60 done" in lab.command("status store --watch").finish()
    undisturbed.assert_equals("store", trials=20)

    frozen.thaw()  # it is still a member of the cluster, and its late tasks do no harm
    healthy.kill_9()
    lab.run("--set trials=22").finish()
    undisturbed.assert_equals("store", trials=22)


@pytest.mark.slow
def test_a_frozen_trial_process_is_replaced(lab, undisturbed):
    client = lab.run("--set trials=30")
    client.wait_to_compute(2)
    for child in psutil.Process(client.pid).children():
        child.suspend()
    client.finish()
    undisturbed.assert_equals("store", trials=30)


BUSY = """
import ctypes

def busy(rng, k: int):
    print("computed", k)
    ctypes.PyDLL(None).sleep(20 * k)  # holds the GIL
    return {"x": rng.random()}
"""


@pytest.mark.slow
@pytest.mark.parametrize("scheduler_pause", [0, 12])
def test_a_long_cell_is_not_taken_for_a_frozen_worker(lab, pair, scheduler_pause):
    (lab.folder / "busy.py").write_text(BUSY)
    workflow = 'experiment = "busy.py:busy"\ntrials = 1\nblock = {}\nparameters.k = [0, 1]'
    (lab.folder / "noise.toml").write_text(workflow)
    client, scheduler = lab.run(), lab.processes[0]
    wait_for(lambda: sum(worker.computed for worker in pair) == 2, "both cells to start")
    scheduler.freeze()
    time.sleep(scheduler_pause)
    scheduler.thaw()
    client.finish()
    assert sum(worker.computed for worker in pair) == 2
