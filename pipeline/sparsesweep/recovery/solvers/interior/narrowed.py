"""The method on a linear program that is narrowed by what a nearby solution says of its own.

A column with a large entry of x keeps its sign, so it is fixed. For α = ∞, a row far from its bound
has p = 0, so it is dropped. For α = 1, the rows with a large residual share one |p|, so they are
summed. This only steers the search: iterates are handed out, and proved, in the whole problem.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.active_sets import LossFace
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.tableau import smaller_tableau


class Narrowed(InteriorPoint):
    """Starts beside (x, p), and trusts what lies `margin` away from a change."""

    x: Floats
    p: Floats
    r: Floats

    def __init__(self, whole: Problem, x: Floats, p: Floats, margin: float) -> None:
        r = whole.y - whole.Phi @ x
        self.whole, self.misled = whole, False
        self.held = _large_signs(whole.admissible(x) * ~whole.fixed, margin)
        if whole.alpha == 1:
            self.face = LossFace.of(1, _large_signs(r, margin))
        else:
            near_bound = np.abs(r) > (1 - margin) * largest(r)
            self.face = LossFace.of(whole.alpha, np.where(near_bound, np.sign(r), 0.0))
        Phi, y = self.face.apply(whole.Phi), self.face.apply(whole.y)
        fixed, s = whole.fixed | (self.held != 0), whole.s + self.held * whole.penalty.weights
        super().__init__(smaller_tableau(replace(whole, Phi=Phi, y=y, fixed=fixed, s=s)))
        self.start_near(x, self.face.coordinates(p), tuning.WARM_GAP)

    def __iter__(self) -> Iterator[float]:
        """Yield only the small gaps, and stop if an iterate contradicts what was trusted."""
        whole, face = self.whole, self.face
        for gap in (gap for gap in super().__iter__() if gap < tuning.TELLING_GAP):
            x, q = super().point()
            self.x, self.p, self.r = x, face.expand(q, len(whole.y)), whole.y - whole.Phi @ x
            if face.summed is None:
                rows = np.abs(np.delete(self.r, face.rows)) > whole.tau
            else:
                rows = face.summed * self.r < 0
            self.misled = bool(rows.any() or (self.held * x < 0).any())
            if self.misled:
                return
            yield gap

    def point(self) -> tuple[Floats, Floats]:
        return self.x, self.p

    def images(self) -> tuple[Floats, Floats]:
        eta, tracked = super().images()
        self.r[self.face.rows] = tracked[: len(self.face.rows)]
        return eta, self.r


def _large_signs(z: Floats, margin: float) -> Floats:
    """Return the signs of the entries above `margin`, in units of z's large entries; else 0."""
    size = np.abs(z)
    return np.where(size * size.sum() > margin * (z @ z), np.sign(z), 0.0)
