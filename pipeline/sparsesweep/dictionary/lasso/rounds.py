"""One lasso, min ½‖y − Φx‖² + λ·Σ w_j|x_j|, with no Gram matrix of all the atoms.

A round takes one product with Φ, for the slopes Φᵀ(y − Φx). It then solves on a working set: the
support, and the atoms with the steepest slopes. While the support of a long solution is still
changing fast, the rough guess stands in for that solve. The last round is always exact.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import Stored
from sparsesweep.dictionary.lasso.fallback import solve_by_nnls
from sparsesweep.dictionary.lasso.guess import relax
from sparsesweep.dictionary.lasso.slopes import Bounds, Slopes
from sparsesweep.dictionary.lasso.sparse_descent import descend
from sparsesweep.dictionary.lasso.working_set import Matrix, WorkingSet, dense
from sparsesweep.models.dictionaries import MAX_ATOMS

# Heuristics, all of them: the caller proves what it is given.
_FIRST_ATOMS = 2  # times √n, whose Gram matrix costs less than a product with Φ
_GROWTH = 0.45  # new atoms of a later round, as a share of the support
_SPARE_ATOMS, _SPARE_SHARE = 16, 0.1  # taken beyond twice the violators, as they may be next
_SHORT_SUPPORT = 80  # it is solved exactly in every round, as is any with k³ ≤ mn
_FEW_VIOLATORS = 0.06  # as a share of the support: the next round may be the last
_ROUGH_AIM = 0.1  # times the largest excess of a slope, or a typical bound if that is less
_FINE_AIM = 1e-4  # times a typical bound: nearly all signs are then right
_SWEEPS, _SWEEPS_PER_ATOM = 50, 0.5  # which together cost less than a solve with no guess
_NOISE = 1e-15  # times ‖y‖
_LARGER = 1e4  # times the bounds, in a last attempt
_PATIENCE = 10  # rounds that do not lower the cost


class Estimate(NamedTuple):
    x: Floats
    residual: Floats  # y − Φx
    slopes: Floats  # Φᵀ(y − Φx); rough only off the support, where proved within their bounds
    cost: float


class Rounds:
    """One problem, with the bounds λw_j, and the working set that its rounds hand on."""

    def __init__(self, Phi: Stored, y: Floats, bounds: Floats, nonnegative: bool = False) -> None:
        self.slopes, self.y = Slopes(Phi, y), y
        self.set, lengths = WorkingSet(self.slopes.atoms), self.slopes.lengths
        self.bounds = Bounds(bounds, nonnegative, units=1 / (lengths + (lengths == 0)))
        self.short = max(_SHORT_SUPPORT, math.cbrt(math.prod(Phi.shape)))

    def estimates(self) -> Iterator[Estimate]:
        """Yield the answer of one method after another, until one will do."""
        atoms, slopes = self.slopes.atoms, self.slopes.correlations
        estimate = Estimate(np.zeros(len(slopes)), self.y, slopes, float(self.y @ self.y) / 2)
        is_sparse = not isinstance(atoms, np.ndarray)
        if is_sparse and (x := descend(atoms, self.y, slopes, self.bounds)) is not None:
            support = x.nonzero()[0]
            yield self._evaluate(x[support], support, atoms[support])
        for by_nnls in False, True:
            estimate = self._run(estimate, by_nnls)
            yield estimate
        # Bounds near the rounding of the slopes hide the best signs, which larger ones may share.
        given, self.bounds = self.bounds, self.bounds._replace(each=_LARGER * self.bounds.each)
        estimate, self.bounds = self._run(estimate, by_nnls=False), given
        if (last := self._run(estimate, by_nnls=False)) is not estimate:
            yield last

    def _run(self, now: Estimate, by_nnls: bool) -> Estimate:
        lowest, stalls, noise = now.cost, 0, _NOISE * math.sqrt(self.y @ self.y)
        excess, largest, _ = _excess(now.slopes, self.set.chosen, *self.bounds)
        while stalls < _PATIENCE and (0 < largest < math.inf or len(self.set.chosen)):
            a, bounds, is_due = self._guess(now, excess, largest)
            if exact := is_due or by_nnls or stalls > 0:
                a = self._solve(a, bounds, by_nnls)
            if not np.isfinite(a).all():
                break
            now = self._evaluate(a, self.set.chosen, self.set.rows)
            # A copy of an atom in the set exceeds its bound by the same rounding error.
            excess, largest, in_set = _excess(now.slopes, self.set.chosen, *self.bounds)
            if exact and largest <= max(2 * in_set, noise):
                break
            lowest, stalls = (now.cost, stalls) if now.cost < lowest else (lowest, stalls + 1)
        return now

    def _guess(self, now: Estimate, excess: Floats, largest: float) -> tuple[Floats, Bounds, bool]:
        """Renew the working set. Return a guess and the bounds on it, and if a solve is due."""
        support = self.set.chosen[now.x[self.set.chosen] != 0]
        excess[support] = np.inf
        k, violators = len(support), int(np.count_nonzero(excess > 0)) - len(support)
        self.set.choose(_steepest(excess, k, violators))

        chosen, (each, nonnegative, units) = self.set.chosen, self.bounds
        bounds = Bounds(each[chosen], nonnegative, units[chosen])
        (levels := bounds.each * bounds.units).sort()
        typical = float(levels[len(chosen) // 2]) or largest
        a, sweeps = now.x[chosen], int(_SWEEPS + _SWEEPS_PER_ATOM * k)
        state = self.set.gram, now.slopes[chosen], a, *bounds
        is_easy = relax(*state, _ROUGH_AIM * min(largest, typical), sweeps)
        length = np.count_nonzero(a)
        is_due = not is_easy or length <= self.short or violators <= _FEW_VIOLATORS * k
        if is_due and length > _SHORT_SUPPORT:
            relax(*state, _FINE_AIM * typical, sweeps)
        return a, bounds, bool(is_due)

    def _solve(self, guess: Floats, bounds: Bounds, by_nnls: bool) -> Floats:
        correlations = self.slopes.correlations[self.set.chosen]
        if not by_nnls and (a := self.set.solve(correlations, bounds, guess)) is not None:
            return a
        each, nonnegative, units = bounds
        return units * solve_by_nnls(
            dense(self.set.rows).T * units, self.y, each * units, nonnegative
        )

    def _evaluate(self, a: Floats, chosen: Indices, rows: Matrix) -> Estimate:
        x, residual = np.zeros(len(self.bounds.each)), self.y - a @ rows
        x[chosen] = a
        cost = float(residual @ residual / 2 + self.bounds.each[chosen] @ np.abs(a))
        return Estimate(x, residual, self.slopes.at(residual, x, self.bounds), cost)


@compiled
def _excess(
    slopes: Floats, chosen: Indices, each: Floats, nonnegative: bool, units: Floats
) -> tuple[Floats, float, float]:
    """Return how far each slope exceeds its bound, the most, and the most of a chosen atom.

    Atoms count at unit length, so that their units do not matter.
    """
    excess, largest, in_set = np.empty(len(slopes)), -np.inf, -np.inf
    for j in range(len(slopes)):
        excess[j] = ((slopes[j] if nonnegative else abs(slopes[j])) - each[j]) * units[j]
        largest = max(largest, excess[j])
    for j in chosen:
        in_set = max(in_set, excess[j])
    return excess, largest, in_set


def _steepest(excess: Floats, k: int, violators: int) -> Indices:
    """The next working set, for a support of k atoms, whose excess is given as infinite."""
    if k >= MAX_ATOMS:
        raise UnprovedError(f"the solution needs over {MAX_ATOMS:,} non-zeros; try a larger lam")
    n = len(excess)
    affordable = max(_FIRST_ATOMS * math.sqrt(n), _GROWTH * k)
    useful = 2 * violators + _SPARE_ATOMS + _SPARE_SHARE * k
    size = min(k + int(min(affordable, useful)), n, MAX_ATOMS)
    return excess.argpartition(n - size)[n - size :]
