"""Argument checks that the public recovery functions share."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from sparsesweep.core.arrays import numeric_array, one_of
from sparsesweep.core.operators import Array, LinearMap, MatrixLike, linear_map

Solver = Literal["fast", "cvxpy"]


def checked_solver(solver: Solver) -> Solver:
    one_of(solver, "solver", get_args(Solver))
    return solver


def checked_instance(Phi: MatrixLike, x0: ArrayLike) -> tuple[LinearMap, Array]:
    Phi = linear_map(Phi, "Phi")
    return Phi, _vector_or_columns(x0, "x0", Phi.shape[1], "column")


def checked_measurements(Phi: MatrixLike, y: ArrayLike) -> tuple[LinearMap, Array]:
    Phi = linear_map(Phi, "Phi")
    return Phi, _vector_or_columns(y, "y", Phi.shape[0], "row")


def _vector_or_columns(value: ArrayLike, name: str, length: int, one_per: str) -> Array:
    """Return one row or column as a flat array, and several columns as they are."""
    array = numeric_array(value, name, allow_complex=True)
    if array.shape in ((length,), (length, 1), (1, length)):
        return array.ravel()
    if array.ndim != 2 or len(array) != length or not array.size:
        raise ValueError(
            f"{name} must have {length} entries, one per {one_per} of Phi, but its shape is "
            f"{array.shape}" + "; for joint sparsity, signals go in columns" * (array.ndim == 2)
        )
    return array
