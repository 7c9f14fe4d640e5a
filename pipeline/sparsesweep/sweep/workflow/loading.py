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

from sparsesweep.core.errors import unknown
from sparsesweep.experiment.catalogue import resolve_experiment
from sparsesweep.experiment.definition import Experiment
from sparsesweep.experiment.matrices import Matrices
from sparsesweep.experiment.parameters import REQUIRED, Parameter, read_parameters
from sparsesweep.experiment.seeds import SPARSE_MARK
from sparsesweep.experiment.user_code.snapshot import Snapshot
from sparsesweep.sweep.workflow.derived import CASE, case_columns, case_label, derive, is_formula
from sparsesweep.sweep.workflow.formulas import Formula
from sparsesweep.sweep.workflow.matrices import input_matrix
from sparsesweep.sweep.workflow.ranges import check_length, expand_range
from sparsesweep.sweep.workflow.settings import Settings, Source, read_source, validate_settings
from sweepstore.layout import Derived, Layout, Schema, Value
from sweepstore.trials import Trials

MAX_CELLS = 10**9
# An override of another top-level key goes to the parameter of that name, if there is one.
_ALWAYS_SETTINGS = ("experiment", "trials", "seed", "parameters", "timeout", "memory", "block")


@dataclass
class Workflow:
    experiment: Experiment
    settings: Settings
    parameters: dict[str, Parameter]
    axes: dict[str, tuple[Value, ...]] = field(default_factory=dict)
    fixed: dict[str, Value] = field(default_factory=dict)
    # In `axes` and `fixed`, a matrix is represented by a label: its path, as it was typed.
    inputs: dict[str, str] = field(default_factory=dict)  # label -> digest
    arrays: Matrices = field(default_factory=Matrices)
    cases: dict[str, dict[str, Value]] = field(default_factory=dict)  # by their labels
    formulas: dict[str, Formula] = field(default_factory=dict)
    derived: dict[str, Derived] = field(default_factory=dict)  # the values that those two give
    # Parameters added since the store began. At these values they leave its draws as they were.
    added: dict[str, Value] = field(default_factory=dict)
    round_trials: int | None = None  # with a precision, how many of the trials are at stake now
    all_trials: Trials | None = None  # a redo covers those of the store too

    @functools.cached_property
    def code(self) -> Snapshot | None:
        """The user's code, as it was when first asked for."""
        return None if self.experiment.built_in else Snapshot(self.experiment)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*map(len, self.axes.values()), len(self.draws))

    @property
    def draws(self) -> Trials:
        seed, first, count = self.settings.seed, self.settings.first_trial, self.settings.trials
        return self.all_trials or Trials.of(seed, first, self.round_trials or count)

    def as_layout(self, schema: Schema | None = None) -> Layout:
        """The workflow's own cells, as a store would hold them."""
        record = {"seed": self.settings.seed}
        grid = Layout(
            self.axes, 0, schema or Schema((), {}, {}), self.fixed, record, 0, self.derived
        )
        return grid.with_draws(self.draws)

    def derive(self) -> None:
        """Work out the derived parameters, again whenever the axes have been rearranged."""
        self.derived = derive(self.as_layout(), self.cases, self.formulas, self.parameters)

    def values(self, name: str) -> tuple[Value, ...]:
        if name in self.derived:
            return self.derived[name].values
        return self.axes[name] if name in self.axes else (self.fixed[name],)

    def argument(self, name: str, value: Value) -> Any:
        """A value as the experiment's function sees it."""
        if not ((parameter := self.parameters[name]).takes_array and value in self.inputs):
            return value
        return self.arrays.received(self.inputs[str(value)], parameter.sparse_type)

    def describe(self) -> dict[str, Any]:
        """The workflow with defaults filled in and ranges spelled out."""
        given = self.settings.experiment
        values: dict[str, Any] = {n: list(axis) for n, axis in self.axes.items()} | self.fixed
        values |= {name: {"formula": formula.text} for name, formula in self.formulas.items()}
        unsaid = {
            "experiment",
            "parameters",
            "cases",
            *["first_trial"] * (not self.settings.first_trial),
        }
        return {
            "experiment": given if isinstance(given, str) else self.experiment.name,
            **self.settings.model_dump(exclude=unsaid, exclude_none=True),
            **({"cases": [_given(case) for case in self.cases.values()]} if self.cases else {}),
            "parameters": _given({name: values.get(name) for name in self.parameters}),
        }

    def _value(self, parameter: Parameter, given: Any, folder: Path) -> Value:
        if given is None and parameter.default is None:
            return None
        is_path = isinstance(given, str | os.PathLike) and not parameter.choice(str(given))
        if not parameter.takes_array or not (is_path or _is_numeric_array(given)):
            if parameter.scalar_type in (None, type(None)):
                raise ValueError(f"{given!r} is neither a matrix file nor a NumPy array")
            return parameter.validate(given)
        digest, array = input_matrix(parameter, given, folder)
        label = PurePath(given).as_posix() if is_path else f"array-{digest[:8]}"
        is_sparse = digest.endswith(SPARSE_MARK)
        if self.inputs.get(label, digest).endswith(SPARSE_MARK) != is_sparse:  # one file, two forms
            label += " (sparse)" if is_sparse else " (dense)"
        if self.inputs.setdefault(label, digest) != digest:
            raise ValueError(f"{label} names two different files; give one by its full path")
        self.arrays[digest] = array
        return label


