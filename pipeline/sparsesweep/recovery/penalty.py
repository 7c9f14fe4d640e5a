"""A regulariser as the problem, the proof and the solvers ask it."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled

Value = TypeVar("Value", bound=np.generic)


@dataclass(frozen=True)
class Penalty:
    """R(x) = Σ_g w_g‖x_g‖₂ on real entries. Each w_g is 1 or 0, once the columns are scaled.

    η is a subgradient at x_g = 0 if ‖η_g‖₂ ≤ w_g, or for a nonnegative x if η_g ≤ w_g.
    """

    group_of: Indices  # for each entry
    weights: Floats  # for each group
    nonnegative: bool = False

    @classmethod
    @functools.lru_cache(maxsize=16)
    def plain(cls, n: int) -> Self:
        return cls(np.arange(n), np.ones(n))

    @property
    def entrywise(self) -> bool:
        """Whether each entry is a group. Group g is then entry g."""
        return len(self.weights) == len(self.group_of)

    def sizes(self, u: Floats) -> Floats:
        """Return ‖u_g‖₂ for each group."""
        return np.abs(u) if self.entrywise else group_norms(u, self.group_of, len(self.weights))

    def by_entry(self, of_groups: NDArray[Value]) -> NDArray[Value]:
        return of_groups if self.entrywise else of_groups[self.group_of]

    def on_groups(self, entries: Mask) -> Mask:
        """Return the groups that hold any of these entries."""
        return entries if self.entrywise else self.sizes(entries.astype(float)) > 0

    def value(self, x: Floats) -> float:
        return float(self.weights @ self.sizes(x))

    def folded(self, eta: Floats) -> Floats:
        """Return η in a form whose bound is ‖η_g‖₂ ≤ 1, also if the true one has one side."""
        return np.maximum(eta + (1 - self.weights), 0.0) if self.nonnegative else eta

    def closeness(self, eta: Floats) -> Floats:
        """Return, for each group that may be zero, a number that is 1 where η is at its bound."""
        return self.sizes(self.folded(eta))

    def fixed_by(self, x0: Floats) -> tuple[Mask, Floats]:
        """Return where R has only one subgradient at x⁰, and that one."""
        if self.entrywise:
            fixed, s = x0 != 0, np.sign(x0)
        else:
            peaks = np.zeros(len(self.weights))
            np.maximum.at(peaks, self.group_of, np.abs(x0))
            fixed = peaks[self.group_of] > 0
            s = x0 / np.where(fixed, peaks[self.group_of], 1)  # so that no square underflows
            s /= np.maximum(self.by_entry(self.sizes(s)), 1)
        if self.weights.all():
            return fixed, s
        weights = self.by_entry(self.weights)
        return fixed if self.nonnegative else fixed | (weights == 0), weights * s

    def on_entries(self, entries: Indices) -> Self:
        """For an entrywise R, keep only these."""
        return replace(self, group_of=np.arange(len(entries)), weights=self.weights[entries])


@compiled
def group_norms(u: Floats, group_of: Indices, groups: int) -> Floats:
    squares, total = np.zeros(groups), 1e-300
    for j in range(len(u)):
        total += abs(u[j])
    unit = 1 / total  # so that no square overflows
    for j in range(len(u)):
        squares[np.uintp(group_of[j])] += (unit * u[j]) ** 2
    for g in range(groups):
        squares[g] = total * math.sqrt(squares[g])
    return squares
