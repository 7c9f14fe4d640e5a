"""A user's experiment as the client has it: its fingerprint, and a parcel for the workers.

Modules travel as source, and workers import them. What a script or a notebook defines is pickled.
"""

import hashlib
import io
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.user_code.modules import note_scripts
from sparsesweep.experiment.user_code.objects import function_state, lean_recipe
from sparsesweep.experiment.user_code.process_settings import ProcessSettings
from sparsesweep.experiment.user_code.reach import GLOBAL_GENERATORS, PLAIN, Place, Reach, home_of
from sparsesweep.experiment.user_code.sources import (
    IMPORTS_BY_NAME,
    Source,
    data_files,
    gather_sources,
    label,
    settings_modules,
)

IN_MEMORY = "functions and data"  # the part of a fingerprint that is no file
MAX_NAMED = 100
_CLIENT_HOOKS = ("outputs", "check", "memory", "success", "figures", "replay")


@dataclass(frozen=True)
class Variable:
    """A module's variable, which the client may have changed since importing it."""

    digest: str
    pickled: bytes | None
    first_place: Place  # of those that hold the same object


@dataclass(frozen=True)
class Parcel:
    sources: Mapping[str, Source]
    data: Mapping[Path, bytes]
    variables: Mapping[Place, Variable]
    functions: Mapping[Place, Variable]  # their defaults, attributes and closures
    imports: Sequence[str]  # the modules that are loaded before any trial
    by_name: Sequence[str]  # those of them that `import_module` may give a trial
    settings: ProcessSettings
    pickled: bytes  # the experiment, and what its script looks up by name


@dataclass(frozen=True)
class Namespace:
    """Stands for the globals of a module, so that a pickled function uses the real ones."""

    module: str


class Snapshot:
    def __init__(self, experiment: Experiment) -> None:
        note_scripts()
        self.experiment, self._settings = experiment, ProcessSettings.current()
        hooks = experiment.check, experiment.outputs, experiment.warm_up
        draws = sorted(experiment.shared), list(experiment.batch)
        whole = Reach((experiment.function, hooks, draws, self._settings.arithmetic))
        self._effects = [module.__name__ for module in settings_modules(whole.script_functions)]
        self._sources = gather_sources([*whole.modules, *self._effects], whole.script_functions)
        # These only help to say what has changed.
        self.data = {
            k: shallow_digest(value)[:8] for k, value in sorted(whole.data.items())[:MAX_NAMED]
        }
        # A hash for each file's syntax, and one for what is reached in memory.
        self.fingerprint = {IN_MEMORY: whole.digest} | {
            label(name, source): source.syntax_hash()
            for name, source in sorted(self._sources.items())
            if source.text
        }

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.fingerprint).encode()).hexdigest()

    def changes_since(self, recorded: Mapping[str, str]) -> list[str]:
        """A file that only one of the two has was a script for the other, or is new to it."""
        changed = [part for part, now in self.fingerprint.items() if recorded.get(part, now) != now]
        return [part for part in changed if part != IN_MEMORY] or changed

    def parcel(self) -> Parcel:
        hooks: Any = dict.fromkeys(_CLIENT_HOOKS)
        experiment = replace(self.experiment, **hooks)
        reach, by_name = what_runs(experiment, []), []
        if reach.mentioned & IMPORTS_BY_NAME:
            by_name = [name for name in self._sources if name in sys.modules]
            reach = what_runs(experiment, by_name)
        places = {  # the first place of each object that pickle would copy
            id(value): place
            for place, value in reversed(reach.variables.items())
            if type(value) not in PLAIN and not isinstance(value, type | ModuleType)
        }
        places |= {id(generator): (name,) for name, generator in GLOBAL_GENERATORS.items()}

        def variable(place: Place, value: Any) -> Variable:
            pickled, others = None, {key: at for key, at in places.items() if at != place}
            # A worker's own import makes what cannot be pickled, unless it has changed since.
            # pydantic has compiled its fields, so setting them would do nothing.
            with suppress(Exception):
                pickled = (
                    None if place[-1] == "__pydantic_fields__" else _dumps(value, reach, others)
                )
            return Variable(shallow_digest(value), pickled, places.get(id(value), place))

        variables = {place: variable(place, value) for place, value in reach.variables.items()}
        functions = {key: variable(key, function_state(f)) for key, f in reach.functions.items()}
        homes = (function.__globals__ for function in reach.script_functions)
        package = next(
            (home.get("__package__") for home in homes if home.get("__name__") == "__main__"), None
        )
        script = reach.looked_up | {"__package__": package}
        try:
            pickled = _dumps((experiment, script), reach, places)
        except (TypeError, RuntimeError, pickle.PicklingError) as error:
            raise ValueError(
                f"{experiment.name} cannot be sent to workers ({error}). "
                "Create that object inside the function, or in a module that the script imports."
            ) from None
        data = data_files(self._sources.values())
        return Parcel(
            self._sources,
            data,
            variables,
            functions,
            [*self._effects, *reach.modules, *by_name],
            by_name,
            self._settings,
            pickled,
        )


def what_runs(experiment: Experiment, by_name: Sequence[str]) -> Reach:
    """The same walk on the client and on a worker, so that both number functions alike."""
    return Reach(([sys.modules[name] for name in by_name], experiment.warm_up, experiment.function))


def shallow_digest(value: Any) -> str:
    return Reach(value, into_modules=False).digest


def _dumps(item: object, reach: Reach, places: Mapping[int, Place]) -> bytes:
    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: object) -> object:
            return item.module if isinstance(item, Namespace) else places.get(id(item))

        def reducer_override(self, item: object) -> object:
            return lean_recipe(item) or super().reducer_override(item)

    pickler = Pickler(file := io.BytesIO())
    pickler.globals_ref |= {
        id(vars(module)): Namespace(name) for name, module in reach.modules.items()
    }
    scripts = set()
    for function in reach.script_functions:
        if (name := function.__globals__.get("__name__")) == "__main__" or home_of(function):
            pickler.globals_ref[id(function.__globals__)] = Namespace(str(name))
            scripts.add(str(name))
    scripts -= {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    for name in scripts:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        pickler.dump(item)
    finally:
        for name in scripts:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return file.getvalue()
