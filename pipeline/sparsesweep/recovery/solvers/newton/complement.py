"""Newton's linear system on the columns off J, which are the fewer if J is large and n near m.

With Ψ = (ΦΦᵀ)⁻¹Φ and N an orthonormal basis of Φ's null space, dp = Ψ dη for any dη with
Nᵀdη = 0. On J, dη is given. Off J it minimises ‖dp − q‖ in the weights 1/W, and Nᵀdη = 0 is n − m
further rows of great weight. That is a system of the same form as the one on J.
"""

from typing import cast

import numpy as np
from scipy.linalg import blas, cho_solve, qr

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.recovery.numerics import linear_algebra as la
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns, Move, typical


def cheaper_columns(columns: ActiveColumns, size: int, solves: int) -> ActiveColumns:
    """Return what is quicker for `solves` values of α with about `size` active columns."""
    Phi = cast(Floats, columns.Phi)
    m, n = Phi.shape
    pays = n - size < tuning.COMPLEMENT_SHARE * size and solves >= tuning.COMPLEMENT_FROM
    if not (pays and columns.single and size < m < n) or (R := la.gram_factor(Phi.T)) is None:
        return columns
    return Complement(Phi, R)


class Complement(ActiveColumns):
    """It works in float32. Where that fails, the system on J takes over in double precision."""

    def __init__(self, Phi: Floats, R: la.Matrix) -> None:
        m, n = Phi.shape
        stacked, L = np.empty((n, n), np.float32), R.T.astype(np.float32)
        Psi = stacked[:m]
        Psi[:] = Phi
        for transposed in (1, 0):  # Ψᵀ = Φᵀ(LLᵀ)⁻¹, in place
            blas.strsm(1.0, L, Psi.T, side=1, lower=1, trans_a=transposed, overwrite_b=1)
        # Any vectors span the null space once they are projected on it. That takes double
        # precision, since N decides whether Φ_J is injective.
        some = np.random.default_rng(0).standard_normal((n, n - m))
        some -= Phi.T @ cho_solve((R.T, True), Phi @ some, check_finite=False)
        N = qr(some, mode="economic", check_finite=False)[0]
        self.N, self.unit = N.astype(float, "C"), float(np.linalg.norm(Psi)) / np.sqrt(m)
        stacked[m:] = self.unit * N.T
        self.lengths = np.sqrt(np.einsum("ij,ij->j", Phi, Phi))
        self.row_pivot = 1 / largest(np.einsum("ij,ij->i", Phi, Phi) / R.diagonal() ** 2)
        self.others = ActiveColumns(stacked)
        self.others.reset(np.arange(n))  # copies every column, since those on J are used too
        super().__init__(Phi)
        self._copy(np.arange(n))

    def reset(self, members: Indices) -> None:
        super().reset(members)
        off = np.ones(self.Phi.shape[1], dtype=bool)
        off[members] = False
        self.others.reset(np.flatnonzero(off))

    def change(self, leaving: Indices, entering: Indices) -> None:
        slots = np.flatnonzero((self.others.members[:, None] == entering).any(axis=1))
        self.others.change(slots, self.members[leaving])
        super().change(leaving, entering)

    def prepare(self, weights: Floats, keep: bool = False) -> None:
        if not self.single:
            return super().prepare(weights, keep)
        self.others.prepare(self._inverse_weights(weights), keep)
        self.extra_iterations = self.others.extra_iterations

    def tempered(self, weights: Floats) -> Floats:
        if not self.single:
            return super().tempered(weights)
        return 1 / self.others.tempered(self._inverse_weights(weights))[: len(weights)]

    def solve(self, weights: Floats, q: Floats, excess: Floats, accuracy: float) -> Move | None:
        if not self.single:
            return super().solve(weights, q, excess, accuracy)
        # What is left is an error in x off J, which moves p by about this much for each unit.
        effect = typical(weights) * float(self.lengths @ self.lengths) / len(self.lengths)
        V, others, m = self._inverse_weights(weights), self.others, len(q)
        rows = others.row_of[self.members]
        image = la.combine(others.rough, rows, -excess)
        pull = -V * image
        pull[:m] += V[:m] * q
        off = others.solve(V, pull, np.zeros(len(others.rows)), accuracy / effect)
        self.extra_iterations = others.extra_iterations
        if off is None:
            return None
        image += off.du
        dx = la.correlate(others.rough, rows, off.dp)
        left = -(self.N @ image[m:])[self.members] / self.unit
        # On all columns Φ dx is V(q − dp), and off J dx is what the solve has left.
        du = off.dp[:m] - la.combine(self.rough, self.row_of[others.members], off.left)
        return Move(dx, du, image[:m], left)

    def lengths_and_pivot(self) -> tuple[Floats, float]:
        if not self.single:
            return super().lengths_and_pivot()
        # Φ_J is injective if no null vector of Φ vanishes off J.
        N = self.N[self.others.members[self.others.members != HOLE]]
        R, lengths = la.gram_factor(N), self.lengths[self.members] * (self.members != HOLE)
        return lengths, 0.0 if R is None else self.row_pivot * float(R.diagonal().min()) ** 2

    def _inverse_weights(self, weights: Floats) -> Floats:
        V, m = np.empty(len(self.N)), len(weights)
        V[:m] = 1 / weights
        V[m:] = tuning.PENALTY * V[:m].sum() / m
        return V
