"""Checks that public functions apply to their arguments before any work."""

import math
import numbers
import sys
from decimal import Decimal
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Numbers = NDArray[np.float64 | np.complex128]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

MAX_ENTRIES = 2**31
_REAL_TYPES = (numbers.Real, np.bool_, Decimal)


def is_sparse_type(kind: object) -> bool:
    """SciPy is slow to import, and whoever has one of its types has imported it."""
    sparse = sys.modules.get("scipy.sparse")
    bases = (sparse.sparray, sparse.spmatrix) if sparse else ()
    return isinstance(kind, type) and issubclass(kind, bases)


def real_array(value: ArrayLike, name: str) -> Floats:
    """Return `value` as a finite, dense float64 array. It may share memory with `value`."""
    return cast(Floats, numeric_array(value, name, allow_complex=False))


def numeric_array(value: ArrayLike, name: str, allow_complex: bool, finite: bool = True) -> Numbers:
    """Like `real_array`, but complex values, if they are allowed, become complex128."""
    given: Any = value
    entries = math.prod(getattr(given, "shape", ()))
    if entries > MAX_ENTRIES:
        raise ValueError(f"{name} has {entries:,} entries; the limit is {MAX_ENTRIES:,}")
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    if array.dtype.kind == "O":
        array = _from_objects(array, name, allow_complex)
    if array.dtype.kind == "c" and not allow_complex:
        raise ValueError(f"{name} is complex; only real values are supported")
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}")
    if np.ma.is_masked(given):
        raise ValueError(f"{name} has masked entries")
    floats: Numbers = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
    if finite:
        check_finite(floats, name)
    return floats


def check_finite(array: Numbers, name: str) -> None:
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or inf")


def _from_objects(array: NDArray[np.object_], name: str, allow_complex: bool) -> Numbers:
    """A DataFrame with boolean and float columns, or nullable ones, arrives as Python objects."""
    others = {kind for kind in set(map(type, array.flat)) if not issubclass(kind, _REAL_TYPES)}
    if allow_complex and others and all(issubclass(kind, numbers.Complex) for kind in others):
        return array.astype(np.complex128)
    if others:  # astype would read the text "1.5", and turn None into NaN
        found = next(entry for entry in array.flat if type(entry) in others)
        raise ValueError(f"{name} must hold real numbers, but it holds {found!r:.40}")
    try:
        return array.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64") from None


def matrix(value: ArrayLike, name: str) -> Floats:
    """Return `value` as a non-empty two-dimensional float64 array."""
    array = real_array(value, name)
    check_matrix_shape(array.shape, name)
    return array


def check_matrix_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"{name} must be a non-empty matrix, but its shape is {shape}")


def vector(value: ArrayLike, name: str, length: int, one_per: str) -> Floats:
    """Return `value`, which may be a row or a column, as a flat array of `length` entries."""
    array = real_array(value, name)
    if array.shape not in ((length,), (length, 1), (1, length)):
        raise ValueError(
            f"{name} must have {length} entries, one per {one_per}, but its shape is {array.shape}"
        )
    return array.ravel()


def vector_or_columns(value: ArrayLike, name: str, length: int, one_per: str) -> Numbers:
    """Return one row or column as a flat array, and several columns as they are."""
    array = numeric_array(value, name, allow_complex=True)
    if array.shape in ((length,), (length, 1), (1, length)):
        return array.ravel()
    if array.ndim != 2 or len(array) != length or not array.size:
        columns = "; for joint sparsity, signals go in columns" * (array.ndim == 2)
        hint = f"; pass {name}.ravel()" if array.size == length else columns
        raise ValueError(
            f"{name} must have {length} entries, one per {one_per}, but its shape is "
            f"{array.shape}{hint}"
        )
    return array


def nonnegative(value: float, name: str) -> float:
    """Return `value` as a finite float that is at least 0."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number that is at least 0, not {value!r}")
    return float(value)


def positive(value: float, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")
    return float(value)


def count(value: float, name: str, least: int = 1, most: float = math.inf) -> int:
    number = float(value) if isinstance(value, numbers.Real) else math.nan
    if not (number.is_integer() and least <= number <= most):
        limits = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def one_of(value: str, name: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
