"""Which draws lie along a store's trial dimension."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


class Series(NamedTuple):
    """The trials `first`, `first` + 1, ... of one seed, which the dataset calls `label`, ..."""

    label: int
    seed: int
    first: int
    length: int


@dataclass(frozen=True)
class Trials:
    series: tuple[Series, ...] = ()

    @classmethod
    def of(cls, seed: int, first: int, count: int) -> "Trials":
        return cls((Series(first, seed, first, count),))

    def __len__(self) -> int:
        return sum(series.length for series in self.series)

    @property
    def labels(self) -> Integers:
        return np.concatenate([np.arange(s.label, s.label + s.length) for s in self.series])

    def at(self, positions: NDArray[np.intp]) -> tuple[Integers, Integers, Integers]:
        """The label, the seed and the number of the trials at these positions."""
        labels, seeds, firsts, lengths = np.array(self.series, np.int64).T
        starts = np.cumsum(lengths) - lengths
        which = np.searchsorted(starts, positions, side="right") - 1
        offsets = positions - starts[which]
        return labels[which] + offsets, seeds[which], firsts[which] + offsets

    def part(self, start: int, count: int) -> "Trials":
        """So many positions from `start` on. Past the end, the last series goes on."""
        parts = []
        for at, (label, seed, first, length) in self._with_starts():
            end = start + count if at + length == len(self) else min(at + length, start + count)
            if (skipped := max(start - at, 0)) < end - at:
                parts.append(Series(label + skipped, seed, first + skipped, end - at - skipped))
        return Trials(tuple(parts))

    def positions_in(self, other: "Trials") -> NDArray[np.int32]:
        """For each trial here, the position of the same draw in `other`, or -1."""
        positions = np.full(len(self), -1, np.int32)
        for here, mine in self._with_starts():
            for there, theirs in other._with_starts():
                low = max(mine.first, theirs.first)
                count = min(mine.first + mine.length, theirs.first + theirs.length) - low
                if mine.seed == theirs.seed and count > 0:
                    start = here + low - mine.first
                    positions[start : start + count] = there + low - theirs.first + np.arange(count)
        return positions

    def including(self, other: "Trials") -> "Trials":
        """Append the draws that are new. Those of the first seed keep their numbers if they can."""
        series = list(self.series)
        for _, seed, first, length in other.series:
            is_new = Trials.of(seed, first, length).positions_in(Trials(tuple(series))) < 0
            edges = first + np.flatnonzero(np.diff(is_new, prepend=False, append=False))
            for low, high in edges.reshape(-1, 2).tolist():
                is_taken = any(s.label < high and low < s.label + s.length for s in series)
                pooled = series and (is_taken or seed != series[0].seed)
                label = max(s.label + s.length for s in series) if pooled else low
                new = Series(label, seed, low, high - low)
                if series and _continues(last := series[-1], new):
                    series[-1] = last._replace(length=last.length + new.length)
                else:
                    series.append(new)
        return Trials(tuple(series))

    def _with_starts(self) -> Iterator[tuple[int, Series]]:
        start = 0
        for series in self.series:
            yield start, series
            start += series.length


def _continues(last: Series, new: Series) -> bool:
    return new[:3] == (last.label + last.length, last.seed, last.first + last.length)
