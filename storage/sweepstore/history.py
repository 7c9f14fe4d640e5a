"""Which finished cells never had an output, because other code computed them.

Changes of code cut a store's plans into periods. A cell belongs to the period in which it finished,
and lacks the outputs that the code of that period did not return. Any other NaN was meant.
"""

import io
import itertools
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from sweepstore.backend import Backend, read_each
from sweepstore.blocks import Block, read_block, written_blocks
from sweepstore.complex_parts import is_imaginary
from sweepstore.layout import RESERVED_NAMES, Index, Layout
from sweepstore.output import Status

Cells = NDArray[np.bool_]


@dataclass(frozen=True)
class Change:
    """The border between two periods."""

    before: Layout
    after: Layout
    finished: Mapping[Index, NDArray[np.uint8]] | None  # bits for each block, if they were noted

    def may_precede(self, index: Index) -> Cells:
        """The cells of a block that may have been finished at the change."""
        schema = self.before.schema
        cells = np.zeros(schema.chunks, bool)
        if self.finished is None and schema.outputs:
            region = schema.region(index, self.before.shape)
            cells[tuple(slice(max(part.stop - part.start, 0)) for part in region)] = True
        elif self.finished and index in self.finished:
            cells.flat[:] = np.unpackbits(self.finished[index], count=cells.size)
        return cells


@dataclass(frozen=True)
class History:
    changes: Sequence[Change]
    lacking: Mapping[str, Sequence[int]]  # for each output that some period lacks, those periods

    @property
    def mixes_code(self) -> bool:
        """Whether some cells may be older than the newest code."""
        edits = (
            c for c in self.changes if c.before.record.get("code") != c.after.record.get("code")
        )
        last = next(reversed(list(edits)), None)
        return bool(last and (last.finished is None or any(map(np.any, last.finished.values()))))

    def periods(self, block: Block, index: Index) -> NDArray[np.intp]:
        if not self.changes:
            return np.zeros(block.status.shape, np.intp)
        return _periods(self.changes, _with_value(block), index)

    def code_versions(self, block: Block, index: Index) -> NDArray[np.float64]:
        """For each finished cell, the position of its code in the record's list; otherwise NaN."""
        plans = [*(change.before for change in self.changes[:1]), *(c.after for c in self.changes)]
        versions = np.array([max(len(plan.record["code"]) - 1, 0) for plan in plans] or [0])
        return np.where(block.status == Status.DONE, versions[self.periods(block, index)], np.nan)

    def cells_lacking(self, block: Block, index: Index) -> dict[str, Cells]:
        """For each such output, the finished cells of a block that never had it."""
        if not self.lacking:
            return {}
        valued = _with_value(block)
        period = _periods(self.changes, valued, index)
        done = block.status == Status.DONE
        return {
            name: done & ~valued[name] & np.isin(period, periods)
            for name, periods in self.lacking.items()
        }


def note_change(backend: Backend, old: Layout | None, new: Layout) -> None:
    """If the plan `new` brings other code, write down which cells are finished by now."""
    if old is None or not _other_code(old, new):
        return
    blocks = written_blocks(backend)
    read = read_each(backend, lambda index: read_block(backend, old.schema, index), blocks)
    bits = [np.packbits(block.status == Status.DONE) for _, block in read]
    np.savez_compressed(file := io.BytesIO(), blocks=blocks, bits=bits)
    backend.put(_finished_key(new), file.getvalue())


def read_history(backend: Backend, layout: Layout) -> History:
    """The periods of the plans up to `layout`, and what each of them lacks."""
    older = read_each(backend, lambda n: backend.get(f"_plan/{n}.json"), range(layout.number))
    plans = [*(Layout.from_json(data) for _, data in older if data), layout]
    changes = [
        Change(before, after, _read_finished(backend, after))
        for before, after in itertools.pairwise(plans)
        if _other_code(before, after)
    ]
    known = [set(plan.schema.outputs) for plan in (*(c.before for c in changes), layout)]
    unseen = _never_returned(backend, layout, changes, known)
    lacking = {
        name: [p for p, names in enumerate(known) if name not in names or name in unseen.get(p, ())]
        for name in layout.schema.outputs
        if not is_imaginary(name)  # a cell without one is real
    }
    return History(changes, {name: periods for name, periods in lacking.items() if periods})


def _other_code(before: Layout, after: Layout) -> bool:
    """A built-in experiment declares its outputs, so a new one shows a change by itself."""
    widened = not all(map(is_imaginary, before.schema.outputs.keys() ^ after.schema.outputs.keys()))
    differs = any(before.record.get(key) != after.record.get(key) for key in ("code", "versions"))
    return differs or (widened and bool(after.record.get("built_in")))


def _never_returned(
    backend: Backend, layout: Layout, changes: Sequence[Change], known: Sequence[set[str]]
) -> dict[int, set[str]]:
    """The outputs that no cell of a period holds, from the first edit of a user's code on.

    No plan drops an output, so only the cells tell of a removal. Mostly one block settles it.
    """
    edited = (c.before.record.get("code") != c.after.record.get("code") for c in changes)
    since_edit = enumerate(itertools.accumulate(edited), start=1)
    unseen = {period: set(known[period - 1]) for period, edits in since_edit if edits}
    occupied = set()
    for index in reversed(written_blocks(backend) if unseen else []):
        if not any(names and _may_hold(changes, period, index) for period, names in unseen.items()):
            continue
        block = read_block(backend, layout.schema, index)
        valued = _with_value(block)
        periods = _periods(changes, valued, index)
        for period, names in unseen.items():
            if (cells := (periods == period) & (block.status == Status.DONE)).any():
                occupied.add(period)
                names -= {name for name in names if valued[name][cells].any()}
    return {period: unseen[period] for period in occupied}


def _may_hold(changes: Sequence[Change], period: int, index: Index) -> bool:
    start, ends = changes[period - 1], changes[period : period + 1]
    cells = np.True_ if start.finished is None else ~start.may_precede(index)
    return bool(np.any(cells & (ends[0].may_precede(index) if ends else True)))


def _periods(
    changes: Sequence[Change], valued: Mapping[str, Cells], index: Index
) -> NDArray[np.intp]:
    """The period of each cell of a block. One that holds a newer output came after the change."""
    periods = np.zeros(changes[0].before.schema.chunks, np.intp)
    for period, change in enumerate(changes, start=1):
        later = ~change.may_precede(index)
        for name in valued.keys() - change.before.schema.outputs.keys():
            later |= valued[name]
        periods[later] = period
    return periods


def _with_value(block: Block) -> dict[str, Cells]:
    """For each output, the cells in which it is not wholly NaN."""
    return {
        name: ~np.isnan(array).reshape(*block.status.shape, -1).all(axis=-1)
        for name, array in block.arrays.items()
        if name not in RESERVED_NAMES
    }


def _read_finished(backend: Backend, plan: Layout) -> dict[Index, NDArray[np.uint8]] | None:
    try:
        with np.load(io.BytesIO(backend.get(_finished_key(plan)) or b"")) as noted:
            return dict(zip(map(tuple, noted["blocks"].tolist()), noted["bits"], strict=True))
    except (EOFError, ValueError, BadZipFile, zlib.error):  # never written, or damaged
        return None


def _finished_key(plan: Layout) -> str:
    return f"_finished/{plan.number}.npz"
