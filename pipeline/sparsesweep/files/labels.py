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


def load_labels(path: str | os.PathLike[str], length: int) -> NDArray[Any]:
    """Read `length` labels: numbers as `load_vector` does, or words from a text file.

    Words stand on one line, or in the last column, which may have a header.
    """
    labels = np.array(_words(path))
    if not labels.size:
        numbers = real_array(load_vector(path), os.fspath(path))
        labels = numbers.astype(int) if (numbers == numbers.round()).all() else numbers
    elif len(labels) == length + 1 and labels[0] not in labels[1:]:
        labels = labels[1:]
    if len(labels) != length:
        raise ValueError(f"{path} must hold {length} labels, but it has {len(labels)}")
    if labels.dtype.kind == "U" and not all(labels):
        raise ValueError(f"label {list(labels).index('') + 1} in {path} is empty")
    return labels


def _words(path: str | os.PathLike[str]) -> list[str]:
    """The labels of a text file, unless they are all numbers."""
    file, _ = split_array_name(path)
    if file.suffix.lower() in (".npy", *ARCHIVES) or not file.is_file():
        return []
    lines = [line for line in read_text(file).splitlines() if re.match(r"[\s,;]*[^\s,;#%]", line)]
    marks = "\t;," if len(lines) > 1 else "\t;, "
    separator = next((mark for mark in marks if lines and mark in lines[-1]), "\t")
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    cells = [cell.strip() for cell in (rows[0] if len(rows) == 1 else [row[-1] for row in rows])]
    return [] if all(re.fullmatch(r"[+-]?\d[\d\s.,eE+-]*", cell) for cell in cells[1:]) else cells
