"""Dealing out the cells of a block that has proved too long for one task."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sparsesweep.sweep.worker.sharing import Progress, unit_numbers
from sparsesweep.sweep.worker.task import Task

SHARES_PER_THREAD = 2
LEAST_SECONDS, MOST_SECONDS = 1, 30  # of a share
OVERRUN = 4  # a share may be handed back once it has taken so many times its estimate


class SharedBlock:
    """Shares shrink with what is left, so that all the workers end at about the same time."""

    def __init__(self, task: Task) -> None:
        self._task = replace(task, shared=True)
        self._left = np.empty(0, np.intp)
        self._timed_cells, self._timed_seconds = 0, 0.0

    @property
    def has_cells(self) -> bool:
        return bool(len(self._left))

    def learn(self, progress: Progress) -> None:
        if len(progress.handed_back):  # so the timings until now have misled
            self._timed_cells, self._timed_seconds = 0, 0.0
            left = np.concatenate([self._left, progress.handed_back])
            self._left = left[np.argsort(self._units(left), kind="stable")]
        self._timed_cells += progress.cells
        self._timed_seconds += progress.seconds

    def deal(self, threads: int) -> Task:
        left, units = self._left, self._units(self._left)
        cell_seconds = self._timed_seconds / max(self._timed_cells, 1)
        fair = len(left) * cell_seconds / (SHARES_PER_THREAD * threads)
        seconds = min(max(fair, LEAST_SECONDS), MOST_SECONDS)
        taken = units <= units[min(math.ceil(seconds / cell_seconds), len(left)) - 1]
        wanted = np.zeros_like(self._task.wanted)
        wanted.flat[left[taken]] = True
        self._left = left[~taken]
        return replace(self._task, wanted=wanted, patience=OVERRUN * seconds)

    def _units(self, cells: NDArray[np.intp]) -> NDArray[np.intp]:
        return unit_numbers(cells, len(self._task.trials), self._task.job.program.batched)
