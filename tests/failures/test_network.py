"""Workers on hosts of their own, which share nothing but an S3 server."""

import pickle
import sys
import time
from pathlib import Path

import pytest
from lab.hosts import HUB, Network
from lab.s3 import S3Server

STORE = "s3://sweeps/store"
FETCH = f"""
import pathlib, pickle, sparsesweep
pathlib.Path("fetched").write_bytes(pickle.dumps(sparsesweep.open_results("{STORE}")))
"""


@pytest.mark.slow
def test_a_worker_is_cut_off_briefly_and_then_for_long(lab, undisturbed, monkeypatch, request):
    def results():
        lab.start([sys.executable, "-c", FETCH], hub).finish()
        return pickle.loads(Path("fetched").read_bytes())

    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP", "15s")
    network = Network(lab)
    hub = network.hub.enter
    request.addfinalizer(S3Server(lab, monkeypatch, HUB, hub).stop)
    lab.scheduler(host=HUB, inside=hub)
    hosts = [network.add_host(), network.add_host()]
    steady, flaky = (lab.joined_worker(host=ip, inside=host.enter) for host, ip in hosts)
    far = hosts[1][0]
    assert not far.path(lab.folder / "matrix.npy").exists()
    assert "does not see the same store" in lab.run(inside=hub).finish(2)

    client = lab.run("--set trials=80 --set pause=0.15", STORE, inside=hub)
    flaky.wait_to_compute(8)
    network.unplug(far)
    time.sleep(3)
    network.plug(far)
    flaky.wait_to_compute(flaky.computed + 14)  # more than the tasks that it held: it is back

    network.unplug(far)
    client.finish()  # its blocks have gone to the other worker
    undisturbed.assert_equals(before := results(), trials=80)
    assert steady.computed + flaky.computed >= 240

    network.plug(far)
    flaky.wait(120)  # Dask ends a worker that the scheduler has given up, late writes and all
    undisturbed.assert_kept(undisturbed.finished_cells(before), results())
