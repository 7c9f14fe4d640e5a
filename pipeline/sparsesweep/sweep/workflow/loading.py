"""A validated workflow: an experiment, its grid and its input matrices."""

import functools
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep import files
from sparsesweep.core.arrays import real_array
from sparsesweep.core.errors import unknown
from sparsesweep.experiment.catalogue import resolve_experiment
from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.parameters import REQUIRED, Parameter, read_parameters
from sparsesweep.experiment.seeds import array_digest
from sparsesweep.experiment.user_code.snapshot import Snapshot
from sparsesweep.sweep.workflow.ranges import check_length, expand_range
from sparsesweep.sweep.workflow.settings import Settings, Source, read_source, validate_settings
from sweepstore.layout import Value

MAX_CELLS = 10**9


@dataclass
class Workflow:
    experiment: Experiment
    settings: Settings
    parameters: dict[str, Parameter]
    axes: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    fixed: dict[str, Value] = field(default_factory=dict)
    # In `axes` and `fixed`, a matrix is represented by a label: its path, as it was typed.
    inputs: dict[str, str] = field(default_factory=dict)  # label -> digest
    arrays: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # digest -> matrix

    @functools.cached_property
    def code(self) -> Snapshot | None:
        """The user's code, as it was when first asked for."""
        return None if self.experiment.built_in else Snapshot(self.experiment)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.axes.values()), self.settings.trials)

    def values(self, name: str) -> tuple[Value, ...]:
        return self.axes[name] if name in self.axes else (self.fixed[name],)

    def argument(self, name: str, value: Value) -> Any:
        """A value as the experiment's function sees it."""
        is_matrix = self.parameters[name].takes_array and value in self.inputs
        return self.arrays[self.inputs[str(value)]] if is_matrix else value

    def describe(self) -> dict[str, Any]:
        """The workflow with defaults filled in and ranges spelled out."""
        given = self.settings.experiment
        values = {
            n: list(self.axes[n]) if n in self.axes else self.fixed[n] for n in self.parameters
        }
        return {
            "experiment": given if isinstance(given, str) else self.experiment.name,
            **self.settings.model_dump(exclude={"experiment", "parameters"}, exclude_none=True),
            "parameters": {name: value for name, value in values.items() if value is not None},
        }

    def _value(self, parameter: Parameter, given: Any, folder: Path) -> Value:
        if given is None and parameter.default is None:
            return None
        is_path = isinstance(given, str | os.PathLike) and not parameter.choice(str(given))
        if not parameter.takes_array or not (is_path or _is_numeric_array(given)):
            if parameter.scalar_type is None:
                raise ValueError(f"{given!r} is neither a matrix file nor a NumPy array")
            return parameter.validate(given)
        array = _load(parameter, given, folder) if is_path else _copy(parameter, given)
        array.flags.writeable = False
        digest = array_digest(array)
        label = PurePath(given).as_posix() if is_path else f"array-{digest[:8]}"
        if self.inputs.setdefault(label, digest) != digest:
            raise ValueError(f"{label} names two different files; give one by its full path")
        self.arrays[digest] = array
        return label


def load_workflow(source: Source, overrides: Mapping[str, Any] | None = None) -> Workflow:
    """Read and validate a workflow. Paths in `overrides` are relative to the current folder."""
    entries, folder = read_source(source)
    overrides = dict(overrides or {})
    experiment_folder = Path() if "experiment" in overrides else folder
    entries |= {key: overrides.pop(key) for key in Settings.model_fields if key in overrides}
    settings = validate_settings(entries)
    experiment = resolve_experiment(settings.experiment, experiment_folder)
    workflow = Workflow(experiment, settings, read_parameters(experiment))

    given = dict(settings.parameters)
    overridden = _override(given, overrides, experiment)
    _complete(given, experiment, workflow.parameters)
    swept = {}
    for name, parameter in workflow.parameters.items():
        with _about(name):
            if (values := _swept_values(parameter, given[name])) is not None:
                check_length(len(values))
                swept[name] = values
    if (cells := math.prod(map(len, swept.values())) * settings.trials) > MAX_CELLS:
        raise ValueError(f"The grid has {cells:,} cells; the limit is {MAX_CELLS:,}.")
    for name, parameter in workflow.parameters.items():
        base = Path() if name in overridden else folder
        with _about(name):
            valid = [workflow._value(parameter, v, base) for v in swept.get(name, [given[name]])]
        if name in swept:
            workflow.axes[name] = tuple(dict.fromkeys(valid))
        else:
            workflow.fixed[name] = valid[0]
    for dim in settings.block or ():
        if dim not in (*workflow.axes, "trial"):
            raise unknown("dimension in block", dim, (*workflow.axes, "trial"))
    return workflow


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Parameter {name}: {error}") from None


