"""Computing one stored cell again, in this process."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsesweep.core.arrays import is_sparse_type
from sparsesweep.core.errors import unknown
from sparsesweep.core.operators import is_operator
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment, arguments
from sparsesweep.experiment.instances import handed_over
from sparsesweep.experiment.matrices import Matrices
from sparsesweep.experiment.parameters import read_parameters
from sparsesweep.sweep.preparation import make_program
from sparsesweep.sweep.study.adoption import adopt_defaults
from sparsesweep.sweep.study.comparison import differing, stored_outputs
from sparsesweep.sweep.study.differences import case_parameters, code_changes
from sparsesweep.sweep.study.redo import locate
from sparsesweep.sweep.worker.calls import Caller, Request
from sparsesweep.sweep.worker.collector import Collector, named_outputs
from sparsesweep.sweep.worker.inputs import load_input
from sparsesweep.sweep.workflow.derived import CASE
from sparsesweep.sweep.workflow.loading import Workflow
from sparsesweep.sweep.workflow.settings import Settings
from sweepstore.backend import Backend, open_backend
from sweepstore.blocks import read_block
from sweepstore.history import read_history
from sweepstore.layout import Layout, Value, cell_name
from sweepstore.output import Status
from sweepstore.plans import read_layout

_MAX_WRITTEN_OUT = 2**26  # entries of a sparse matrix or an operator that is made an array


@dataclass(frozen=True)
class Replay:
    """One `cell`, with its `status` and its `stored` outputs, beside the `outputs` computed now.

    `error` is what the trial raised, if anything, and `instance` the arrays that it handed over.
    `differences` names the outputs of a finished cell that did not come out as they are stored.
    """

    cell: Mapping[str, Value]
    status: Status
    stored: Mapping[str, Any]
    outputs: Mapping[str, Any]
    error: BaseException | None
    instance: Mapping[str, Any]
    differences: Sequence[str]

    def __getitem__(self, name: str) -> Any:
        return {**self.outputs, **self.instance}[name]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the instance and the outputs to a new .npz file.

        A sparse matrix A becomes `A.data`, `A.coords` and `A.shape`, as `coo_array` takes them.
        Of an operator, the arrays that it holds are kept, such as `Phi.rows`.
        """
        values = {**self.outputs, **self.instance}
        for name in [name for name, value in values.items() if is_sparse_type(type(value))]:
            entries = values.pop(name).tocoo()
            values |= {
                f"{name}.{key}": getattr(entries, key) for key in ("data", "coords", "shape")
            }
        for name in [name for name, value in values.items() if is_operator(value)]:
            parts = vars(operator := values.pop(name)) | {"shape": np.array(operator.shape)}
            values |= {
                f"{name}.{key}": part
                for key, part in parts.items()
                if isinstance(part, np.ndarray) and not key.startswith("_")
            }
        with open(path, "xb") as file:
            np.savez(file, **{name: value for name, value in values.items() if value is not None})

    def __str__(self) -> str:
        def text(value: Any) -> str:
            if is_operator(value):
                return f"operator of shape {value.shape}"
            if is_sparse_type(type(value)) or (np.size(value) > 8 and np.ndim(value)):
                return f"array of shape {np.shape(value)}"
            if isinstance(value, complex | np.complexfloating):
                return "nan" if np.isnan(value) else f"{value:.10g}"
            is_number = isinstance(value, float | int | np.number | np.bool_)
            return f"{float(value):.10g}" if is_number else "nan" if value is None else str(value)

        cell = cell_name(self.cell)
        lines = [f"{cell} is {self.status.name.lower().replace('_', ' ')} in the store."]
        lines.append(f"{'output':<24}{'stored':<24}now")
        for name, value in self.stored.items():
            now = text(self.outputs.get(name)) + "  (differs)" * (name in self.differences)
            lines.append(f"{name:<23} {text(value):<23} {now}")
        lines += [f"{name:<23} {text(value)}" for name, value in self.instance.items()]
        return "\n".join(lines)


