"""Computing a few of a user's cells again, before a run writes anything.

This needs no analysis of code, so it notices what a fingerprint cannot: an edited data file, a
library that has changed, state that one trial leaves for the next.
"""

import itertools
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from sparsesweep.sweep.preparation import Preparation, local_memory
from sparsesweep.sweep.sizing import batch_dims
from sparsesweep.sweep.study.comparison import Outputs, differing, stored_outputs
from sparsesweep.sweep.study.differences import ACCEPT
from sparsesweep.sweep.worker.calls import Request
from sparsesweep.sweep.worker.sandbox import Sandbox, Stopped, Supervisor, borrowed
from sweepstore.backend import Backend
from sweepstore.blocks import read_block, written_blocks
from sweepstore.history import read_history
from sweepstore.layout import Layout, cell_name
from sweepstore.output import Status

REPEATS, REPEAT_SECONDS = 8, 0.1  # of one cell; it is repeated once in any case
STORED_CELLS, STORED_SECONDS = 16, 0.5  # the cheapest of them is computed in any case
STORED_BLOCKS = 200  # that are searched for them
COIN_FLIPS = 30  # repeats before a coarse output counts as steady
PATIENCE, BATCH_PATIENCE = 3, 60  # seconds after which a check is given up
Position = tuple[int, ...]  # in a stage's grid


def rehearse(prepared: Preparation, backend: Backend, accept_changed_code: bool) -> None:
    """Raise ValueError if a cell's outputs depend on more than its parameters and its trial."""
    stored, layout = prepared.stored, prepared.layout
    if stored is None:
        with suppress(Stopped):
            _refuse_memory_between_trials(prepared)
    if stored is None or layout is None or layout.axes != stored.axes or accept_changed_code:
        with suppress(Stopped):
            _refuse_draws_by_position(prepared)
    if (
        stored
        and layout
        and not (accept_changed_code and layout.record["code"] != stored.record["code"])
    ):
        try:
            _refuse_other_results(prepared, backend, layout)
        except _OtherResults:
            if not accept_changed_code:
                raise
            prepared.intent.renew = True
        except Stopped:
            pass


class _OtherResults(ValueError): ...


@dataclass
class _Stage:
    """Computes cells in one child process, until its patience is spent."""

    prepared: Preparation
    grid: Layout
    sandbox: Sandbox
    patience: float

    def __post_init__(self) -> None:
        self.sandbox.prepare(lambda: None)
        self._deadline = time.monotonic() + self.patience
        self.streams: frozenset[tuple[str, str]] = frozenset()

    def compute(self, *cells: Position) -> dict[Position, Outputs]:
        """The outputs of those cells that finish. They are of one trial."""
        workflow, grid = self.prepared.workflow, self.grid
        flat = dict(sorted((int(np.ravel_multi_index(at, grid.shape)), at) for at in cells))
        outputs = self.prepared.grid.outputs
        request = Request(
            grid.axes,
            grid.draws,
            np.array(list(flat)),
            outputs,
            grid.derived,
            traced=True,
        )
        memory = workflow.settings.memory or local_memory() / 2
        found: dict[Position, Outputs] = {}
        for rows in self.sandbox.compute(
            request, Supervisor(workflow.arrays.__getitem__, self._tick, memory)
        ):
            self.streams = rows.streams
            for row, cell in enumerate(rows.cells.tolist()):
                if cell not in rows.failures:
                    found[flat[cell]] = rows.values(row)
        return found

    def _tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise Stopped


def _refuse_memory_between_trials(prepared: Preparation) -> None:
    """A timing differs each time. Hidden state differs too, but a new process repeats it."""
    cell, varying = _first_cell(prepared), prepared.workflow.experiment.varying
    with borrowed(prepared.program) as sandbox:
        stage, series = (
            _Stage(prepared, prepared.workflow.as_layout(), sandbox, PATIENCE),
            list[Outputs](),
        )
        enough = time.monotonic() + REPEAT_SECONDS
        while len(series) < 2 or (len(series) < REPEATS and time.monotonic() < enough):
            if not (found := stage.compute(cell)):
                return
            series.append(found[cell])
    if not (drifting := {n for later in series for n in differing(series[0], later, varying)}):
        return
    prepared.intent.varying |= drifting
    with closing(Sandbox(prepared.program)) as sandbox:
        stage = _Stage(prepared, prepared.workflow.as_layout(), sandbox, PATIENCE)
        for outputs in series:
            again = stage.compute(cell).get(cell, {})
            drifting = {n for n in drifting if str(outputs.get(n)) == str(again.get(n))}
    if drifting:
        raise ValueError(
            f"The output {min(drifting)} depends on which trials its process ran before, so every "
            "worker would repeat the same series. Draw from the argument `rng`, and keep no state "
            f"between trials. If the output is meant to vary, pass varying={sorted(drifting)} to "
            "@ss.experiment."
        )


