"""The cost F_X as a function on the oblique manifold."""

from dataclasses import dataclass

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary.lasso.batches import Coder, as_rows, batch_slices, map_batches
from sparsesweep.dictionary.lasso.signal_loops import Codes, Summary


@dataclass(frozen=True)
class Point:
    D: Floats
    costs: Floats  # f_x(D) of each signal
    cost: float
    gradient: Floats  # Riemannian
    gradient_norm: float
    curvature: Floats  # H = mean of aaᵀ + λ·diag|a|; the Hessian is about V ↦ V·H


def inner(A: Floats, B: Floats) -> float:
    # Unlike BLAS, einsum adds in the same order on any number of threads.
    return float(np.einsum("ij,ij", A, B))


def tangent(D: Floats, V: Floats) -> Floats:
    """Remove from each column of V its component along that atom."""
    projected: Floats = V - D * np.einsum("ij,ij->j", D, V)
    return projected


def retract(V: Floats) -> Floats:
    unit: Floats = V / np.sqrt(np.einsum("ij,ij->j", V, V))
    return unit


class Objective:
    """F_X and its gradient. Each evaluation starts from the sparse codes of the one before."""

    def __init__(self, X: Floats, lam: float) -> None:
        self.X, self.lam = X, lam
        self.batches = [as_rows(X[:, batch]) for batch in batch_slices(X.shape[1])]
        self.codes: list[Codes | None] = [None] * len(self.batches)
        self.n_atoms = 0

    def __call__(self, D: Floats) -> Point:
        coder, (m, n) = Coder(D, self.lam), self.X.shape
        if D.shape[1] != self.n_atoms:
            self.n_atoms, self.codes = D.shape[1], [None] * len(self.batches)

        def visit(i: int) -> Summary:
            self.codes[i] = codes = coder.code(self.batches[i], self.codes[i])
            return coder.summarise(self.batches[i], codes)

        summaries = map_batches(visit, range(len(self.batches)))
        first_costs, descent, curvature = next(summaries)
        parts = [first_costs]
        for summary in summaries:
            parts.append(summary.costs)
            descent += summary.descent
            curvature += summary.curvature
        costs, gradient = np.concatenate(parts), tangent(D, descent[:, :m].T / -n)
        norm = inner(gradient, gradient) ** 0.5
        return Point(D, costs, float(costs.sum() / n), gradient, norm, curvature / n)
