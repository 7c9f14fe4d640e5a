"""Sparse and compressible signals, nested in their sparsity k."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, count, one_of, positive
from sparsesweep.core.operators import Array
from sparsesweep.models.ensembles import complex_normal, random_phases

Values = Literal["signs", "gaussian", "complex-gaussian", "positive", "random-phase"]


@dataclass(frozen=True)
class NestedSignals:
    """One x⁰ for each k, from `draw_signals`. A group keeps its direction as k grows."""

    order: Indices  # of the n entries, group by group
    values: Array  # one for each place in that order
    group_size: int = 1
    decay: float | None = None

    def __call__(self, k: int) -> Array:
        """Return the x⁰ that has `values` on its first k groups."""
        n, size = len(self.order), self.group_size
        k = count(k, "k", least=0, most=n // size)
        if self.decay is None:
            return sparse_signal(self.order, self.values, k * size)
        rank = np.arange(n) // size + 1
        return sparse_signal(self.order, self.values * np.minimum(k / rank, 1) ** self.decay, n)


def draw_signals(
    rng: np.random.Generator,
    n: int,
    values: Values = "signs",
    group_size: int = 1,
    decay: float | None = None,
) -> NestedSignals:
    """Draw an order of the groups of `group_size` consecutive entries, and n independent values.

    They are ±1 ("signs"), N(0, 1) ("gaussian"), its complex form, 1 ("positive"), or uniform on
    the unit circle ("random-phase"). The order does not depend on that choice.

    The signal for k is 0 after its first k groups. With `decay` it is compressible instead: the
    j-th group, for j > k, has its values times (k/j)^decay.

    >>> x0 = ss.models.draw_signals(np.random.default_rng(0), 6, "positive", group_size=2)
    >>> x0(1), x0(2)
    (array([0., 0., 0., 0., 1., 1.]), array([1., 1., 0., 0., 1., 1.]))
    """
    one_of(values, "values", get_args(Values))
    n, size = count(n, "n"), count(group_size, "group_size")
    if n % size:
        raise ValueError(f"groups of {size} do not fill n = {n} entries")
    order = (size * rng.permutation(n // size)[:, None] + np.arange(size)).ravel()
    decay = None if decay is None else positive(decay, "decay")
    return NestedSignals(order, _draw_values(rng, values, n), size, decay)


def _draw_values(rng: np.random.Generator, values: Values, n: int) -> Array:
    match values:
        case "signs":
            return rng.choice([-1.0, 1.0], n)
        case "gaussian":
            return rng.standard_normal(n)
        case "complex-gaussian":
            return complex_normal(rng, n)
        case "positive":
            return np.ones(n)
        case "random-phase":
            return random_phases(rng, n)


def signed_permutation(rng: np.random.Generator, n: int) -> tuple[Indices, Floats]:
    """Draw an order of the n positions and a sign for each place in that order."""
    return rng.permutation(n), rng.choice([-1.0, 1.0], n)


def sparse_signal(order: Indices, signs: Array, k: int) -> Array:
    """The signal with `signs` on the first k positions of `order`, so supports are nested in k.

    >>> ss.models.sparse_signal(np.array([2, 0, 1]), np.array([1.0, -1.0, 1.0]), 2)
    array([-1.,  0.,  1.])
    """
    if not 0 <= k <= len(order):
        raise ValueError(f"k must lie between 0 and n = {len(order)}, not {k}")
    x0 = np.zeros(len(order), complex if np.iscomplexobj(signs) else float)
    x0[order[:k]] = signs[:k]
    return x0
