"""Symmetric matrices that act on each group alone, as the derivatives of norms do."""

from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled

NO_ENTRIES, NO_GROUPS = np.empty(0), np.empty(0, np.intp)


class Blocks(NamedTuple):
    """On group g, `along[g]` in the unit direction d_g and `across[g]` in all others.

    To this is added weight·spike·spikeᵀ. With no groups, the blocks are along[0]·Id.
    """

    group_of: Indices
    d: Floats
    along: Floats
    across: Floats
    spike: Floats = NO_ENTRIES
    weight: float = 0.0

    @classmethod
    def scalar(cls, value: float) -> "Blocks":
        return cls(NO_GROUPS, NO_ENTRIES, np.array([value]), np.array([value]))

    @property
    def is_scalar(self) -> bool:
        return len(self.d) == 0

    def times(self, v: Floats) -> Floats:
        return block_times(*self, v)

    def with_values(self, along: Floats, across: Floats) -> "Blocks":
        """Return the blocks with other eigenvalues, and no spike."""
        return Blocks(self.group_of, self.d, along, across)


@compiled
def block_times(
    group_of: Indices,
    d: Floats,
    along: Floats,
    across: Floats,
    spike: Floats,
    weight: float,
    v: Floats,
) -> Floats:
    parts, height = np.zeros(len(along)), 0.0
    out: Floats = along[0] * v
    for j in range(len(d)):
        parts[group_of[j]] += d[j] * v[j]
    for j in range(len(d)):
        g = group_of[j]
        out[j] = along[g] * parts[g] * d[j] + across[g] * (v[j] - parts[g] * d[j])
    for j in range(len(spike)):
        height += weight * spike[j] * v[j]
    for j in range(len(spike)):
        out[j] += height * spike[j]
    return out


@compiled
def times_rows(group_of: Indices, d: Floats, along: Floats, across: Floats, B: Floats) -> Floats:
    out = np.empty(B.shape)
    for i in range(len(B)):
        out[i] = block_times(group_of, d, along, across, np.empty(0), 0.0, B[i])
    return out


@compiled
def add_to(matrix: Floats, group_of: Indices, d: Floats, along: Floats, across: Floats) -> None:
    """Add the blocks to the upper triangle of `matrix`."""
    last, before = np.full(len(along), -1), np.empty(len(d), np.intp)
    for j in range(len(d)):
        g = group_of[j]
        before[j], last[g] = last[g], j
        matrix[j, j] += along[g] * d[j] ** 2 + across[g] * (1 - d[j] ** 2)
        i = before[j]
        while i >= 0:
            matrix[i, j] += (along[g] - across[g]) * d[i] * d[j]
            i = before[i]