def _refuse_draws_by_position(prepared: Preparation) -> None:
    """A batch may draw as much as its largest cell needs, but not once for each cell."""
    grid = prepared.workflow.as_layout()
    applicable = np.broadcast_to(prepared.grid.applicable, grid.shape)
    cells = [at for at in _batch_around(prepared, grid, _first_cell(prepared), 2) if applicable[at]]
    if len(cells) < 2:
        return
    with borrowed(prepared.program) as sandbox:
        stage = _Stage(prepared, grid, sandbox, BATCH_PATIENCE)
        if len(stage.compute(*cells)) < len(cells):
            return
        together, keys = stage.streams, {key for key, _ in stage.streams}
        for cell in reversed(cells):
            if not stage.compute(cell) or all(s in together for s in stage.streams if s[0] in keys):
                return
    name = prepared.workflow.experiment.batch[-1]
    raise ValueError(
        "The batch draws from one generator for each of its positions, so a cell's draw would "
        "depend on which other cells are computed with it. Draw before the loop, or take the "
        f'argument `draws` and give each position its own stream: draws.rng("noise", {name}[i]).'
    )


def _refuse_other_results(prepared: Preparation, backend: Backend, layout: Layout) -> None:
    """An output counts only if it comes out the same in another process and another batch."""
    stored, varying = (
        _stored_sample(prepared, backend, layout),
        prepared.workflow.experiment.varying,
    )
    if not stored:
        return
    patience = PATIENCE + 2 * sum(seconds for seconds, _ in stored.values())
    with borrowed(prepared.program) as sandbox:
        stage = _Stage(prepared, layout, sandbox, patience)
        now = {at: found for cell in stored for at, found in stage.compute(cell).items()}
    suspects = {cell: set(differing(stored[cell][1], now[cell], varying)) for cell in now}
    if not any(suspects.values()):
        return
    unsteady: set[str] = set()
    with closing(Sandbox(prepared.program)) as sandbox, suppress(Stopped):
        stage = _Stage(prepared, layout, sandbox, patience + BATCH_PATIENCE)
        for repeat in range(COIN_FLIPS):
            doubted = [(cell, name) for cell in now for name in suspects[cell] - unsteady]
            # A real number that comes out the same twice is steady, but a yes or no may be luck.
            if repeat > 1 and not all(_is_coarse(now[cell].get(name)) for cell, name in doubted):
                break
            for cell in dict.fromkeys(cell for cell, _ in reversed(doubted)):
                again = stage.compute(*_batch_around(prepared, layout, cell, width=3))
                unsteady |= set(differing(now[cell], again.get(cell, {})))
    for cell, names in suspects.items():
        for name in sorted(names - unsteady):
            where = cell_name(layout.cell(cell))
            raise _OtherResults(
                f"The store is left untouched, as the experiment no longer gives its results: at "
                f"{where}, {name} is {stored[cell][1][name]} there and {now[cell].get(name)} now. "
                f"A file that it reads or a library may have changed ({ACCEPT}). If the output "
                f"varies by nature, pass varying=[{name!r}] to @ss.experiment."
            )


def _is_coarse(value: Any) -> bool:
    return isinstance(value, str | None) or not np.any(abs(value - np.round(value)) > 0)


def _stored_sample(
    prepared: Preparation, backend: Backend, layout: Layout
) -> dict[Position, tuple[float, Outputs]]:
    """Some finished cells from all over the store, with their seconds.

    Those from before an accepted change may differ, and are left out.
    """
    schema, rng, inputs = layout.schema, np.random.default_rng(0), prepared.workflow.inputs
    absent = layout.record["inputs"].keys() - inputs.keys()
    stored = cast(Layout, prepared.stored)
    history, newest = read_history(backend, stored), len(stored.record["code"]) - 1
    blocks, sample = written_blocks(backend), {}
    for index in (blocks[i] for i in rng.permutation(len(blocks))[:STORED_BLOCKS]):
        block = read_block(backend, schema, index)
        usable = block.status == Status.DONE
        if prepared.redo:
            usable &= ~prepared.redo.cells(layout, index)
        usable &= (history.code_versions(block, index) == newest) | (not history.mixes_code)
        for within in rng.permutation(np.argwhere(usable))[: -(-STORED_CELLS // len(blocks))]:
            cell = tuple((np.multiply(index, schema.chunks) + within).tolist())
            if np.greater_equal(cell, layout.shape).any() or absent & set(
                layout.point(cell).values()
            ):
                continue
            seconds = float(block.arrays["seconds"][*within])
            sample[cell] = seconds, stored_outputs(block, schema, within)
        if len(sample) >= STORED_CELLS:
            break
    cheapest = sorted(sample, key=lambda cell: sample[cell][0])
    spent = np.cumsum([sample[cell][0] for cell in cheapest])
    count = max(
        np.count_nonzero(spent < STORED_SECONDS), np.count_nonzero(spent[:1] < BATCH_PATIENCE)
    )
    return {cell: sample[cell] for cell in cheapest[:count]}


def _first_cell(prepared: Preparation) -> Position:
    applicable = prepared.grid.applicable
    return tuple(map(int, np.unravel_index(applicable.argmax(), applicable.shape)))


def _batch_around(
    prepared: Preparation, grid: Layout, cell: Position, width: int
) -> list[Position]:
    """The cell and its neighbours along the batch dimensions."""
    spans, batch = [], batch_dims(prepared.workflow)
    for dim, at, length in zip(grid.dims, cell, grid.shape, strict=True):
        near = range(max(at - (width - 1) // 2, 0), min(at + width // 2 + 1, length))
        spans.append(near if dim in batch else [at])
    return list(itertools.product(*spans))
