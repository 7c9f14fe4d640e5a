"""The hash by which a store of format 1 knows its code.

Such a store is compared by it once, and then records the fingerprint. It must never change.
"""

import dis
import functools
import hashlib
import importlib.util
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.user_code.modules import instructions, is_outside_libraries
from sparsesweep.experiment.user_code.objects import recipe


def format_1_hash(experiment: Experiment) -> str:
    parts = _Walk().parts([experiment.function, sorted(experiment.shared), experiment.batch])
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def _is_bookkeeping(name: str, member: object) -> bool:
    """Whether Python itself keeps this attribute on a class."""
    is_code = isinstance(member, FunctionType | staticmethod | classmethod)
    return name == "_abc_impl" or (name.startswith("__") and not is_code)


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, object] = {}  # holds the objects, so that no id is used twice

    def parts(self, item: Any, names: tuple[str, ...] = ()) -> Iterator[str]:
        """Texts that describe `item`. Of a module, only the attributes in `names` count."""
        if isinstance(item, bool | int | float | complex | str | bytes | None):
            yield repr(item)
        elif isinstance(item, np.ndarray) and item.dtype != object:
            yield f"{item.dtype} {item.shape} {hashlib.sha256(item.tobytes()).hexdigest()}"
        elif isinstance(item, set | frozenset):
            yield from sorted(" ".join(_Walk().parts(member)) for member in item)
        elif isinstance(item, tuple):
            yield f"{len(item)} items"
            for member in item:
                yield from self.parts(member, names)
        elif isinstance(item, ModuleType):
            if f"module {item.__name__}" not in names and self._is_users(item.__name__):
                used = [value for name, value in vars(item).items() if name in names]
                yield from self.parts(tuple(used), (*names, f"module {item.__name__}"))
            else:
                yield item.__name__
        elif id(item) not in self._seen:
            self._seen[id(item)] = item
            yield from self._object(item, names)

    def _object(self, item: Any, names: tuple[str, ...]) -> Iterator[str]:
        if isinstance(item, list | Mapping):
            yield from self.parts(tuple(item if isinstance(item, list) else item.items()), names)
        elif isinstance(item, Experiment):
            yield from self.parts(item.function)
        elif isinstance(item, property | functools.cached_property):
            yield from self.parts(item.fget if isinstance(item, property) else item.func)
        elif isinstance(item, FunctionType) and self._is_users(item.__globals__.get("__name__")):
            yield from self._function(item)
        elif isinstance(item, type) and self._is_users(item.__module__):
            members = (member for member in vars(item).items() if not _is_bookkeeping(*member))
            yield from self.parts((*item.__bases__, *members))
        elif hasattr(item, "__wrapped__"):  # lru_cache, numba, staticmethod, singledispatch
            yield from self.parts((item.__wrapped__, getattr(item, "registry", None)))
        elif isinstance(item, type | FunctionType):
            yield item.__qualname__
        elif isinstance(item, np.random.RandomState | random.Random):  # global, never the same
            yield type(item).__qualname__
        else:
            yield from self.parts((type(item), _letters(recipe(item))), names)

    def _function(self, function: FunctionType) -> Iterator[str]:
        steps = list(instructions(function.__code__))
        names = tuple(step.argval for step in steps if step.opcode in dis.hasname)
        for step in steps:
            yield step.opname
            if not isinstance(step.argval, CodeType):
                yield from self.parts(step.argval)
            if step.opname == "LOAD_GLOBAL":
                yield from self.parts(function.__globals__.get(step.argval), names)
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError, ValueError):
                    file = getattr(importlib.util.find_spec(step.argval), "origin", None)
                    yield Path(str(file)).read_bytes().hex() if is_outside_libraries(file) else ""
        for cell in function.__closure__ or ():
            yield from self.parts(cell.cell_contents, names)
        yield from self.parts((function.__defaults__, function.__kwdefaults__, vars(function)))

    def _is_users(self, module: str | None) -> bool:
        if module in ("__main__", None) or module not in sys.modules:
            return True
        return is_outside_libraries(getattr(sys.modules[module], "__file__", None))


def _letters(parts: Any) -> Any:
    """Format 1 hashed a recipe that is only a name letter by letter."""
    return list(parts) if isinstance(parts, str) else parts
