"""A table as a LaTeX tabular that needs no package."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from sweepstore.output import as_text

MAX_ROWS, MAX_COLUMNS = 500, 30


def require_printable(rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS:
        raise ValueError(
            f"a LaTeX table has at most {MAX_ROWS} rows and {MAX_COLUMNS} columns, but this has "
            f"{rows:,} and {columns:,}; export a part, chosen with .sel(), or use .csv"
        )


def tabular(table: pd.DataFrame, fixed: Mapping[str, Any]) -> str:
    """What is `fixed` for all rows goes into a comment."""
    alignment = "".join("r" if dtype.kind in "iuf" else "l" for dtype in table.dtypes)
    lines = [
        *(f"% {_one_line(name)} = {_one_line(value)}" for name, value in fixed.items()),
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\hline",
        _row(table.columns),
        r"\hline",
        *map(_row, table.itertuples(index=False, name=None)),
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _row(values: Iterable[Any]) -> str:
    row = " & ".join(map(_cell, values))
    # The \\ of the row above would take either character as its own option.
    return "{}" * row.startswith(("[", "*")) + row + r" \\"


def _cell(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, int | float):
        escaped: str = unicode_to_latex(_one_line(value), unknown_char_warning=False)
        return escaped.replace("|", r"\textbar{}")
    if math.isnan(value):
        return "--"
    digits, _, power = (str(value) if isinstance(value, int) else f"{value:.4g}").partition("e")
    number = rf"{digits} \times 10^{{{int(power)}}}" if power else digits.replace("inf", r"\infty")
    return f"${number}$"


def _one_line(value: Any) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in as_text(value)).split())
