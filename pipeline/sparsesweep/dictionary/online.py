"""The online method of Mairal, Bach, Ponce and Sapiro (2010), with mini-batches."""

import numpy as np

from sparsesweep.arrays import Floats
from sparsesweep.jit import compiled

from .coding import sparse_code
from .descent import Stop, is_stationary
from .objective import Objective, Point


def learn_online(
    objective: Objective,
    point: Point,
    tolerance: float,
    max_epochs: int,
    batch_size: int,
    rng: np.random.Generator,
) -> tuple[Point, Stop, int]:
    """Pass over shuffled signals until ‖grad F‖_F ≤ tolerance·F, which is tested after each pass.

    Each mini-batch adds to A = Σaaᵀ and B = Σxaᵀ, and every atom then minimises the surrogate
    ½tr(DᵀDA) − tr(DᵀB) in turn. Codes from before the previous pass are forgotten, as in that
    paper's section on fixed data sets.
    """
    X, (m, p) = objective.X, point.D.shape
    atoms, previous = point.D.T.copy(), np.zeros((p, p + m))
    epochs = 0
    while not is_stationary(point, tolerance):
        if epochs == max_epochs:
            return point, "iteration limit", epochs
        order, current = rng.permutation(X.shape[1]), np.zeros((p, p + m))
        for start in range(0, len(order), batch_size):
            batch = X[:, order[start : start + batch_size]]
            codes = sparse_code(atoms.T, batch, objective.lam, sparse=True)
            current += codes @ np.hstack([codes.T.toarray(), batch.T])
            _update_atoms(atoms, previous + current)
        point, previous, epochs = objective(atoms.T.copy()), current, epochs + 1
    return point, "converged", epochs


@compiled
def _update_atoms(atoms: Floats, moments: Floats) -> None:
    """One sweep of block coordinate descent on unit rows; `moments` is A beside Bᵀ."""
    p, m = atoms.shape
    for j in range(p):
        u = moments[j, p:]
        for other in range(p):
            if other != j and moments[j, other] != 0:
                for i in range(m):
                    u[i] -= moments[j, other] * atoms[other, i]
        squares = 0.0
        for i in range(m):
            squares += u[i] * u[i]
        if squares > 0:
            for i in range(m):
                atoms[j, i] = u[i] / np.sqrt(squares)