def _swept_values(parameter: Parameter, given: Any) -> Collection[Any] | None:
    """The values of a list or a range, not yet validated; None for a single value."""
    if isinstance(given, Mapping):
        return expand_range(given, int in parameter.kinds and float not in parameter.kinds)
    is_matrix = parameter.takes_array and _is_numeric_array(given)
    is_scalar = isinstance(given, str) or getattr(given, "shape", None) == ()
    if is_matrix or is_scalar or not isinstance(given, Iterable):
        return None
    return given if isinstance(given, Collection) else list(given)


def _override(
    given: dict[str, Any], overrides: Mapping[str, Any], experiment: Experiment
) -> set[str]:
    """Apply `k=...`, `parameters.k=...` or `k.stop=...`. A value displaces its alternatives."""
    overridden: set[str] = set()
    for key, value in overrides.items():
        name, _, range_key = key.removeprefix("parameters.").partition(".")
        if name not in experiment.parameters:
            raise unknown("setting", name, [*experiment.parameters, "trials", "seed", "timeout"])
        if range_key:
            if not isinstance(given.get(name), Mapping):
                raise ValueError(f"Cannot set {key}: {name} is not a range.")
            value = {**given[name], range_key: value}
        for group in experiment.one_of:
            for alternative in set(group) - overridden if name in group else ():
                given.pop(alternative, None)
        given[name] = value
        overridden.add(name)
    return overridden


def _complete(
    given: dict[str, Any], experiment: Experiment, parameters: Mapping[str, Parameter]
) -> None:
    """Fill in the defaults, and refuse what is unknown, missing or given twice over."""
    for name in given:
        if name in Settings.model_fields and name not in parameters:
            raise ValueError(f"{name} is not a parameter; move it above [parameters].")
        if name not in parameters:
            raise unknown(f"parameter of {experiment.name}", name, parameters)
    for group in experiment.one_of:
        chosen = [name for name in group if given.get(name) is not None] or [
            name for name in group if parameters[name].default not in (None, REQUIRED)
        ]
        if len(chosen) != 1:
            raise ValueError(f"Give exactly one of the parameters {' and '.join(group)}.")
        for name in set(group) - set(chosen):
            given[name], parameters[name].default = None, None
    for name, parameter in parameters.items():
        if given.setdefault(name, parameter.default) is REQUIRED:
            raise ValueError(f"{experiment.name} needs the parameter {name} ({parameter.admits}).")


def _is_numeric_array(given: Any) -> bool:
    is_text = isinstance(given, np.ndarray) and given.dtype.kind in "OUS"
    return bool(getattr(given, "shape", ())) and not is_text


def _load(parameter: Parameter, path: str | os.PathLike[str], folder: Path) -> NDArray[np.float64]:
    file, array_name = files.split_array_name(folder / Path(path).expanduser())
    if parameter.choices and not file.suffix and not file.exists():
        raise unknown("name or file", str(path), map(str, parameter.choices))
    return np.ascontiguousarray(files.load_matrix(file, array_name))


def _copy(parameter: Parameter, array: Any) -> NDArray[np.float64]:
    return np.array(real_array(array, parameter.name), order="C")
