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
_SHORT_SUPPORT = 80  # which is solved exactly in every round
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
    scale: float  # max(λ, ‖Φᵀy‖∞)


def estimates(Phi: Matrix, y: Floats, lam: float) -> Iterator[Estimate]:
    """Yield the active-set method's answer and then, if that will not do, the fallback's."""
    atoms = WorkingSet(Phi.T)
    correlations = atoms.atoms @ y
    scale = np.maximum(lam, np.abs(correlations).max())
    zero = Estimate(np.zeros(len(correlations)), y, correlations, float(y @ y) / 2, scale)
    if scale == lam or not np.isfinite(scale):
        yield zero
    else:
        yield (first := _run(atoms, zero, lam, start=zero, by_gram=True))
        yield _run(atoms, zero, lam, start=first, by_gram=False)


def _run(atoms: WorkingSet, zero: Estimate, lam: float, start: Estimate, by_gram: bool) -> Estimate:
    y, correlations, now = zero.residual, zero.slopes, start
    excess = np.abs(now.slopes) - lam
    lowest, stalls = now.cost, 0
    while stalls < _PATIENCE:
        support = atoms.chosen[now.x[atoms.chosen] != 0]
        aim = _ROUGH_AIM * min(excess.max(), lam)
        excess[support] = np.inf
        k, violators = len(support), np.count_nonzero(excess > 0) - len(support)
        atoms.choose(_steepest(excess, k, violators))

        a, slopes = now.x[atoms.chosen], now.slopes[atoms.chosen]
        sweeps = int(_SWEEPS + _SWEEPS_PER_ATOM * k)
        is_hard = not relax(atoms.gram, slopes, a, lam, aim, sweeps) or stalls > 0 or not by_gram
        is_short = np.count_nonzero(a) <= max(_SHORT_SUPPORT, math.cbrt(len(y) * len(excess)))
        if exact := is_hard or is_short or violators <= _FEW_VIOLATORS * k:
            if np.count_nonzero(a) > _SHORT_SUPPORT:
                relax(atoms.gram, slopes, a, lam, _FINE_AIM * lam, sweeps)
            solved = atoms.solve(correlations[atoms.chosen], lam, guess=a) if by_gram else None
            a = solve_by_nnls(dense(atoms.rows).T, y, lam) if solved is None else solved

        x, residual = np.zeros(len(excess)), y - a @ atoms.rows
        x[atoms.chosen] = a
        cost = float(residual @ residual / 2 + lam * np.abs(a).sum())
        if not math.isfinite(cost):
            break
        now = Estimate(x, residual, atoms.atoms @ residual, cost, zero.scale)
        excess = np.abs(now.slopes) - lam
        # The copy of an atom of the working set exceeds λ by the same rounding error as that atom.
        if exact and excess.max() <= max(2 * excess[atoms.chosen].max(), _NOISE * lam):
            break
        lowest, stalls = (cost, stalls) if cost < lowest else (lowest, stalls + 1)
    return now


def _steepest(excess: Floats, k: int, violators: int) -> Indices:
    """The next working set, for a support of k atoms, whose excess is given as infinite."""
    if k >= MAX_ATOMS:
        raise UnprovedError(f"the solution needs over {MAX_ATOMS:,} non-zeros; try a larger lam")
    n = len(excess)
    affordable = max(_FIRST_ATOMS * math.sqrt(n), _GROWTH * k)
    useful = 2 * violators + _SPARE_ATOMS + _SPARE_SHARE * k
    size = min(k + int(min(affordable, useful)), n, MAX_ATOMS)
    return excess.argpartition(n - size)[n - size :]
