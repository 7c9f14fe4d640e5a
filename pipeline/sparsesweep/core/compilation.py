"""The one way in which inner loops are compiled."""

import functools
import inspect
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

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
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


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
