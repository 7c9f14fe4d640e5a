"""Finding experiments by name: built-in ones, and those in files and modules."""

import importlib
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from sparsesweep.core.errors import unknown
from sparsesweep.experiment.definition import Experiment, experiment
from sparsesweep.experiment.user_code.files import import_file

_BUILT_IN = "sparsesweep.experiments"


def find_experiment(name: str) -> Experiment | None:
    """Return the built-in experiment of this name, if there is one. No other code is imported."""
    if name not in _module_names():
        return None
    module = importlib.import_module(f"{_BUILT_IN}.{name.replace('-', '_')}.trial")
    return next((found for found in _defined_in(module) if found.name == name), None)


def built_in_plots() -> dict[str, Any]:
    """What the figures module of each built-in experiment lists in its `__all__`."""
    names = (f"{_BUILT_IN}.{name.replace('-', '_')}.figures" for name in _module_names())
    modules = map(importlib.import_module, names)
    return {name: getattr(module, name) for module in modules for name in module.__all__}


def resolve_experiment(given: object, folder: Path) -> Experiment:
    """Accept a function, a built-in name, `file.py[:function]` or `package.module:function`."""
    if isinstance(given, Experiment):
        return given
    if callable(given):
        return experiment(given)
    source, _, function = str(given).rpartition(":")
    if str(given).endswith(".py"):
        source, function = str(given), ""
    if not source:
        if found := find_experiment(function):
            return found
        raise unknown("experiment", given, filter(find_experiment, _module_names()))
    try:
        is_file = source.endswith(".py")
        module = import_file(folder / source) if is_file else importlib.import_module(source)
    except Exception as error:
        raise ValueError(f"Cannot import {source}: {type(error).__name__}: {error}") from error
    if not function:
        if len(defined := _defined_in(module)) != 1:
            raise ValueError(f'Name the function to run, as in "{source}:function".')
        return defined[0]
    functions = {name: value for name, value in vars(module).items() if callable(value)}
    if function not in functions:
        raise unknown(f"function in {source}", function, functions)
    return resolve_experiment(functions[function], folder)


def recorded_experiment(record: Mapping[Any, Any], given: object = None) -> Experiment | None:
    """The experiment behind a store's `record`. A store holds no code, so a user's is `given`."""
    if given is None:
        return find_experiment(record["experiment"]) if record.get("built_in") else None
    found = resolve_experiment(given, Path())
    if found.name != record.get("experiment", found.name):
        raise ValueError(f"The store holds {record['experiment']}, not {found.name}.")
    return found


def _module_names() -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(_BUILT_IN).__path__)
    return [module.name.replace("_", "-") for module in modules if module.ispkg]


def _defined_in(module: ModuleType) -> list[Experiment]:
    return [value for value in vars(module).values() if isinstance(value, Experiment)]
