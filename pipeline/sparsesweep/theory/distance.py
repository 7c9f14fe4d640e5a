"""D(σ)² = E dist²(σg, ∂R(x⁰)) for a standard normal g, from which the predicted curves follow.

A group of b real entries and weight w is in the support with probability ε. With t = 1/σ, χ_b the
length of b standard normals, and c = ½ for nonnegative signals and 1 for others,

    D²/σ² = Σ_groups  ε·(b + t²w²) + (1 − ε)·c·E(χ_b − tw)₊².

Every sum here is divided by the number of real entries, so it does not depend on n.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc, poch

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.regularisers import GroupL1, Regulariser, checked_regulariser

LEAST_LOG_T = -50.0  # every sum has reached its limit for t → 0
_WEIGHT_BIN = 0.02  # weights this close in ratio share a term, which moves a sum by about 1e-5
_LEAST_WEIGHT = 1e-30  # of the largest, so that (tw)² stays finite
_LAST_DEVIATION = 40.0  # P(χ_b > √b + 40) underflows


class Terms(NamedTuple):
    """The sums in D²/σ² at one t, as if every group were on the support, or every group off it."""

    on: Floats  # b + t²w²
    off: Floats  # c·E(χ_b − tw)₊²
    on_rise: Floats  # ½ d(on)/d(log t)
    off_fall: Floats  # −½ d(off)/d(log t)
    saturated: Floats  # c·P(χ_b > tw)

    def dimension(self, active: Floats) -> Floats:
        """D²/σ² for ε = `active`. Its minimum over t is the statistical dimension."""
        return active * self.on + (1 - active) * self.off

    def slope(self, active: Floats) -> Floats:
        """½ d(dimension)/d(log t), which is D/σ · (D/σ − D′)."""
        return active * self.on_rise - (1 - active) * self.off_fall

    def stationary(self) -> Floats:
        """The ε for which this t minimises the dimension."""
        return self.off_fall / (self.off_fall + self.on_rise)


@dataclass(frozen=True)
class Distance:
    """The kinds of group that a regulariser has, and how many there are of each per real entry."""

    sizes: Floats
    weights: Floats  # the largest is 1
    shares: Floats
    sides: float  # c
    entry_parts: int  # real numbers in an entry of x
    row_parts: int  # and in a measurement

    @classmethod
    def of(
        cls, regulariser: Regulariser | None, complex_data: bool, n: int | None = None
    ) -> Distance:
        """Sort the groups into kinds. If n is given, the regulariser must fit n entries."""
        regulariser = checked_regulariser(regulariser)
        grouping = regulariser.grouping(_entries_to_lay_out(regulariser, n))
        if not grouping.weights.any():
            raise ValueError("every weight is 0, so there is no regulariser to predict for")
        row_parts = 2 if complex_data else 1
        entry_parts = 1 if grouping.nonnegative else row_parts
        sizes = entry_parts * np.bincount(grouping.group_of)
        weights = grouping.weights / grouping.weights.max()
        weights = np.where(weights > 0, np.maximum(weights, _LEAST_WEIGHT), 0)
        with np.errstate(divide="ignore"):
            bins = np.round(np.log(weights) / _WEIGHT_BIN)
        kind = np.unique(bins, return_inverse=True)[1] * (sizes.max() + 1) + sizes
        _, first, kind, counts = np.unique_all(kind)
        return cls(
            sizes=sizes[first].astype(float),
            weights=np.sqrt(np.bincount(kind, weights**2) / counts),
            shares=counts / sizes.sum(),
            sides=0.5 if grouping.nonnegative else 1.0,
            entry_parts=entry_parts,
            row_parts=row_parts,
        )

    @property
    def most_log_t(self) -> float:
        """From here on, only groups of weight 0 count off the support."""
        beyond_every_chi = np.sqrt(self.sizes.max()) + _LAST_DEVIATION
        return float(np.log(beyond_every_chi / self.weights[self.weights > 0].min()))

    def groups_in(self, n: int) -> int:
        return round(n * self.entry_parts * float(self.shares.sum()))

    def terms(self, log_t: Floats) -> Terms:
        b, tw = self.sizes, np.exp(log_t)[..., None] * self.weights
        # E[χ^j; χ > tw] for j = 0, 1, 2
        tail, first, second = (
            2 ** (j / 2) * poch(b / 2, j / 2) * gammaincc((b + j) / 2, tw**2 / 2) for j in range(3)
        )
        off_shares = self.sides * self.shares
        return Terms(
            on=(b + tw**2) @ self.shares,
            off=np.maximum(second - 2 * tw * first + tw**2 * tail, 0) @ off_shares,
            on_rise=tw**2 @ self.shares,
            off_fall=np.maximum(tw * (first - tw * tail), 0) @ off_shares,
            saturated=tail @ off_shares,
        )


def _entries_to_lay_out(regulariser: Regulariser, n: int | None) -> int:
    """One group stands for all if they are alike, so a large n costs nothing."""
    groups = regulariser.groups if isinstance(regulariser, GroupL1) else 1
    if not isinstance(groups, int):
        return n or np.size(groups)
    if regulariser.weights is not None:
        return n or groups * np.size(regulariser.weights)
    return n if n and n % groups else groups
