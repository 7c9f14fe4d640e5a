"""What the recovery experiments share: their parameters and their random instances.

A trial's Φ depends on the ensemble, m and n alone, and its signed permutation on n alone. So all
k, losses and noises of one trial see the same draws, in each of these experiments.
"""

import json
import math
from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from sparsesweep import Draws, models
from sparsesweep.core.arrays import Floats, Indices

SOLVER_DETAILS = ("answered_by", "gap")  # these depend on the neighbouring cells' warm starts
SYMBOLS = {"inv_alpha": "1/α", "tau_ratio": "τ/‖w‖", "max_excess": "$s_e$"}

Matrix = Annotated[
    models.Ensemble | Floats, Field(description="an ensemble, or a file that holds Φ")
]
Rows = Annotated[int, Field(ge=1, description="rows of Φ; a file gives its own")]
Columns = Annotated[int, Field(ge=1, description="columns of Φ; a file gives its own")]
Correlation = Annotated[
    float, Field(gt=-1, lt=1, description="of neighbouring columns, if matrix is 'correlated'")
]
Sparsity = Annotated[int, Field(ge=0, description="non-zero entries of x⁰")]
Alpha = Annotated[float, Field(ge=1, description="the loss is the ℓα norm; 1 to inf")]
InverseAlpha = Annotated[float, Field(ge=0, le=1, description="1/α, in place of alpha")]


def matrix_shape(
    matrix: str | Floats, m: int | None, n: int | None, *, fewer_rows: bool = False
) -> tuple[int, int]:
    """Return (m, n), which a file supplies and an ensemble needs.

    With `fewer_rows`, m may differ from the file's, as each trial then picks m of its rows.
    """
    if isinstance(matrix, str):
        if m is None or n is None:
            raise ValueError(f"a {matrix} matrix needs the parameter {'n' if n is None else 'm'}")
        return m, n
    rows, columns = matrix.shape
    if n not in (None, columns) or (m not in (None, rows) and not fewer_rows):
        given = f"n = {n}" if n not in (None, columns) else f"m = {m}"
        raise ValueError(
            f"the given matrix has m = {rows} rows and n = {columns} columns, but the workflow "
            f"says {given}; correct it or leave it out"
        )
    return rows if m is None else m, columns


def check_instance(
    matrix: str | Floats, m: int | None, n: int | None, k: int, *, fewer_rows: bool = False
) -> str | None:
    """Say why there is no such instance, or return None if there is."""
    m, n = matrix_shape(matrix, m, n, fewer_rows=fewer_rows)
    if k > n:
        return "k exceeds n"
    if isinstance(matrix, str):
        return models.why_impossible(matrix, m, n)
    return (
        None if 1 <= m <= len(matrix) else f"m must lie between 1 and the {len(matrix)} rows given"
    )


def check(matrix: str | Floats, m: int | None, n: int | None, k: int) -> str | None:
    """`check_instance` as a hook, which may name parameters only."""
    return check_instance(matrix, m, n, k)


def memory(matrix: str | Floats, m: int | None, n: int | None) -> int:
    """The bytes that one trial needs: copies of Φ, and m×m factors."""
    m, n = matrix_shape(matrix, m, n)
    return 96 * m * n + 32 * m * m


def loss(alpha: float | None, inv_alpha: float | None) -> float:
    """α, from whichever of the two parameters was given."""
    return alpha or (1 / inv_alpha if inv_alpha else math.inf)


def alphas(alpha: list[float] | None, inv_alpha: list[float] | None) -> list[float]:
    """`loss` for a batch of cells."""
    return alpha or [loss(None, inverse) for inverse in inv_alpha or []]


def draw_instance(
    draws: Draws, matrix: str | Floats, m: int | None, n: int | None, correlation: float = 0.5
) -> tuple[Floats, Indices, Floats]:
    """Return the trial's Φ, and the order and signs from which `sparse_signal` makes each x⁰."""
    m, n = matrix_shape(matrix, m, n, fewer_rows=True)
    if isinstance(matrix, str):
        Phi = models.draw_matrix(draws.rng("Phi", matrix, m, n), matrix, m, n, correlation)
    elif m == len(matrix):
        Phi = matrix
    else:
        Phi = matrix[np.sort(draws.rng("rows", len(matrix)).permutation(len(matrix))[:m])]
    return Phi, *models.signed_permutation(draws.rng("x0", n), n)


def with_columns(data: xr.Dataset) -> xr.Dataset:
    """Add the coordinate n where the workflow left it to its matrix files."""
    n = data.coords.get("n", xr.DataArray(math.nan))
    if n.notnull().all() or "matrix" not in data.coords or "input_shapes" not in data.attrs:
        return data
    shapes = json.loads(data.attrs["input_shapes"])
    columns = [shapes.get(label, (0, 0))[1] for label in data.matrix.values.ravel()]
    of_files = xr.DataArray(np.reshape(columns, data.matrix.shape), dims=data.matrix.dims)
    return data.assign_coords(n=n.fillna(of_files).astype(int).variable)
