"""What a cell holds: a status and named outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum


class Status(IntEnum):
    PENDING = 0
    DONE = 1
    ERROR = 2
    NOT_APPLICABLE = 3
    NOT_NEEDED = 4  # its point has reached the workflow's precision without it


@dataclass(frozen=True)
class Output:
    """One named output, stored as float64 with NaN where it has no value.

    `categories` lists the strings that a categorical output takes; each is stored as its position.
    `shape` maps the dimensions of an array output to their sizes; smaller arrays are NaN-padded.
    """

    description: str = ""
    categories: tuple[str, ...] = ()
    shape: Mapping[str, int] = field(default_factory=dict)
    ordered: bool = True  # False where the categories are listed as workers happened to meet them


def merge_outputs(old: Mapping[str, Output], new: Mapping[str, Output]) -> dict[str, Output]:
    """Return outputs with room for the values of both. Stored codes keep their meaning."""
    merged = dict(old)
    for name, output in new.items():
        first = merged.get(name, output)
        if list(first.shape) != list(output.shape):
            raise ValueError(
                f"output {name!r} has {len(first.shape)} dimensions in some cells "
                f"and {len(output.shape)} in others"
            )
        merged[name] = replace(
            first,
            categories=tuple(dict.fromkeys((*first.categories, *output.categories))),
            shape={dim: max(size, output.shape[dim]) for dim, size in first.shape.items()},
        )
    return merged


def as_text(value: object) -> str:
    """Text that any file can hold. The bytes of a file name that are not UTF-8 are escaped."""
    return str(value).encode(errors="backslashreplace").decode()
