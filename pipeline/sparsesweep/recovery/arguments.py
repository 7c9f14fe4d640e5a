"""Argument checks that the public recovery functions share."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from sparsesweep.arrays import Floats, matrix, vector

Solver = Literal["fast", "cvxpy"]


def checked_solver(solver: Solver) -> Solver:
    if solver not in get_args(Solver):
        raise ValueError(f"solver must be 'fast' or 'cvxpy', not {solver!r}")
    return solver


def checked_instance(Phi: ArrayLike, x0: ArrayLike) -> tuple[Floats, Floats]:
    Phi = matrix(Phi, "Phi")
    return Phi, vector(x0, "x0", Phi.shape[1], "column of Phi")
