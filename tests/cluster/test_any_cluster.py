"""Clusters that the user starts, with Dask's own commands."""

import ast
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from distributed import Client, LocalCluster
from lab.hosts import Host, own_disk
from lab.processes import free_port

import sparsesweep as ss
from sparsesweep.sweep.worker.compatibility import environment, incompatibility

TLS_SETTINGS = """
distributed:
  comm:
    require-encryption: true
    default-scheme: tls
    tls:
      ca-file: cert.pem
      scheduler: {cert: cert.pem, key: key.pem}
      worker: {cert: cert.pem, key: key.pem}
      client: {cert: cert.pem, key: key.pem}
"""


def test_workers_come_go_and_are_killed(lab, undisturbed):
    lab.scheduler()
    client = lab.command("run noise.toml --store store --scheduler scheduler.json --no-figures")
    client.wait_to_say("waiting for workers")
    for leave in ("terminate", "kill"):
        worker = lab.worker("--no-nanny --scheduler-file scheduler.json")
        worker.wait_to_compute(8)
        getattr(worker, leave)()
        worker.wait(60)
    finished = undisturbed.finished_cells("store")
    assert len(finished) < 30

    lab.worker()
    client.finish()
    undisturbed.assert_equals("store")
    undisturbed.assert_kept(finished, "store")


@pytest.mark.slow
def test_any_client_with_nannies_and_threads(lab, undisturbed):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster,
        Client(cluster) as client,
    ):
        undisturbed.assert_equals(ss.run("noise.toml", "store", client, progress=False))
        assert client.submit(abs, -1).result() == 1  # it is still the caller's to use


@pytest.mark.slow
def test_detach_watch_cancel_and_resume(lab, undisturbed):
    lab.scheduler()
    assert "status store --watch" in lab.run("--detach --set trials=60").finish()
    watcher = lab.command("status store --watch")
    watcher.wait_to_say("0 done")
    worker = lab.worker()
    worker.wait_to_compute(10)
    assert "Cancelled" in lab.command("cancel store").finish()
    assert "Last run: cancelled" in watcher.finish(1)
    finished = undisturbed.finished_cells("store")
    assert len(finished) < 180
    assert worker.computed <= len(finished) + 2

    lab.run("--detach --set trials=60").finish()
    assert "180 done" in lab.command("status store --watch").finish()
    undisturbed.assert_equals("store", trials=60)
    undisturbed.assert_kept(finished, "store")


