"""Where a store's bytes live: whole objects, each written atomically."""

import errno
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Protocol, TypeVar

from sweepstore.errors import StoreError, StoreGoneError

Item = TypeVar("Item")
Result = TypeVar("Result")


class Backend(Protocol):
    url: str
    parallel_reads: int

    def get(self, key: str) -> bytes | None:
        """Return the object, or None if there is none."""

    def put(self, key: str, data: bytes) -> None:
        """Replace the object in one step."""

    def create(self, key: str, data: bytes) -> bool:
        """Write the object if there is none, and say whether this call did."""

    def delete(self, key: str) -> None:
        """Remove the object, if there is one."""

    def keys(self, folder: str) -> Iterator[str]:
        """The keys under `folder`, relative to it."""


class LocalBackend:
    """A folder. Files are written aside and renamed, so a killed writer tears none.

    With `staging`, they are written in that subfolder, which is never created. So once the store
    is deleted no write can land, even of a process that was suspended in the middle of it.
    """

    parallel_reads = 1

    def __init__(self, path: str | os.PathLike[str], staging: str | None = None) -> None:
        self.url, self._staging = str(Path(path).expanduser().absolute()), staging

    def get(self, key: str) -> bytes | None:
        try:
            with open(f"{self.url}/{key}", "rb") as file:
                return file.read()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._failure("read", error) from None

    def put(self, key: str, data: bytes) -> None:
        self._write(key, data, exclusive=False)

    def create(self, key: str, data: bytes) -> bool:
        return self._write(key, data, exclusive=True)

    def delete(self, key: str) -> None:
        try:
            Path(self.url, key).unlink(missing_ok=True)
        except OSError as error:
            raise self._failure("write to", error) from None

    def keys(self, folder: str) -> Iterator[str]:
        top = os.path.join(self.url, folder, "")

        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise self._failure("read", error)

        for parent, _, names in os.walk(top, onerror=fail):
            for name in names:
                if not name.endswith(".partial"):
                    yield os.path.join(parent, name)[len(top) :].replace(os.sep, "/")

    def _write(self, key: str, data: bytes, exclusive: bool) -> bool:
        path = Path(self.url, key)
        folder = Path(self.url, self._staging) if self._staging else path.parent
        aside = folder / f"{path.name}.{uuid.uuid4().hex}.partial"
        try:
            if not self._staging:
                folder.mkdir(parents=True, exist_ok=True)
            try:
                with aside.open("wb") as file:
                    file.write(data)
                    if exclusive:  # unlike a chunk, it cannot be recomputed after a power cut
                        file.flush()
                        os.fsync(file.fileno())
                path.parent.mkdir(parents=True, exist_ok=True)
                if exclusive:
                    return self._link(aside, path)
                os.replace(aside, path)
            finally:
                aside.unlink(missing_ok=True)
        except OSError as error:
            if self._staging and isinstance(error, FileNotFoundError):
                raise StoreGoneError(self.url) from None
            raise self._failure("write to", error) from None
        return True

    def _link(self, source: Path, target: Path) -> bool:
        try:
            os.link(source, target)
            return True
        except FileExistsError:
            return False
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise
            raise OSError(
                error.errno,
                "its file system has no hard links (exFAT and some SMB shares lack them), which "
                "keep two clients from undoing each other. Run on another disk, and copy the "
                "store here afterwards",
            ) from None

    def _failure(self, action: str, error: OSError) -> StoreError:
        return StoreError(f"Cannot {action} the store {self.url}: {error.strerror}.")


def open_backend(url: str | os.PathLike[str], patience: float = 10) -> Backend:
    """Open a path or an `s3://` URL. Requests to a server are retried for `patience` seconds."""
    scheme, found, rest = os.fspath(url).partition("://")
    if not os.fspath(url):
        raise ValueError("The store's path is empty.")
    if not found:
        return LocalBackend(url)
    if scheme.lower() == "file":
        return LocalBackend(rest)
    if scheme.lower() != "s3":
        raise ValueError(f"A store is a folder or an s3:// URL; {scheme}:// is not supported.")
    try:
        from sweepstore.s3 import S3Backend
    except ImportError:
        raise ValueError('s3:// stores need an extra: pip install "sparsesweep[s3]"') from None
    return S3Backend(rest, patience)


def read_each(
    backend: Backend, read: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with `read(item)`, overlapping the requests where that helps."""
    remaining = iter(items)
    if backend.parallel_reads == 1:
        yield from ((item, read(item)) for item in remaining)
        return
    with ThreadPoolExecutor(backend.parallel_reads) as pool:
        while some := list(islice(remaining, 4 * backend.parallel_reads)):
            yield from zip(some, pool.map(read, some), strict=True)
