"""Stores on a real S3 server."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import botocore.session
import pytest
import xarray as xr
from lab.s3 import ACCESS_KEY, SECRET_KEY, S3Server

from sweepstore.backend import open_backend
from sweepstore.errors import StoreError

STORE = "s3://sweeps/some/store.zarr"
only_seaweedfs = pytest.mark.parametrize("s3", [S3Server], indirect=True)


def assert_no_secret(lab, *others):
    """Look in every object of the store, and in all that our processes printed or wrote."""
    backend = open_backend(STORE)
    contents = {key: backend.get(key) for key in backend.keys("")}
    assert "zarr.json" in contents
    servers = {process.log for process in lab.processes if "weed" in " ".join(process.args)}
    for path in lab.folder.rglob("*"):
        ours = path not in servers and not path.relative_to(lab.folder).parts[0].startswith("aws-")
        if ours and path.is_file() and not path.is_relative_to(lab.folder / "seaweed"):
            contents[path] = path.read_bytes()
    for name, content in contents.items():
        for secret in (ACCESS_KEY, SECRET_KEY, *others):
            assert secret.encode() not in content, name


def test_objects_are_written_listed_and_created_once(s3, monkeypatch):
    backend = open_backend("s3://sweeps/é [1]#%20+/store")
    assert backend.get("a/0") is None
    assert backend.create("a/0", b"first")
    assert not backend.create("a/0", b"second")
    assert backend.get("a/0") == b"first"
    for _ in range(2):
        backend.delete("a/0")
        assert backend.get("a/0") is None
    assert backend.create("a/0", b"third")
    names = [f"a/{number}" for number in range(1, 8)]
    for name in ("a/0", *names, "ab/α"):
        backend.put(name, b"")
    assert backend.get("a/0") == b""

    open_backend("s3://sweeps/é [1]#%20+/store-2").put("a/9", b"a neighbour's")
    client = botocore.session.get_session().create_client("s3")
    client.put_object(Bucket="sweeps", Key="é [1]#%20+/store/a/folder/")
    short_pages = partial(backend._client.list_objects_v2, MaxKeys=3)
    monkeypatch.setattr(backend._client, "list_objects_v2", short_pages)
    assert sorted(backend.keys("a")) == list("01234567")
    assert sorted(backend.keys("")) == ["a/0", *names, "ab/α"]
    with pytest.raises(StoreError, match="NoSuchBucket"):
        open_backend("s3://misspelt/store").get("a/0")


@pytest.mark.slow
@only_seaweedfs
def test_one_of_many_creators_wins(s3):
    backend = open_backend(STORE, patience=60)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda racer: backend.create("key", bytes([racer])), range(8)))
    assert sum(won) == 1
    assert backend.get("key") == bytes([won.index(True)])


def test_a_store_on_s3_grows_and_opens_with_xarray(lab, s3, undisturbed):
    lab.run("--set pause=0 --set trials=4", STORE).finish()
    earlier = undisturbed.finished_cells(STORE)
    lab.run("--set pause=0", STORE).finish()
    undisturbed.assert_kept(earlier, STORE)
    undisturbed.assert_equals(STORE)
    undisturbed.assert_equals(xr.open_zarr(STORE).load())
    assert_no_secret(lab)


@pytest.mark.slow
@only_seaweedfs
def test_two_clients_share_a_store_on_s3(lab, s3, undisturbed):
    clients = [lab.run("--set k=1,2,3", STORE), lab.run("--set k=4,3,2", STORE)]
    for client in clients:
        client.finish()
    undisturbed.assert_equals(STORE, k=4)
    undisturbed.assert_equals(xr.open_zarr(STORE).sortby("k").load(), k=4)


@pytest.mark.slow
def test_a_detached_run_and_its_report_hold_no_secret(lab, s3, undisturbed):
    keeping = {"DASK_SPARSESWEEP__DETACHED_DIRECTORY": str(lab.folder / "detached")}
    lab.scheduler(**keeping, AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    lab.run("--detach", STORE).finish()
    assert any(Path("detached").iterdir())
    assert_no_secret(lab)

    lab.worker()
    lab.command(f"status {STORE} --watch").finish()
    lab.command(f"report {STORE} --out report").finish()
    lab.command(f"export {STORE} cells.nc").finish()
    undisturbed.assert_equals(STORE)
    assert any(Path("report").glob("*.html"))
    assert_no_secret(lab)


@pytest.mark.slow
@only_seaweedfs
def test_keys_from_a_profile_and_mistakes_with_keys(lab, s3, undisturbed, monkeypatch):
    wrong = "wrong-secret-93c1"
    output = lab.run("", STORE, AWS_SECRET_ACCESS_KEY=wrong).finish(2)
    assert f"Cannot use the store {STORE}: SignatureDoesNotMatch" in output
    output = lab.run("", f"s3://{ACCESS_KEY}:{SECRET_KEY}@sweeps/store").finish(2)
    assert "Keys go in AWS_ACCESS_KEY_ID" in output
    assert "NoSuchBucket" in lab.run("", "s3://misspelt/store").finish(2)

    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL"):
        monkeypatch.delenv(f"AWS_{name}")
    Path("aws-config").write_text(
        "".join(f"[{name}]\nendpoint_url = {s3.endpoint}\n" for name in ("default", "profile lab"))
    )
    assert "No credentials" in lab.run("", STORE).finish(2)
    Path("aws-credentials").write_text(
        f"[lab]\naws_access_key_id = {ACCESS_KEY}\naws_secret_access_key = {SECRET_KEY}\n"
    )
    monkeypatch.setenv("AWS_PROFILE", "lab")
    lab.run("", STORE).finish()
    undisturbed.assert_equals(STORE)
    assert_no_secret(lab, wrong)


@pytest.mark.slow
@only_seaweedfs
def test_a_run_waits_while_s3_is_away(lab, s3, undisturbed):
    client = lab.run("--set trials=30", STORE)
    client.wait_to_compute(15)
    finished = undisturbed.finished_cells(STORE)
    s3.stop()
    started = time.monotonic()
    assert f"Cannot use the store {STORE}" in lab.command(f"status {STORE}").finish(2)
    assert time.monotonic() - started > 10  # longer than a client's own patience
    assert client.poll() is None

    s3.start()
    client.finish()
    undisturbed.assert_equals(STORE, trials=30)
    undisturbed.assert_kept(finished, STORE)
    assert_no_secret(lab)
