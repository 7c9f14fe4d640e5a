"""Everything of the user's that a function can reach, found by following references in memory."""

import argparse
import dis
import functools
import hashlib
import importlib
import importlib.util
import itertools
import random
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, cast

import numpy as np

from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.user_code.modules import (
    instructions,
    is_script,
    is_users_file,
    is_users_module,
)
from sparsesweep.experiment.user_code.objects import content, enclosed, function_state, recipe

Place = tuple[str, ...]  # a module's name, then the attributes that lead to a variable
Description = tuple[object, Sequence[Any]]  # a label, and the objects referred to

PLAIN = (bool, int, float, complex, str, bytes, type(None))
GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
# Python's global generators, which every process has for itself.
GLOBAL_GENERATORS = {
    "numpy": cast(Any, np.random.random).__self__,
    "random": cast(Any, random.random).__self__,
}
_SEES_GLOBALS = {"globals", "eval", "exec"}
_SEES_ATTRIBUTES = {"getattr", "vars", "__dict__", "attrgetter"}
_TRIAL_COUNT = re.compile(r"(n|num|max)?_?trials", re.IGNORECASE)
_CLASS_CACHES = ("__", "_abc_", "_value2member_map_")
_DECLARED_FIELDS = {"__annotations__", "__dataclass_fields__", "__pydantic_fields__"}


