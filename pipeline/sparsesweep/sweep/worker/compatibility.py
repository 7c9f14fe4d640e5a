"""Whether a worker's software gives the same results as the client's."""

import functools
import hashlib
import importlib.metadata
import sys
from collections.abc import Mapping
from pathlib import Path

import sparsesweep
import sweepstore


@functools.cache
def environment() -> dict[str, str]:
    """Pickled functions need the same Python, and NumPy's draws may change in a minor release."""
    return {
        "sparsesweep": importlib.metadata.version("sparsesweep"),
        "sparsesweep source": _source_digest(),
        "Python": "{}.{}".format(*sys.version_info),
        "NumPy": ".".join(importlib.metadata.version("numpy").split(".")[:2]),
    }


def incompatibility(client: Mapping[str, str], worker: Mapping[str, str]) -> str | None:
    for name, version in client.items():
        if worker.get(name) != version:
            return (
                f"has {name} {worker.get(name)}, but the client has {version}. "
                "Install the same version on both."
            )
    return None


def _source_digest() -> str:
    """The same for a clone and for a wheel built from it, and another for any other commit."""
    digest = hashlib.sha256()
    for package in (sparsesweep, sweepstore):
        folder = Path(package.__path__[0])
        modules = (file.relative_to(folder).with_suffix("").parts for file in folder.rglob("*.py"))
        for parts in sorted(modules):
            # Editors leave copies under other names, and only a wheel has the workflows inside.
            if all(map(str.isidentifier, parts)) and parts[0] != "workflows":
                lines = folder.joinpath(*parts).with_suffix(".py").read_bytes().splitlines()
                digest.update(b"\n".join([".".join(parts).encode(), *lines, b"\0"]))
    return digest.hexdigest()[:12]
