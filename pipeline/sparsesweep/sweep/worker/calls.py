"""Calling an experiment's function on the cells of a grid."""

import functools
import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.definition import Experiment, arguments
from sparsesweep.experiment.matrices import Matrices
from sparsesweep.experiment.seeds import Draws, generator, spelling
from sparsesweep.experiment.user_code.snapshot import Parcel
from sweepstore.layout import Derived, Value
from sweepstore.output import Output
from sweepstore.trials import Trials

# (cell, outputs or exception, seconds)
Outcome = tuple[int, Any, float]
Trial = tuple[int, int]  # the seed, and the trial's number


@dataclass(frozen=True)
class Program:
    """All that is the same for every cell of a run."""

    experiment: str | Parcel  # a built-in name, or a user's code
    version: int
    batched: bool
    declares_outputs: bool
    fixed: Mapping[str, Value]
    added: Mapping[str, Value]  # at these values, parameters stay out of the draws' keys
    inputs: Mapping[tuple[str, Value], str]  # (parameter, label) -> digest of the matrix
    sparse_types: Mapping[str, str | None]  # parameter -> its class of scipy.sparse
    timeout: float | None


@dataclass(frozen=True)
class Job:
    """One run, as its workers know it."""

    url: str
    run: str
    program: Program
    environment: Mapping[str, str]
    memory: float | None  # the limit for one cell; by default a thread's share of its worker's


@dataclass(frozen=True)
class Request:
    """Some cells, by their flat positions in the grid `axes` × `trials`."""

    axes: Mapping[str, Sequence[Value]]
    trials: Trials
    cells: NDArray[np.intp]
    outputs: Mapping[str, Output] = field(default_factory=dict)
    derived: Mapping[str, Derived] = field(default_factory=dict)
    traced: bool = False  # whether to report where the random streams ended

    def values(self, program: Program) -> dict[str, Sequence[Value]]:
        """The distinct values of every parameter."""
        derived = {name: list(dict.fromkeys(d.values)) for name, d in self.derived.items()}
        return {**{name: [value] for name, value in program.fixed.items()}, **self.axes, **derived}

    def digests(self, program: Program) -> set[str]:
        """The input matrices that these cells may need."""
        values = self.values(program)
        return {digest for (name, label), digest in program.inputs.items() if label in values[name]}


def _ranks(values: Sequence[Any]) -> Sequence[Any]:
    """Numbers go by size, and anything else by position."""
    numeric = all(isinstance(value, int | float) for value in values)
    return values if numeric else range(len(values))


