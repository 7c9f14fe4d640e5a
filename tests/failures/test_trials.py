"""Trials that go wrong on a worker of a real cluster."""

import re
import signal

import psutil
import pytest
from lab.processes import is_alive, wait_for

from sparsesweep.sweep.status import list_errors


@pytest.mark.slow
def test_bad_trials_cost_their_own_cells_and_spare_the_worker(lab, undisturbed):
    lab.scheduler()
    worker = lab.worker("--no-nanny --memory-limit 400MB", FAULTY_HOST="1")
    assert "4 cells ended in an error" in lab.run("--set timeout=3").finish(1)
    assert worker.poll() is None
    causes = ["no luck", "Segmentation fault", "timeout, 3 s", "more memory than the limit, 0.4 GB"]
    for trial, (cell, message) in enumerate(list_errors("store")):
        assert cell == {"k": 1, "trial": trial}
        assert causes[trial] in message
    finished = undisturbed.finished_cells("store")
    finished = {cell: seconds for cell, seconds in finished.items() if cell > (1, 3)}
    assert len(finished) == 26

    worker.kill_9()
    lab.worker()
    lab.run().finish()
    undisturbed.assert_equals("store")
    undisturbed.assert_kept(finished, "store")


POOL = """
import os, signal, time
from concurrent.futures import ProcessPoolExecutor

def noise(draws, k, matrix, pause):
    with ProcessPoolExecutor(1) as pool:
        print("pool", pool.submit(os.getpid).result())
        if draws.trial == 1:
            time.sleep(pause)
            os.kill(os.getpid(), signal.SIGSEGV)
    return 1
"""


@pytest.mark.parametrize("hang_up", [False, True])
def test_a_trials_pool_ends_with_it(lab, hang_up):
    (lab.folder / "noise.py").write_text(POOL)
    client = lab.run(f"--set k=[1] --set trials=2 --set pause={1000 * hang_up}")
    if hang_up:
        client.wait_until(lambda: client.output.count("pool ") == 2, "starting the second pool")
        client.send_signal(signal.SIGHUP)
    assert hang_up or "1 cell ended in an error" in client.finish(1)
    pools = [int(pid) for pid in re.findall(r"pool (\d+)", client.output)]
    alive = lambda: [p for p in psutil.process_iter() if p.pid in pools and is_alive(p)]  # noqa: E731
    wait_for(lambda: not alive(), "the pools to end", seconds=10)