def replay(store: str | os.PathLike[str], /, experiment: Any = None, **cell: Any) -> Replay:
    """Draw and solve the cell at `trial=...` and one value of each swept parameter again.

    The result gives the stored and the new outputs and, by name, the instance: `result["Phi"]`.
    A store holds no code, so your own `experiment` must be given, as in a workflow.

    >>> ss.replay("small.zarr", k=2, alpha=2, trial=0)["Phi"].shape
    (10, 12)
    """
    backend = open_backend(store)
    layout = read_layout(backend)
    found = _experiment(layout, experiment)
    settings = Settings(experiment=found, trials=1)
    workflow = Workflow(found, settings, read_parameters(found), inputs=layout.record["inputs"])
    if code_changes(layout.record, workflow):
        warnings.warn("The experiment's code has changed since its last run here.", stacklevel=2)
    position = _locate(layout, workflow, cell)
    coordinates = layout.cell(position)
    adopt_defaults(workflow, layout)
    for name in layout.derived.keys() - case_parameters(layout):
        if layout.point(position)[name] is None:
            raise ValueError(f"No workflow has asked for this point, so its {name} is not known.")
    workflow.fixed, trial = (
        workflow.added | layout.point(position),
        layout.draws.part(position[-1], 1),
    )

    program = make_program(workflow, found.name)
    arrays = Matrices({digest: load_input(backend, digest) for digest in program.inputs.values()})
    caller = Caller(found, program, Request({}, trial, np.zeros(1, np.intp)), arrays)
    instance: dict[str, Any] = {}
    token = handed_over.set(instance)
    try:
        ((_, result, _),) = caller.outcomes()
    finally:
        handed_over.reset(token)
    error = result if isinstance(result, BaseException) else None
    if found.replay:
        (parameters, key), takes = caller.point({}), arguments(found.replay)
        parameters = {name: value for name, value in parameters.items() if name in takes}
        try:
            instance |= found.replay(
                **caller.randomness(takes, trial.series[0][1:3], key), **parameters
            )
        except Exception as failure:
            error = error or failure
    if found.built_in or not any(program.sparse_types.values()):
        instance = {name: _written_out(value) for name, value in instance.items()}
    outputs = {} if isinstance(result, BaseException) else named_outputs(result)
    status, stored, never_had = _stored(backend, layout, position)
    differences = []
    if status == Status.DONE and outputs:
        collector = Collector(layout.schema.outputs, declared=True, parameters=[])
        now = collector.take(iter([(0, outputs, 0.0)]), 0).values(0)
        differences = differing(stored, now, [*found.varying, *never_had])
    if differences:
        warnings.warn(f"Not as stored: {', '.join(differences)}.", stacklevel=2)
    return Replay(coordinates, status, stored, outputs, error, instance, differences)


def _written_out(value: Any) -> Any:
    fits = hasattr(value, "toarray") and math.prod(value.shape) <= _MAX_WRITTEN_OUT
    return value.toarray() if fits else value


def _experiment(layout: Layout, given: Any) -> Experiment:
    record = layout.record
    if (experiment := recorded_experiment(record, given)) is None:
        raise ValueError(
            f"A store holds no code, so give the experiment {record['experiment']}: "
            "--experiment file.py:function, or experiment=function."
        )
    if (version := record["sampling_version"]) != experiment.version:
        raise ValueError(f"The store holds version {version}, not {experiment.version}.")
    return experiment


def _locate(layout: Layout, workflow: Workflow, cell: Mapping[str, Any]) -> list[int]:
    """A case is named by its label, its position, or the values of its parameters."""
    of_cases = case_parameters(layout)
    for name in cell.keys() - {*layout.dims, *of_cases}:
        raise unknown("dimension", name, [*layout.dims, *of_cases])
    position = []
    for dim, axis in {**layout.axes, "trial": layout.draws.labels.tolist()}.items():
        places = list(range(len(axis)))
        if dim == CASE and of_cases and type(cell.get(dim)) is int and cell[dim] in places:
            places = [cell[dim]]
        else:
            for name in cell.keys() & ([dim, *of_cases] if dim == CASE else [dim]):
                values = axis if name == dim else layout.derived[name].values
                value = values[
                    locate(values, name, cell[name], workflow.parameters.get(name), "store")
                ]
                places = [place for place in places if values[place] == value]
        if len(places) != 1:
            raise ValueError(f"Name a cell by {', '.join(f'{d}=...' for d in layout.dims)}.")
        position += places
    return position


def _stored(
    backend: Backend, layout: Layout, position: list[int]
) -> tuple[Status, dict[str, Any], list[str]]:
    """The cell's status, its outputs, and those that the code which computed it did not have."""
    at, within = np.divmod(position, layout.schema.chunks)
    block = read_block(backend, layout.schema, index := tuple(at.tolist()))
    lacking = read_history(backend, layout).cells_lacking(block, index)
    outputs = stored_outputs(block, layout.schema, within.tolist())
    return Status(block.status[*within]), outputs, [n for n in lacking if lacking[n][*within]]
