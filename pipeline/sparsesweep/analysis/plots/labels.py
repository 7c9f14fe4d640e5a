"""The text in a figure: symbols, values and the caption."""

from __future__ import annotations

import textwrap
import unicodedata
from contextlib import suppress
from typing import Any

import xarray as xr
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from sparsesweep.analysis.axes import CASE, values_of
from sparsesweep.analysis.plots.style import ink
from sweepstore.output import as_text

_POINTS_PER_INCH = 72
_LETTER_WIDTH, _LINE_HEIGHT = 0.56, 1.3  # in font sizes, on the generous side
_MOST_CAPTION_LINES = 5
_NAMES_OF_LAMBDA = ("lam", "lambda_", "lmbda")  # Python keeps its own


def plain(text: object) -> str:
    """Text that Matplotlib shows as it is, and does not parse as a formula."""
    return as_text(text).replace("$", r"\$")


def symbol(values: xr.DataArray) -> str:
    """A parameter's or an output's label: its experiment's symbol, a Greek letter, or its name.

    >>> ss.analysis.symbol(results.alpha)
    'α'
    """
    name = plain(values.name or "")
    name = "λ" if name in _NAMES_OF_LAMBDA else name
    with suppress(KeyError):
        name = unicodedata.lookup(f"greek small letter {name}") if name.islower() else name
    return str(values.attrs.get("symbol", name.replace("_", " ")))


def value_text(value: Any) -> str:
    """A parameter's value, as a figure shows it."""
    return f"{value:.4g}".replace("inf", "∞") if isinstance(value, float) else plain(value)


def names_itself(value: xr.DataArray) -> bool:
    """Whether this is a case such as "m=20, n=50"."""
    return value.name == CASE and "=" in str(value.values)


def entry(value: xr.DataArray) -> str:
    """One value of a parameter, as a legend shows it."""
    text = value_text(*values_of(value))
    return text.replace("=", " = ") if names_itself(value) else text


def setting(value: xr.DataArray) -> str:
    """For example "α = ∞"."""
    return entry(value) if names_itself(value) else f"{symbol(value)} = {entry(value)}"


def described_table(table: xr.Dataset, has_intervals: bool) -> str:
    """What a table of probabilities or means holds, and on how many trials it rests."""
    sentences = [str(table.attrs.get("meaning", ""))]
    if "probability" in table and table.attrs.get("success"):
        sentences = [f"Success: {table.attrs['success']}"]
    if {"probability", "mean"} & set(table) and "trials" in table and table["trials"].any():
        counts = table["trials"].values[table["trials"].values > 0]
        trials = " to ".join(f"{count:,.0f}" for count in sorted({counts.min(), counts.max()}))
        level = table.attrs.get("confidence") if has_intervals else None
        intervals = f", {100 * level:g}% intervals" if level else ""
        sentences.append(f"{trials} trial{'s' * (trials != '1')} a point{intervals}.")
        if "errors" in table and ((table["trials"] == 0) & (table["errors"] > 0)).any():
            sentences.append("Points with no decided trial are left blank.")
    return " ".join(filter(None, sentences))


def add_caption(figure: Figure, text: str) -> None:
    """Write plain `text` in small print along the foot of a figure, below any earlier caption.

    A figure with a constrained layout, as from `panels`, makes room for it.

    >>> figure, _ = ss.analysis.panels()
    >>> ss.analysis.add_caption(figure, "Runs started from the true dictionary.")
    """
    if not text:
        return
    caption = next((t for t in figure.texts if t.get_gid() == "caption"), None)
    caption = caption or figure.text(
        0.01, 0.01, "", gid="caption", size="small", color=ink(0.75), va="bottom"
    )
    width, height = figure.get_size_inches() * _POINTS_PER_INCH / float(caption.get_fontsize())
    lines = textwrap.wrap(
        f"{caption.get_text()} {as_text(text)}".strip(),
        max(int(width / _LETTER_WIDTH), 20),
        max_lines=_MOST_CAPTION_LINES,
        placeholder=" …",
    )
    caption.set(text="\n".join(lines), parse_math=False, usetex=False)
    if isinstance(layout := figure.get_layout_engine(), ConstrainedLayoutEngine):
        foot = min(0.01 + len(lines) * _LINE_HEIGHT / height, 0.5)
        layout.set(rect=(0, foot, 1, 1 - foot))
        for legend in figure.legends:  # those along the foot are placed by the figure's edge
            overlap = foot * figure.bbox.height - legend.get_window_extent().y0
            font_size = legend.prop.get_size_in_points() * figure.dpi / _POINTS_PER_INCH
            legend.borderaxespad += max(overlap, 0) / font_size
