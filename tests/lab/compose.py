"""A compose cluster of the test's own, on the Docker engine that DOCKER_HOST names."""

import json
import os
import re
import subprocess
import uuid
from pathlib import Path

from .processes import Process, free_port, wait_for, write_workflow

ROOT = Path(__file__).parents[2]
SHOW_COMPILING = """
services:
  worker:
    environment: {NUMBA_DUMP_BYTECODE: "1"}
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
        foreign = ("AWS_", "DASK_", "S3_")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.environment = inherited | {
            "COMPOSE_PROJECT_NAME": f"sparsesweep-test-{uuid.uuid4().hex[:8]}",
            "COMPOSE_FILE": f"{ROOT / 'docker-compose.yml'}:{folder / 'debug.yml'}",
            "COMPOSE_DISABLE_ENV_FILE": "1",
            "SWEEP_FOLDER": str(folder),
            "HOST_UID": str(self.user),
            "HOST_GID": str(self.group),
            **{f"{name}_PORT": str(free_port()) for name in ("SCHEDULER", "DASHBOARD", "S3")},
        }

    def __call__(self, line):
        return docker("compose", *line.split(), env=self.environment, timeout=1800)

    def start(self, line):
        log = self.folder / f"{uuid.uuid4().hex}.log"
        return Process(["docker", "compose", *line.split()], log, env=self.environment)

    def containers(self, service=""):
        return json.loads(docker("inspect", *self(f"--profile s3 ps -q {service}").split()))

    def published(self, service, port):
        return self(f"port {service} {port}").strip()

    def open_addresses(self):
        """Each (service, port, host:port) that the host can reach, published or not."""
        for container in self.containers():
            service = container["Config"]["Labels"]["com.docker.compose.service"]
            (network,) = container["NetworkSettings"]["Networks"].values()
            sockets = docker("exec", container["Id"], "sh", "-c", "cat /proc/net/tcp*")
            for host, port in re.findall(r"(\w+):(\w{4}) 0+:0000 0A", sockets):  # 0A: listening
                if len(host) != 8 or not host.endswith("7F"):  # 127.x.x.x, backwards
                    yield service, int(port, 16), f"{network['IPAddress']}:{int(port, 16)}"
            for port, bindings in container["NetworkSettings"]["Ports"].items():
                for bound in bindings or ():
                    address = f"{bound['HostIp']}:{bound['HostPort']}"
                    yield service, int(port.removesuffix("/tcp")), address

    def computed(self, container):
        logs = subprocess.run(["docker", "logs", container["Id"]], capture_output=True)
        return logs.stderr.count(b"computed ")

    def wait_to_compute(self, container, cells):
        target = self.computed(container) + cells
        wait_for(lambda: self.computed(container) >= target, "a worker to compute", pause=0.2)

    def exports(self, name):
        """The variables that the manual's `eval` sets on the host."""
        line = f'eval "$(docker compose exec -T scheduler cat /keys/{name})"; env -0'
        listed = subprocess.check_output(["sh", "-c", line], env=self.environment, text=True)
        variables = dict(entry.split("=", 1) for entry in listed.split("\0") if entry)
        return {key: value for key, value in variables.items() if key.startswith(("AWS_", "DASK_"))}
