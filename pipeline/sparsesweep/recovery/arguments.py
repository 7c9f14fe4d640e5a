"""Argument checks that the public recovery functions share."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, matrix, one_of, vector

Solver = Literal["fast", "cvxpy"]


def checked_solver(solver: Solver) -> Solver:
    one_of(solver, "solver", get_args(Solver))
    return solver


def checked_instance(Phi: ArrayLike, x0: ArrayLike) -> tuple[Floats, Floats]:
    Phi = matrix(Phi, "Phi")
    return Phi, vector(x0, "x0", Phi.shape[1], "column of Phi")
