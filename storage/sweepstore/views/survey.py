"""What a store holds so far, found by verifying every written block."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from sweepstore.backend import Backend, read_each
from sweepstore.blocks import Block, read_block, read_messages, written_blocks
from sweepstore.layout import Index, Layout, Schema, Value
from sweepstore.output import Status

# A part of the grid: one mask for each dimension.
Selection = Sequence[NDArray[np.bool_]]


@dataclass
class Survey:
    counts: Counter[Status] = field(default_factory=Counter)
    settled: set[Index] = field(default_factory=set)  # blocks with no pending cell
    with_errors: set[Index] = field(default_factory=set)
    damaged: set[Index] = field(default_factory=set)
    outdated: dict[Index, NDArray[np.bool_]] = field(default_factory=dict)  # counted as pending


def survey(
    backend: Backend,
    layout: Layout,
    selection: Selection | None = None,
    outdated: Callable[[Index, Block], NDArray[np.bool_]] | None = None,
) -> Survey:
    """Count the selected cells (by default all) by status, holding few blocks at a time.

    `outdated` says which of a block's cells no longer hold.
    """
    selection = selection or [np.ones(length, bool) for length in layout.shape]
    found = Survey()
    for index, block in read_each(
        backend, lambda index: read_block(backend, layout.schema, index), written_blocks(backend)
    ):
        selected = selected_cells(layout.schema, index, selection)
        if outdated and (cells := outdated(index, block) & selected).any():
            found.outdated[index], block.status[cells] = cells, Status.PENDING
        counts = count_statuses(block.status[selected])
        found.counts += counts
        if not counts[Status.PENDING]:
            found.settled.add(index)
        if counts[Status.ERROR]:
            found.with_errors.add(index)
        if block.damaged:
            found.damaged.add(index)
    total = math.prod(int(mask.sum()) for mask in selection)
    found.counts[Status.PENDING] += total - found.counts.total()
    return found


def count_statuses(status: NDArray[np.uint8]) -> Counter[Status]:
    return Counter({kind: int(np.count_nonzero(status == kind.value)) for kind in Status})


def selected_cells(schema: Schema, index: Index, selection: Selection) -> NDArray[np.bool_]:
    """The selection within one block."""
    region = schema.region(index, [len(mask) for mask in selection])
    cells = np.zeros(schema.chunks, bool)
    inside = (np.flatnonzero(mask[part]) for mask, part in zip(selection, region, strict=True))
    cells[np.ix_(*inside)] = True
    return cells


def errors(backend: Backend, layout: Layout) -> Iterator[tuple[dict[str, Value], str]]:
    """The coordinates and the message of each cell that is an error."""
    chunks = layout.schema.chunks
    for index in written_blocks(backend, "_messages"):
        messages = read_messages(backend, index)
        status = read_block(backend, layout.schema, index).status
        for cell in np.flatnonzero(status == Status.ERROR):
            position = np.multiply(index, chunks) + np.unravel_index(cell, chunks)
            if (position < layout.shape).all():
                yield (
                    layout.cell(position.tolist()),
                    messages.get(int(cell), "the message was lost"),
                )
