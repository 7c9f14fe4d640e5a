"""One lasso, min ½‖y − Φx‖² + λ‖x‖₁, with no Gram matrix of all the atoms.

A round takes one product with Φ, for the slopes Φᵀ(y − Φx). It then solves on a working set: the
support, and the atoms with the steepest slopes. While the support of a long solution is still
changing fast, the rough guess stands in for that solve. The last round is always exact.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.errors import UnprovedError
from sparsesweep.dictionary.lasso.fallback import solve_by_nnls
from sparsesweep.dictionary.lasso.guess import relax
from sparsesweep.dictionary.lasso.working_set import Matrix, WorkingSet, dense
from sparsesweep.models.dictionaries import MAX_ATOMS

# Heuristics, all of them: the caller proves what it is given.
_FIRST_ATOMS = 2  # times √n, whose Gram matrix costs less than a product with Φ
_GROWTH = 0.45  # new atoms of a later round, as a share of the support
_SPARE_ATOMS, _SPARE_SHARE = 16, 0.1  # taken beyond twice the violators, as they may be next
_SHORT_SUPPORT = 80  # it is solved exactly in every round, as is any with k³ ≤ mn
_FEW_VIOLATORS = 0.06  # as a share of the support: the next round may be the last
_ROUGH_AIM = 0.1  # times the largest excess of a slope, or λ if that is less
_FINE_AIM = 1e-4  # times λ: nearly all signs are then right
_SWEEPS, _SWEEPS_PER_ATOM = 50, 0.5  # which together cost less than a solve with no guess
_NOISE = 1e-12  # times λ
_PATIENCE = 10  # rounds that do not lower the cost


class Estimate(NamedTuple):
    x: Floats
    residual: Floats  # y − Φx
    slopes: Floats  # Φᵀ(y − Φx)
    cost: float


class Rounds:
    """One problem, and the working set that its rounds hand on."""

    def __init__(self, Phi: Matrix, y: Floats, lam: float) -> None:
        self.atoms, self.y, self.lam = Phi.T, y, lam
        self.correlations, self.set = self.atoms @ y, WorkingSet(self.atoms)
        self.lam_max = float(np.abs(self.correlations).max())
        self.short = max(_SHORT_SUPPORT, math.cbrt(math.prod(Phi.shape)))

    def estimates(self) -> Iterator[Estimate]:
        """Yield the active-set method's answer and then, if that will not do, the fallback's."""
        x = np.zeros(len(self.correlations))
        estimate = Estimate(x, self.y, self.correlations, cost=float(self.y @ self.y) / 2)
        if not self.lam < self.lam_max < math.inf:
            yield estimate
            return
        for by_nnls in False, True:
            estimate = self._run(estimate, by_nnls)
            yield estimate

    def _run(self, now: Estimate, by_nnls: bool) -> Estimate:
        lowest, stalls = now.cost, 0
        while stalls < _PATIENCE:
            a, is_due = self._guess(now)
            if exact := is_due or by_nnls or stalls > 0:
                a = self._solve(a, by_nnls)
            if not np.isfinite(a).all():
                break
            now = self._evaluate(a)
            # A copy of an atom in the set exceeds λ by the same rounding error as that atom.
            excess = np.abs(now.slopes) - self.lam
            if exact and excess.max() <= max(2 * excess[self.set.chosen].max(), _NOISE * self.lam):
                break
            lowest, stalls = (now.cost, stalls) if now.cost < lowest else (lowest, stalls + 1)
        return now

    def _guess(self, now: Estimate) -> tuple[Floats, bool]:
        """Renew the working set. Return a guess on it, and whether an exact solve is due."""
        lam, support = self.lam, self.set.chosen[now.x[self.set.chosen] != 0]
        excess = np.abs(now.slopes) - lam
        rough_aim = _ROUGH_AIM * min(excess.max(), lam)
        excess[support] = np.inf
        k, violators = len(support), int(np.count_nonzero(excess > 0)) - len(support)
        self.set.choose(_steepest(excess, k, violators))

        gram, a, slopes = self.set.gram, now.x[self.set.chosen], now.slopes[self.set.chosen]
        sweeps = int(_SWEEPS + _SWEEPS_PER_ATOM * k)
        is_easy = relax(gram, slopes, a, lam, rough_aim, sweeps)
        length = np.count_nonzero(a)
        is_due = not is_easy or length <= self.short or violators <= _FEW_VIOLATORS * k
        if is_due and length > _SHORT_SUPPORT:
            relax(gram, slopes, a, lam, _FINE_AIM * lam, sweeps)
        return a, bool(is_due)

    def _solve(self, guess: Floats, by_nnls: bool) -> Floats:
        a = None if by_nnls else self.set.solve(self.correlations[self.set.chosen], self.lam, guess)
        return solve_by_nnls(dense(self.set.rows).T, self.y, self.lam) if a is None else a

    def _evaluate(self, a: Floats) -> Estimate:
        x, residual = np.zeros(len(self.correlations)), self.y - a @ self.set.rows
        x[self.set.chosen] = a
        cost = float(residual @ residual / 2 + self.lam * np.abs(a).sum())
        return Estimate(x, residual, self.atoms @ residual, cost)


def _steepest(excess: Floats, k: int, violators: int) -> Indices:
    """The next working set, for a support of k atoms, whose excess is given as infinite."""
    if k >= MAX_ATOMS:
        raise UnprovedError(f"the solution needs over {MAX_ATOMS:,} non-zeros; try a larger lam")
    n = len(excess)
    affordable = max(_FIRST_ATOMS * math.sqrt(n), _GROWTH * k)
    useful = 2 * violators + _SPARE_ATOMS + _SPARE_SHARE * k
    size = min(k + int(min(affordable, useful)), n, MAX_ATOMS)
    return excess.argpartition(n - size)[n - size :]
