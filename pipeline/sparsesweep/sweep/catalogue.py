"""Finding experiments and shipped workflows by name."""

import difflib
import hashlib
import importlib
import importlib.resources
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from .. import experiments
from .experiment import Experiment, experiment


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """An error that suggests the nearest known name."""
    names = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(names.values()) or "none"
    return ValueError(f"Unknown {kind} {name!r}.{hint} The choices are: {choices}.")


def shipped_workflows() -> dict[str, Path]:
    folder = Path(str(importlib.resources.files("sparsesweep.workflows")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"), key=lambda path: path.stem)}


def find_experiment(name: str) -> Experiment | None:
    """Return the built-in experiment of this name, if there is one. No other code is imported."""
    if name not in _module_names():
        return None
    module = importlib.import_module(f"{experiments.__name__}.{name.replace('-', '_')}")
    return next((found for found in _defined_in(module) if found.name == name), None)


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
        module = _import_file(folder / source) if is_file else importlib.import_module(source)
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


def _module_names() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(experiments.__path__)]


def _defined_in(module: ModuleType) -> list[Experiment]:
    return [value for value in vars(module).values() if isinstance(value, Experiment)]


def _import_file(path: Path) -> ModuleType:
    """Run a file as Python runs a script: it can import its neighbours."""
    path = path.resolve()
    module = ModuleType("experiment_" + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
