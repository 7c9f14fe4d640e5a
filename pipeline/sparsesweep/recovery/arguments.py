"""Argument checks that the public recovery functions share."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from sparsesweep.core.arrays import one_of, vector_or_columns
from sparsesweep.core.operators import Array, LinearMap, MatrixLike, linear_map

Solver = Literal["fast", "cvxpy"]


def checked_solver(solver: Solver) -> Solver:
    one_of(solver, "solver", get_args(Solver))
    return solver


def checked_instance(Phi: MatrixLike, x0: ArrayLike) -> tuple[LinearMap, Array]:
    Phi = linear_map(Phi, "Phi")
    return Phi, vector_or_columns(x0, "x0", Phi.shape[1], "column of Phi")


def checked_measurements(Phi: MatrixLike, y: ArrayLike) -> tuple[LinearMap, Array]:
    Phi = linear_map(Phi, "Phi")
    return Phi, vector_or_columns(y, "y", Phi.shape[0], "row of Phi")
