"""Why a call gave no answer."""

import difflib
from collections.abc import Iterable


class UnprovedError(RuntimeError, ArithmeticError):
    """No solver could prove its answer. This says nothing about whether recovery succeeds."""


class InfeasibleError(ValueError):
    """No x fits the data to within τ."""


class NotRegularError(ValueError):
    """The instance does not meet the conditions of the closed form."""


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """An error that suggests the nearest known name."""
    names = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    choices = ", ".join(names.values()) or "none"
    return ValueError(f"Unknown {kind} {name!r}.{hint} The choices are: {choices}.")
