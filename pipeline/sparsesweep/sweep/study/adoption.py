"""Spelling a workflow as its store does, so that the same cells are seen to be the same."""

from collections.abc import Sequence
from dataclasses import replace

from sparsesweep.experiment.matrices import Matrix
from sparsesweep.experiment.seeds import SPARSE_MARK, array_digest
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Layout, Value


def adopt_store(workflow: Workflow, layout: Layout) -> None:
    """Take over the store's order of dimensions, and its labels for matrices that it holds."""
    adopt_defaults(workflow, layout)
    adopt_dense_inputs(workflow, layout)
    stored = layout.record["inputs"]
    labels = {digest: label for label, digest in stored.items()}
    in_cases = {value for case in workflow.cases.values() for value in case.values()}
    renamed: dict[Value, Value] = {
        label: labels[digest]
        for label, digest in workflow.inputs.items()
        if label not in stored and digest in labels and label not in in_cases
    }
    workflow.inputs = {str(renamed.get(k, k)): digest for k, digest in workflow.inputs.items()}
    for name in (name for name, p in workflow.parameters.items() if p.takes_array):
        if name in workflow.derived:
            continue
        values = tuple(dict.fromkeys(renamed.get(v, v) for v in workflow.values(name)))
        if name in workflow.axes:
            workflow.axes[name] = values
        else:
            workflow.fixed[name] = values[0]
    for name in layout.axes:  # one value of a swept parameter is a part of the same grid
        if workflow.fixed.get(name) is not None or (
            name in workflow.fixed and None in layout.axes[name]
        ):
            workflow.axes[name] = (workflow.fixed.pop(name),)
    for name, value in layout.fixed.items():
        if workflow.axes.get(name) == (value,):
            workflow.fixed[name] = workflow.axes.pop(name)[0]
    order = dict.fromkeys(name for name in (*layout.axes, *workflow.axes) if name in workflow.axes)
    workflow.axes = {name: workflow.axes[name] for name in order}
    workflow.derive()


def adopt_defaults(workflow: Workflow, layout: Layout) -> None:
    """A parameter that the store predates has had its default all along."""
    workflow.added |= layout.record.get("added", {})
    for name, parameter in workflow.parameters.items():
        if name not in parameters_of(layout) and isinstance(default := parameter.default, Value):
            workflow.added[name] = default if default is None else parameter.validate(default)


def adopt_dense_inputs(workflow: Workflow, layout: Layout) -> None:
    """To a built-in experiment, a sparse matrix is the dense one that the store has for it."""
    if not workflow.experiment.built_in:
        return
    for label, digest in workflow.inputs.items():
        matrix = workflow.arrays[digest]
        workflow.inputs[label] = known = known_digest(digest, matrix, [layout])
        workflow.arrays[known] = matrix
    for digest in workflow.arrays.keys() - workflow.inputs.values():
        del workflow.arrays[digest]


def known_digest(digest: str, matrix: Matrix, layouts: Sequence[Layout]) -> str:
    """A sparse matrix's digest as a dense one, if these stores have that; else its own."""
    shapes = {
        stored: layout.record["input_shapes"][label]
        for layout in layouts
        for label, stored in layout.record["inputs"].items()
        if not stored.endswith(SPARSE_MARK)
    }
    if digest.endswith(SPARSE_MARK) and list(matrix.shape) in shapes.values():
        dense = array_digest(matrix.toarray())
        return dense if dense in shapes else digest
    return digest


def parameters_of(layout: Layout) -> list[str]:
    return [*layout.axes, *layout.fixed, *layout.derived]


def with_added(old: Layout, workflow: Workflow) -> Layout:
    added = {name: v for name, v in workflow.added.items() if name not in parameters_of(old)}
    return replace(old, fixed={**old.fixed, **added})
