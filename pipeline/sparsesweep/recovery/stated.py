"""From a user's Φ, data and regulariser to a real problem with unit weights, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import Array, LinearMap, Stored
from sparsesweep.recovery.numerics.conditioning import advice
from sparsesweep.recovery.numerics.tolerances import ROUNDING
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import GroupProblem, Problem
from sparsesweep.recovery.real_map import RealMap, flat
from sparsesweep.recovery.regularisers import Regulariser, checked_regulariser

Answer = TypeVar("Answer")
DENSE_LIMIT = 2**27  # real entries, 1 GiB: no larger copy of a sparse matrix or operator is made
SMALL = 2**14  # entries, up to which a dense copy takes no room and is the quickest


@dataclass(frozen=True)
class Setting:
    """The user's x is `scale` times ours, so that Σ w_g‖x_g‖ has weights of 1, or 0."""

    Phi: RealMap
    penalty: Penalty
    scale: Floats | None = None  # for each column
    names: NDArray[Any] | None = None  # of the groups

    @classmethod
    def of(cls, Phi: LinearMap, data: Array, regulariser: Regulariser | None) -> Setting:
        """`data` is y or x⁰, whose type and columns tell whether x is complex or a matrix."""
        n, is_complex = Phi.shape[1], Phi.is_complex or data.dtype.kind == "c"
        channels = data.size // len(data)
        if regulariser is None and channels == 1 and not is_complex:
            return cls(RealMap(Phi, 1, False, False), Penalty.plain(n))
        group_of, names, weights, nonnegative = checked_regulariser(regulariser).grouping(n)
        if nonnegative and channels > 1:
            raise ValueError("joint sparsity cannot be nonnegative; pass one column at a time")
        scale = None if (weights == 1).all() else column_scale(Phi, weights[group_of])
        Phi = Phi if scale is None else Phi.scaled(columns=scale)
        real = RealMap(Phi, channels, is_complex and not nonnegative, is_complex)
        if len(names) == real.shape[1]:  # groups of one entry are numbered as their entries
            group_of, names, weights = np.arange(n), names[group_of], weights[group_of]
        penalty = Penalty(real.by_entry(group_of), np.sign(weights), nonnegative)
        return cls(real, penalty, scale, names)

    def of_certificate(self, x0: Array, euclidean: bool) -> Problem | GroupProblem:
        if self.penalty.nonnegative and ((x0.real < 0) | (x0.imag != 0)).any():
            raise ValueError("x0 must be real and at least 0, as the regulariser is nonnegative")
        # Each group has one scale, which leaves its direction as it is.
        x0 = flat(x0 if self.Phi.complex_x else x0.real, self.Phi.complex_x)
        kind, Phi = self._kind(euclidean)
        return kind.of_certificate(Phi, x0, penalty=self.penalty)

    def of_recovery(self, y: Array, tau: float, alpha: float) -> Problem | GroupProblem:
        kind, Phi = self._kind(alpha == 2)
        return kind.of_recovery(Phi, self.our_rows(y), tau, alpha, self.penalty)

    def our_rows(self, p: Array) -> Floats:
        return flat(p, self.Phi.complex_y)

    def our_signal(self, x: Array) -> Floats:
        return flat(x if self.scale is None else (x.T / self.scale).T, self.Phi.complex_x)

    def users_rows(self, p: Floats) -> Array:
        return self.Phi.unflat(p, self.Phi.complex_y)

    def users_signal(self, x: Floats) -> Array:
        signal = self.Phi.unflat(x, self.Phi.complex_x)
        return signal if self.scale is None else (signal.T * self.scale).T

    def users_groups(self, groups: Mask) -> NDArray[Any]:
        return np.flatnonzero(groups) if self.names is None else np.sort(self.names[groups])

    def forms(self, products_are_quick: bool) -> Iterator[Setting]:
        """Yield Φ as it is, and then as a dense matrix if it is none and that is affordable."""
        source = self.Phi.source
        if self.Phi.is_dense:
            yield self
            return
        entries = math.prod(source.shape) * (1 + source.is_complex)
        if entries > DENSE_LIMIT or (products_are_quick and entries > SMALL):
            yield self
        if entries <= DENSE_LIMIT:
            yield replace(self, Phi=replace(self.Phi, source=Stored(source.dense())))

    def first_answer(self, solve: Callable[[Setting], Answer], products_are_quick: bool) -> Answer:
        for form in self.forms(products_are_quick):
            try:
                with np.errstate(all="ignore"):
                    return solve(form)
            except UnprovedError as error:
                last = error
        raise last

    def advice(self, remedy: str) -> str:
        """Return a sentence on the likely cause, for the message of an `UnprovedError`."""
        if self.Phi.is_dense:
            hint = advice(self.Phi.block, remedy)
            weighted = bool(hint) and self.scale is not None
            return hint + ". Here each column counts as divided by its weight" * weighted
        if (error := self.Phi.adjoint_error()) > ROUNDING:
            return (
                f". The matvec and rmatvec of Phi agree only to {error:.0e}, and a proof needs "
                "double precision. Make them compute in float64 or complex128"
            )
        return (
            ". Phi is too large for a dense copy, and products alone settle only problems that "
            f"are well conditioned and not near the phase transition. {remedy}"
        )

    def _kind(self, euclidean: bool) -> tuple[type[Problem | GroupProblem], Any]:
        """To a Euclidean loss, the two parts of a complex row are just two real rows."""
        if self.penalty.entrywise and self.Phi.is_dense and (euclidean or not self.Phi.complex_y):
            # One memory layout, so that each kernel is compiled once.
            return Problem, np.require(self.Phi.block, requirements=["C", "W"])
        return GroupProblem, self.Phi


def column_scale(Phi: LinearMap, weights: Floats) -> Floats:
    """Return 1/w. A column that costs nothing gets the typical length of the others."""
    with np.errstate(all="ignore"):
        scale = 1 / weights
        if not weights.all():
            lengths = np.where(Phi.lengths > 0, Phi.lengths, 1.0)
            typical = np.median((scale * lengths)[weights > 0]) if weights.any() else 1.0
            scale = np.where(weights > 0, scale, typical / lengths)
    if not np.isfinite(scale).all():
        raise ValueError("a weight is too small for float64; make it 0")
    return scale
