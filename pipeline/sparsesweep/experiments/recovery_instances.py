"""What the recovery experiments share: their parameters and their random instances.

    Phi = draw_phi(draws, matrix, m, n, correlation, degree, taps)
    R = make_regulariser(regulariser, group_size, weights)
    x0 = draw_x0(draws, Phi, regulariser, group_size, signal, decay)(k)
    w = draw_w(draws, Phi @ x0, noise, noise_level, snr, impulses)

A trial's Φ depends on the ensemble, m and n alone, and its supports on n and the group size. So all
k, losses and noises of one trial see the same draws, in each of these experiments. `group_size`
shapes x⁰ whatever the regulariser is, and k always counts those groups.
"""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field
from scipy.sparse import csr_array

import sparsesweep as ss
from sparsesweep import Draws, models
from sparsesweep.core.arrays import Floats, Numbers
from sparsesweep.core.operators import Array, MatrixLike

# These depend on the neighbouring cells' warm starts.
SOLVER_DETAILS: tuple[str, ...] = ("answered_by", "gap")
SYMBOLS: dict[str, str] = {
    "inv_alpha": "1/α",
    "tau_ratio": "τ/‖w‖",
    "max_excess": "$s_e$",
    "snr": "SNR (dB)",
}
# A structured or sparse Φ with more entries is solved sooner through its products.
MAX_DENSE_ENTRIES, MAX_COMPLEX_DENSE_ENTRIES = 2**22, 2**16
_BYTES_PER_COLUMN = 4096  # of a solve that uses only products
MAX_SNR = 180  # dB; answers are proved to 1e-9, so a smaller error is rounding

MatrixOrName = Any  # an ensemble's name, an array, or a sparse matrix

_FINITE = Field(allow_inf_nan=False)
Matrix = Annotated[
    models.Ensemble | Numbers | csr_array, Field(description="an ensemble, or a file that holds Φ")
]
Rows = Annotated[int, Field(ge=1, description="rows of Φ; a file gives its own")]
Columns = Annotated[int, Field(ge=1, description="columns of Φ; a file gives its own")]
Correlation = Annotated[
    float, Field(gt=-1, lt=1, description="of neighbouring columns, if matrix is 'correlated'")
]
Degree = Annotated[int, Field(ge=1, description="ones in a column, if matrix is 'sparse-binary'")]
Taps = Annotated[int, Field(ge=1, description="length of the filter of 'convolution'; else n")]
Regulariser = Annotated[
    Literal["l1", "nonnegative", "group"], Field(description="what is minimised")
]
GroupSize = Annotated[int, Field(ge=1, description="x⁰ is non-zero on groups of so many entries")]
Weights = Annotated[Floats, Field(description="a file with a weight for each entry, or group")]
Signal = Annotated[
    Literal["signs", "gaussian", "positive", "random-phase", "compressible"],
    Field(description="the values of x⁰; by default they suit the matrix and the regulariser"),
]
Decay = Annotated[
    float, _FINITE, Field(gt=0, description="a compressible x⁰ falls as (k/j)^decay for j > k")
]
Sparsity = Annotated[int, Field(ge=0, description="non-zero entries of x⁰, or groups")]
Level = Annotated[float, _FINITE, Field(ge=0, description="the size of an entry of w")]
SNR = Annotated[float, Field(ge=-MAX_SNR, description="‖Φx⁰‖₂/‖w‖₂ in dB, in place of noise_level")]
Impulses = Annotated[float, Field(gt=0, le=1, description="share of entries with impulsive noise")]
Alpha = Annotated[float, Field(ge=1, description="the loss is the ℓα norm; 1 to inf")]
InverseAlpha = Annotated[float, Field(ge=0, le=1, description="1/α, in place of alpha")]


