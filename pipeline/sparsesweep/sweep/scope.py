"""A workflow's cells within the grid of a store, which may be larger and in another order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweepstore.layout import Index, Layout, taken
from sweepstore.output import Status
from sweepstore.views.survey import Selection


@dataclass(frozen=True)
class Scope:
    layout: Layout
    positions: list[NDArray[Any]]  # along each dimension, a value's place in the workflow, or -1
    applicable: NDArray[np.bool_]  # these two broadcast over the workflow's grid
    needed: NDArray[Any]  # how many of its trials each point gets

    @classmethod
    def of(
        cls,
        asked: Layout,
        layout: Layout,
        applicable: NDArray[np.bool_],
        needed: NDArray[Any] | None,
    ) -> "Scope":
        positions: list[NDArray[Any]] = []
        for dim, stored in layout.axes.items():
            places = {value: i for i, value in enumerate(asked.axes[dim])}
            positions.append(np.array([places.get(value, -1) for value in stored]))
        positions.append(layout.draws.positions_in(asked.draws))
        everywhere = np.full((1,) * len(positions), asked.trials)
        return cls(layout, positions, applicable, everywhere if needed is None else needed)

    @property
    def selection(self) -> Selection:
        return [positions >= 0 for positions in self.positions]

    def ruled_out(self, index: Index) -> NDArray[np.uint8]:
        """The status of those cells of a block that are not to be computed, and 0 for the rest."""
        region = self.layout.schema.region(index, self.layout.shape)
        places = [positions[span] for positions, span in zip(self.positions, region, strict=True)]
        beyond = (places[-1] >= taken(self.needed, places)) * Status.NOT_NEEDED.value
        part = np.where(taken(self.applicable, places), beyond, Status.NOT_APPLICABLE.value)
        status = np.zeros(self.layout.schema.chunks, np.uint8)
        status[tuple(slice(len(along)) for along in places)] = part
        return status
