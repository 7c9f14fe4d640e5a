"""What the operating system must allow before trials can run."""

import sys

import psutil

FILES_PER_WORKER = 4  # two pipes, the lock of a scratch folder, and a file of the store
SPARE_FILES = 64


def check_platform() -> None:
    if sys.platform == "win32":
        raise OSError("Sweeps need POSIX process groups and file locks: on Windows, use WSL.")


def make_room_for(workers: int) -> int:
    """Raise the limit on open files as far as needed. Return how many of the workers fit in it."""
    import resource  # Windows has none

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    taken: int = psutil.Process().num_fds() + SPARE_FILES
    needed = taken + FILES_PER_WORKER * workers
    limit = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < limit:
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
    return max(1, (limit - taken) // FILES_PER_WORKER)
