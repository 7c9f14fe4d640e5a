"""Random measurement matrices."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np
import scipy.sparse

from sparsesweep.core.arrays import Floats, count
from sparsesweep.core.operators import Array
from sparsesweep.models import transforms

DenseEnsemble = Literal["gaussian", "rademacher", "unit-norm", "correlated", "complex-gaussian"]
StructuredEnsemble = Literal[
    "partial-dct",
    "partial-hadamard",
    "partial-fourier",
    "convolution",
    "dirac-dct",
    "sparse-binary",
]
Ensemble = Literal[DenseEnsemble, StructuredEnsemble]
ENSEMBLES: tuple[str, ...] = get_args(Ensemble)
STRUCTURED_ENSEMBLES: tuple[str, ...] = get_args(StructuredEnsemble)
COMPLEX_ENSEMBLES = ("complex-gaussian", "partial-fourier")


def why_impossible(
    ensemble: str, m: int, n: int, *, degree: int = 8, taps: int | None = None
) -> str | None:
    """Say why the ensemble has no m×n member, or return None if it has."""
    if m < 1 or n < 1:
        return "the matrix has no rows or no columns"
    if (ensemble.startswith("partial-") or ensemble == "convolution") and m > n:
        return f"{ensemble} needs m ≤ n"
    if ensemble == "partial-hadamard" and n & (n - 1):
        return "partial-hadamard needs n to be a power of 2"
    if ensemble == "convolution" and taps is not None and count(taps, "taps") > n:
        return "convolution needs taps ≤ n"
    if ensemble == "dirac-dct" and not m <= n <= 2 * m:
        return "dirac-dct needs m ≤ n ≤ 2m"
    if ensemble == "sparse-binary" and count(degree, "degree") > m:
        return "sparse-binary needs degree ≤ m"
    return None


def draw_matrix(
    rng: np.random.Generator,
    ensemble: str,
    m: int,
    n: int,
    correlation: float = 0.5,
    *,
    degree: int = 8,
    taps: int | None = None,
) -> Array:
    """Draw a dense m×n matrix.

    - gaussian: independent N(0, 1) entries.
    - rademacher: independent ±1 entries.
    - unit-norm: Gaussian columns scaled to length 1.
    - correlated: N(0, 1) entries, with correlation `correlation`^|i − j| between columns i and j.
    - complex-gaussian: independent entries whose two parts are independent N(0, ½).
    - any ensemble of `draw_operator`: the same draw, written out.

    >>> ss.models.draw_matrix(np.random.default_rng(0), "partial-dct", 3, 8).shape
    (3, 8)
    """
    if ensemble in STRUCTURED_ENSEMBLES:
        operator = draw_operator(rng, ensemble, m, n, degree=degree, taps=taps)
        return np.ascontiguousarray(operator.toarray())
    _require_possible(ensemble, m, n)
    match ensemble:
        case "gaussian":
            return rng.standard_normal((m, n))
        case "rademacher":
            return rng.choice([-1.0, 1.0], (m, n))
        case "unit-norm":
            Phi = rng.standard_normal((m, n))
            return np.asarray(Phi / np.linalg.norm(Phi, axis=0))
        case "correlated":
            return _correlated(rng, m, n, correlation)
        case "complex-gaussian":
            return complex_normal(rng, m * n).reshape(m, n)
    raise ValueError(f"unknown ensemble {ensemble!r}; choose from {', '.join(ENSEMBLES)}")


def draw_operator(
    rng: np.random.Generator,
    ensemble: str,
    m: int,
    n: int,
    *,
    degree: int = 8,
    taps: int | None = None,
) -> Any:
    """Draw an m×n matrix without writing it out. Its `toarray()` is what `draw_matrix` draws.

    These are SciPy `LinearOperator`s, whose products take O(n log n) operations:

    - partial-dct: m random `rows` of the orthonormal DCT-II matrix.
    - partial-hadamard: m random `rows` of Sylvester's ±1 matrix.
    - partial-fourier: m random `rows` of the unitary DFT matrix.
    - convolution: m random `rows` of a circular convolution, whose `kernel` starts with `taps`
      independent N(0, 1) entries (by default all n).
    - dirac-dct: the identity, beside the first n − m vectors of the DCT-II basis. It is not random.

    sparse-binary is a SciPy `csc_array`, with `degree` ones at random in each column.

    >>> Phi = ss.models.draw_operator(np.random.default_rng(0), "partial-fourier", 2**14, 2**16)
    >>> (Phi @ np.ones(2**16)).shape
    (16384,)
    """
    _require_possible(ensemble, m, n, degree=degree, taps=taps)
    match ensemble:
        case "partial-dct":
            return transforms.PartialDCT(rng.permutation(n)[:m], n)
        case "partial-hadamard":
            return transforms.PartialHadamard(rng.permutation(n)[:m], n)
        case "partial-fourier":
            return transforms.PartialFourier(rng.permutation(n)[:m], n)
        case "convolution":
            rows, kernel = rng.permutation(n)[:m], rng.standard_normal(n)
            kernel[int(taps or n) :] = 0
            return transforms.PartialConvolution(rows, kernel)
        case "dirac-dct":
            return transforms.DiracDCT(m, n)
        case "sparse-binary":
            return _sparse_binary(rng, m, n, int(degree))
    choices = ", ".join(STRUCTURED_ENSEMBLES)
    raise ValueError(f"{ensemble!r} has no fast product; use draw_matrix, or choose from {choices}")


def complex_normal(rng: np.random.Generator, size: int) -> Array:
    """Independent entries with a uniform phase and E|z|² = 1."""
    return rng.normal(0, np.sqrt(0.5), 2 * size).view(complex)


def random_phases(rng: np.random.Generator, size: int) -> Array:
    """Independent entries, uniform on the unit circle."""
    return np.exp(2j * np.pi * rng.random(size))


def _require_possible(ensemble: str, m: int, n: int, **options: Any) -> None:
    if reason := why_impossible(ensemble, m, n, **options):
        raise ValueError(f"{reason} (m = {m}, n = {n})")


def _correlated(rng: np.random.Generator, m: int, n: int, correlation: float) -> Floats:
    if not -1 < correlation < 1:
        raise ValueError(f"correlation must lie strictly between -1 and 1, not {correlation}")
    columns = rng.standard_normal((n, m))
    for j in range(1, n):
        columns[j] = correlation * columns[j - 1] + np.sqrt(1 - correlation**2) * columns[j]
    return np.ascontiguousarray(columns.T)


def _sparse_binary(rng: np.random.Generator, m: int, n: int, degree: int) -> Any:
    """Floyd's sampling without replacement, for all columns at once."""
    rows = np.empty((degree, n), np.intp)
    for i, last in enumerate(range(m - degree, m)):
        drawn = rng.integers(last + 1, size=n)
        rows[i] = np.where((rows[:i] == drawn).any(axis=0), last, drawn)
    entries = np.ones(rows.size), np.sort(rows.T).ravel(), degree * np.arange(n + 1)
    return scipy.sparse.csc_array(entries, (m, n))
