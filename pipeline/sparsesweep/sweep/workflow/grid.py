"""What an experiment's hooks say about a grid, before any work."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.definition import arguments
from sparsesweep.sweep.worker.collector import check_output_name
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.output import Output, merge_outputs


@dataclass(frozen=True)
class Grid:
    applicable: NDArray[np.bool_]  # broadcasts to the workflow's shape
    reasons: Counter[str]  # how many cells each reason rules out
    memory: float  # the bytes that the largest cell needs
    outputs: dict[str, Output]  # as far as they are declared


def inspect_grid(workflow: Workflow) -> Grid:
    """Each hook runs once for each combination of the parameters that it names, not per cell."""
    experiment = workflow.experiment
    verdicts = list(_over_grid(workflow, experiment.check or (lambda: None)))
    shape = _shape_seen_by(workflow, experiment.check or (lambda: None))
    applicable = np.array([not verdict for verdict in verdicts]).reshape(*shape, 1)
    cells_per_verdict = math.prod(workflow.shape) // len(verdicts)
    counts = Counter(filter(None, verdicts))
    if not applicable.any():
        raise ValueError(f"No cell of the grid is applicable: {verdicts[0]}.")
    reasons = Counter({reason: count * cells_per_verdict for reason, count in counts.items()})

    memory = 0.0
    if experiment.memory:
        memory = max(_over_grid(workflow, experiment.memory, applicable))
    declared = experiment.outputs or {}
    outputs: dict[str, Output] = {}
    for some in _over_grid(workflow, declared, applicable) if callable(declared) else [declared]:
        outputs = merge_outputs(
            outputs, {name: Output(o) if isinstance(o, str) else o for name, o in some.items()}
        )
    taken = [name for name in workflow.parameters if workflow.values(name) != (None,)]
    taken += workflow.axes
    for name, output in outputs.items():
        check_output_name(name, taken)
        for dim in output.shape:
            check_output_name(dim, [*taken, *outputs])
    return Grid(applicable, reasons, memory, outputs)


def _over_grid(
    workflow: Workflow, hook: Callable[..., Any], where: NDArray[np.bool_] | None = None
) -> Iterator[Any]:
    """The hook's values in C order, leaving out combinations that `where` wholly excludes."""
    grid, shape = workflow.as_layout(), _shape_seen_by(workflow, hook)
    names = [name for name in arguments(hook) if name in workflow.parameters]
    columns = [np.broadcast_to(grid.values(name), shape).flat for name in names]
    points: Iterator[tuple[Any, ...]] = zip(*columns, strict=True) if names else iter([()])
    if where is not None:
        others = tuple(i for i, length in enumerate((*shape, 1)) if length == 1)
        kept = np.squeeze(where.any(others, keepdims=True), -1)
        points = itertools.compress(points, np.broadcast_to(kept, shape).flat)
    for point in points:
        yield hook(**{n: workflow.argument(n, v) for n, v in zip(names, point, strict=True)})


def _shape_seen_by(workflow: Workflow, hook: Callable[..., Any]) -> tuple[int, ...]:
    """The grid's shape, less the trials, with 1 along each axis that the hook cannot tell."""
    grid, names = workflow.as_layout(), workflow.parameters.keys() & arguments(hook)
    return np.broadcast_shapes((1,) * len(grid.axes), *(grid.values(n).shape for n in names))
