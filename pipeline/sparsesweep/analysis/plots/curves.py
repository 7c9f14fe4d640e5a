"""Measured curves, with their intervals."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from sparsesweep.analysis.axes import in_order, is_categorical, is_numeric
from sparsesweep.analysis.complex_values import require_real
from sparsesweep.analysis.plots.labels import (
    add_caption,
    described_table,
    digits_needed,
    entry,
    names_itself,
    symbol,
    tick_labels,
)
from sparsesweep.analysis.plots.layout import axes_or_new, slices, tried
from sparsesweep.analysis.plots.legends import add_legend, measured
from sparsesweep.analysis.plots.scales import place, require_dims
from sparsesweep.analysis.plots.style import curve_looks, styled

_MOST_MARKERS = 25  # on one curve
_MOST_BANDS = 3  # more would hide one another, so they become bars
_BAND_OPACITY = 0.18  # of all the bands together
_BAR_SPREAD = 0.07  # inches, about a marker's width, over which the bars at one x stand apart
_CATEGORY_SPREAD = 0.5  # of the points at one category, as a share of the distance to the next


def plot_curves(
    values: xr.DataArray,
    x: Hashable,
    *,
    lower: xr.DataArray | None = None,
    upper: xr.DataArray | None = None,
    ax: Axes | None = None,
    legend: bool = True,
    **line: Any,
) -> Axes:
    """Draw `values` against `x`, one curve for each value of its other dimension, if it has one.

    Curves differ by colour, marker and dash. `lower` and `upper` give outlined bands, or bars if
    there are more than three curves. Where `x` is a category, points stand side by side, unjoined.
    Other keywords go to `Axes.plot`.

    >>> ss.analysis.plot_curves(results.identifiable.mean("trial"), "k").get_ylabel()
    'identifiable'
    """
    for shown in (values, lower, upper):
        require_real(shown)
    ax = axes_or_new(ax)
    data = xr.Dataset({"_y": values})
    if lower is not None and upper is not None:
        data = data.assign(_lower=lower, _upper=upper)
    data = data.squeeze([dim for dim in data.dims if dim != x and data.sizes[dim] == 1])
    require_dims(data["_y"], [x], most=2)
    data, panel = in_order(data, x), measured(ax)
    places, joined = place(ax, "x", data[x]), not is_categorical(data[x])
    panel.ticks = [] if is_numeric(data[x]) else tick_labels(data[x])
    panel.tick_digits = digits_needed(data[x])
    curves = [curve for _, curve in slices(data, [x])]
    for number, (curve, look) in enumerate(zip(curves, _looks(ax, data, x), strict=True)):
        # A merged store has points that only other curves were run at.
        drawn_at = curve.notnull().to_dataarray("_part").any("_part").values
        at, curve = places[drawn_at], curve.isel({x: drawn_at})
        if number:
            look["fillstyle"] = "none"  # so that curves which coincide all show
        off_centre = (number + 0.5) / len(curves) - 0.5
        if not joined:
            at = at + _CATEGORY_SPREAD * off_centre
            look["linestyle"] = "none"
        elif len(at) > _MOST_MARKERS:
            step = math.ceil(2 * len(at) / _MOST_MARKERS)
            look["markevery"] = (number % step, step)
        (drawn,) = ax.plot(at, curve["_y"], **look | normalize_kwargs(line, Line2D))
        panel.colours.append((str(drawn.get_label()).strip(), drawn.get_color()))
        if "_lower" not in curve:
            continue
        panel.has_intervals = True
        if joined and len(at) > 1 and len(curves) <= _MOST_BANDS:
            _draw_band(ax, at, curve, drawn.get_color(), _BAND_OPACITY / len(curves))
        else:
            _draw_bars(ax, at, curve, drawn.get_color(), _BAR_SPREAD * off_centre if joined else 0)
    if not joined:
        ax.set_xlim(-0.5, len(places) - 0.5)
    ax.set_ylabel(symbol(values))
    if legend:
        add_legend(ax)
    return ax


def _looks(ax: Axes, data: xr.Dataset, x: Hashable) -> list[dict[str, Any]]:
    """The keywords of each curve. The panel takes note of the parameter that tells them apart."""
    panel, size = measured(ax), {"markersize": styled("lines.markersize")}
    others = [dim for dim in data.dims if dim != x]
    if not others:
        # A lone curve continues the cycle: that of the axes for its colour, and ours for the rest.
        look = curve_looks(len(panel.colours) + 1)[-1]
        return [size | {key: value for key, value in look.items() if key != "color"}]
    values = data[others[0]]
    panel.parameter, panel.title = others[0], "" if names_itself(values) else symbol(values)
    panel.digits = digits_needed(values)
    entries = [entry(value, panel.digits) for value in values]
    looks = curve_looks(values.size, ordered=not is_categorical(values))
    # A legend would skip a label that is empty or starts with an underscore.
    labels = [" " * (text[:1] in "_") + text for text in entries]
    return [size | look | {"label": label} for look, label in zip(looks, labels, strict=True)]


def _draw_band(ax: Axes, at: Any, curve: xr.Dataset, colour: Any, opacity: float) -> None:
    ends = curve["_lower"].values, curve["_upper"].values
    fill, outline = to_rgba(colour, opacity), to_rgba(colour, 0.55)
    ax.fill_between(at, *ends, facecolor=fill, edgecolor=outline, linewidth=0.5)


def _draw_bars(ax: Axes, at: Any, curve: xr.Dataset, colour: Any, inches_aside: float) -> None:
    ends = curve["_lower"].values, curve["_upper"].values
    bars = ax.vlines(at, *ends, color=colour, alpha=0.6, linewidth=0.8)
    bars.set_transform(ax.transData + ScaledTranslation(inches_aside, 0, ax.figure.dpi_scale_trans))


def require_probabilities(table: object) -> None:
    """Raise ValueError unless `table` is a result of `success_probability`."""
    if not isinstance(table, xr.Dataset) or not {"probability", "trials"} <= set(table):
        raise ValueError("expected the whole dataset that success_probability returns")


def plot_probability(
    probabilities: xr.Dataset, x: Hashable, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw a result of `success_probability` against `x`, with its intervals.

    Other keywords go to `plot_curves`. A new figure gets a caption that says what success means.

    >>> len(ss.analysis.plot_probability(ss.success_probability(results), "k").lines)
    2
    """
    require_probabilities(probabilities)
    lower, upper = (probabilities[end].where(tried(probabilities)) for end in ("lower", "upper"))
    ax = ax or _captioned_axes(probabilities)
    plot_curves(probabilities["probability"], x, lower=lower, upper=upper, ax=ax, **options)
    ax.set(ylim=(-0.03, 1.03), ylabel="probability of success")
    return ax


def plot_mean(means: xr.Dataset, x: Hashable, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw a result of `mean_output` against `x`, with its intervals.

    Other keywords go to `plot_curves`.

    >>> ss.analysis.plot_mean(ss.mean_output(results, "identifiable"), "k").get_ylabel()
    'mean identifiable'
    """
    if not isinstance(means, xr.Dataset) or not {"mean", "lower", "upper"} <= set(means):
        raise ValueError("expected the whole dataset that mean_output returns")
    ax = ax or _captioned_axes(means)
    plot_curves(means["mean"], x, lower=means["lower"], upper=means["upper"], ax=ax, **options)
    ax.set_ylabel(mean_label(means))
    return ax


def mean_label(means: xr.Dataset) -> str:
    output = xr.DataArray(np.nan, name=means.attrs.get("output", ""), attrs=means.attrs)
    return f"mean {symbol(output)}"


def _captioned_axes(table: xr.Dataset) -> Axes:
    ax = axes_or_new(None)
    if isinstance(ax.figure, Figure):
        add_caption(ax.figure, described_table(table, has_intervals=True))
    return ax
