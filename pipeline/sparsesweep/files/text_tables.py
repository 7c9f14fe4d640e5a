"""Find the matrix in a text table, among its titles, headers and row labels."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from sparsesweep.core.arrays import Floats

# A cell that was meant as a value, readable or not. It is never dropped as a label.
_FAILED_CELL = r"#([A-Z/0]+[!?]|N/A)"  # a spreadsheet's #DIV/0! and its like
_VALUE = re.compile(rf"{_FAILED_CELL}|\W*(\d|(?i:nan?|n/a|null|none|inf|true|false)\W*$)")
_COMMENT = re.compile(rf"\s*(%|```|(?!{_FAILED_CELL})#)")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+)?([eE][+-]?\d+)?")


def parse_table(text: str) -> Floats:
    """Return the numbers of a table separated by commas, semicolons, tabs, bars or spaces."""
    lines = [
        (number, line)
        for number, line in enumerate(text.replace("−", "-").split("\n"), start=1)
        if re.search(r'[^\s,;|"]|^""$', line) and not _COMMENT.match(line)
    ]
    if not lines:
        raise ValueError("it holds no numbers")
    separator = None if _is_decimal_column(lines) else _separator(lines[-1][1])
    rows = [(number, _cells(line, separator)) for number, line in lines]
    width = sum(map(bool, rows[-1][1]))
    start = next((i for i, (_, cells) in enumerate(rows) if not _is_heading(cells, width)), None)
    if start is None:
        raise ValueError(f"it holds no row of numbers; line {lines[-1][0]} is {lines[-1][1]!r:.60}")
    header = rows[start - 1][1] if start else []
    if separator and len(rows[-1][1]) < len(header) == lines[-1][1].count(separator) + 1:
        raise ValueError(f"column {header[-1]!r} has no value on line {lines[-1][0]}")
    numbers, table = zip(*rows[start:], strict=True)
    body = _without_labels(header, table, numbers)
    numbers = numbers[len(numbers) - len(body) :]
    if any("," in "".join(row) for row in body):
        body = _with_decimal_points(body)
    return np.array(list(_values(body, numbers)))


def _is_decimal_column(lines: Sequence[tuple[int, str]]) -> bool:
    """Whether the data are one column with decimal commas, such as 0,5 above 2 above -1,25."""
    values = list(takewhile(_DECIMAL_COMMA.fullmatch, (line.strip() for _, line in lines[::-1])))
    above = lines[-len(values) - 1][1] if len(values) < len(lines) else ""
    if not values or _separator(above) or _VALUE.match(above):
        return False
    if all("," in value for value in values):
        raise ValueError(
            f"{values[0]!r:.40} on line {lines[-1][0]} could be one number with a decimal comma, "
            "or two columns; write decimal points, or add a header such as a,b for two columns"
        )
    return True


def _separator(line: str) -> str | None:
    """The separator of a line of data, or None for spaces."""
    words = line.split()
    if len(words) > 1 and "\t" not in line and all(map(_DECIMAL_COMMA.fullmatch, words)):
        return None
    unquoted = re.sub(r'"[^"]*"|(?<=,)\t', "x", line).strip()
    return next((mark for mark in ";|\t," if mark in unquoted), None)


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None:
        line = " ".join(line.split())
    try:
        read = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"a line does not split like the last one: {error}") from None
    cells = [cell.strip() for cell in read]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_heading(cells: list[str], width: int) -> bool:
    """Whether a row above the data is a header (words only) or a title (short, words first)."""
    filled = [cell for cell in cells if cell]
    if not filled or (width == 1 and len(filled) == 2 and _VALUE.match(filled[1])):
        return False
    if not any(map(_VALUE.match, filled)):
        return True
    starts_with_word = not _VALUE.match(filled[0]) or re.search(r"[^\W\d]{4}", filled[0])
    return bool(starts_with_word) and (len(filled) != width or not _VALUE.match(filled[-1]))


def _counts(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    return any(list(cells) == [str(i + start) for i in range(len(cells))] for start in starts)


def _without_labels(
    header: list[str], table: Sequence[list[str]], numbers: Sequence[int]
) -> list[list[str]]:
    """Drop empty margins, row labels, and column numbers such as pandas writes."""
    margin = min(next((i for i, cell in enumerate(row) if cell), 0) for row in table)
    if any(header[:margin]) and len(header) == len(table[0]):
        raise ValueError(f"column {header[0]!r} has no values")
    header, rows = header[margin:], [row[margin:] or [""] for row in table]
    first_column = [row[0] for row in rows]
    corner_is_word = not _VALUE.match(first_column[0])
    labelled = len(rows[0]) > 1 and not any(map(_VALUE.match, first_column))
    numbered = not header and len(rows) > 1 and len(rows[0]) > 1 and _counts(rows[0][1:])
    if (
        numbered
        and corner_is_word
        and ((labelled and not first_column[0]) or _counts(first_column[1:]))
    ):
        return [row[1:] for row in rows[1:]]
    if numbered and labelled:
        raise ValueError(
            f"line {numbers[0]} could be column numbers or data; "
            "empty its first cell if it is a header, or add a header if it is data"
        )
    unnamed = len(header) == len(rows[0]) > 1 and not header[0]
    if labelled or unnamed or (len(header) == len(rows[0]) - 1 > 1 and _counts(first_column)):
        return [row[1:] for row in rows]
    if (
        len(header) == len(rows[0]) > 1
        and _counts(first_column)
        and _stands_out(first_column, rows)
    ):
        raise ValueError(
            f"column {header[0]!r} could be row numbers or data; "
            f"remove it, or write {first_column[0]}.0 on line {numbers[0]} if it is data"
        )
    if len(rows) > 1 and _counts(rows[0], starts=[0]) and _stands_out(rows[0], rows):
        raise ValueError(
            f"line {numbers[0]} (0, 1, 2, ...) could be column numbers or data; "
            "remove it, or write its 0 as 0.0 if it is data"
        )
    return rows


def _stands_out(count: Sequence[str], rows: Sequence[list[str]]) -> bool:
    """Whether a run of consecutive integers is unlikely to be part of the matrix."""
    integers = all(cell.lstrip("-").isdigit() for row in rows for cell in row)
    return len(count) > (5 if integers else 2)


def _with_decimal_points(rows: list[list[str]]) -> list[list[str]]:
    cells = [cell for row in rows for cell in row]
    with_comma = [cell for cell in cells if "," in cell]
    if any("." in cell for cell in cells) or all(map(_THOUSANDS.fullmatch, with_comma)):
        raise ValueError(
            f"the comma in {with_comma[0]!r:.40} could mark decimals, thousands or columns; "
            "write decimal points, no thousands separators, and one kind of column separator"
        )
    return [[cell.replace(",", ".") for cell in row] for row in rows]


def _values(rows: list[list[str]], numbers: Sequence[int]) -> Iterator[Floats]:
    for number, row in zip(numbers, rows, strict=True):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"line {number} has {len(row)} values, but line {numbers[0]} has {len(rows[0])}"
            )
        try:
            values = np.array(row, dtype=np.float64)
        except ValueError:
            values = np.array([_number_or_nan(cell) for cell in row])
        if not np.isfinite(values).all():
            column = int(np.isfinite(values).argmin())
            found = f"{row[column]!r:.40}" if row[column] else "empty"
            raise ValueError(
                f"value {column + 1} on line {number} is {found}, not a finite real number"
            )
        yield values


def _number_or_nan(cell: str) -> float:
    try:
        return float(re.sub(r"(?<=[\d.])[dD](?=[+-]\d)", "e", cell))  # Fortran writes 1.0D+00
    except ValueError:
        return np.nan