class Caller:
    """Builds the arguments of each call of one request."""

    def __init__(
        self,
        experiment: Experiment,
        program: Program,
        request: Request,
        arrays: Matrices,
    ) -> None:
        self.experiment, self.request = experiment, request
        self.takes = arguments(experiment.function)
        self.values: dict[str, list[Any]] = {}
        self.keys: dict[str, list[str]] = {}
        self._distinct = request.values(program)
        for name in sorted(experiment.parameters):
            values = self._distinct[name]
            digests = [program.inputs.get((name, value)) for value in values]
            pairs = list(zip(digests, values, strict=True))
            self.values[name] = [
                arrays.received(digest, program.sparse_types[name]) if digest else value
                for digest, value in pairs
            ]
            if name not in (*experiment.shared, *experiment.batch):
                self.keys[name] = [
                    ""
                    if value in (None, program.added.get(name))
                    else f"{name}={digest or spelling(value)};"
                    for digest, value in pairs
                ]

    def outcomes(self) -> Iterator[Outcome]:
        return self._batched() if self.experiment.batch else self._one_by_one()

    def point(self, at: Mapping[str, int]) -> tuple[dict[str, Any], str]:
        """The parameters at these positions along the axes, and the key of their draw."""
        parameters = {name: values[at.get(name, 0)] for name, values in self.values.items()}
        return parameters, "".join([keys[at.get(name, 0)] for name, keys in self.keys.items()])

    def randomness(self, takes: Sequence[str], trial: Trial, key: str) -> dict[str, Any]:
        given: dict[str, Any] = {"rng": generator(*trial, key)} if "rng" in takes else {}
        if "draws" in takes:
            given["draws"] = Draws(*trial)
        return given

    def _runs(self) -> Iterator[tuple[dict[str, int], list[int], list[int], list[int]]]:
        """(positions among the values, cells, seeds, trials) for each run of cells at one point."""
        axes, cells = self.request.axes, self.request.cells
        points, which = np.divmod(cells, len(self.request.trials))
        starts = np.flatnonzero(np.diff(points, prepend=-1))
        shape = (*map(len, axes.values()), 1)
        along_axes = np.unravel_index(points[starts], shape)
        positions = {
            dim: at for dim, at in zip(axes, along_axes, strict=False) if dim in self.values
        }
        for name, derived in self.request.derived.items():
            places = {value: i for i, value in enumerate(self._distinct[name])}
            table = np.reshape([places[value] for value in derived.values], (*derived.shape, 1))
            positions[name] = np.broadcast_to(table, shape)[along_axes]
        _, seeds, trials = (column.tolist() for column in self.request.trials.at(which))
        all_cells, spans = cells.tolist(), itertools.pairwise([*starts.tolist(), len(cells)])
        rows = np.transpose([*positions.values(), starts]).tolist()
        for (start, stop), row in zip(spans, rows, strict=True):
            at = dict(zip(positions, row, strict=False))
            yield at, all_cells[start:stop], seeds[start:stop], trials[start:stop]

    def _one_by_one(self) -> Iterator[Outcome]:
        # A trivial cell takes under a microsecond, so this loop is kept bare.
        function, clock = self.experiment.function, time.perf_counter
        takes_rng, takes_draws = "rng" in self.takes, "draws" in self.takes
        draws = functools.cache(Draws)
        for at, cells, seeds, trials in self._runs():
            given, key = self.point(at)
            for cell, seed, trial in zip(cells, seeds, trials, strict=True):
                start = clock()
                if takes_rng:
                    given["rng"] = generator(seed, trial, key)
                if takes_draws:
                    given["draws"] = draws(seed, trial)
                try:
                    result = function(**given)
                except (Exception, SystemExit) as error:
                    result = error
                yield cell, result, clock() - start

    def _batched(self) -> Iterator[Outcome]:
        batch = self.experiment.batch
        calls: dict[tuple[int, ...], list[tuple[int, dict[str, int]]]] = {}
        for at, cells, seeds, trials in self._runs():
            others = [i for name, i in at.items() if name not in batch]
            for cell, seed, trial in zip(cells, seeds, trials, strict=True):
                calls.setdefault((seed, trial, *others), []).append((cell, at))
        ranks = {name: _ranks(self.values[name]) for name in batch if len(self.values[name]) > 1}
        for (seed, trial, *_), members in calls.items():
            members.sort(key=lambda member: [ranks[name][member[1][name]] for name in ranks])
            yield from self._call((seed, trial), members)

    def _call(self, trial: Trial, members: list[tuple[int, dict[str, int]]]) -> Iterator[Outcome]:
        parameters, key = self.point(members[0][1])
        for name in self.experiment.batch:
            if any(value is not None for value in self.values[name]):
                parameters[name] = [self.values[name][at.get(name, 0)] for _, at in members]
        waiting = dict(enumerate(members))
        start = time.perf_counter()
        try:
            randomness = self.randomness(self.takes, trial, key)
            for position, result in self.experiment.function(**randomness, **parameters):
                yield waiting.pop(position)[0], result, time.perf_counter() - start
                start = time.perf_counter()
            if waiting:
                raise RuntimeError("the experiment yielded no result for this cell")
        except (Exception, SystemExit) as error:
            for member in waiting.values():  # alone, each shows whether the fault is its own
                if len(members) > 1:
                    yield from self._call(trial, [member])
                else:
                    yield member[0], error, time.perf_counter() - start