@pytest.fixture
def tls(lab):
    """The variables that give a process Dask's settings for TLS."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=dask -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *request.split()], check=True, capture_output=True)
    Path("tls.yaml").write_text(TLS_SETTINGS)
    return {"DASK_CONFIG": str(lab.folder / "tls.yaml")}


@pytest.mark.slow
def test_detaching_with_tls_given_on_the_schedulers_command_line(lab, undisturbed, tls):
    lab.scheduler("--tls-ca-file cert.pem --tls-cert cert.pem --tls-key key.pem")
    lab.worker(**tls)
    lab.run("--detach", **tls).finish()
    assert "30 done" in lab.command("status store --watch").finish()
    undisturbed.assert_equals("store")


@pytest.mark.slow
def test_a_scheduler_that_cannot_drive_a_detached_run_says_so_at_once(lab, tls):
    Path("other.pem").write_text("not a certificate")
    broken = {"DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": "other.pem"}
    lab.scheduler("--protocol tls", **tls, **broken)
    assert "To detach, the scheduler must" in lab.run("--detach", **tls).finish(2)


@pytest.mark.slow
def test_tls_through_dask_settings(lab, undisturbed, tls):
    lab.scheduler("--protocol tls", **tls)
    assert lab.address.startswith("tls://")
    lab.worker(**tls)
    assert "TLS" in lab.run().finish(2)
    assert not Path("store").exists()

    lab.run("--set trials=4", **tls).finish()
    lab.address = "scheduler.json"
    lab.run("--detach", **tls).finish()
    lab.command("status store --watch").finish()
    undisturbed.assert_equals("store")


@pytest.mark.parametrize("late", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_path_that_differs_between_hosts_is_refused(lab, late):
    (results := lab.folder / "results").mkdir()
    host = Host(lab, own_disk(results))
    lab.scheduler()
    if not late:
        lab.joined_worker(inside=host.enter)
    client = lab.run(store="results/store")
    if late:
        client.wait_to_say("waiting for workers")
        lab.worker(inside=host.enter)
    assert f"does not see the same store at {results}/store" in client.finish(2)
    assert not any(host.path(results).iterdir())
    assert not any(process.computed for process in lab.processes)


def other_installation(folder, version):
    """A command prefix: this Python and its libraries, but another sparsesweep or none."""
    folder.mkdir()
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "sparsesweep" not in entry.name:
            (folder / entry.name).symlink_to(entry)
    if version:
        for package in ("sparsesweep", "sweepstore"):
            (folder / package).symlink_to(Path(sys.modules[package].__file__).parent)
        (record := folder / f"sparsesweep-{version}.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: sparsesweep\nVersion: {version}\n")
    return ["env", f"PYTHONPATH={folder}", "sh", "-c", 'exec "$0" -S "$@"']


@pytest.mark.slow
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("version", "message"),
    [("0.0.1", "has sparsesweep 0.0.1, but"), (None, "does not have sparsesweep installed")],
)
def test_a_worker_with_other_software_is_refused(lab, undisturbed, version, message, late):
    other = other_installation(lab.folder / "other", version)
    lab.scheduler(inside=other)  # which needs no sparsesweep unless the run is detached
    if late:
        (client := lab.run()).wait_to_say("waiting for workers")
    worker = lab.joined_worker(inside=other)
    assert message in (client if late else lab.run()).finish(2)
    assert not worker.computed
    assert Path("store").exists() is late

    worker.kill_9()
    lab.worker()
    lab.run().finish()
    undisturbed.assert_equals("store")


def copied_source(folder):
    """The variables for a process that imports a copy of the source, laid out as in a wheel."""
    for package in ("sparsesweep", "sweepstore"):
        source = Path(sys.modules[package].__file__).parent
        shutil.copytree(source, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "sparsesweep/workflows").mkdir(exist_ok=True)
    (folder / "sparsesweep/workflows/__init__.py").touch()
    return {"PYTHONPATH": str(folder)}


def test_the_same_source_agrees_wherever_it_is_and_an_edit_does_not(lab):
    variables = copied_source(copy := lab.folder / "copy")
    (copy / "sweepstore/.#blocks.py").write_text("an editor's lock")
    (errors := copy / "sweepstore/errors.py").write_text(errors.read_text(), newline="\r\n")
    show = "from sparsesweep.sweep.worker.compatibility import *; print(environment())"

    def problem():
        found = lab.start([sys.executable, "-c", show], **variables).finish()
        return incompatibility(environment(), ast.literal_eval(found))

    assert problem() is None
    errors.write_text(errors.read_text() + "EDITED = True\n")
    assert "has sparsesweep source" in problem()


@pytest.mark.slow
@pytest.mark.parametrize("role", ["worker", "scheduler"])
def test_another_commit_of_the_same_version_is_refused(lab, role):
    other = {role: copied_source(lab.folder / "copy")}
    with open("copy/sparsesweep/experiment/seeds.py", "a") as file:
        file.write("EDITED = True\n")
    lab.scheduler(**other.get("scheduler", {}))
    worker = lab.joined_worker(**other.get("worker", {}))
    assert re.search(f"The {role}.* has sparsesweep source", lab.run("--detach").finish(2))
    assert not worker.computed


@pytest.mark.slow
def test_an_absent_scheduler_is_named(lab):
    lab.address = f"127.0.0.1:{free_port()}"
    output = lab.run(DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1s").finish(2)
    assert f"Cannot reach the Dask scheduler at {lab.address}" in output
    assert not Path("store").exists()
