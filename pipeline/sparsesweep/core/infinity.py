"""The ways in which people write infinity."""

import math
from typing import Any


def with_infinity(value: Any) -> Any:
    """Read "inf", "infinity" and "∞", in a list too. Anything else stays as it is."""
    if isinstance(value, list | tuple):
        return [with_infinity(item) for item in value]
    word = value.strip().lstrip("+").lower() if isinstance(value, str) else None
    return math.inf if word in ("inf", "infinity", "∞") else value
