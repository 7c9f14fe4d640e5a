"""Everything of the user's that a function can reach, found by following references in memory."""

import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.util
import random
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.user_code.modules import (
    instructions,
    is_script,
    is_users_file,
    is_users_module,
)

Place = tuple[str, ...]  # a module's name, then the attributes that lead to a variable
Description = tuple[object, Sequence[Any]]  # a label, and the objects referred to

PLAIN = (bool, int, float, complex, str, bytes, type(None))
GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
_LOOKS_UP_BY_NAME = {"globals", "eval", "exec", "modules"}
_DECLARED_FIELDS = {"__annotations__", "__dataclass_fields__", "__pydantic_fields__"}


class Reach:
    """`digest` changes with any code or data that is reached. Libraries count by name only.

    Without `into_modules`, so does whatever a module of the user's defines.
    """

    def __init__(self, root: object, into_modules: bool = True) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.variables: dict[Place, Any] = {}  # of those modules and their classes
        self.script_functions: list[FunctionType] = []
        self.looked_up: dict[str, Any] = {}  # what a script may fetch through globals()
        self.generators: list[Any] = []
        self._into_modules = into_modules
        self.digest = self._hash(root, {})

    def _hash(self, root: object, seen: dict[int, tuple[int, object]]) -> str:
        """`seen` numbers the objects, and holds them so that no id is used twice."""
        digest, waiting = hashlib.sha256(), [root]
        while waiting:
            item: Any = waiting.pop()
            if type(item) in PLAIN:
                label: object = hex(item) if type(item) is int else repr(item)
            elif id(item) in seen:
                label = f"object {seen[id(item)][0]}"
            elif isinstance(item, set | frozenset):
                label = sorted(self._hash(member, dict(seen)) for member in item)
            else:
                if type(item) is not tuple:  # equal tuples may or may not be one object
                    seen[id(item)] = len(seen), item
                name, referred = self._describe(item)
                label = f"{name}, of {len(referred)}"
                waiting += referred
            digest.update(f"{label}\n".encode(errors="backslashreplace"))
        return digest.hexdigest()

    def _describe(self, item: Any) -> Description:
        if type(item) in (tuple, list):
            return type(item), item
        if type(item) in (dict, MappingProxyType):
            return dict, list(item.items())
        if type(item) is np.ndarray and not item.dtype.hasobject:
            return (item.dtype, item.shape, hashlib.sha256(item.tobytes()).hexdigest()), ()
        if isinstance(item, ModuleType):
            if not (self._follows(item) and is_users_module(item)):
                return item.__name__, ()
            return "module", self._globals(item, [n for n in vars(item) if not n.startswith("__")])
        if isinstance(item, type):
            return self._class(item)
        if isinstance(item, FunctionType):
            return self._function(item)
        if isinstance(item, Experiment):
            return Experiment, [item.function]
        if isinstance(item, property):
            return property, [item.fget, item.fset]
        if isinstance(item, functools.cached_property):
            return property, [item.func]
        if isinstance(item, GENERATORS):  # their state moves with every direct call
            self.generators.append(item)
            return type(item), ()
        if callable(item) or isinstance(item, classmethod):
            if hasattr(item, "__wrapped__") and not self._follows(
                sys.modules.get(type(item).__module__)
            ):
                return type(item), [item.__wrapped__, getattr(item, "targetoptions", None)]  # numba
            if isinstance(name := recipe(item), str):  # compiled, and known by its name
                return (getattr(item, "__module__", None), name), ()
        return "instance", [type(item), recipe(item)]

    def _class(self, kind: type) -> Description:
        module = sys.modules.get(kind.__module__)
        if not self._follows(module):
            return (kind.__module__, kind.__qualname__), ()
        members = {
            name: member
            for name, member in vars(kind).items()
            if name in _DECLARED_FIELDS
            or isinstance(member, FunctionType | staticmethod | classmethod)
            or not name.startswith(("__", "_abc_"))
        }
        if module and is_users_module(module) and vars(module).get(kind.__qualname__) is kind:
            for name in members.keys() - _DECLARED_FIELDS:
                self.variables[module.__name__, kind.__qualname__, name] = members[name]
        return "class", [kind.__bases__, members]

    def _function(self, function: FunctionType) -> Description:
        enclosed = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                enclosed.append(cell.cell_contents)
        module = home_of(function)
        if not self._follows(module):
            if hasattr(function, "__wrapped__"):  # the rest of a decorator's state is its cache
                options = [value for value in enclosed if type(value) in PLAIN]
                enclosed = [function.__wrapped__, getattr(function, "registry", None), options]
            return (function.__globals__.get("__name__"), function.__code__.co_qualname), enclosed
        steps = list(instructions(function.__code__))
        namespace = function.__globals__
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        by_name = any(s.opcode in dis.hasname and s.argval in _LOOKS_UP_BY_NAME for s in steps)
        looked_up = _definitions(namespace) if by_name else {}
        names = {n for n in (*names, *looked_up) if n in namespace and not n.startswith("__")}
        used = [namespace[name] for name in sorted(names)]
        if module and is_users_module(module):
            self._globals(module, names)
        else:
            self.script_functions.append(function)
            self.looked_up |= looked_up
        return "function", [
            [(s.opname, None if isinstance(s.argval, CodeType) else s.argval) for s in steps],
            (function.__defaults__, function.__kwdefaults__, vars(function)),
            (enclosed, used, list(_imported_within(steps, namespace))),
        ]

    def _globals(self, module: ModuleType, names: Iterable[str]) -> list[Any]:
        self.modules[module.__name__] = module
        values = {name: vars(module)[name] for name in sorted(set(names))}
        self.variables |= {(module.__name__, name): value for name, value in values.items()}
        return list(values.values())

    def _follows(self, module: ModuleType | None) -> bool:
        if module is None or is_script(module):
            return True
        return self._into_modules and is_users_module(module)


def home_of(function: FunctionType) -> ModuleType | None:
    """The module whose globals the function uses; None if `exec` made it elsewhere."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return module if module and vars(module) is function.__globals__ else None


def recipe(item: Any) -> Any:
    """The parts from which pickle would rebuild `item`, or the name by which it would find it."""
    try:
        reducer = copyreg.dispatch_table.get(type(item))
        parts = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:  # then it cannot be sent to a worker either
        return None
    if isinstance(parts, str):
        return parts
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def _definitions(namespace: dict[str, Any]) -> dict[str, Any]:
    """A file's own functions and classes, except those that are starting the sweep."""
    running = {frame.f_code for frame, _ in traceback.walk_stack(None)}
    return {
        name: value
        for name, value in namespace.items()
        if callable(value)
        and getattr(value, "__module__", None) == namespace.get("__name__")
        and getattr(value, "__code__", None) not in running
    }


def _imported_within(steps: list[dis.Instruction], namespace: dict[str, Any]) -> Iterator[Any]:
    """The user's modules that a function imports when it is called."""
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, members = (earlier.argval for earlier in steps[at - 2 : at])
            with suppress(Exception):  # the trial then fails, and says why
                spec = None if level else importlib.util.find_spec(step.argval.partition(".")[0])
                folders = list(spec.submodule_search_locations or ()) if spec else []
                file = (spec.origin or f"{folders[0]}/__init__.py") if spec else None
                if level or is_users_file(file):
                    module = __import__(
                        step.argval, namespace, None, members or ["__name__"], level
                    )
                    yield module, [getattr(module, name, None) for name in members or ()]
