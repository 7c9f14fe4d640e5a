"""Stores on a real S3 server."""

import time
from pathlib import Path

import pytest
import xarray as xr
from lab.s3 import ACCESS_KEY, SECRET_KEY

from sweepstore.backend import open_backend

STORE = "s3://sweeps/some/store.zarr"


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


def test_a_store_on_s3_opens_with_xarray(lab, s3, undisturbed):
    lab.run("--set pause=0", STORE).finish()
    undisturbed.assert_equals(STORE)
    undisturbed.assert_equals(xr.open_zarr(STORE).load())
    assert_no_secret(lab)


@pytest.mark.slow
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
