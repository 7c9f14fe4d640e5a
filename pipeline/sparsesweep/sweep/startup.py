"""Keeps the garbage collector from slowing large imports."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def first_use_of(module: str) -> Iterator[None]:
    """Pause the collector if `module` is yet to load: it would keep rescanning lasting objects."""
    if module in sys.modules or not gc.isenabled() or gc.get_freeze_count():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # Together these move every object to the oldest generation without a scan.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
