"""A user's code: telling when it has changed, and sending it to workers that lack it."""

import dis
import functools
import hashlib
import importlib.util
import inspect
import pickle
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

from .experiment import Experiment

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
    needed = replace(
        experiment, outputs=None, check=None, memory=None, success=None, replay=None, one_of=()
    )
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
        elif isinstance(item, functools.partial):
            yield from self.parts((item.func, item.args, item.keywords))
        elif isinstance(item, Experiment):
            yield from self.parts(item.function)
        elif isinstance(item, property):
            yield from self.parts(item.fget)
        elif inspect.ismethod(item):
            yield from self.parts((item.__func__, item.__self__))
        elif isinstance(item, FunctionType) and self._is_users(item.__module__):
            yield from self._function(item)
        elif hasattr(item, "__wrapped__"):  # lru_cache, numba, staticmethod
            yield from self.parts(item.__wrapped__)
        elif isinstance(item, type) and self._is_users(item.__module__):
            members = (v for k, v in vars(item).items() if k[0] != "_" or inspect.isfunction(v))
            yield from self.parts((*item.__bases__, *members))
        elif hasattr(item, "__qualname__"):
            yield item.__qualname__
        elif self._is_users(type(item).__module__):
            yield from self.parts((type(item), getattr(item, "__dict__", None)))
        else:
            yield type(item).__qualname__
            with suppress(Exception):  # what cannot be pickled is no data that a worker could use
                yield hashlib.sha256(pickle.dumps(item)).hexdigest()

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
        yield from self.parts((function.__defaults__, function.__kwdefaults__))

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
