"""A complex output is stored as two real ones, so blocks and checksums need not know of it.

The imaginary part is NaN in a cell whose value is real.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_PREFIX = "_imag_"  # no output of a user's starts with an underscore
_MISSING = complex(np.nan, np.nan)


def imaginary_name(output: str) -> str:
    return _PREFIX + output


def is_imaginary(name: str) -> bool:
    return name.startswith(_PREFIX)


def split(values: NDArray[np.complex128]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A value with NaN in one part has it in both, lest it come back as a real number."""
    whole = np.where(np.isnan(values), _MISSING, values)
    return whole.real.copy(), whole.imag.copy()


def join(real: ArrayLike, imaginary: ArrayLike) -> NDArray[np.complex128]:
    """What is missing is NaN in both parts, so that a mean of either leaves it out."""
    whole = np.array(real, np.complex128)
    whole.imag = np.where(np.isnan(imaginary), 0.0, imaginary)  # 1j * inf would spoil the real part
    whole[np.isnan(whole)] = _MISSING
    return whole


def joined(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored values by name, with each imaginary part taken into its output."""
    return {
        name: value if (part := stored.get(imaginary_name(name))) is None else join(value, part)[()]
        for name, value in stored.items()
        if not is_imaginary(name)
    }
