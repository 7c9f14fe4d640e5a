"""Find the matrix in a text table. A line or column is dropped only if it cannot be data."""

import csv
import re
from contextlib import suppress
from itertools import takewhile

import numpy as np

from sparsesweep.core.operators import Array

_FAILED = r"#([A-Z/0]+[!?]|N/A)"  # a spreadsheet's #DIV/0! and its like
_MISSING = rf"{_FAILED}|\W*(?i:nan?|n/a|null|none|missing|inf(inity)?)\W*$"
_DATE, _BOOLEAN = r"\d{4}-\d\d-\d\d", r"\W*(?i:true|false)$"
_NO_DIGITS = rf"{_BOOLEAN}|[+-][ij]$"  # numbers all the same
# A cell is a number (readable or not), a word, or neither: a value that is missing.
_is_number = re.compile(rf"{_NO_DIGITS}|(?!{_DATE})\W*\d").match
_is_word = re.compile(rf"{_DATE}|(?!{_MISSING}|{_NO_DIGITS})\W*[^\W\d]").match
_NO_ROW = re.compile(rf'(?!""$)[\s,;|"]*$|\s*(%|```|(?!{_FAILED})#)|(?=\W*$).*(---|===)')
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_PART = r"\d+(,\d+)?([eE][+-]?\d+)?"
_DECIMAL_COMMA = re.compile(rf"[+-]?({_PART}|({_PART}[+-])?({_PART})?[ij])")
# The gaps in MATLAB's and Julia's 1 + 2i, and in NumPy's padded (  1+  2j).
_GAP = re.compile(r"(?<=[\d.]) *([+-]) +(?=-?[\d.][\d.,eE+-]*[ij])|(\() +")
_UNITS = ({"i"}, {"j"})  # a spreadsheet writes √−1 so
_RESPELLED = str.maketrans(",di_", ".ej?")
_COUNTS = (["0", "1", "2"], ["1", "2", "3"])
_LONG_RUN = 6  # so many evenly rising whole numbers are no accident


def parse_table(text: str) -> Array:
    """Return the numbers of a table separated by commas, semicolons, tabs, bars or spaces."""
    lines = text.replace("−", "-").split("\n")
    places = [place for place, line in enumerate(lines, start=1) if not _NO_ROW.match(line)]
    if not places:
        raise ValueError("it holds no numbers")
    lines = [lines[place - 1] for place in places]
    lines = [_GAP.sub(r"\1\2", line) if _may_be_complex(line) else line for line in lines]
    separator = _separator(lines)
    quoted_labels = re.fullmatch(r'"\d+"[^"]+', lines[-1])
    lines = [_with_tabs(line, separator) for line in lines]
    start = _first_row(lines)
    header = _cells(lines[start - 1].rstrip()) if start else []
    places, rows = places[start:], [line.rstrip() for line in lines[start:]]
    while all(row.startswith("\t") for row in rows) and not (len(header) > 1 and header[0]):
        header, rows = header[1:], [row[1:] for row in rows]  # an empty margin

    top, side = _cells(rows[0]), _side(rows)
    worded = "\t" in rows[-1] and any(map(_is_word, side)) and not any(map(_is_number, side))
    counted = separator != " " and len(header) > 1 and side[:3] in _COUNTS and _rises_evenly(side)
    if len(header) == len(top) - 1 > 0 and (quoted_labels or counted):
        header = ["", *header]  # R writes no cell above its row names
    elif len(header) < len(top) > 1 and ((worded and not top[0]) or _are_numbered(top, side)):
        header, places, rows = ["", *top[1:]], places[1:], rows[1:]
    if rows[-1].count("\t") < len(header) - 1 <= lines[-1].count("\t"):
        raise ValueError(f"column {header[-1]!r} has no value on line {places[-1]}")
    if worded and re.fullmatch(r"(?i)(grand )?totals?|sum|mean|average", side[-1]):
        raise ValueError(f"line {places[-1]} ({side[-1]}) could be a summary; remove or rename it")
    if worded or (len(header) == len(top) > 1 and not header[0]):
        header, rows = header[1:], [row.partition("\t")[2] for row in rows]
    values = _values(rows, places)
    if len(rows) > 1:
        _refuse_doubtful_labels(header, _cells(rows[0]), _side(rows), values, places[0])
    # A lone i is doubtful where it was dropped, or where it stands as the only imaginary value.
    imaginary = int(np.count_nonzero(values.imag)) if np.iscomplexobj(values) else 0
    edges = header * bool(imaginary or header[1:]), side * worded, top[:1] * (imaginary == 1)
    if any(set(edge) in _UNITS for edge in edges):
        raise ValueError("a lone i or j could be a name or a value; remove it, or write 1i if data")
    return values


def _may_be_complex(line: str) -> bool:
    return "i" in line or "j" in line


def _separator(lines: list[str]) -> str:
    column = list(takewhile(_DECIMAL_COMMA.fullmatch, map(str.strip, reversed(lines))))
    above = lines[-len(column) - 1] if len(column) < len(lines) else ""
    if column and not _is_number(above) and not re.search(r"[,;|\t]", above):
        if all("," in value for value in column):
            doubt = f"{column[0]!r:.40} could be one number with a decimal comma, or two columns"
            raise ValueError(f"{doubt}; write decimal points, or add a header such as a,b")
        return " "
    line = max(lines[:-4:-1], key=lambda line: len(re.findall(r"\d[\d.eE+-]*", line)))  # no footer
    line = re.sub(r'"[^"]*"|(?<=,)\t', "0", line).strip()
    if " " in line and all(map(_DECIMAL_COMMA.fullmatch, filter(None, line.split(" ")))):
        return " "
    return next((mark for mark in ";|\t," if mark in line), " ")


