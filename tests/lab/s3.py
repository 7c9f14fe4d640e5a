"""Real S3 servers on loopback, with dummy keys: moto's, and SeaweedFS."""

import os
import shutil
import sys
from pathlib import Path

import botocore.session
import pytest
import s3fs

from .processes import free_port

ACCESS_KEY, SECRET_KEY = "dummy-access-7f3a9c", "dummy-secret-51be02d4"
SERVICES = ("master", "volume", "filer", "s3")


def use_server(monkeypatch, endpoint, folder):
    """Leave this process and its children no other keys or server to find."""
    s3fs.S3FileSystem.clear_instance_cache()  # it would remember the server of an earlier test
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name, value in {
        "ACCESS_KEY_ID": ACCESS_KEY,
        "SECRET_ACCESS_KEY": SECRET_KEY,
        "ENDPOINT_URL": endpoint,
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(folder / "aws-config"),
        "SHARED_CREDENTIALS_FILE": str(folder / "aws-credentials"),
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)


class MotoServer:
    """Serves the bucket `sweeps`, and points this process and its children at it.

    It checks no signature, and keeps its objects in memory.
    """

    def __init__(self, lab, monkeypatch):
        self.endpoint = f"http://127.0.0.1:{(port := free_port())}"
        use_server(monkeypatch, self.endpoint, lab.folder)
        line = f"-m moto.server --host 127.0.0.1 --port {port}"
        self.process = lab.start([sys.executable, *line.split()], MOTO_SERVICE="s3")
        self.process.wait_to_say("Running on")
        botocore.session.get_session().create_client("s3").create_bucket(Bucket="sweeps")

    def stop(self):
        self.process.kill_9()


class S3Server:
    """The same with SeaweedFS, which checks signatures and can be started again."""

    def __init__(self, lab, monkeypatch, host="127.0.0.1", inside=()):
        if not shutil.which("weed"):
            pytest.skip("needs SeaweedFS: no `weed` on PATH")
        self._lab, self._host, self._inside = lab, host, inside
        self._ports = {
            f"{service}.port{kind}": free_port() for service in SERVICES for kind in ("", ".grpc")
        }
        self.endpoint = f"http://{host}:{self._ports['s3.port']}"
        use_server(monkeypatch, self.endpoint, lab.folder)
        (lab.folder / "seaweed").mkdir()
        self.start()
        master = f"127.0.0.1:{self._ports['master.port']}.{self._ports['master.port.grpc']}"
        create = f"echo s3.bucket.create -name sweeps | weed shell -master={master}"
        lab.start(["sh", "-c", create], inside).finish()

    def start(self):
        line = (
            "weed server -dir=seaweed -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false "
            "-master.volumeSizeLimitMB=64 -volume.max=0 "
            f"-s3 -s3.ip.bind={self._host} -s3.port.iceberg=0"
        )
        ports = [f"-{name}={port}" for name, port in self._ports.items()]
        self.process = self._lab.start([*line.split(), *ports], self._inside)
        self.process.wait_to_say("Start Seaweed S3 API Server")

    def stop(self):
        self.process.kill_9()
        for port in self._ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()
