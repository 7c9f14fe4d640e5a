"""The compose cluster, on the Docker engine that DOCKER_HOST names. It must run on this machine."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import urllib.error
import urllib.request
from collections import Counter

import dask
import psutil
import pytest
import xarray as xr
from bokeh.client import pull_session
from distributed import Client, Security
from lab.compose import Compose, docker
from lab.s3 import ACCESS_KEY, SECRET_KEY, use_server

from sweepstore.backend import open_backend
from sweepstore.errors import StoreError

BROWSER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
S3_USER, TLS_ALERT = 65532, b"\x15"
HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
BUILT_IN = """
experiment = "support-stability"
trials = 8
block = { k = 2 }
parameters = { n = 40, m = 30, k = [2, 4], alpha = 2 }
"""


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


def use_s3_keys(compose, monkeypatch):
    use_server(monkeypatch, f"http://{compose.published('s3', 8333)}", compose.folder)
    for name, value in compose.exports("s3.sh").items():
        monkeypatch.setenv(name, value)
    return os.environ["AWS_SECRET_ACCESS_KEY"]


def dask_keys(compose):
    settings = dask.config.collect_env(compose.exports("dask.sh"))
    return dask.config.set(dask.config.merge(dask.config.config, settings))


def http_status(url, method="GET"):
    try:
        return BROWSER.open(urllib.request.Request(url, method=method), timeout=30).status
    except urllib.error.HTTPError as error:
        return error.code


def answers(address, tls):
    """Whether the server says anything to this client, other than a TLS alert."""
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=30) as line:
        try:
            if tls:
                tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
            with tls.wrap_socket(line) if tls else line as opened:
                if not tls or port == "18333":  # gRPC waits for a greeting; Dask speaks first
                    opened.sendall(HTTP2_GREETING)
                return opened.recv(1) not in (b"", TLS_ALERT)
        except (ssl.SSLError, ConnectionError):
            return False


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

    dashboard = f"http://{compose.published('scheduler', 8787)}"
    with pull_session(url=f"{dashboard}/status") as session:  # over a browser's websocket
        assert session.document.roots
    assert json.load(BROWSER.open(f"{dashboard}/json/counts.json"))["workers"] == 3


@pytest.mark.slow
def test_no_port_serves_a_client_without_the_keys(compose, monkeypatch):
    addresses = set(compose.open_addresses())
    assert Counter(service for service, _, _ in addresses) == {"scheduler": 4, "worker": 3, "s3": 3}
    for service, port, address in addresses:
        if (service, port) == ("scheduler", 8787):
            for page in ("info/main/logs.html", "api/v1/get_workers", "proxy/8787/scheduler/"):
                assert http_status(f"http://{address}/{page}") == 404
        elif (service, port) == ("s3", 8333):
            assert http_status(f"http://{address}/sweeps") == 403
            assert http_status(f"http://{address}/sweeps/key", "PUT") == 403
            use_server(monkeypatch, f"http://{address}", compose.folder)
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "sparsesweep")
            with pytest.raises(StoreError, match="SignatureDoesNotMatch"):
                open_backend("s3://sweeps/store").put("key", b"")
        else:
            anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            stranger = Security.temporary().get_connection_args("client")["ssl_context"]
            assert not answers(address, None)
            for context in (anonymous, stranger):
                assert not answers(address, context)
            if service != "s3":
                with dask_keys(compose):
                    assert answers(address, Security().get_connection_args("client")["ssl_context"])


@pytest.mark.slow
def test_the_owner_reaches_the_scheduler_from_the_host(compose):
    address = f"tls://{compose.published('scheduler', 8786)}"
    with dask_keys(compose), Client(address, set_as_default=False) as client:
        assert client.submit(abs, -1).result() == 1


@pytest.mark.slow
def test_keys_are_private_and_last(compose):
    keys = compose.exports("s3.sh") | compose.exports("dask.sh")
    for service, user in (("worker", compose.user), ("s3", S3_USER)):
        modes = compose(f"exec -T {service} find /keys -exec stat -c %a:%u {{}} +").split()
        assert set(modes) == {f"700:{user}", f"600:{user}"}

    seen = [compose("--profile s3 logs"), compose("--profile * config")]
    seen.append(docker("inspect", *compose("--profile s3 ps -aq").split()))
    for container in compose.containers():
        first = psutil.Process(container["State"]["Pid"])
        assert "init" in first.name()
        for process in (first, *first.children()):
            assert 0 not in process.uids()
            seen.append(" ".join(process.cmdline()))
    private_key = keys["DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT"].splitlines()[-3]
    for secret in (keys["AWS_SECRET_ACCESS_KEY"], private_key):
        assert secret not in "".join(seen)

    compose("--profile s3 down --timeout 1")
    compose("up --wait")
    assert compose.exports("s3.sh") | compose.exports("dask.sh") == keys


@pytest.mark.slow
def test_chosen_s3_keys_and_data_that_root_wrote(compose, monkeypatch):
    generated = use_s3_keys(compose, monkeypatch)
    open_backend("s3://sweeps/kept", patience=60).put("key", b"kept")
    compose("stop --timeout 5 s3")
    compose("run --rm prepare chown -R 0:0 /s3-data")
    monkeypatch.setitem(compose.environment, "S3_ACCESS_KEY", ACCESS_KEY)
    monkeypatch.setitem(compose.environment, "S3_SECRET_KEY", SECRET_KEY)
    compose("--profile s3 up --wait")
    with pytest.raises(StoreError, match="InvalidAccessKeyId"):
        open_backend("s3://sweeps/kept").get("key")
    assert use_s3_keys(compose, monkeypatch) == SECRET_KEY != generated
    backend = open_backend("s3://sweeps/kept", patience=60)
    backend.put("other", b"new")
    assert (backend.get("key"), backend.get("other")) == (b"kept", b"new")


@pytest.mark.slow
def test_it_does_not_start_as_somebody_else(compose, monkeypatch):
    monkeypatch.setitem(compose.environment, "HOST_UID", "54321")
    monkeypatch.setitem(compose.environment, "HOST_GID", "54321")
    assert "Set HOST_UID" in compose.start("run --rm prepare").finish(1)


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
    secret = use_s3_keys(compose, monkeypatch)
    undisturbed.assert_equals(store, trials=150)
    undisturbed.assert_equals(xr.open_zarr(store).load(), trials=150)
    assert secret not in compose("--profile s3 logs")


@pytest.mark.slow
def test_the_kernels_are_compiled_by_one_worker(compose):
    def compilers(store):
        compose(f"run --rm submit built-in.toml --store {store} --no-figures")
        assert (xr.open_zarr(compose.folder / store).status == 1).all()
        return set(re.findall(r"(worker-\d+) .*RETURN_VALUE", compose("logs worker")))

    (compose.folder / "built-in.toml").write_text(BUILT_IN)
    assert len(compilers("results/c.zarr")) == 1
    compose("up --wait --force-recreate --no-deps --scale worker=3 worker")
    assert not compilers("results/d.zarr")
