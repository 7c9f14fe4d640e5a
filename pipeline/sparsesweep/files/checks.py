"""What every reader settles before it loads anything: which array, and whether it fits."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from sparsesweep.core.arrays import MAX_ENTRIES

_BYTES_PER_ENTRY = 24  # reading holds up to three float64 copies


def memory_limit(root: Path = Path("/")) -> int:
    """The bytes that this process may use: the machine's, or a container's or batch job's."""
    cgroups = root / "sys/fs/cgroup"
    files = [cgroups / "memory.max", cgroups / "memory/memory.limit_in_bytes"]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"  # version 1 or 2
            group = Path(path.lstrip("/"))
            files += [cgroups / controller / level / name for level in (group, *group.parents)]
    limit = int(psutil.virtual_memory().total)
    for file in files:
        with suppress(OSError, ValueError):  # absent, or "max"
            limit = min(limit, int(file.read_text()))
    return limit


def check_size(shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > (limit := _most_entries()):
        raise ValueError(
            f"an array of shape {'×'.join(map(str, shape))} is too large; "
            f"the limit with this machine's memory is {limit:,} entries"
        )


def check_sparse_size(shape: Sequence[int]) -> None:
    """However few entries it has, a sparse matrix takes a number for each row or column."""
    if max(map(int, shape)) > (limit := _most_entries()):
        raise ValueError(
            f"a sparse array of shape {'×'.join(map(str, shape))} is too large; "
            f"the limit with this machine's memory is {limit:,} rows or columns"
        )


def _most_entries() -> int:
    return min(MAX_ENTRIES, memory_limit() // _BYTES_PER_ENTRY)


def choose(file: Path, names: Collection[str], name: str | None) -> str:
    """The array that the user named, or else the file's only one."""
    if name is not None and name in names:
        return name
    if not names:
        raise ValueError("it holds no numeric array")
    first = next(iter(names))
    if name is None and len(names) == 1:
        return first
    problem = "it holds several arrays" if name is None else f"it has no numeric array {name!r}"
    raise ValueError(
        f"{problem}; say which of {', '.join(names)} to use, as in {file.name}:{first}"
    )