def draw_phi(
    draws: Draws,
    matrix: MatrixOrName,
    m: int | None,
    n: int | None,
    correlation: float = 0.5,
    degree: int = 8,
    taps: int | None = None,
) -> MatrixLike:
    """The trial's Φ: an array, unless it is large and structured or sparse."""
    m, n = matrix_shape(matrix, m, n, fewer_rows=True)
    if not isinstance(matrix, str):
        if m < (rows := matrix.shape[0]):
            matrix = matrix[np.sort(draws.rng("rows", rows).permutation(rows)[:m])]
        return dense(matrix) if is_dense(matrix, m, n) else matrix
    rng = draws.rng("Phi", matrix, m, n)
    if is_dense(matrix, m, n):
        return models.draw_matrix(rng, matrix, m, n, correlation, degree=degree, taps=taps)
    return models.draw_operator(rng, matrix, m, n, degree=degree, taps=taps)


def make_regulariser(
    regulariser: str, group_size: int | None = None, weights: Floats | None = None
) -> ss.L1 | ss.GroupL1:
    if regulariser != "group":
        return ss.L1(weights, nonnegative=regulariser == "nonnegative")
    if group_size is None:
        raise ValueError("the regulariser 'group' needs the parameter group_size")
    return ss.GroupL1(group_size, weights)


def draw_x0(
    draws: Draws,
    Phi: MatrixLike,
    regulariser: str = "l1",
    group_size: int | None = None,
    signal: str | None = None,
    decay: float = 2.0,
) -> models.NestedSignals:
    """The trial's x⁰, as a function of k."""
    n, values = Phi.shape[1], signal_values(Phi, regulariser, signal)
    tail = decay if signal == "compressible" else None
    return models.draw_signals(draws.rng("x0", n), n, values, group_size or 1, tail)


def draw_w(
    draws: Draws,
    clean: Array,
    noise: str,
    level: float | None,
    snr: float | None = None,
    impulses: float = 0.05,
) -> Array:
    """The noise on `clean` = Φx⁰. One draw, scaled, serves all of a trial's levels or SNRs."""
    rng = draws.rng("w", noise, len(clean))
    if snr is None:
        return models.draw_noise(rng, noise, level or 0.0, clean, impulses)
    return models.draw_noise_at_snr(rng, noise, snr, clean, impulses)


def result_snr(x: Array, x0: Array) -> float | None:
    """‖x⁰‖₂/‖x − x⁰‖₂ in dB, at most `MAX_SNR`; None if x⁰ = 0."""
    size, error = float(np.linalg.norm(x0)), float(np.linalg.norm(x - x0))
    return -20 * math.log10(max(error / size, 10 ** (-MAX_SNR / 20))) if size else None


def signal_values(matrix: MatrixOrName, regulariser: str, signal: str | None) -> Any:
    """The `models.Values` of x⁰. Unless `signal` says otherwise, a complex Φ makes them complex."""
    if signal not in (None, "compressible"):
        return "complex-gaussian" if signal == "gaussian" and is_complex(matrix) else signal
    if regulariser == "nonnegative":
        return "positive"
    return "random-phase" if is_complex(matrix) else "signs"


def is_complex(matrix: MatrixOrName) -> bool:
    if isinstance(matrix, str):
        return matrix in models.COMPLEX_ENSEMBLES
    return bool(matrix.dtype.kind == "c")


def is_dense(matrix: MatrixOrName, m: int, n: int) -> bool:
    """Whether `draw_phi` gives an array."""
    is_small = m * n <= (MAX_COMPLEX_DENSE_ENTRIES if is_complex(matrix) else MAX_DENSE_ENTRIES)
    if isinstance(matrix, str):
        return is_small or matrix not in models.STRUCTURED_ENSEMBLES
    return is_small or isinstance(matrix, np.ndarray)


def dense(Phi: MatrixLike) -> Array:
    return Phi if isinstance(Phi, np.ndarray) else np.ascontiguousarray(Phi.toarray())


def by_loss(Phi: MatrixLike) -> Callable[[float], MatrixLike]:
    """Φ as the solver for each α takes it: products suffice only for α = 2."""
    written_out = functools.cache(lambda: dense(Phi))
    return lambda alpha: Phi if alpha == 2 else written_out()


