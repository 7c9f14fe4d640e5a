"""Finding a good basin from no starting point."""

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary.coding import join
from sparsesweep.dictionary.lasso.batches import Coder
from sparsesweep.dictionary.learning.descent import descend
from sparsesweep.dictionary.learning.objective import Objective, Point, inner
from sparsesweep.dictionary.learning.starts import random_signals
from sparsesweep.models.dictionaries import MAX_ATOMS

_SIGNALS_PER_ATOM = 30
_LEAST_LAM = 0.15  # times the signals' root-mean-square norm
_MAX_ROUNDS, _ROUGH_TOLERANCE = 10, 1e-2
_FIRST_STEPS, _CROWDED_STEPS, _PRUNED_STEPS = 10, 4, 3
_LEAST_GAIN = 0.05  # of a round, in units of one atom's share of the cost


def search(X: Floats, p: int, lam: float, rng: np.random.Generator) -> Floats:
    """Descend on a subsample with spare atoms, and replace the weakest while that pays.

    A large λ makes codes short, which is quick, and leaves fewer spurious minima.
    """
    n = X.shape[1]
    X = X[:, rng.choice(n, min(n, _SIGNALS_PER_ATOM * p), replace=False)]
    objective = Objective(X, max(lam, _LEAST_LAM * (inner(X, X) / X.shape[1]) ** 0.5))

    def improve(D: Floats, steps: int) -> Point:
        return descend(objective, objective(D), _ROUGH_TOLERANCE, steps)[0]

    spare = min(1 + p // 3, MAX_ATOMS - p)
    D, best = random_signals(X, p + spare, rng), None
    for _ in range(_MAX_ROUNDS):
        crowded = improve(D, _CROWDED_STEPS if best else _FIRST_STEPS)
        point = improve(_strongest(crowded, p), _PRUNED_STEPS)
        if best and point.cost > (1 - _LEAST_GAIN / p) * best.cost:
            return min(best, point, key=lambda each: each.cost).D
        best = point
        D = np.hstack([point.D, _worst_residuals(objective, point.D, spare, rng)])
    return point.D


def _strongest(point: Point, p: int) -> Floats:
    """Drop, one by one, the atoms that are little used or that another can stand in for."""
    overlaps = Coder(point.D, 1.0).gram[: len(point.curvature), : len(point.curvature)] ** 2
    np.fill_diagonal(overlaps, 0)
    use = point.curvature.diagonal().copy()
    kept = np.ones(len(use), bool)
    while kept.sum() > p:
        weakest = np.where(kept, use * (1 - overlaps.max(axis=1)), np.inf).argmin()
        heir = overlaps[weakest].argmax()
        use[heir] += use[weakest] * overlaps[weakest, heir]
        kept[weakest], overlaps[:, weakest] = False, 0
    return point.D[:, kept]


def _worst_residuals(
    objective: Objective, D: Floats, number: int, rng: np.random.Generator
) -> Floats:
    codes = join([codes for codes in objective.codes if codes], D.shape[1])
    residuals = objective.X - (codes.T @ D.T).T
    worst = np.argsort(-np.einsum("ij,ij->j", residuals, residuals))[: 2 * number]
    return random_signals(residuals[:, worst], number, rng)
