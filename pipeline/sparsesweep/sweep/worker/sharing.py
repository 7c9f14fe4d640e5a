"""A worker's part in sharing a block: handing it back in time, and taking turns to commit.

A store keeps the block shape of its first run, whose cells may have been far cheaper.
"""

import math
import random
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweepstore.layout import Index
from sweepstore.runs import RunNotes

DISCARDED_SECONDS = 2  # the most work that handing a block back may waste
STALE_TURN_SECONDS = 10
FIRST_PAUSE, LONGEST_PAUSE = 0.005, 0.5


def unit_numbers(cells: NDArray[np.intp], trials: int, batched: bool) -> NDArray[np.intp]:
    """The order in which cells are dealt out: trial by trial, so that shares cost about the same.

    Cells with one number stay together, as those of one trial must if they are batched.
    """
    point, trial = np.divmod(cells, trials)
    return np.asarray(trial if batched else trial * (point.max(initial=0) + 1) + point)


@dataclass(frozen=True)
class Progress:
    """The cells that a task has computed lately, their time, and the cells that it hands back."""

    cells: int
    seconds: float
    handed_back: NDArray[np.intp]


class Pace:
    """Judges whether the rest of a task's cells would take much longer than its `patience`."""

    def __init__(
        self, cells: NDArray[np.intp], trials: int, batched: bool, patience: float
    ) -> None:
        self._cells, self._trials, self._batched, self._patience = cells, trials, batched, patience
        self._ended, self._handed_back = [cells[:0]], cells[:0]
        self._since = self._heard = math.inf
        self._left, self._lately = len(cells), 0

    @property
    def progress(self) -> Progress:
        return Progress(self._lately, max(time.monotonic() - self._since, 0), self._handed_back)

    def start_clock(self) -> None:
        self._since = self._heard = time.monotonic()

    def add(self, cells: NDArray[np.intp]) -> None:
        self._ended.append(cells)
        self._left -= len(cells)
        self._lately += len(cells)
        self._heard = time.monotonic()

    def too_slow(self) -> bool:
        now = time.monotonic()
        if now - self._since < self._patience or now - self._heard > DISCARDED_SECONDS:
            return False
        if (now - self._since) / max(self._lately, 1) * self._left < 2 * self._patience:
            self._since, self._lately = now, 0  # cheap cells must not hide costly ones after them
            return False
        left = self._cells[~np.isin(self._cells, np.concatenate(self._ended))]
        if np.ptp(unit_numbers(left, self._trials, self._batched)) == 0:  # nothing to share
            self._patience = math.inf
            return False
        self._handed_back = left
        return True


def in_turn(notes: RunNotes, index: Index, commit: Callable[[], None]) -> None:
    """Commit while no other task of the run does so to this block.

    Reading cells back would not do: a slower writer could still overwrite them afterwards.
    """
    backend, key = notes.backend, f"_runs/{notes.name}/turn-{'-'.join(map(str, index))}"
    ours = uuid.uuid4().bytes
    waited_for, since, pause = None, time.monotonic(), FIRST_PAUSE
    patience = STALE_TURN_SECONDS
    while True:
        holder = backend.get(key)
        if holder == ours or (holder is None and backend.create(key, ours)):
            try:
                commit()
            finally:
                if undisturbed := backend.get(key) == ours:
                    backend.delete(key)
            if undisturbed:
                return
        elif holder is None or holder != waited_for:
            waited_for, since = holder, time.monotonic()
        elif time.monotonic() - since > patience:  # its worker is dead or frozen
            backend.delete(key)
            patience *= 2  # or else commits are slow, and writers would oust each other for ever
        time.sleep(random.uniform(0, pause))
        pause = min(2 * pause, LONGEST_PAUSE)
