"""Argument checks that the public recovery functions share."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix, one_of, vector

Solver = Literal["fast", "cvxpy"]


def checked_solver(solver: Solver) -> Solver:
    one_of(solver, "solver", get_args(Solver))
    return solver


def checked_matrix(Phi: ArrayLike) -> Floats:
    """One memory layout, so that each kernel is compiled once."""
    return np.require(matrix(Phi, "Phi"), requirements=["C", "W"])


def checked_instance(Phi: ArrayLike, x0: ArrayLike) -> tuple[Floats, Floats]:
    Phi = checked_matrix(Phi)
    return Phi, vector(x0, "x0", Phi.shape[1], "column of Phi")
