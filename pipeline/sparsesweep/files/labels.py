"""A list of labels, such as the group of each entry."""

from __future__ import annotations

import csv
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import real_array
from sparsesweep.files.matrices import ARCHIVES, load_vector, read_text, split_array_name

_is_filled = re.compile(r"[\s,;]*[^\s,;#%]").match  # neither empty nor a comment
_is_numeric = re.compile(r"[+-]?\d[\d\s.,eE+-]*").fullmatch
_is_missing = re.compile(r"(?i)#?n/?a|nan|<na>|null|\?").fullmatch


def load_labels(path: str | os.PathLike[str], length: int) -> NDArray[Any]:
    """Read `length` labels: numbers as `load_vector` does, or words from a text file.

    Words stand on one line, or in one column, which may have a header and pandas' row labels.
    """
    labels = np.array(_words(path, length))
    if not labels.size:
        numbers = real_array(load_vector(path), os.fspath(path))
        labels = numbers.astype(int) if (numbers == numbers.round()).all() else numbers
    elif len(labels) == length + 1 and labels[0] not in labels[1:]:
        labels = labels[1:]
    if len(labels) != length:
        raise ValueError(f"{path} must hold {length} labels, but it has {len(labels)}")
    return labels


def _words(path: str | os.PathLike[str], length: int) -> list[str]:
    """The labels of a text file, unless they are all numbers, below any titles."""
    file, _ = split_array_name(path)
    if file.suffix.lower() in (".npy", *ARCHIVES) or not file.is_file():
        return []
    lines = list(filter(_is_filled, read_text(file).splitlines()))
    marks = "\t;," if len(lines) > 1 else "\t;, "
    separator = next((mark for mark in marks if lines and mark in lines[0]), "\t")
    table = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    has_index = len(table) > 1 and not table[0][0]
    rows = [[cell.strip() for cell in row[has_index:] if cell.strip()] for row in table]
    cells = [cell for row in rows for cell in row]
    if all(map(_is_numeric, cells[1:][-length:])):
        return []
    if len(rows) > 1 and any(len(row) != 1 for row in rows):
        raise ValueError(f"{path} must hold one row or one column of labels, and nothing else")
    if missing := next(filter(_is_missing, cells), None):  # they would form one group
        raise ValueError(f"{path} has {missing!r} for a label; fill it in, or rename that group")
    if any("\N{REPLACEMENT CHARACTER}" in cell for cell in cells):  # labels could merge
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV (UTF-8)")
    return cells
