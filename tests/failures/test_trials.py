"""Trials that go wrong on a worker of a real cluster."""

import pytest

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
