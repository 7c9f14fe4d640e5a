"""Bringing the cells that a task computes into the store."""

import time
from collections import Counter
from dataclasses import replace
from typing import cast

import numpy as np

from sparsesweep.sweep.worker.collector import Rows
from sparsesweep.sweep.worker.sharing import in_turn
from sweepstore.blocks import Block, commit_block, read_block
from sweepstore.layout import Index, Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import read_layout, update_layout
from sweepstore.runs import RunNotes
from sweepstore.views.survey import count_statuses


class Writer:
    """Collects a block's new cells, and commits them every few seconds."""

    new: Block

    def __init__(self, notes: RunNotes, schema: Schema, index: Index, shared: bool) -> None:
        self.backend, self.index, self.schema = notes.backend, index, schema
        self.stored = read_block(self.backend, self.schema, self.index)
        if self.stored.damaged:  # or else written with outputs that this task does not know of
            self.schema = read_layout(self.backend).schema
            self.stored = read_block(self.backend, self.schema, self.index)
        self.counts: Counter[Status] = Counter()
        self._turns = notes if shared else None
        self._clear()

    def add(self, rows: Rows) -> None:
        if self.schema.including(rows.outputs) != self.schema:
            self._make_room(rows)
        at = np.unravel_index(rows.cells, self.schema.chunks)
        self.new.status[at] = Status.DONE
        self.new.arrays["seconds"][at] = rows.seconds
        for cell, (status, message) in rows.failures.items():
            self.new.status.flat[cell] = status
            if status == Status.ERROR:
                self.messages[cell] = message
        for name, column in rows.columns.items():
            array, categories = self.new.arrays[name], self.schema.outputs[name].categories
            if isinstance(column, np.ndarray):
                array[at] = column
                continue
            for *place, value in zip(*at, column, strict=True):
                if isinstance(value, str):
                    array[*place] = categories.index(value)
                elif value is not None:
                    array[*place, *map(slice, value.shape)] = value

    def commit(self) -> None:
        if self.new.status.any():
            if self._turns:
                in_turn(self._turns, self.index, self._write_beside_others)
            else:
                self._write()
            self.counts += count_statuses(self.new.status[self.new.status > 0])
        self._clear()

    def _write(self) -> None:
        commit_block(self.backend, self.schema, self.index, self.new, self.messages)

    def _write_beside_others(self) -> None:
        """They may have stored longer arrays, which a writer with an older schema would cut."""
        if (schema := read_layout(self.backend).schema) != self.schema:
            narrow, self.new, self.schema = self.new, Block.empty(schema), schema
            for name, array in narrow.arrays.items():
                self.new.arrays[name][tuple(map(slice, array.shape))] = array
        self._write()

    def _clear(self) -> None:
        self.new = Block.empty(self.schema)
        self.messages: dict[int, str] = {}
        self.committed = time.monotonic()

    def _make_room(self, rows: Rows) -> None:
        """An output that no earlier cell had, or a longer array, extends the store's plan."""
        self.commit()
        self.schema = read_layout(self.backend).schema
        if self.schema.including(rows.outputs) != self.schema:

            def widen(old: Layout | None) -> Layout:
                layout = cast(Layout, old)
                return replace(layout, schema=layout.schema.including(rows.outputs))

            self.schema = update_layout(self.backend, widen).schema
        self._clear()