def load_workflow(source: Source, overrides: Mapping[str, Any] | None = None) -> Workflow:
    """Read and validate a workflow. Paths in `overrides` are relative to the current folder."""
    entries, folder = read_source(source)
    overrides = dict(overrides or {})
    experiment_folder = Path() if "experiment" in overrides else folder
    entries |= {key: overrides.pop(key) for key in _ALWAYS_SETTINGS if key in overrides}
    experiment = resolve_experiment(validate_settings(entries).experiment, experiment_folder)
    others = Settings.model_fields.keys() - set(experiment.parameters)
    settings = validate_settings(entries | {k: overrides.pop(k) for k in others & overrides.keys()})
    workflow = Workflow(experiment, settings, parameters := read_parameters(experiment))

    given = dict(settings.parameters)
    overridden = _override(given, overrides, experiment)
    columns = case_columns(settings.cases, given, parameters) if settings.cases else {}
    given |= columns
    _complete(given, experiment, parameters)
    swept = {}
    for name, parameter in parameters.items():
        with _about(name):
            if is_formula(given[name]):
                workflow.formulas[name] = Formula(given[name], parameters)
            elif (values := _swept_values(parameter, given[name])) is not None:
                check_length(len(values))
                swept[name] = values
    lengths = [len(values) for name, values in swept.items() if name not in columns]
    if (cells := math.prod(lengths) * len(settings.cases or [{}]) * settings.trials) > MAX_CELLS:
        raise ValueError(f"The grid has {cells:,} cells; the limit is {MAX_CELLS:,}.")
    for name in (name for name in parameters if name not in workflow.formulas):
        base = Path() if name in overridden else folder
        with _about(name):
            valid = [
                workflow._value(parameters[name], v, base) for v in swept.get(name, [given[name]])
            ]
        if name in columns:
            columns[name] = valid
        elif name in swept:
            workflow.axes[name] = tuple(dict.fromkeys(valid))
        else:
            workflow.fixed[name] = valid[0]
    if columns:
        cases = (
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )
        workflow.cases = {case_label(case): case for case in cases}
        workflow.axes = {CASE: tuple(workflow.cases), **workflow.axes}
    workflow.derive()
    for dim in settings.block or ():
        if dim not in (*workflow.axes, "trial"):
            raise unknown("dimension in block", dim, (*workflow.axes, "trial"))
    return workflow


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Parameter {name}: {error}") from None


def _swept_values(parameter: Parameter, given: Any) -> Collection[Any] | None:
    """The values of a list or a range, not yet validated; None for a single value."""
    is_matrix = parameter.takes_array and _is_numeric_array(given)
    if isinstance(given, Mapping) and not is_matrix:  # SciPy's dok_array is a dict
        return expand_range(given, int in parameter.kinds and float not in parameter.kinds)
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
            raise unknown("setting", name, [*experiment.parameters, *Settings.model_fields])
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