class Reach:
    """`digest` changes with any code or data that is reached. Libraries count by name only.

    Of a module or of parsed arguments, only the attributes that reached code mentions count, and
    so it is with a setting called `trials`. Without `into_modules` they all count, but whatever a
    module of the user's defines counts by name only.
    """

    def __init__(self, root: object, into_modules: bool = True) -> None:
        self.modules: dict[str, ModuleType] = {}
        self.variables: dict[Place, Any] = {}  # of those modules and their classes
        self.functions: dict[Place, FunctionType] = {}  # that those modules define
        self.data: dict[str, Any] = {}  # global variables, of scripts too, by name
        self.mentioned: set[str] = set()
        # (owner, attributes, whether getattr can reach them, those counted so far)
        self._optional: list[tuple[ModuleType | None, dict[str, Any], bool, set[str]]] = []
        self.script_functions: list[FunctionType] = []
        self.looked_up: dict[str, Any] = {}  # what a script may fetch through globals()
        self.generators: list[Any] = []
        self._into_modules = into_modules
        seen: dict[int, tuple[int, object]] = {}
        self.digest = self._hash(root, seen)
        while newly_mentioned := self._take_mentioned():
            self.digest = self._hash((self.digest, newly_mentioned), seen)

    def _take_mentioned(self) -> list[tuple[str, Any]]:
        taken = []
        for module, attributes, by_any_name, counted in self._optional:
            sees_all = by_any_name and bool(self.mentioned & _SEES_ATTRIBUTES)
            for name in sorted(attributes.keys() - counted):
                value = attributes[name]
                wanted = name in self.mentioned or (sees_all and not isinstance(value, ModuleType))
                if wanted and not name.startswith("__"):
                    counted.add(name)
                    taken.append((name, value))
                    self._note(module, name, value)
        return taken

    def _note(self, module: ModuleType | None, name: str, value: Any) -> None:
        if module:
            self.modules[module.__name__], self.variables[module.__name__, name] = module, value
        if not callable(value) and not isinstance(value, ModuleType):
            self.data[name] = value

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
            counts = {k: v for k, v in item.items() if self._into_modules and _is_trial_count(k, v)}
            self._optional += [(None, counts, False, set())] if counts else []
            return dict, [(key, value) for key, value in item.items() if key not in counts]
        if type(item) is argparse.Namespace and self._into_modules:
            self._optional.append((None, vars(item), True, set()))
            return argparse.Namespace, ()
        if type(item) is np.ndarray and not item.dtype.hasobject:
            return (item.dtype, item.shape, hashlib.sha256(item.tobytes()).hexdigest()), ()
        if isinstance(item, ModuleType):
            if not (self._follows(item) and is_users_module(item)):
                return item.__name__, ()
            self.modules[item.__name__] = item
            self._optional.append((item, vars(item), True, set()))
            return "module", ()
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
            self.generators += [] if item in GLOBAL_GENERATORS.values() else [item]
            return type(item), ()
        if callable(item) or isinstance(item, classmethod):
            if hasattr(item, "__wrapped__") and not self._follows(
                sys.modules.get(type(item).__module__)
            ):
                return type(item), [item.__wrapped__, getattr(item, "targetoptions", None)]  # numba
            if isinstance(name := recipe(item), str):  # compiled, and known by its name
                return (getattr(item, "__module__", None), name), ()
        return "instance", [type(item), content(item)]

    def _class(self, kind: type) -> Description:
        module = sys.modules.get(kind.__module__)
        if not self._follows(module):
            return (kind.__module__, kind.__qualname__), ()
        members = {
            name: member
            for name, member in vars(kind).items()
            if name in _DECLARED_FIELDS
            or (
                isinstance(member, FunctionType | staticmethod | classmethod) and name != "__hash__"
            )
            or not name.startswith(_CLASS_CACHES)
        }
        path = kind.__qualname__.split(".")
        if module and is_users_module(module) and _found_at(module, path) is kind:
            self.modules[module.__name__] = module
            for name in sorted(members.keys() - {"__annotations__", "__dataclass_fields__"}):
                self.variables[module.__name__, *path, name] = members[name]
        return "class", [kind.__bases__, members]

    def _function(self, function: FunctionType) -> Description:
        module, namespace = home_of(function), function.__globals__
        name = str(namespace.get("__name__")), function.__code__.co_qualname
        if not self._follows(module):
            inner = [] if module and is_users_module(module) else list(enclosed(function).values())
            if hasattr(function, "__wrapped__"):  # the rest of a decorator's state is its cache
                inner = [function.__wrapped__, [value for value in inner if type(value) in PLAIN]]
            owner = sys.modules.get(function.__module__)
            if self._into_modules and owner and is_users_module(owner):  # a decorator's result
                for held in (held for held, value in vars(owner).items() if value is function):
                    self._note(owner, held, function)
            if self._into_modules and "registry" in (state := function_state(function)):
                inner.append(state)
                self._note_function(function, (name[0], function.__qualname__))
            return name, inner
        steps = list(instructions(function.__code__))
        words = {step.argval for step in steps if isinstance(step.argval, str)}
        self.mentioned |= words
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        by_name = names & _SEES_GLOBALS or {"modules", "__name__"} <= words
        texts = [s.argval for s in steps if s.opname == "LOAD_CONST" and isinstance(s.argval, str)]
        looked_up = _definitions(namespace, texts) if by_name else {}
        names = {n for n in (*names, *looked_up) if n in namespace and not n.startswith("__")}
        if is_module := bool(module and is_users_module(module)):
            self.modules[name[0]] = cast(ModuleType, module)
            self._note_function(function, (*name, function.__qualname__))
        else:
            self.script_functions.append(function)
            self.looked_up |= looked_up
        for used in sorted(names):
            self._note(module if is_module else None, used, namespace[used])
        subclasses = {}
        if "__subclasses__" in words:  # a script may add to them
            defined = _definitions(vars(sys.modules["__main__"]), ())
            self.looked_up |= (
                subclasses := {k: v for k, v in defined.items() if isinstance(v, type)}
            )
        return "function", [
            [(s.opname, None if isinstance(s.argval, CodeType) else s.argval) for s in steps],
            (function_state(function), subclasses),
            ([namespace[used] for used in sorted(names)], list(_imported_within(steps, namespace))),
        ]

    def _note_function(self, function: FunctionType, name: Place) -> None:
        """Functions of one name are numbered as they are met, which is the same on a worker."""
        keys = ((*name, str(number)) for number in itertools.count())
        self.functions[next(key for key in keys if key not in self.functions)] = function

    def _follows(self, module: ModuleType | None) -> bool:
        if module is None or is_script(module):
            return True
        return self._into_modules and is_users_module(module)


def home_of(function: FunctionType) -> ModuleType | None:
    """The module whose globals the function uses; None if `exec` made it elsewhere."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return module if module and vars(module) is function.__globals__ else None


def _found_at(owner: Any, path: Sequence[str]) -> Any:
    return functools.reduce(lambda outer, name: getattr(outer, name, None), path, owner)


def _is_trial_count(name: object, value: object) -> bool:
    return type(value) is int and isinstance(name, str) and bool(_TRIAL_COUNT.fullmatch(name))


def _definitions(namespace: dict[str, Any], texts: Iterable[str]) -> dict[str, Any]:
    """A file's functions and classes that are not now running, and names that the texts begin."""
    running = {frame.f_code for frame, _ in traceback.walk_stack(None)}
    words = {word for text in texts for word in re.findall(r"[A-Za-z]\w*", text)}
    beginnings = tuple(word for word in words if word.endswith("_"))
    return {
        name: value
        for name, value in namespace.items()
        if name in words
        or name.startswith(beginnings)
        or (
            callable(value)
            and getattr(value, "__module__", None) == namespace.get("__name__")
            and getattr(value, "__code__", None) not in running
        )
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
