"""The cluster that a run starts for itself: closed to others, and within the system's limits."""

import os
import re
import stat
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from bokeh.client import pull_session
from lab.processes import SPARSESWEEP

from sparsesweep.sweep.cluster.connection import embedded_cluster

browser = build_opener(ProxyHandler({}))


def listening(*processes):
    sockets = (socket for process in processes for socket in process.net_connections("all"))
    return {socket.laddr for socket in sockets if socket.status == "LISTEN"}


def test_without_a_dashboard_no_port_is_open_and_the_scratch_folder_is_private():
    before, path = listening(psutil.Process()), list(sys.path)
    with embedded_cluster(2, dashboard=False) as client:
        assert listening(psutil.Process()) == before
        assert sys.path == path
        cluster = client.cluster
        parts = [cluster.scheduler, *cluster.workers.values()]
        (scratch,) = {Path(part.local_directory).parents[1] for part in parts}
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    assert not scratch.exists()


def test_the_only_port_of_a_run_answers_only_to_the_printed_link(lab):
    run = lab.run("--set trials=1000")
    run.wait_to_compute(1)
    link = re.search(r"Dashboard: (\S+)", run.output)[1]
    address = urlsplit(link)
    assert listening(psutil.Process(run.pid), *run.descendants()) == {("127.0.0.1", address.port)}

    page = browser.open(link).read().decode()
    assets = re.findall(r'(?:src|href)="([^"]+\.(?:js|css)[^"]*)"', page)
    assert assets
    for asset in assets:
        assert browser.open(urljoin(link, asset)).status == 200
    with pull_session(url=link) as session:  # over a browser's websocket
        assert session.document.roots
    assert browser.open(urljoin(link, "info/main/workers.html")).status == 200

    secret = address.path.split("/")[1]
    for path in ("/", "/status", "/sitemap.json", "/json/identity.json", f"/{'0' * 32}/status"):
        with pytest.raises(HTTPError, match="404") as refusal:
            browser.open(urljoin(link, path))
        assert secret not in f"{refusal.value.headers}{refusal.value.read()}"


@pytest.mark.parametrize(
    ("limit", "workers", "fewer"),
    [
        ("-n 90", 8, True),
        pytest.param("-Sn 64", 32, False, marks=pytest.mark.slow),
        pytest.param("-n 256", 32, False, marks=pytest.mark.slow),
    ],
)
def test_a_low_limit_on_open_files(lab, undisturbed, limit, workers, fewer):
    line = f"run noise.toml --store store --no-figures --workers {workers} --set trials=100"
    limited = ["sh", "-c", f'ulimit {limit} && exec "$0" "$@"']
    output = lab.command(f"{line} --set pause=0", inside=limited).finish()
    assert ("The limit on open files allows only" in output) is fewer
    undisturbed.assert_equals("store", trials=100)


# Libraries load first, since they would look for the rest of Windows.
AS_IF_ON_WINDOWS = """
import os, signal, sys
import numba, psutil, scipy.linalg, scipy.sparse, scipy.stats, pydantic, rich.progress, typer, zarr
sys.platform = "win32"
sys.modules.update(fcntl=None, resource=None)
del os.uname, os.killpg, os.getuid, signal.SIGKILL

import sparsesweep as ss
print(ss.certificate.__name__, ss.recover.__name__, ss.dictionary.__name__)
"""


@pytest.mark.parametrize("line", ["run noise.toml --store store", "plan noise.toml"])
def test_on_windows_the_mathematics_loads_and_a_sweep_asks_for_wsl(lab, line):
    command = [sys.executable, "-c", AS_IF_ON_WINDOWS + SPARSESWEEP[-1], *line.split()]
    output = lab.start(command).finish(2)
    assert "certificate recover" in output
    assert "use WSL" in output
    assert not os.path.exists("store")
