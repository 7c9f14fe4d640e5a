"""Sizes given as the ratios δ = m/n and ρ = k/m, as in a phase transition."""

import math
from typing import Annotated

from pydantic import Field

from sparsesweep.experiments import recovery_instances as instances

LABELS = {
    "delta": "undersampling $δ = m/n$",
    "rho": "sparsity $ρ$ = non-zeros/$m$",
    "m": "measurements $m$",
}

Delta = Annotated[float, Field(gt=0, allow_inf_nan=False, description="m/n, in place of m")]
Rho = Annotated[
    float,
    Field(ge=0, allow_inf_nan=False, description="non-zeros/m, in place of k"),
]


def nearest(value: float) -> int:
    """Round halves up, whichever way the product's last bit fell."""
    return math.floor(round(value, 9) + 0.5)


def shape(
    matrix: instances.MatrixOrName, m: int | None, n: int | None, delta: float | None
) -> tuple[int, int]:
    if m is not None and delta is not None:
        raise ValueError("give either m or delta, not both")
    if delta is not None:
        m = nearest(delta * instances.matrix_shape(matrix, 1, n, fewer_rows=True)[1])
    return instances.matrix_shape(matrix, m, n, fewer_rows=True)


def sparsity(m: int, k: int | None, rho: float | None, group_size: int | None = None) -> int:
    """k counts groups, and ρ entries."""
    return (k or 0) if rho is None else nearest(rho * m / (group_size or 1))
