"""The one way in which inner loops are compiled."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; NaN and inf keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk where a folder is writable."""
    # numba notices edits to a kernel's own file only, and would keep stale copies of the kernels
    # that it calls. Its cache is keyed on the name, so the name carries a digest of them all.
    function.__qualname__ += f"_{_kernel_digest(Path(inspect.getfile(function)).parent):08x}"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


@functools.cache
def _kernel_digest(folder: Path) -> int:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return zlib.crc32(
        b"".join(source for source in sources if b"numba" in source or b"jit" in source)
    )
