"""A user's code: telling when it has changed, and sending it to workers that lack it."""

import copyreg
import dis
import functools
import hashlib
import importlib.util
import pickle
import random
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sparsesweep.experiment.definition import Experiment

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[1]),
)


def fingerprint(experiment: Experiment) -> str:
    """A hash of the function and of the user's functions and data that it reaches.

    It is taken from the bytecode, which is what runs even if the file has been edited since, and
    which ignores comments and layout. Installed libraries count by name only.
    """
    parts = _Walk().parts([experiment.function, sorted(experiment.shared), experiment.batch])
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def pack(experiment: Experiment) -> bytes:
    """Pickle what a worker needs of an experiment, with the user's own modules by value."""
    hooks: Any = dict.fromkeys(("outputs", "check", "memory", "success", "figures", "replay"))
    needed = replace(experiment, **hooks)
    walk = _Walk()
    list(walk.parts([needed.function, needed.warm_up]))
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in walk.modules - registered if name in sys.modules]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(needed))
    except (TypeError, pickle.PicklingError) as error:
        raise ValueError(
            f"{experiment.name} cannot be sent to workers ({error}). "
            "Create that object inside the function."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users_file(file: str | None) -> bool:
    if not file or not file.endswith(".py") or "site-packages" in file:
        return False
    return not any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def _is_bookkeeping(name: str, member: object) -> bool:
    """Whether Python itself keeps this attribute on a class."""
    is_code = isinstance(member, FunctionType | staticmethod | classmethod)
    return name == "_abc_impl" or (name.startswith("__") and not is_code)


def _recipe(item: Any) -> Any:
    """The parts from which pickle would rebuild `item`."""
    try:
        reducer = copyreg.dispatch_table.get(type(item))
        recipe = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:  # then no worker can be sent it either
        return None
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


class _Walk:
    def __init__(self) -> None:
        self.modules: set[str] = set()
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
            yield from self.parts((type(item), _recipe(item)), names)

    def _function(self, function: FunctionType) -> Iterator[str]:
        steps = list(_instructions(function.__code__))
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
                    yield Path(str(file)).read_bytes().hex() if _is_users_file(file) else ""
        for cell in function.__closure__ or ():
            yield from self.parts(cell.cell_contents, names)
        yield from self.parts((function.__defaults__, function.__kwdefaults__, vars(function)))

    def _is_users(self, module: str | None) -> bool:
        if module not in ("__main__", None) and module in sys.modules:
            if not _is_users_file(getattr(sys.modules[module], "__file__", None)):
                return False
            self.modules.add(module)
        return True


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        if step.opname not in ("NOP", "EXTENDED_ARG"):
            yield step
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
