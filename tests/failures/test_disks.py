"""A full disk, damaged chunks, and several writers on one store."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
import xarray as xr
from lab.hosts import Host, own_disk
from lab.processes import wait_for

# A worker that freezes in the middle of its first commit, after it has read the block.
FREEZER = """
import os, signal, sys

once = [True]

def watch(event, arguments):
    if event == "os.rename" and "/x/c/" in str(arguments[1]) and once and once.pop():
        print("frozen", flush=True)
        signal.raise_signal(signal.SIGSTOP)

sys.addaudithook(watch)
"""


def small_disk(lab):
    (folder := lab.folder / "disk").mkdir()
    return Host(lab, own_disk(folder, "1m")).path(folder)


def fill_up(disk):
    """Return a file that takes all the room which is left."""
    subprocess.run(["cp", "/dev/zero", ballast := disk / "ballast"], capture_output=True)
    assert os.statvfs(disk).f_bavail <= 2  # a writer may just have freed a page
    return ballast


def test_a_full_disk_is_named_and_loses_nothing(lab, undisturbed):
    store = (disk := small_disk(lab)) / "store"
    client = lab.run("--set trials=20", store)
    client.wait_to_compute(10)
    finished = undisturbed.finished_cells(store)
    ballast = fill_up(disk)
    assert f"Cannot write to the store {store}: No space left on device" in client.finish(2)
    undisturbed.assert_kept(finished, store)

    ballast.unlink()
    lab.run("--set trials=20", store).finish()
    undisturbed.assert_equals(store, trials=20)
    undisturbed.assert_kept(finished, store)


@pytest.mark.slow
def test_a_disk_that_is_full_at_creation_and_at_extension(lab, undisturbed):
    store = (disk := small_disk(lab)) / "store"
    for trials in (4, 10):
        ballast = fill_up(disk)
        assert "No space left on device" in lab.run(f"--set trials={trials}", store).finish(2)
        ballast.unlink()
        lab.run(f"--set trials={trials}", store).finish()
        undisturbed.assert_equals(store, trials=trials)


@pytest.mark.slow
def test_a_detached_run_waits_for_room(lab, undisturbed):
    store = (disk := small_disk(lab)) / "store"
    scheduler, worker = lab.scheduler(), lab.worker()
    lab.run("--detach --set trials=30", store).finish()
    worker.wait_to_compute(10)
    ballast = fill_up(disk)
    scheduler.wait_to_say("No space left on device. The detached run will try again.")
    finished = undisturbed.finished_cells(store)
    ballast.unlink()
    lab.command(f"status {store} --watch").finish()
    undisturbed.assert_equals(store, trials=30)
    undisturbed.assert_kept(finished, store)


@pytest.mark.slow
def test_damaged_chunks_are_reported_and_computed_again(lab, undisturbed):
    lab.run().finish()
    Path("store/x/c/0/0").write_bytes(b"")
    Path("store/status/c/0/1").write_bytes(b"not a chunk")
    Path("store/x/c/1/0").write_bytes(Path("store/x/c/1/1").read_bytes())
    finished = undisturbed.finished_cells("store")
    assert len(finished) == 30 - 6 - 6 - 3
    status = lab.command("status store").finish()
    assert "15 done, 15 pending" in status
    assert "Damaged: 3 blocks" in status

    assert "Damaged: 3 blocks" in lab.run().finish()
    undisturbed.assert_equals("store")
    undisturbed.assert_kept(finished, "store")


def test_two_clients_create_and_fill_one_store(lab, undisturbed):
    clients = [lab.run("--set k=1,2,3"), lab.run("--set k=4,3,2")]
    for client in clients:
        client.finish()
    undisturbed.assert_equals("store", k=4)
    undisturbed.assert_equals(xr.open_zarr("store").sortby("k").load(), k=4)


@pytest.mark.slow
def test_a_late_write_from_a_stale_task_changes_nothing(lab, undisturbed):
    lab.scheduler()
    sleeper = lab.worker()
    client = lab.run("--set k=[1] --set trials=2 --set pause=1")
    sleeper.wait_to_say("computed 1 0")  # after the last cell it could be caught committing
    sleeper.send_signal(signal.SIGSTOP)  # with a cell in hand, in a block that is about to grow
    client.kill_9()
    lab.address = None
    lab.run("--set k=1,2 --set trials=3 --set pause=1").finish()
    finished = undisturbed.finished_cells("store")

    trial = sleeper.descendants()[0]
    sleeper.send_signal(signal.SIGCONT)
    sleeper.terminate()  # it waits for the task, which saves what it holds
    wait_for(lambda: sleeper.poll() is not None and not trial.is_running(), "the stale task")
    undisturbed.assert_equals("store", k=2, trials=3)
    undisturbed.assert_kept(finished, "store")


@pytest.mark.slow
def test_a_write_that_crosses_another_makes_no_cell_wrong(lab, undisturbed):
    Path("freezer.py").write_text(FREEZER)
    lab.scheduler()
    sleeper = lab.worker("--no-nanny --preload freezer.py")
    stale_client = lab.run("--set k=[1] --set trials=2")
    sleeper.wait_to_say("frozen")
    lab.address = None
    lab.run().finish()
    assert len(undisturbed.finished_cells("store")) == 30

    sleeper.send_signal(signal.SIGCONT)
    stale_client.finish()
    assert len(undisturbed.finished_cells("store")) == 26  # its block is back to its two cells
    assert "4 to compute" in lab.run().finish()
    undisturbed.assert_equals("store")
