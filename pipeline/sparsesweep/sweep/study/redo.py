"""Selecting the cells that a run is to compute again."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.errors import unknown
from sparsesweep.experiment.parameters import Parameter
from sparsesweep.experiment.seeds import array_digest
from sparsesweep.sweep.workflow.derived import CASE
from sparsesweep.sweep.workflow.loading import Workflow
from sparsesweep.sweep.workflow.ranges import expand_range
from sweepstore.layout import Index, Layout, Value, taken

# Names the redo whose cells have been discarded but not all computed yet.
UNDER_WAY = "_runs/redo"


class Redo:
    """The cells at which every named parameter has one of the given values."""

    def __init__(self, given: Mapping[str, Any], workflow: Workflow) -> None:
        if not isinstance(given, Mapping):
            raise ValueError('redo is a dict, such as {"algorithm": "omp"}; {} means every cell.')
        names = [*dict.fromkeys([*workflow.parameters, *workflow.axes]), "trial"]
        self._values: dict[str, list[Value]] = {}
        for name, values in given.items():
            if name not in names:
                raise unknown("parameter to redo", name, names)
            if isinstance(values, Mapping):
                values = expand_range(values, integers=False)
            is_matrix = np.ndim(values) == 2 if hasattr(values, "shape") else False
            several = isinstance(values, Iterable) and not (isinstance(values, str) or is_matrix)
            self._values[name] = [
                as_asked(workflow, name, v) for v in (values if several else [values])
            ]

    def marker(self, workflow: Workflow) -> bytes:
        """The same only if the same command is given again."""
        command = (
            sorted(self._values.items()),
            workflow.describe(),
            workflow.code and workflow.code.digest,
        )
        return hashlib.sha256(repr(command).encode()).digest()

    def cells(self, layout: Layout, index: Index) -> NDArray[np.bool_]:
        """The selection within a block."""
        spans = [np.arange(s.start, s.stop) for s in layout.schema.region(index, layout.shape)]
        cells = np.zeros(layout.schema.chunks, bool)
        inside = cells[tuple(slice(len(span)) for span in spans)]
        inside[...] = True
        for name, values in self._values.items():
            if name == "trial":
                inside &= np.isin(layout.draws.at(spans[-1])[0], np.array(values))
            else:
                part = taken(layout.values(name), spans[:-1])
                inside &= np.reshape([value in values for value in part.flat], (*part.shape, 1))
        return cells


def as_asked(workflow: Workflow, name: str, value: Any) -> Value:
    """The workflow's own value of a parameter, given as a user types or copies it."""
    if getattr(value, "shape", ()):
        labels = {digest: label for label, digest in workflow.inputs.items()}
        value = labels.get(array_digest(value), "such a matrix")
    if name == CASE and workflow.cases and type(value) is int and 0 <= value < len(workflow.cases):
        return workflow.axes[CASE][value]
    axis = workflow.draws.labels.tolist() if name == "trial" else workflow.values(name)
    return axis[locate(axis, name, value, workflow.parameters.get(name), "workflow")]


def locate(
    axis: Sequence[Value], name: str, value: Any, parameter: Parameter | None, whose: str
) -> int:
    if value not in axis and parameter and not parameter.takes_array:
        value = parameter.validate(value)
    if value not in axis and isinstance(value, float):  # as typed from a printed table
        near = {v for v in axis if isinstance(v, float) and math.isclose(v, value, rel_tol=1e-5)}
        value = near.pop() if len(near) == 1 else value
    if value not in axis:
        some = ", ".join(map(repr, axis[:12])) + ", ..." * (len(axis) > 12)
        raise ValueError(f"The {whose} has no {name} = {value}; it has {some}.")
    return axis.index(value)
