"""What a run writes before any cell: its plan, its inputs, and cells reused or discarded."""

import warnings

from sparsesweep.sweep.display import Display, count_of
from sparsesweep.sweep.preparation import Preparation
from sparsesweep.sweep.study.differences import code_changes
from sparsesweep.sweep.study.redo import UNDER_WAY
from sparsesweep.sweep.study.reuse import reuse_cells
from sparsesweep.sweep.worker.inputs import save_inputs
from sweepstore.backend import Backend
from sweepstore.blocks import reopen_cells
from sweepstore.errors import StoreGoneError
from sweepstore.layout import Layout, Schema
from sweepstore.output import Status
from sweepstore.plans import find_layout, read_layout, update_layout
from sweepstore.runs import RunNotes, all_runs


def begin_run(notes: RunNotes, prepared: Preparation, schema: Schema, display: Display) -> None:
    """Bring the store to where only pending cells are left to compute."""
    backend, old, done = notes.backend, prepared.stored, prepared.found.counts[Status.DONE]
    if old and prepared.extended(old).record["code"] != old.record["code"]:
        for other_run in all_runs(backend):  # even one that has ended may have a frozen worker
            if other_run.name != notes.name:
                other_run.shut_out()
    if prepared.redo:
        display.say(f"Redo discards {count_of(prepared.discarded, 'finished cell')}.")
        if prepared.outside:
            warnings.warn(
                f"{count_of(prepared.outside, 'more cell')} of the store match, but the workflow "
                "does not ask for them, so they stay as they are. Redo them with one that does.",
                stacklevel=4,
            )
    if prepared.redo or not prepared.redo_marker:
        backend.delete(UNDER_WAY)
    write_plan(backend, prepared, schema)
    if prepared.redo_marker:
        backend.put(UNDER_WAY, prepared.redo_marker)
    if (reused := prepared.reuse) or prepared.redo:
        prepared.redo = prepared.reuse = None
        prepared.look_at(backend, layout := read_layout(backend))
        write_plan(backend, prepared, layout.schema)
    if reused:
        gained = max(prepared.found.counts[Status.DONE] - done, 0)
        why = "" if gained else " (no other has the same values of all parameters)"
        display.say(
            f"Reused {count_of(gained, 'cell')}{why}; {prepared.cells_to_do:,} left to compute."
        )


def write_plan(backend: Backend, prepared: Preparation, schema: Schema) -> None:
    before = prepared.stored

    def extend(old: Layout | None) -> Layout:
        if before and (old is None or old.schema.store_id != before.schema.store_id):
            raise StoreGoneError(backend.url)
        return prepared.extended(old, schema)

    if prepared.found.outdated:  # first, since the new plan no longer shows that the code changed
        extend(find_layout(backend))
        for index, cells in prepared.found.outdated.items():
            reopen_cells(backend, schema, index, cells)
    if prepared.reuse:
        other, old = prepared.reuse
        reuse_cells(backend, extend, other, old, bool(code_changes(old.record, prepared.workflow)))
    prepared.stored = prepared.layout = update_layout(backend, extend)
    prepared.intent.renew = False
    save_inputs(backend, prepared.workflow.arrays)
