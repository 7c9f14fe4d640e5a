"""A folder for figures and reports, in which only our own files are ever replaced."""

import hashlib
import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The SHA-256 of every file that we have written here, one a line.
RECORD = ".sparsesweep-files"


class OutputFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._wanted = Path(path)
        self._written: set[str] = set()

    def write(self, name: str, content: bytes) -> Path:
        """Write the file, under a numbered name if its own is taken, and return its path."""
        folder = _first_free(self._wanted, Path.is_dir)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / RECORD).open("a+b") as record:  # first, so that a kill orphans no file
            record.write(_digest(content) + b"\n")
            record.seek(0)
            ours = set(record.read().split())

        def replaceable(path: Path) -> bool:
            if path.name.casefold() in self._written or path.is_symlink() or not path.is_file():
                return False
            return os.access(path, os.R_OK) and _digest(path.read_bytes()) in ours

        path = _first_free(folder / name, replaceable)
        with replacing(path) as draft:
            draft.write_bytes(content)
        self._written.add(path.name.casefold())
        return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is complete."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, path.name)
        Path(scratch, path.name).replace(path)


def _first_free(wanted: Path, usable: Callable[[Path], bool]) -> Path:
    """`a.png`, or else `a.2.png`, `a.3.png` and so on."""
    numbered = (wanted.with_stem(f"{wanted.stem}.{number}") for number in itertools.count(2))
    candidates = itertools.chain([wanted], numbered)
    path = next(path for path in candidates if not os.path.lexists(path) or usable(path))
    if path != wanted:
        warnings.warn(f"{wanted} is taken and is left as it is; see {path.name}.", stacklevel=1)
    return path


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
