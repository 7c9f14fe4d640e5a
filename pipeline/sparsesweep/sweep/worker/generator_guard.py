"""Noticing a trial that draws from a generator which the user made outside it."""

import pickle
import random
from collections.abc import Iterator
from typing import Any

from sparsesweep.sweep.worker.calls import Outcome


class SharedGenerator(Exception): ...


class GeneratorGuard:
    """A generator that outlives a cell starts anew in each worker, so trials would repeat."""

    def __init__(self, generators: list[Any]) -> None:
        self._generators = [g for g in generators if not isinstance(g, random.SystemRandom)]
        self._state, self._moves = pickle.dumps(self._generators), 0

    def watch(self, outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            before, self._state = self._state, pickle.dumps(self._generators)
            self._moves += self._state != before
            if self._moves > 1:  # once is a fixed instance, drawn on first use
                raise SharedGenerator(
                    "The experiment draws from a generator that was made outside it, so every "
                    "worker would repeat the same trials. Draw from the argument `rng` instead."
                )
            yield outcome