def _with_tabs(line: str, separator: str) -> str:
    line = line if separator == "\t" else line.replace("\t", " ").strip(" ")
    if '"' in line:
        return "\t".join(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
    if separator == " ":
        return "\t".join(filter(None, line.split(" ")))
    return line.replace(separator, "\t")


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.split("\t")]


def _side(rows: list[str]) -> list[str]:
    return [row.partition("\t")[0].strip() for row in rows]


def _first_row(lines: list[str]) -> int:
    """Skip lines of words, and titles such as "Run 7" that do not fit the table's columns."""
    last = _cells(lines[-1].strip())
    margin = len(lines[-1]) - len(lines[-1].lstrip("\t"))
    for i, cells in enumerate(map(_cells, lines)):
        words, numbers = (len(list(filter(kind, cells))) for kind in (_is_word, _is_number))
        fits = lines[i].strip().count("\t") < max(len(last), 2) <= len(cells) or _is_word(last[0])
        if words and (not numbers or (words >= numbers and _is_word(cells[0]) and not fits)):
            continue
        # Right above a labelled row, `a,,` may be a row too, with all its values missing.
        above = _cells(lines[i - 1])[margin + 1 :] if i and any(cells[: margin + 1]) else []
        return i - 1 if above and _is_word(last[0]) and not any(map(_is_word, above)) else i
    raise ValueError("it holds no row of numbers")


def _rises_evenly(cells: list[str]) -> bool:
    steps = set(np.diff(list(map(float, cells)))) if all(map(str.isdecimal, cells)) else {0}
    return len(steps) <= 1 and all(step > 0 for step in steps)


def _are_numbered(top: list[str], side: list[str]) -> bool:
    """Whether both edges hold labels that are numbers, as pandas writes by default."""
    counted = side[1:2] in (["0"], ["1"]) and _rises_evenly(side[1:])
    indexed = len(side) > 1 and (counted or top[:4] == ["", "0", "1", "2"])
    return indexed and bool(not top[0] or _is_word(top[0])) and _rises_evenly(top[1:])


def _refuse_doubtful_labels(
    header: list[str], top: list[str], side: list[str], values: Array, place: int
) -> None:
    def stands_out(edge: list[str], unlike_the_rest: bool | np.bool_) -> bool:
        striking = len(edge) >= _LONG_RUN or edge[:2] == ["0", "1"] or unlike_the_rest
        return len(edge) > 2 and bool(striking) and _rises_evenly(edge)

    fractions = values != values.round()
    # A lone 0 may head a pandas Series, unless other zeros are written the same way.
    from_pandas = top == ["0", "1"] or (top == ["0"] and "0" not in side[1:])
    if len(header) != len(top) and (from_pandas or stands_out(top, fractions[1:].mean() > 0.5)):
        doubt = f"line {place} ({' '.join(top):.20}) could be column numbers or data"
        raise ValueError(f"{doubt}; put # before it, or write its {top[0]} as {top[0]}.0 if data")
    if len(top) > 1 and stands_out(side, fractions.any() or len(header) == len(top) - 1):
        doubt = f"the column {' '.join(side[:3])} ... could be row numbers or data"
        raise ValueError(f"{doubt}; remove it, or write {side[0]}.0 on line {place} if data")


def _values(rows: list[str], places: list[int]) -> Array:
    commas = (cell for row in rows if "," in row for cell in _cells(row) if "," in cell)
    if first := next(commas, None):
        thousands = _THOUSANDS.fullmatch(first) and all(map(_THOUSANDS.fullmatch, commas))
        if thousands or any("." in row for row in rows):
            doubt = f"the comma in {first!r:.40} could mark decimals, thousands or columns"
            raise ValueError(f"{doubt}; write plain numbers with decimal points, and one separator")
    kind = complex if any(map(_may_be_complex, rows)) else float
    with suppress(ValueError):
        plain = (row.replace(",", ".").replace("i", "j") or "nan" for row in rows)
        values = np.loadtxt(plain, kind, delimiter="\t", comments=None, ndmin=2)
        if np.isfinite(values).all():
            return values
    # Go cell by cell, to read rarer spellings and to name the first cell that is wrong.
    width, hint = rows[0].count("\t") + 1, f"; if line {places[0]} is a heading, put # before it"
    values = np.empty((len(rows), width), kind)
    for i, (place, cells) in enumerate(zip(places, map(_cells, rows), strict=True)):
        if len(cells) != width:
            cause = f"line {place} has {len(cells)} values, but line {places[0]} has {width}"
            raise ValueError(cause + (hint if i == 1 else ""))
        values[i] = [_number_or_nan(cell) for cell in cells]
        for j in np.flatnonzero(~np.isfinite(values[i])):
            found = f"{cells[j]!r:.40}" if cells[j] else "empty"
            cause = f"value {j + 1} on line {place} is {found}, not a finite number"
            if any(map(_is_word, _cells(rows[-1])[j : j + 1])) and i < len(rows) - 1:
                raise ValueError(f"{cause}; only the first column may hold text")
            raise ValueError(cause + (hint if i == 0 else ""))
    return values


def _number_or_nan(cell: str) -> complex:
    spelling = {"true": "1", "false": "0"}.get(cell.lower(), cell.lower())
    # Fortran writes 1.0D+00 and Julia 2im, and Python alone reads 1_0.
    spelling = spelling.replace("im", "i").replace("+-", "-").translate(_RESPELLED)
    with suppress(ValueError):
        return complex(spelling) if _may_be_complex(cell) else float(spelling)
    return np.nan