def matrix_shape(
    matrix: MatrixOrName, m: int | None, n: int | None, *, fewer_rows: bool = False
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


def check_phi(
    matrix: MatrixOrName, m: int, n: int, degree: int = 8, taps: int | None = None
) -> str | None:
    """Say why there is no such Φ, or return None if there is."""
    if isinstance(matrix, str):
        return models.why_impossible(matrix, m, n, degree=degree, taps=taps)
    rows = matrix.shape[0]
    return None if 1 <= m <= rows else f"m must lie between 1 and the {rows} rows given"


def check_x0(
    n: int,
    k: int,
    regulariser: str = "l1",
    group_size: int | None = None,
    weights: Floats | None = None,
    signal: str | None = None,
) -> str | None:
    """Say why there is no such x⁰, or return None. A regulariser that does not fit is refused."""
    size = group_size or 1
    if n % size:
        return "group_size does not divide n"
    if regulariser == "group" or weights is not None:
        make_regulariser(regulariser, group_size, weights).grouping(n)
    if regulariser == "nonnegative" and signal in ("signs", "gaussian", "random-phase"):
        return f"the regulariser 'nonnegative' needs a positive signal, not {signal!r}"
    return None if k * size <= n else "k exceeds n" if size == 1 else "k exceeds n/group_size"


def check(
    matrix: MatrixOrName,
    m: int | None,
    n: int | None,
    degree: int,
    taps: int | None,
    k: int,
    regulariser: str = "l1",
    group_size: int | None = None,
    weights: Floats | None = None,
    signal: str | None = None,
) -> str | None:
    """Both checks, as a hook."""
    m, n = matrix_shape(matrix, m, n)
    no_signal = check_x0(n, k, regulariser, group_size, weights, signal)
    return no_signal or check_phi(matrix, m, n, degree, taps)


def check_sparse(signal: str | None) -> str | None:
    return "a compressible signal has no support to recover" if signal == "compressible" else None


def memory(matrix: MatrixOrName, m: int | None, n: int | None) -> int:
    """The bytes that one trial needs, if it takes Φ as `draw_phi` gives it."""
    m, n = matrix_shape(matrix, m, n, fewer_rows=True)
    if is_dense(matrix, m, n):
        return dense_memory(matrix, m, n)
    return _BYTES_PER_COLUMN * max(m, n) + 96 * getattr(matrix, "nnz", 0)


def dense_memory(matrix: MatrixOrName, m: int | None, n: int | None) -> int:
    """The bytes that one trial needs for copies of Φ, and m×m factors."""
    m, n = matrix_shape(matrix, m, n, fewer_rows=True)
    return (96 * m * n + 32 * m * m) * (2 if is_complex(matrix) else 1)


def memory_by_loss(
    matrix: MatrixOrName, m: int | None, n: int | None, alpha: float | None, inv_alpha: float | None
) -> int:
    return (memory if loss(alpha, inv_alpha) == 2 else dense_memory)(matrix, m, n)


def loss(alpha: float | None, inv_alpha: float | None) -> float:
    """α, from whichever of the two parameters was given."""
    return alpha or (1 / inv_alpha if inv_alpha else math.inf)


def alphas(alpha: list[float] | None, inv_alpha: list[float] | None) -> list[float]:
    """`loss` for a batch of cells."""
    return alpha or [loss(None, inverse) for inverse in inv_alpha or []]


def with_columns(data: xr.Dataset) -> xr.Dataset:
    """Add the coordinate n where the workflow left it to its matrix files."""
    n = data.coords.get("n", xr.DataArray(math.nan))
    if n.notnull().all() or "matrix" not in data.coords or "input_shapes" not in data.attrs:
        return data
    shapes = json.loads(data.attrs["input_shapes"])
    columns = [shapes.get(label, (0, 0))[1] for label in data.matrix.values.ravel()]
    of_files = xr.DataArray(np.reshape(columns, data.matrix.shape), dims=data.matrix.dims)
    return data.assign_coords(n=n.fillna(of_files).astype(int).variable)
