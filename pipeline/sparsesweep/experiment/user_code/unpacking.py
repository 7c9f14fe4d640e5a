"""Bringing a parcel to life in a worker's child process."""

import contextlib
import functools
import importlib
import io
import multiprocessing
import os
import pickle
import random
import sys
from collections.abc import Mapping
from enum import Enum
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.resources.readers import FileReader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, cast

import numpy as np

from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.user_code.objects import function_state, set_function_state
from sparsesweep.experiment.user_code.reach import GLOBAL_GENERATORS, Place
from sparsesweep.experiment.user_code.snapshot import Parcel, Variable, shallow_digest, what_runs
from sparsesweep.experiment.user_code.sources import Source, label

IMPORTING = "SPARSESWEEP_IMPORTING"  # in the environment while the user's modules load
_MISSING = object()


def unpack(parcel: Parcel, scratch: Path) -> Experiment:
    """Import the modules, and set what the client has changed in them since its own import."""
    importer = _Importer(parcel, scratch)
    sys.meta_path.insert(0, importer)
    sys.modules["__main__"] = ModuleType("__main__")  # where a pool looks for a script's functions
    if multiprocessing.get_all_start_methods()[0] != "fork":
        multiprocessing.set_start_method("fork")  # no other kind of process would have those
    pickles = (v.pickled or b"" for v in (*parcel.variables.values(), *parcel.functions.values()))
    parcel.settings.apply_before_imports(any(b"cvxpy." in p for p in (parcel.pickled, *pickles)))
    os.environ[IMPORTING] = "1"
    with contextlib.chdir(importer.data_folder or os.getcwd()):
        for name in parcel.imports:
            importlib.import_module(name)
        state = _State(parcel)
        experiment, looked_up = state.loads(parcel.pickled)
        vars(sys.modules["__main__"]).update(looked_up)
        reach = what_runs(experiment, parcel.by_name)
        state.set_functions(reach.functions)
    del os.environ[IMPORTING]
    parcel.settings.apply()
    # A seed at the top of a module would give every worker the same draws.
    np.random.seed()  # noqa: NPY002
    random.seed()
    return cast(Experiment, experiment)


class _Importer(SourceLoader):
    """Serves the client's text. A module keeps its path wherever this host has that file."""

    def __init__(self, parcel: Parcel, scratch: Path) -> None:
        self._texts: dict[str, bytes] = {}
        self._paths: dict[str, Path] = {}
        self.data_folder: Path | None = None
        for name, source in sorted(parcel.sources.items()):
            path = self._paths[name] = self._existing(name, source) or scratch / label(name, source)
            self._texts[str(path)] = source.text
            if path.is_relative_to(scratch):
                folder = source.path.parent
                data = {
                    f.relative_to(folder): d for f, d in parcel.data.items() if folder in f.parents
                }
                for file, content in (data | {Path(path.name): source.text}).items():
                    (path.parent / file).parent.mkdir(parents=True, exist_ok=True)
                    (path.parent / file).write_bytes(content)
                self.data_folder = scratch
            if not source.is_package and name.rpartition(".")[2] != path.stem:  # a workflow's file
                (scratch / f"{name}.py").write_bytes(source.text)
        sys.path.append(str(scratch))  # for the processes that a trial starts

    def _existing(self, name: str, source: Source) -> Path | None:
        """The client's file, or its counterpart in a package that is installed here."""
        if os.path.exists(source.path if source.text else source.path.parent):
            return source.path
        parent, _, last = name.rpartition(".")
        installed = PathFinder.find_spec(
            last, [str(self._paths[parent].parent)] if parent else None
        )
        return Path(installed.origin) if installed and installed.origin else None

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self._paths:
            return None
        return spec_from_file_location(name, self._paths[name], loader=self)

    def get_resource_reader(self, fullname: str) -> FileReader:
        return FileReader(cast(Any, SimpleNamespace(path=self._paths[fullname])))

    def get_filename(self, fullname: str) -> str:
        return str(self._paths[fullname])

    def get_data(self, path: str) -> bytes:
        return self._texts[path] if path in self._texts else Path(path).read_bytes()


class _State:
    """Sets the variables that differ between the client's modules and the fresh ones."""

    def __init__(self, parcel: Parcel) -> None:
        self._sources, self._variables = parcel.sources, parcel.variables
        self._functions = parcel.functions
        self._fresh = {
            place: vars(_owner(place)).get(place[-1], _MISSING) for place in parcel.variables
        }
        self._changed = {
            place
            for place, value in self._fresh.items()
            if value is _MISSING or shallow_digest(value) != parcel.variables[place].digest
        }
        for place in parcel.variables:
            self._value(place)

    def loads(self, pickled: bytes) -> Any:
        unpickler: Any = type("Unpickler", (pickle.Unpickler,), {})(io.BytesIO(pickled))
        unpickler.persistent_load = lambda key: (
            self._namespace(key) if isinstance(key, str) else self._value(key)
        )
        return unpickler.load()

    def set_functions(self, functions: Mapping[Place, FunctionType]) -> None:
        for key, function in functions.items():
            theirs = self._functions.get(key)
            if theirs and theirs.digest != shallow_digest(function_state(function)):
                set_function_state(function, self._sent(key[:2], theirs))

    def _sent(self, place: Place, variable: Variable) -> Any:
        if variable.pickled is None:
            raise ValueError(
                f"{'.'.join(place)} is not as importing its module makes it, and cannot be "
                "pickled. Leave it unchanged and unused until the trial, or make it in the trial."
            )
        return self.loads(variable.pickled)

    def _namespace(self, name: str) -> dict[str, Any]:
        if name in self._sources:
            return vars(importlib.import_module(name))
        return vars(sys.modules.setdefault(name, ModuleType(name)))  # a script

    def _value(self, place: Place) -> Any:
        if len(place) == 1:
            return GLOBAL_GENERATORS[place[0]]
        if place in self._changed:
            self._changed.remove(place)
            fresh, value = self._fresh[place], self._sent(place, self._variables[place])
            holders = {v.first_place for p, v in self._variables.items() if self._fresh[p] is fresh}
            if len(holders) > 1 or not _refilled(fresh, value):
                setattr(_owner(place), place[-1], value)
        return vars(_owner(place)).get(place[-1])


def _owner(place: Place) -> object:
    return functools.reduce(getattr, place[1:-1], importlib.import_module(place[0]))


def _refilled(old: Any, new: Any) -> bool:
    """Give `old` the content of `new` if possible, so that whatever else holds it agrees."""
    if old is new or type(old) is not type(new):
        return False
    if type(old) in (dict, set):
        old.clear()
        old.update(new)
    elif type(old) is list:
        old[:] = new
    elif (
        type(old) is np.ndarray
        and old.flags.writeable
        and (old.shape, old.dtype) == (new.shape, new.dtype)
    ):
        old[...] = new
    elif hasattr(old, "__dict__") and not (callable(old) or isinstance(old, ModuleType | Enum)):
        vars(old).update(vars(new))
        return shallow_digest(old) == shallow_digest(new)
    else:
        return False
    return True
