"""Computing a few of a user's cells again, before a run writes anything.

This needs no analysis of code, so it notices what a fingerprint cannot: an edited data file, a
library that has changed, state that one trial leaves for the next.
"""

import itertools
import time
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np

from sparsesweep.sweep.comparison import Outputs, differing, stored_outputs
from sparsesweep.sweep.preparation import Preparation, local_memory
from sparsesweep.sweep.record import ACCEPT
from sparsesweep.sweep.worker.calls import Request
from sparsesweep.sweep.worker.sandbox import Sandbox, Stopped, Supervisor, borrowed
from sweepstore.backend import Backend
from sweepstore.blocks import read_block
from sweepstore.layout import Layout
from sweepstore.output import Status
from sweepstore.survey import selected_cells

REPEATS, REPEAT_SECONDS = 8, 0.1  # of one cell; it is repeated once in any case
STORED_CELLS, STORED_SECONDS = 16, 0.5  # the cheapest of them is computed in any case
PATIENCE, BATCH_PATIENCE = 3, 60  # seconds after which a check is given up
Position = tuple[int, ...]  # in the workflow's grid


def rehearse(prepared: Preparation, backend: Backend, accept_changed_code: bool) -> None:
    """Raise ValueError if a cell's outputs depend on more than its parameters and its trial."""
    stored, layout = prepared.stored, prepared.layout
    if stored is None:
        with suppress(Stopped):
            _refuse_memory_between_trials(prepared)
    if stored is None or layout is None or layout.axes != stored.axes or accept_changed_code:
        with suppress(Stopped):
            _refuse_draws_by_position(prepared)
    if stored and layout and not accept_changed_code:
        with suppress(Stopped):
            _refuse_other_results(prepared, backend, layout)


@dataclass
class _Stage:
    """Computes cells in one child process, until its patience is spent."""

    prepared: Preparation
    sandbox: Sandbox
    patience: float

    def __post_init__(self) -> None:
        self.sandbox.prepare(lambda: None)
        self._deadline = time.monotonic() + self.patience
        self.streams: frozenset[tuple[str, str]] = frozenset()

    def compute(self, *cells: Position) -> dict[Position, Outputs]:
        """The outputs of those cells that finish. They are of one trial."""
        workflow = self.prepared.workflow
        flat = dict(sorted((int(np.ravel_multi_index(at, workflow.shape)), at) for at in cells))
        trials, outputs = range(workflow.settings.trials), self.prepared.grid.outputs
        request = Request(workflow.axes, trials, np.array(list(flat)), outputs, traced=True)
        memory = workflow.settings.memory or local_memory() / 2
        found: dict[Position, Outputs] = {}
        for rows in self.sandbox.compute(
            request, Supervisor(workflow.arrays.__getitem__, self._tick, memory)
        ):
            self.streams = rows.streams
            for row, cell in enumerate(rows.cells.tolist()):
                if cell not in rows.failures:
                    found[flat[cell]] = {name: column[row] for name, column in rows.columns.items()}
        return found

    def _tick(self) -> None:
        if time.monotonic() > self._deadline:
            raise Stopped


