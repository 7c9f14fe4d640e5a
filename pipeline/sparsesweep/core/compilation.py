"""The one way in which inner loops are compiled."""

import functools
import hashlib
import inspect
import pickle
import re
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, codegen, serialize

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and inf keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from sparsesweep\.?([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def compiled(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable."""
    # numba notices edits to a kernel's own file only, and would keep stale copies of the kernels
    # and constants that it uses. Its cache is keyed on the name, so that carries a digest of all.
    function.__qualname__ += f"_{_digest(Path(inspect.getfile(function))):08x}"
    kernel = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        kernel._cache = cache = caching.FunctionCache(function)
        cache._cache_file = _KernelFiles(Path(cache.cache_path), function)
    return cast(Function, kernel)


class _KernelFiles:
    """One file for each signature and CPU, named after them.

    numba numbers its files and lists them in an index that has no lock. Processes that compile at
    the same time can leave it pointing at the code for other arguments, or for another CPU.
    """

    def __init__(self, folder: Path, function: Callable[..., Any]) -> None:
        self._folder, self._name = folder, function.__qualname__
        self._origin = function.__module__, function.__code__.co_firstlineno

    def load(self, key: object) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # missing, or cut by a crash
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: object, code: object) -> None:
        aside = self._folder / f"{uuid.uuid4().hex}.partial"
        with suppress(OSError):  # a full disk costs only the cache
            try:
                aside.write_bytes(serialize.dumps(code))
                aside.replace(self._path(key))
            finally:
                aside.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        """numba's key names the CPU to compile for; kernels also ask which one they are on."""
        host = sys.implementation.cache_tag, numba.__version__, codegen.get_host_cpu_features()
        digest = hashlib.sha256(repr((key, self._origin, host)).encode()).hexdigest()
        return self._folder / f"{self._name}-{digest[:16]}.nbc"


@functools.cache
def _digest(file: Path) -> int:
    """Of a file and all that it imports from this package, whose imports have no cycles."""
    source = file.read_text(encoding="utf-8")
    for module, names in _IMPORT.findall(source):
        stem = _PACKAGE.joinpath(*module.split("."))
        for path in (stem, *(stem / name for name in re.findall(r"\w+", names))):
            if path.with_suffix(".py").is_file():
                source += str(_digest(path.with_suffix(".py")))
    return zlib.crc32(source.encode())
