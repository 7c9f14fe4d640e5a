"""The look that all figures share: colours, fonts and labels."""

import unicodedata
from contextlib import suppress
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from sparsesweep.analysis.axes import CASE, values_of
from sweepstore.output import as_text

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
    "text.usetex": False,
}


def plain(text: object) -> str:
    """Text that Matplotlib shows as it is, and does not parse as a formula."""
    return as_text(text).replace("$", r"\$")


def symbol(values: xr.DataArray) -> str:
    """A parameter's or an output's label: its experiment's symbol, a Greek letter, or its name."""
    name = plain(values.name or "")
    with suppress(KeyError):
        name = unicodedata.lookup(f"greek small letter {name}") if name.islower() else name
    return str(values.attrs.get("symbol", name.replace("_", " ")))


def value_text(value: Any) -> str:
    """A parameter's value, as a figure shows it."""
    return f"{value:.4g}".replace("inf", "∞") if isinstance(value, float) else plain(value)


def setting(value: xr.DataArray) -> str:
    """For example "α = ∞"."""
    text = value_text(*values_of(value))
    if value.name == CASE and "=" in text:
        return text.replace("=", " = ")
    return f"{symbol(value)} = {text}"


def colour_scale(highest: float) -> ScalarMappable:
    """The colours of ordered curves, from 0 to `highest`."""
    return ScalarMappable(Normalize(0, highest), "viridis")


def line_colours(count: int) -> list[Any]:
    """Distinct colours for a few lines, and an ordered scale for many."""
    if count < len(COLOURS):
        return list(COLOURS[:count])
    return list(mpl.colormaps["viridis"](np.linspace(0, 0.92, count)))
