"""Why a call gave no answer."""

import difflib
from collections.abc import Iterable

_CLOSE = 0.75  # the share of letters that match, as with one slip in four letters
_SHORTEST_WORD = 3


class UnprovedError(RuntimeError, ArithmeticError):
    """No solver could prove its answer. This says nothing about whether recovery succeeds."""


class InfeasibleError(ValueError):
    """No x fits the data to within τ."""


class NotRegularError(ValueError):
    """The instance does not meet the conditions of the closed form."""


def unknown(kind: str, name: object, known: Iterable[str]) -> ValueError:
    """An error that suggests the nearest known name, if one is close."""
    options, typed = list(dict.fromkeys(known)), str(name).lower()
    close = [option for option in options if _is_close(typed, option.lower())]
    nearest = max(close, key=lambda option: _likeness(typed, option.lower()), default=None)
    hint = f" Did you mean {nearest!r}?" if nearest else ""
    choices = ", ".join(options) or "none"
    return ValueError(f"Unknown {kind} {name!r}.{hint} The choices are: {choices}.")


def _likeness(a: str, b: str) -> float:
    return difflib.SequenceMatcher(None, a, b).ratio()


def _is_close(a: str, b: str) -> bool:
    """In a short name one slip spoils the likeness, so the usual slips are looked for too."""
    short, long = sorted((a, b), key=len)
    is_word, extra = len(short) >= _SHORTEST_WORD, len(long) - len(short)
    swapped_or_doubled = set(a) == set(b) and extra <= 1
    one_wrong = is_word and not extra and sum(map(str.__ne__, a, b)) == 1
    abbreviated = is_word and long.startswith(short)
    return _likeness(a, b) >= _CLOSE or swapped_or_doubled or one_wrong or abbreviated
