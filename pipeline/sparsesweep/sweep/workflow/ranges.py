"""Ranges in workflow files, such as `{ start = 10, stop = 600, step = 10 }`."""

import math
import numbers
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from sparsesweep.core.errors import unknown

MAX_AXIS_LENGTH = 10**6
KEYS = ("start", "stop", "step", "num", "log")


def check_length(length: float) -> None:
    if not 1 <= length <= MAX_AXIS_LENGTH:
        limit = f"a dimension takes from 1 to {MAX_AXIS_LENGTH:,}"
        raise ValueError(f"it has {max(length, 0):,} values; {limit}")


def expand_range(given: Mapping[str, Any], integers: bool) -> list[float]:
    """The values of a range, `stop` included. Logarithmic ranges of `integers` are rounded."""
    for key, value in given.items():
        if key not in KEYS:
            raise unknown("range key", key, KEYS)
        number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if key != "log" and not (number and math.isfinite(value)):
            raise ValueError(f"{key} must be a finite number, not {value!r}")
    if not {"start", "stop"} <= set(given) or ("step" in given) == ("num" in given):
        raise ValueError("a range needs start, stop, and either step or num")
    if not isinstance(log := given.get("log", False), bool):
        raise ValueError(f"log must be true or false, not {log!r}")
    # Exact decimal arithmetic: a range passes through 0.3, not through 0.30000000000000004.
    start, stop = Fraction(str(given["start"])), Fraction(str(given["stop"]))
    if "step" in given:
        if log:
            raise ValueError("a logarithmic range takes num, not step")
        step = Fraction(str(given["step"]))
        if step == 0 or (stop - start) / step < 0:
            raise ValueError(f"a step of {given['step']} never leads from start to stop")
        count = math.floor((stop - start) / step + Fraction(1, 10**9)) + 1
    else:
        if (count := int(given["num"])) != given["num"]:
            raise ValueError(f"num must be a whole number, not {given['num']}")
        step = (stop - start) / max(count - 1, 1)
    check_length(count)
    if not log:
        unit = start.denominator * step.denominator
        first, stride = int(start * unit), int(step * unit)
        return [(first + i * stride) / unit for i in range(count)]
    if start * stop <= 0:
        raise ValueError("a logarithmic range cannot reach or cross zero")
    values = np.geomspace(float(start), float(stop), count)
    return [round(value) if integers else float(f"{value:.12g}") for value in values]
