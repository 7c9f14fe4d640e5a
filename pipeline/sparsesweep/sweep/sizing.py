"""Timing a few cells, and choosing from that how many cells make a block."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from sparsesweep.sweep.worker.calls import Program, Request
from sparsesweep.sweep.worker.sandbox import Stopped, Supervisor, borrowed
from sparsesweep.sweep.workflow.grid import Grid
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Index, Schema
from sweepstore.output import Output, merge_outputs

MAX_BLOCK_CELLS = 2**17
MAX_BLOCK_BYTES = 2**24
FIRST_CELL_SECONDS = 60  # it may have to compile
ENOUGH_CALLS = 256
ADAPTIVE_SPARSITY = 4  # with a precision, most cells of a block are not needed


@dataclass
class Sample:
    """What a few cells, spread over the grid, have shown."""

    seconds: float = math.inf  # a cell, on average
    cells: int = 0
    memory: int = 0  # the most that their process held
    outputs: dict[str, Output] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)


def time_cells(
    workflow: Workflow, grid: Grid, program: Program, budget: float, memory: float
) -> Sample:
    """Compute cells in this machine's sandbox for about `budget` seconds. Nothing is stored."""
    sample = Sample(outputs=grid.outputs)
    timings: list[list[float]] = []
    deadline = math.inf

    def tick() -> None:
        if time.monotonic() > deadline:
            raise Stopped

    supervisor = Supervisor(workflow.arrays.__getitem__, tick, memory)
    with suppress(Stopped), borrowed(program) as sandbox:
        sandbox.prepare(tick)
        start = time.monotonic()
        deadline = start + FIRST_CELL_SECONDS
        groups = _spread(workflow, grid, neighbours=2 if budget < 1 else 5)
        count = 1
        while cells := list(dict.fromkeys(itertools.chain(*itertools.islice(groups, count)))):
            timings.append([])
            request = Request(
                workflow.axes, workflow.draws, np.array(cells), sample.outputs, workflow.derived
            )
            for rows in sandbox.compute(request, supervisor):
                sample.outputs = merge_outputs(sample.outputs, rows.outputs)
                sample.errors += [message for _, message in rows.failures.values()]
                timings[-1] += rows.seconds[~np.isnan(rows.seconds)].tolist()
                sample.memory = sandbox.peak_memory
                deadline = min(deadline, time.monotonic() + budget + 3)
            if len(timings) == 1 and not (program.batched and workflow.experiment.warm_up):
                start = time.monotonic()  # the first call pays for imports, and is not typical
            elif time.monotonic() - start > budget or count >= ENOUGH_CALLS:
                break
            count = max(1, min(4 * count, int(0.5 * budget / max(sum(timings[-1]), 1e-6) * count)))
    typical = list(itertools.chain(*timings[1:])) or list(itertools.chain(*timings))
    if typical:
        sample.seconds, sample.cells = max(float(np.mean(typical)), 1e-7), len(typical)
    return sample


def choose_chunks(workflow: Workflow, sample: Sample) -> Index:
    """Blocks of seconds: long against a task's overhead, yet many, so that workers share evenly.

    Batch dimensions are kept whole first, then the other parameters, so that an unfinished sweep
    covers its whole grid. Trials fill what is left, even beyond today's number of them.
    """
    dims = (*workflow.axes, "trial")
    if workflow.settings.block is not None:
        return tuple(workflow.settings.block.get(dim, 1) for dim in dims)
    batch = batch_dims(workflow)
    total = sample.seconds * math.prod(workflow.shape)
    seconds = np.clip(total / 48, 1, 10) if batch else np.clip(total / 200, 0.5, 5)
    seconds *= ADAPTIVE_SPARSITY if workflow.settings.precision else 1
    cell_bytes = Schema((), sample.outputs, {}).bytes_per_cell
    most_cells = min(max(math.prod(workflow.shape) // 16, 2**13), MAX_BLOCK_CELLS)
    largest = max(1, min(most_cells, MAX_BLOCK_BYTES // cell_bytes))
    room = float(np.clip(seconds / sample.seconds, 1, largest))
    chunks = {}
    for dim in dict.fromkeys((*reversed(batch), *reversed(workflow.axes))):
        length = len(workflow.axes[dim])
        if [dim] == batch[-1:]:  # worth a longer task
            room = max(room, min(length, largest, 60 / sample.seconds))
        chunks[dim] = math.ceil(length / math.ceil(length / int(room)))
        room = room / length if chunks[dim] == length else 1
    return (*(chunks[dim] for dim in workflow.axes), int(room))


def batch_dims(workflow: Workflow) -> list[str]:
    dims = (
        workflow.derived[n].reads if n in workflow.derived else [n]
        for n in workflow.experiment.batch
    )
    return list(dict.fromkeys(dim for dim in itertools.chain(*dims) if dim in workflow.axes))


def _spread(workflow: Workflow, grid: Grid, neighbours: int) -> Iterator[list[int]]:
    """Applicable cells for one call after another. Any first few calls cover the grid evenly."""
    shape, dims = workflow.shape, [*workflow.axes, "trial"]
    applicable = np.broadcast_to(grid.applicable, shape)
    widths = dict(zip(reversed(batch_dims(workflow)), (100, neighbours), strict=False))
    # A Kronecker sequence: its steps are powers of one irrational number.
    steps = (0.5 + 0.5 * math.sqrt(5)) ** -(np.arange(1, len(shape) + 1) ** 0.5)
    centres = (((0.5 + i * steps) % 1 * shape).astype(int) for i in range(4000))
    surely_applicable = np.unravel_index(grid.applicable.argmax(), grid.applicable.shape)
    for centre in itertools.chain(centres, [np.array(surely_applicable)]):
        spans = []
        for dim, middle, length in zip(dims, centre, shape, strict=True):
            width = min(widths.get(dim, 1), length)
            first = min(max(middle - width // 2, 0), length - width)
            spans.append(np.arange(first, first + width))
        mesh = np.ix_(*spans)
        if cells := np.ravel_multi_index(mesh, shape)[applicable[mesh]].tolist():
            yield cells
