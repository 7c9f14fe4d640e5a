"""Hosts made of anonymous Linux namespaces. They end with the test and touch nothing outside."""

import shutil
import subprocess
from pathlib import Path

import pytest

HUB = "10.77.0.1"


class Host:
    """Runs `setup` in new namespaces, which a sleeping process then keeps open."""

    def __init__(self, lab, setup, network=False, within=None):
        if not all(map(shutil.which, ["unshare", "nsenter", *["ip"] * network])):
            pytest.skip("needs unshare and nsenter (util-linux), and ip (iproute2)")
        kinds = ["--mount", *["--net"] * network]
        unshare = ["unshare", *kinds, *["--map-root-user"] * (within is None)]
        if not within and subprocess.run([*unshare, "true"], capture_output=True).returncode:
            pytest.skip("this system does not allow user namespaces")
        script = f"{setup} && echo ready && exec sleep 3600"
        holder = lab.start([*unshare, "sh", "-c", script], inside=within.enter if within else ())
        holder.wait_to_say("ready")
        self.pid = holder.pid
        self.enter = ["nsenter", f"-t{self.pid}", "--user", "--preserve-credentials", *kinds, "-w"]

    def shell(self, script):
        subprocess.run([*self.enter, "sh", "-ec", script], check=True)

    def path(self, path):
        """How to reach the host's own `path` from outside."""
        return Path(f"/proc/{self.pid}/root{path}")


def own_disk(folder, size="16m"):
    """A `setup` that gives a host an empty disk in place of `folder`."""
    return f"mount -t tmpfs -o size={size} disk '{folder}' && cd '{folder}'"


class Network:
    """A hub, and hosts cabled to it that do not see the lab's folder."""

    def __init__(self, lab):
        self._lab, self._hosts = lab, 1
        self.hub = Host(lab, "ip link set lo up", network=True)
        self.hub.shell(f"ip link add hub up type bridge; ip address add {HUB}/24 dev hub")

    def add_host(self):
        """Return the host and its address."""
        self._hosts += 1
        address = f"10.77.0.{self._hosts}"
        host = Host(self._lab, own_disk(self._lab.folder), network=True, within=self.hub)
        self.hub.shell(f"ip link add to{host.pid} master hub type veth peer eth0 netns {host.pid}")
        host.shell(f"ip link set lo up; ip address add {address}/24 dev eth0; ip link set eth0 up")
        self.plug(host)
        return host, address

    def plug(self, host):
        self.hub.shell(f"ip link set to{host.pid} up")

    def unplug(self, host):
        self.hub.shell(f"ip link set to{host.pid} down")
