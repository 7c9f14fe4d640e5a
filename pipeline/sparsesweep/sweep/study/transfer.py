"""Copying cells from one store to another. A cell is known by its values, never by its place."""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.sweep.study.differences import by_content, case_parameters
from sparsesweep.sweep.study.record import code_labels
from sparsesweep.sweep.workflow.derived import CASE
from sweepstore.backend import Backend, read_each
from sweepstore.blocks import Block, commit_block, read_block, read_messages
from sweepstore.history import read_history
from sweepstore.layout import Index, Layout, Schema, taken
from sweepstore.output import Output, Status
from sweepstore.plans import update_layout

CACHE_BYTES = 2**26  # of source blocks, for targets whose blocks are cut differently
Era = tuple[tuple[str, ...], tuple[str, ...]]  # older code (none if it is the latest), its outputs


@dataclass
class Fetched:
    block: Block
    periods: NDArray[np.intp]
    messages: dict[int, str]


class Source:
    """A store, seen through the grid of a target."""

    def __init__(
        self, backend: Backend, layout: Layout, target: Layout, older_than_target: bool = False
    ) -> None:
        self._is_older = older_than_target
        self.backend, self.layout, self._target = backend, layout, target
        self.history = read_history(backend, layout)
        self._trials = target.draws.positions_in(layout.draws)
        self._places = [self._places_along(dim) for dim in layout.axes]
        self._masks = [places >= 0 for places in self._places]
        self._masks += [self._theirs(name) == self._ours(name) for name in layout.fixed]
        for name in {*target.axes, *target.fixed, *target.derived} - {CASE}:
            if name not in (*layout.axes, *layout.fixed, *layout.derived):  # added since
                default = target.record["defaults"].get(name, math.nan)
                self._masks.append(np.equal(target.values(name), np.array(default, object)))
        self._derived = [(self._theirs(name), self._ours(name)) for name in layout.derived]

    def blocks(self) -> Iterator[Index]:
        """The target's blocks that may have cells here."""
        *chunks, trials = self._target.schema.chunks
        along = [np.ones(length, bool) for length in self._target.shape[:-1]]
        for mask in self._masks:
            for axis, found in enumerate(along):
                found &= np.any(mask, tuple(i for i in range(len(along)) if i != axis))
        spans = (np.flatnonzero(found) // chunk for found, chunk in zip(along, chunks, strict=True))
        spans = (*spans, np.flatnonzero(self._trials >= 0) // trials)  # type: ignore[assignment]
        has_any = all(map(np.any, self._masks))
        return itertools.product(*(np.unique(span).tolist() if has_any else [] for span in spans))

    def eras(self) -> list[Era]:
        """For each period of the store's history, the code and the outputs of its cells."""
        plans = [*(change.before for change in self.history.changes), self.layout]
        labels, eras = code_labels(self.layout), list[Era]()
        for period, plan in enumerate(plans):
            label = labels[max(len(plan.record["code"]) - 1, 0)]
            lacking = {name for name, periods in self.history.lacking.items() if period in periods}
            older = (label,) if self._is_older or label != labels[-1] else ()
            eras.append((older, tuple(sorted(plan.schema.outputs.keys() - lacking))))
        return eras

    def fetch(self, index: Index, schema: Schema, read: "Reader") -> Fetched:
        """The cells of one of the target's blocks."""
        found = Fetched(Block.empty(schema), np.zeros(schema.chunks, np.intp), {})
        here, there = self._matches(index)
        chunks = self.layout.schema.chunks
        counts = [math.ceil(n / chunk) for n, chunk in zip(self.layout.shape, chunks, strict=True)]
        owners = np.ravel_multi_index(
            [at // c for at, c in zip(there, chunks, strict=True)], counts
        )
        order = np.argsort(owners, kind="stable")
        for members in (
            np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(order) else ()
        ):
            owner = tuple(map(int, np.unravel_index(owners[members[0]], counts)))
            stored, to = read(self, owner), tuple(at[members] for at in here)
            source = tuple(at[members] % chunk for at, chunk in zip(there, chunks, strict=True))
            found.periods[to] = stored.periods[source]
            for name in found.block.arrays.keys() & stored.block.arrays.keys() - {"commit"}:
                values = stored.block.arrays[name][source]
                if name in schema.outputs and schema.outputs[name].categories:
                    values = _recoded(
                        values, self.layout.schema.outputs[name], schema.outputs[name]
                    )
                room: Any = (*to, *map(slice, values.shape[1:]))
                found.block.arrays[name][room] = values
            failed = stored.block.status[source] == Status.ERROR.value
            cells = (
                np.ravel_multi_index(at, c)[failed]
                for at, c in ((to, schema.chunks), (source, chunks))
            )
            for new, old in zip(*cells, strict=True):
                found.messages[int(new)] = stored.messages.get(old, "the message was lost")
        return found

    def has(self, output: str, found: Fetched) -> NDArray[np.bool_]:
        """The cells whose code returned this output."""
        return np.array([output in outputs for _, outputs in self.eras()])[found.periods]

    def read(self, index: Index) -> Fetched:
        block = read_block(self.backend, self.layout.schema, index)
        has_errors = (block.status == Status.ERROR.value).any()
        messages = read_messages(self.backend, index) if has_errors else {}
        return Fetched(block, self.history.periods(block, index), messages)

    def _matches(self, index: Index) -> tuple[Sequence[NDArray[Any]], Sequence[NDArray[Any]]]:
        """Positions within a block of the target, and those of the same cells in this store."""
        *region, trials = self._target.schema.region(index, self._target.shape)
        spans = [np.arange(span.start, span.stop) for span in region]
        shape = [len(span) for span in spans]
        places = [np.broadcast_to(taken(along, spans), shape) for along in self._places]
        same = np.ones(shape, bool)
        for mask in self._masks:
            same &= taken(np.asarray(mask), spans)
        for theirs, ours in self._derived:
            same &= np.broadcast_to(theirs, self.layout.shape[:-1])[*places] == taken(ours, spans)
        here = np.nonzero(same[..., None] & (self._trials[trials] >= 0))
        there = [along[here[:-1]] + 0 * here[-1] for along in places]
        return here, [*there, self._trials[trials][here[-1]]]

    def _places_along(self, dim: str) -> NDArray[np.intp]:
        """For the target's points, the position along one of this store's axes, or -1."""
        names = (dim == CASE and case_parameters(self.layout)) or [dim]
        rows = zip(*(self._theirs(name).flat for name in names), strict=True)
        places = {row: place for place, row in enumerate(rows)}
        look_up = np.frompyfunc(lambda *row: places.get(row, -1), len(names), 1)
        return np.asarray(look_up(*map(self._ours, names)), np.intp)

    def _theirs(self, name: str) -> NDArray[Any]:
        values = by_content(self.layout, name)
        return values.reshape(()) if name in self.layout.fixed else values

    def _ours(self, name: str) -> NDArray[Any]:
        return by_content(self._target, name)


Reader = Callable[[Source, Index], Fetched]


def cached_reader(sources: Sequence[Source]) -> Reader:
    schemas = (source.layout.schema for source in sources)
    largest = max(math.prod(schema.chunks) * (schema.bytes_per_cell + 8) for schema in schemas)
    return functools.lru_cache(max(CACHE_BYTES // largest, 2))(Source.read)


def copy_cells(
    backend: Backend,
    plan: Callable[[Layout | None], Layout],
    sources: Sequence[Source],
    statuses: Collection[Status],
    skip: Callable[[Era], bool] = lambda era: False,
) -> None:
    """Add the sources' cells that have these statuses. Finished cells are never replaced.

    Cells of older code go first, under plans of their own, so the target knows its history too.
    """
    read = cached_reader(sources)
    eras = dict.fromkeys(era for source in sources for era in source.eras() if not skip(era))
    for era in sorted(eras, key=lambda era: (not era[0], len(era[1]))):
        members = [source for source in sources if era in source.eras()]
        schema = update_layout(backend, functools.partial(_plan_of_era, plan, era, members)).schema
        for source in members:
            periods = [period for period, its in enumerate(source.eras()) if its == era]

            def copy(
                index: Index,
                source: Source = source,
                schema: Schema = schema,
                periods: list[int] = periods,
            ) -> None:
                found = source.fetch(index, schema, read)
                status = found.block.status
                status[~(np.isin(status, list(statuses)) & np.isin(found.periods, periods))] = 0
                if status.any():
                    errors = {i: text for i, text in found.messages.items() if status.flat[i]}
                    commit_block(backend, schema, index, found.block, errors)

            for _ in read_each(backend, copy, source.blocks()):
                pass


def _plan_of_era(
    plan: Callable[[Layout | None], Layout], era: Era, sources: Sequence[Source], old: Layout | None
) -> Layout:
    final, (older_code, outputs) = plan(old), era
    present = (
        code_labels(final)[-1:]
        if older_code or (old and old.record["code"])
        else final.record["code"][-1:]
    )
    code, label = old.record["code"] if old else [], list(older_code) or present
    schema = old.schema if old else Schema(final.schema.chunks, {}, {})
    for source in sources:
        schema = schema.including(
            {k: o for k, o in source.layout.schema.outputs.items() if k in outputs}
        )
    history = {"code": code if code[-1:] == label else code + label, "copying": present}
    return replace(final, schema=schema, record={**final.record, **history})


def _recoded(codes: NDArray[Any], old: Output, new: Output) -> NDArray[Any]:
    table = np.array([*map(new.categories.index, old.categories), np.nan])
    return np.asarray(table[np.nan_to_num(codes, nan=-1).astype(int)])
