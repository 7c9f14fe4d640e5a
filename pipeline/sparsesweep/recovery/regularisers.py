"""The regularisers R that can take the place of ‖x‖₁."""

from __future__ import annotations

import numbers
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsesweep.core.arrays import Floats, Indices, count, real_array


class Grouping(NamedTuple):
    """R(x) = Σ_g weights[g]·‖x_g‖₂ for an x of n entries, which may have to be nonnegative."""

    group_of: Indices  # for each entry, from 0
    names: NDArray[Any]  # of the groups, sorted, as supports list them
    weights: Floats  # of the groups
    nonnegative: bool


@dataclass(frozen=True, eq=False)
class L1:
    """R(x) = Σ_j w_j·|x_j|, where |x_j| is a modulus if x is complex; the weights default to 1.

    An entry whose weight is 0 costs nothing. With `nonnegative`, x must be real and at least 0.

    >>> ss.recover([[1, -2]], [2], regulariser=ss.L1(nonnegative=True)).x
    array([2., 0.])
    """

    weights: ArrayLike | None = None
    nonnegative: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.nonnegative, bool | np.bool_):
            raise ValueError(f"nonnegative must be True or False, not {self.nonnegative!r}")
        object.__setattr__(self, "weights", _checked_weights(self.weights))

    def grouping(self, n: int) -> Grouping:
        """Lay R out on n entries, each a group of its own."""
        entries, weights = np.arange(n), _one_each(self.weights, n, "column of Phi")
        return Grouping(entries, entries, weights, bool(self.nonnegative))


@dataclass(frozen=True, eq=False)
class GroupL1:
    """R(x) = Σ_g w_g·‖x_g‖₂, over groups of entries; the weights default to 1.

    `groups` is the size of consecutive groups, which are numbered from 0, or a label for each
    entry. Supports list these numbers or labels. The weights follow their sorted order.

    >>> ss.certificate(np.eye(3), [0, 3, 4], 2, regulariser=ss.GroupL1([7, 9, 9])).extended_support
    array([9])
    """

    groups: int | ArrayLike
    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", _checked_groups(self.groups))
        object.__setattr__(self, "weights", _checked_weights(self.weights))
        if self.weights is not None:
            _require_one_order(np.unique(self.groups).tolist())

    def grouping(self, n: int) -> Grouping:
        """Lay R out on n entries."""
        if isinstance(self.groups, int):
            if n % self.groups:
                raise ValueError(
                    f"groups of {self.groups} do not fill the {n} columns of Phi; "
                    "for unequal groups, give a label for each column"
                )
            names, group_of = np.arange(n // self.groups), np.arange(n) // self.groups
        else:
            names, group_of = np.unique(np.asarray(self.groups), return_inverse=True)
            if len(group_of) != n:
                raise ValueError(f"groups has {len(group_of)} labels, but Phi has {n} columns")
        return Grouping(group_of, names, _one_each(self.weights, len(names), "group"), False)


Regulariser = L1 | GroupL1


def checked_regulariser(regulariser: Regulariser | None) -> Regulariser:
    if regulariser is None:
        return L1()
    if not isinstance(regulariser, Regulariser):
        raise ValueError(f"regulariser must be ss.L1(...) or ss.GroupL1(...), not {regulariser!r}")
    return regulariser


def _checked_weights(weights: ArrayLike | None) -> Floats | None:
    if weights is None:
        return None
    array = real_array(weights, "weights")
    if array.ndim == 0 or array.size != max(array.shape):
        raise ValueError(f"weights must be a list of numbers, but its shape is {array.shape}")
    if (array < 0).any():
        raise ValueError(f"weights must be at least 0, but one is {array.min():g}")
    return array.flatten()


def _checked_groups(groups: Any) -> int | NDArray[Any]:
    if isinstance(groups, numbers.Real):
        return count(float(groups), "the size of groups")
    try:
        labels = np.array(groups)
        np.sort(labels)
    except (ValueError, TypeError):
        labels = np.empty(0)
    if labels.ndim != 1 or not labels.size or (labels != labels).any():
        raise ValueError(
            "groups must be a size, or a flat list with one label for each column of Phi, "
            "such as [0, 0, 1, 1, 1]"
        )
    return labels


def _require_one_order(names: list[Any]) -> None:
    """As text g10 comes before g2, which is seldom what the weights were written for."""

    def by_numbers(word: str) -> list[Any]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", word)]

    words = [name for name in names if isinstance(name, str)]
    for as_text, as_counted in zip(words, sorted(words, key=by_numbers), strict=True):
        if as_text != as_counted:
            raise ValueError(
                f"the weights follow the sorted labels, but {as_text!r} sorts before "
                f"{as_counted!r}; label the groups with numbers, or pad those with zeros"
            )


def _one_each(weights: ArrayLike | None, length: int, one_per: str) -> Floats:
    array = np.ones(length) if weights is None else np.asarray(weights)
    if len(array) != length:
        raise ValueError(f"weights must have {length} entries, one per {one_per}, not {len(array)}")
    return array
