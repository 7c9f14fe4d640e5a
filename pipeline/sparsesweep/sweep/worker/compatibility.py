"""Whether a worker's software gives the same results as the client's."""

import functools
import importlib.metadata
import sys
from collections.abc import Mapping


@functools.cache
def environment() -> dict[str, str]:
    """Pickled functions need the same Python, and NumPy's draws may change in a minor release."""
    return {
        "sparsesweep": importlib.metadata.version("sparsesweep"),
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
