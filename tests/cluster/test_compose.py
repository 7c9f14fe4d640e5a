"""The compose cluster, on the Docker engine that DOCKER_HOST names. It must run on this machine."""

import json
import os
import re
import shutil
import subprocess
import urllib.request
import uuid
from collections import Counter
from pathlib import Path

import pytest
import xarray as xr
from bokeh.client import pull_session
from lab.processes import Process, wait_for, write_workflow
from lab.s3 import ACCESS_KEY, SECRET_KEY, use_server

ROOT = Path(__file__).parents[2]
SHOW_COMPILING = """
services:
  worker:
    environment: {NUMBA_DEBUG_CACHE: "1"}
"""
BUILT_IN = """
experiment = "support-stability"
trials = 8
block = { k = 2 }
parameters = { n = 40, m = 30, k = [2, 4], alpha = 2 }
"""


def docker(*arguments, **options):
    done = subprocess.run(["docker", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Compose:
    """A project of its own, on free ports, with `folder` in place of the repository."""

    def __init__(self, folder):
        self.folder, self.user = folder, os.getuid() or 4321  # root lends the folder to a user
        self.group = os.getgid() if os.getuid() else 4321
        os.chown(folder, self.user, self.group)
        write_workflow(folder)
        (folder / "debug.yml").write_text(SHOW_COMPILING)
        self.environment = os.environ | {
            "COMPOSE_PROJECT_NAME": f"sparsesweep-test-{uuid.uuid4().hex[:8]}",
            "COMPOSE_FILE": f"{ROOT / 'docker-compose.yml'}:{folder / 'debug.yml'}",
            "COMPOSE_DISABLE_ENV_FILE": "1",
            "SWEEP_FOLDER": str(folder),
            "HOST_UID": str(self.user),
            "HOST_GID": str(self.group),
            "S3_ENDPOINT": "http://s3:8333",
            "S3_ACCESS_KEY": ACCESS_KEY,
            "S3_SECRET_KEY": SECRET_KEY,
            **dict.fromkeys(["SCHEDULER_PORT", "DASHBOARD_PORT", "S3_PORT"], "0"),
        }

    def __call__(self, line):
        return docker("compose", *line.split(), env=self.environment, timeout=1800)

    def start(self, line):
        log = self.folder / f"{uuid.uuid4().hex}.log"
        return Process(["docker", "compose", *line.split()], log, env=self.environment)

    def containers(self, service=""):
        return json.loads(docker("inspect", *self(f"--profile s3 ps -q {service}").split()))

    def url(self, service, port):
        return f"http://{self(f'port {service} {port}').strip()}"

    def computed(self, container):
        logs = subprocess.run(["docker", "logs", container["Id"]], capture_output=True)
        return logs.stderr.count(b"computed ")

    def wait_to_compute(self, container, cells):
        target = self.computed(container) + cells
        wait_for(lambda: self.computed(container) >= target, "a worker to compute", pause=0.2)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    if not os.environ.get("DOCKER_HOST") or not shutil.which("docker"):
        pytest.skip("needs `docker compose`, and an engine given in DOCKER_HOST")
    compose = Compose(tmp_path_factory.mktemp("compose"))
    yield compose
    print(compose("--profile s3 logs --tail 30"))
    compose("--profile * down --volumes --remove-orphans --timeout 1")
    image = f"{compose.environment['COMPOSE_PROJECT_NAME']}-node"
    subprocess.run(["docker", "image", "rm", "--no-prune", image], capture_output=True)


@pytest.fixture
def compose(project):
    project("--profile s3 up --wait --scale worker=3")
    return project


@pytest.mark.slow
def test_it_starts_healthy_unprivileged_and_on_loopback(compose):
    containers = compose.containers()
    assert len(containers) == 5
    for container in containers:
        assert container["State"]["Health"]["Status"] == "healthy"
        assert container["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"
    ports = [bound for c in containers for bound in c["NetworkSettings"]["Ports"].values() if bound]
    assert [binding["HostIp"] for bound in ports for binding in bound] == ["127.0.0.1"] * 3

    (image,) = {c["Image"] for c in compose.containers("scheduler worker")}
    assert docker("run", "--rm", image, "id", "-u") == "1000\n"
    assert compose("exec -T worker id -u") == f"{compose.user}\n"

    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    dashboard = compose.url("scheduler", 8787)
    with pull_session(url=f"{dashboard}/status") as session:  # over a browser's websocket
        assert session.document.roots
    assert json.load(browser.open(f"{dashboard}/json/counts.json"))["workers"] == 3


@pytest.mark.slow
def test_a_worker_container_is_killed_during_a_sweep(compose, undisturbed):
    victim = compose.containers("worker")[0]
    client = compose.start("run --rm submit noise.toml --store results/a.zarr --set trials=100")
    compose.wait_to_compute(victim, 8)
    docker("kill", victim["Id"])
    store = compose.folder / "results/a.zarr"
    finished = undisturbed.finished_cells(store)
    assert len(finished) < 300

    client.finish()
    undisturbed.assert_equals(xr.open_zarr(store).load(), trials=100)
    undisturbed.assert_kept(finished, store)
    assert any((compose.folder / "results/a-figures").glob("*.png"))
    owners = {(path.stat().st_uid, path.stat().st_gid) for path in store.parent.rglob("*")}
    assert owners == {(compose.user, compose.group)}


@pytest.mark.slow
def test_a_worker_is_added_during_a_sweep(compose, undisturbed):
    old = compose.containers("worker")
    line = "run --rm submit noise.toml --store added.zarr --no-figures --set trials=200"
    client = compose.start(f"{line} --set pause=0.1")
    compose.wait_to_compute(old[0], 1)
    compose("up --wait --scale worker=4")
    client.finish()
    (new,) = (c for c in compose.containers("worker") if c["Id"] not in {o["Id"] for o in old})
    assert compose.computed(new)
    undisturbed.assert_equals(compose.folder / "added.zarr", trials=200)


@pytest.mark.slow
def test_a_detached_sweep_on_s3_outlives_a_crash_of_everything(compose, undisturbed, monkeypatch):
    store = "s3://sweeps/b.zarr"
    compose(f"run --rm submit noise.toml --store {store} --set trials=150 --detach")
    compose.wait_to_compute(compose.containers("worker")[0], 8)
    for service in ("scheduler", "s3"):  # from inside, since `docker kill` turns restarting off
        kill = ["docker", "compose", "exec", "-T", service, "sh", "-c"]
        script = "read first rest < /proc/1/task/1/children; kill -9 $first"
        subprocess.run([*kill, script], env=compose.environment, capture_output=True)

    assert "450 done" in compose(f"run --rm sparsesweep status {store} --watch")
    assert all(container["RestartCount"] for container in compose.containers())
    use_server(monkeypatch, compose.url("s3", 8333), compose.folder)
    undisturbed.assert_equals(store, trials=150)
    undisturbed.assert_equals(xr.open_zarr(store).load(), trials=150)
    assert SECRET_KEY not in compose("--profile s3 logs")


@pytest.mark.slow
def test_each_kernel_is_compiled_by_one_worker(compose):
    (compose.folder / "built-in.toml").write_text(BUILT_IN)
    compose("run --rm submit built-in.toml --store results/c.zarr --no-figures")
    assert (xr.open_zarr(compose.folder / "results/c.zarr").status == 1).all()
    logs = compose("logs worker")
    saved = Counter(re.findall(r"data saved to (\S+)", logs))
    assert set(saved.values()) == {1}
    compilers, loaders = (
        set(re.findall(rf"(worker-\d+) .*data {verb}", logs)) for verb in ("saved", "loaded")
    )
    assert len(compilers) == 1
    assert loaders - compilers