def _refuse_memory_between_trials(prepared: Preparation) -> None:
    """A timing differs each time. Hidden state differs too, but a new process repeats it."""
    cell, varying = _first_cell(prepared), prepared.workflow.experiment.varying
    with borrowed(prepared.program) as sandbox:
        stage, series = _Stage(prepared, sandbox, PATIENCE), list[Outputs]()
        enough = time.monotonic() + REPEAT_SECONDS
        while len(series) < 2 or (len(series) < REPEATS and time.monotonic() < enough):
            if not (found := stage.compute(cell)):
                return
            series.append(found[cell])
    if not (drifting := {n for later in series for n in differing(series[0], later, varying)}):
        return
    with closing(Sandbox(prepared.program)) as sandbox:
        stage = _Stage(prepared, sandbox, PATIENCE)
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
    cells = _batch_around(prepared, _first_cell(prepared), width=2)
    if len(cells) < 2:
        return
    with borrowed(prepared.program) as sandbox:
        stage = _Stage(prepared, sandbox, BATCH_PATIENCE)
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
        stage = _Stage(prepared, sandbox, patience)
        now = {at: found for cell in stored for at, found in stage.compute(cell).items()}
    suspects = {cell: set(differing(stored[cell][1], now[cell], varying)) for cell in now}
    if not any(suspects.values()):
        return
    with closing(Sandbox(prepared.program)) as sandbox:
        stage = _Stage(prepared, sandbox, patience + BATCH_PATIENCE)
        unsteady = set()
        for cell in reversed([*now] * 2):
            again = stage.compute(*_batch_around(prepared, cell, width=3)).get(cell, {})
            unsteady |= set(differing(now[cell], again))
    for cell, names in suspects.items():
        for name in sorted(names - unsteady):
            axes = {**prepared.workflow.axes, "trial": range(cell[-1] + 1)}
            where = " ".join(f"{dim}={axes[dim][i]}" for dim, i in zip(axes, cell, strict=True))
            raise ValueError(
                f"The store is left untouched, as the experiment no longer gives its results: at "
                f"{where}, {name} is {stored[cell][1][name]} there and {now[cell].get(name)} now. "
                f"A file that it reads or a library may have changed ({ACCEPT}). If the output "
                f"varies by nature, pass varying=[{name!r}] to @ss.experiment."
            )


def _stored_sample(
    prepared: Preparation, backend: Backend, layout: Layout
) -> dict[Position, tuple[float, Outputs]]:
    """Some finished cells of the workflow, from all over its grid, with their seconds.

    Those from before an accepted change may differ, and are left out.
    """
    schema, selection, rng = layout.schema, prepared.selection(layout), np.random.default_rng(0)
    unchecked, sample = layout.record.get("accepted_shape", 0), {}
    ends = {index: np.add(index, 1) * schema.chunks for index in prepared.found.with_results}
    blocks = sorted(index for index, end in ends.items() if (end > unchecked).any())
    for index in (blocks[i] for i in rng.permutation(len(blocks))[:STORED_CELLS]):
        block = read_block(backend, schema, index)
        done = np.argwhere(
            (block.status == Status.DONE.value) & selected_cells(schema, index, selection)
        )
        done = done[(done + np.multiply(index, schema.chunks) >= unchecked).any(axis=1)]
        for within in rng.permutation(done)[: -(-STORED_CELLS // len(blocks))]:
            *values, trial = layout.cell(np.multiply(index, schema.chunks) + within).values()
            cell = (*map(tuple.index, prepared.workflow.axes.values(), values), int(str(trial)))
            sample[cell] = (
                float(block.arrays["seconds"][*within]),
                stored_outputs(block, schema, within),
            )
    cheapest = sorted(sample, key=lambda cell: sample[cell][0])
    spent = np.cumsum([sample[cell][0] for cell in cheapest])
    count = max(
        np.count_nonzero(spent < STORED_SECONDS), np.count_nonzero(spent[:1] < BATCH_PATIENCE)
    )
    return {cell: sample[cell] for cell in cheapest[:count]}


def _first_cell(prepared: Preparation) -> Position:
    applicable = prepared.grid.applicable
    return tuple(map(int, np.unravel_index(applicable.argmax(), applicable.shape)))


def _batch_around(prepared: Preparation, cell: Position, width: int) -> list[Position]:
    """The cell and its applicable neighbours along the batch dimensions."""
    workflow, spans = prepared.workflow, []
    for dim, at, length in zip((*workflow.axes, "trial"), cell, workflow.shape, strict=True):
        near = range(max(at - (width - 1) // 2, 0), min(at + width // 2 + 1, length))
        spans.append(near if dim in workflow.experiment.batch else [at])
    applicable = np.broadcast_to(prepared.grid.applicable, workflow.shape)
    return [near for near in itertools.product(*spans) if near == cell or applicable[near]]
