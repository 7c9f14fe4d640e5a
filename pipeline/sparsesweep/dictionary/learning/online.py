"""The online method of Mairal, Bach, Ponce and Sapiro (2010), with mini-batches."""

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.batches import Coder, as_rows
from sparsesweep.dictionary.lasso.signal_loops import Codes
from sparsesweep.dictionary.learning.descent import is_stationary
from sparsesweep.dictionary.learning.objective import Objective, Point
from sparsesweep.dictionary.learning.options import Stop

_UNUSED = 1e-14  # the share of the energy that subtraction may leave with an unused atom


def learn_online(
    objective: Objective,
    point: Point,
    tolerance: float,
    max_passes: int,
    batch_size: int,
    rng: np.random.Generator,
) -> tuple[Point, Stop, int]:
    """Pass over shuffled signals until ‖grad F‖_F ≤ tolerance·F, which is tested after each pass.

    Each mini-batch adds to A = Σaaᵀ and B = Σxaᵀ, and every atom then minimises the surrogate
    ½tr(DᵀDA) − tr(DᵀB) in turn. A signal's new code replaces its old one in both sums, as that
    paper suggests for a fixed data set; otherwise the gradient would never reach zero.
    """
    X, (m, p) = objective.X, point.D.shape
    order = rng.permutation(X.shape[1])
    batches = [order[start : start + batch_size] for start in range(0, len(order), batch_size)]
    atoms, moments = point.D.T.copy(), np.zeros((p, p + m))
    codes: list[Codes | None] = [None] * len(batches)
    passes = 0
    while not is_stationary(point, tolerance):
        if passes == max_passes:
            return point, "iteration limit", passes
        for i, batch in enumerate(batches):
            signals, old = as_rows(X[:, batch]), codes[i]
            codes[i] = new = Coder(atoms.T, objective.lam).code(signals, old)
            _add_moments(moments, signals, new, sign=1.0)
            if old:
                _add_moments(moments, signals, old, sign=-1.0)
            _update_atoms(atoms, moments)
        point, passes = objective(atoms.T.copy()), passes + 1
    return point, "converged", passes


@compiled
def _add_moments(moments: Floats, signals: Floats, codes: Codes, sign: float) -> None:
    """`moments` holds A beside Bᵀ."""
    (p, width), (values, atoms, starts) = moments.shape, codes
    for i in range(len(signals)):
        for j in range(starts[i], starts[i + 1]):
            for other in range(starts[i], starts[i + 1]):
                moments[atoms[j], atoms[other]] += sign * values[j] * values[other]
            for entry in range(width - p):
                moments[atoms[j], p + entry] += sign * values[j] * signals[i, entry]


@compiled
def _update_atoms(atoms: Floats, moments: Floats) -> None:
    """One sweep of block coordinate descent on the rows of `atoms`, which keep norm 1."""
    p, m = atoms.shape
    energy = 0.0
    for j in range(p):
        energy += moments[j, j]
    for j in range(p):
        if moments[j, j] <= _UNUSED * energy:
            continue
        for i in range(m):
            atoms[j, i] = moments[j, p + i]
        for other in range(p):
            if other != j and moments[j, other] != 0:
                for i in range(m):
                    atoms[j, i] -= moments[j, other] * atoms[other, i]
        squares = 0.0
        for i in range(m):
            squares += atoms[j, i] ** 2
        for i in range(m):
            atoms[j, i] /= np.sqrt(squares)
