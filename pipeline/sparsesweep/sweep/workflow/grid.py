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
    checked = arguments(experiment.check) if experiment.check else []
    shape = [len(values) if dim in checked else 1 for dim, values in workflow.axes.items()]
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
    for name, output in outputs.items():
        check_output_name(name, taken)
        for dim in output.shape:
            check_output_name(dim, [*taken, *outputs])
    return Grid(applicable, reasons, memory, outputs)


def _over_grid(
    workflow: Workflow, hook: Callable[..., Any], where: NDArray[np.bool_] | None = None
) -> Iterator[Any]:
    """The hook's values in C order, leaving out combinations that `where` wholly excludes."""
    named = arguments(hook)
    names = [name for name in workflow.parameters if name in named]
    values = [[workflow.argument(name, value) for value in workflow.values(name)] for name in names]
    combinations: Iterator[tuple[Any, ...]] = itertools.product(*values)
    if where is not None:
        others = tuple(i for i, dim in enumerate((*workflow.axes, "trial")) if dim not in names)
        shape = [len(axis) for dim, axis in workflow.axes.items() if dim in names]
        combinations = itertools.compress(
            combinations, np.broadcast_to(where.any(others), shape).flat
        )
    return (hook(**dict(zip(names, combination, strict=True))) for combination in combinations)
