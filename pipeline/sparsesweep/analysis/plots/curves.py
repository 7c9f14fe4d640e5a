"""The two kinds of plot that most figures are made of: curves and heat maps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sparsesweep.analysis.axes import in_order, is_numeric, values_of
from sparsesweep.analysis.complex_values import require_real
from sparsesweep.analysis.plots.layout import axes_or_new, fill_panels, slices, tried
from sparsesweep.analysis.plots.style import line_colours, symbol, value_text


def _is_logarithmic(values: Any) -> bool:
    if len(values) < 3 or values[0] <= 0 or values[-1] < 20 * values[0]:
        return False
    steps, ratios = np.diff(values), np.diff(np.log(values))
    return bool(ratios.std() / ratios.mean() < 0.5 * steps.std() / steps.mean())


def _place(ax: Axes, which: str, values: xr.DataArray) -> Any:
    """Label and scale one axis for a sorted coordinate, and return where its values lie."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text(symbol(values))
    if not is_numeric(values):
        labels = [value_text(value) for value in values_of(values)]
        crowded = which == "x" and len(labels) * max(map(len, labels)) > 30
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if crowded else {}
        axis.set_ticks(range(values.size), labels, **slant)
        return np.arange(values.size)
    if _is_logarithmic(values.values):
        ax.set(**{f"{which}scale": "log"})
    elif values.dtype.kind != "f":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return values.values


def _require_dims(values: xr.DataArray, allowed: Sequence[Hashable], most: int) -> None:
    if missing := [dim for dim in allowed if dim not in values.dims]:
        raise ValueError(f"{missing[0]!r} is not one of the dimensions {values.dims}")
    if values.ndim > most:
        raise ValueError(f"too many dimensions to draw, {values.dims}; pick values with .sel()")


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

    `lower` and `upper` give a shaded band. Other keywords go to `Axes.plot`.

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
    _require_dims(data["_y"], [x], most=2)
    data = in_order(data, x)
    places = _place(ax, "x", data[x])
    curves = list(slices(data, [x]))
    for (label, curve), colour in zip(curves, line_colours(len(curves)), strict=True):
        # A merged store has points that only other curves were run at.
        drawn_at = curve.notnull().to_dataarray("_part").any("_part").values
        at, curve = places[drawn_at], curve.isel({x: drawn_at})
        options: dict[str, Any] = {"marker": "o" if len(at) <= 25 else "", "label": label or None}
        options |= {"color": colour} if label else {}
        (drawn,) = ax.plot(at, curve["_y"], **options | line)
        band = [curve[end] for end in ("_lower", "_upper") if end in curve]
        if band and len(at) > 1:
            ax.fill_between(at, band[0], band[1], color=drawn.get_color(), alpha=0.15, lw=0)
        elif band:
            ax.vlines(at, band[0], band[1], color=drawn.get_color(), alpha=0.4)
    ax.set_ylabel(symbol(values))
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax


def require_probabilities(table: object) -> None:
    if not isinstance(table, xr.Dataset) or not {"probability", "trials"} <= set(table):
        raise ValueError("expected the whole dataset that success_probability returns")


def plot_probability(
    probabilities: xr.Dataset, x: Hashable, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw a result of `success_probability` against `x`, with its interval shaded.

    >>> len(ss.analysis.plot_probability(ss.success_probability(results), "k").lines)
    2
    """
    require_probabilities(probabilities)
    lower, upper = (probabilities[end].where(tried(probabilities)) for end in ("lower", "upper"))
    ax = plot_curves(probabilities["probability"], x, lower=lower, upper=upper, ax=ax, **options)
    ax.set(ylim=(-0.03, 1.03), ylabel="probability of success")
    return ax


def _edges(centres: Any, logarithmic: bool) -> Any:
    if logarithmic:
        return np.exp(_edges(np.log(centres), logarithmic=False))
    half_steps = np.diff(centres) / 2 if len(centres) > 1 else np.array([abs(centres[0]) / 20 or 1])
    return np.r_[
        centres[0] - half_steps[0], centres + np.r_[half_steps, half_steps[-1]][: len(centres)]
    ]


def plot_heat_map(
    values: xr.DataArray,
    x: Hashable,
    y: Hashable,
    *,
    ax: Axes | None = None,
    colorbar: bool = True,
    **mesh: Any,
) -> Axes:
    """Draw `values` over `x` and `y`. Cells with no value are grey; a probability spans 0 to 1.

    Other keywords go to `Axes.pcolormesh`.

    >>> ss.analysis.plot_heat_map(results.identifiable.mean("trial"), "k", "alpha").get_ylabel()
    'α'
    """
    require_real(values)
    ax = axes_or_new(ax)
    values = values.squeeze([d for d in values.dims if d not in (x, y) and values.sizes[d] == 1])
    _require_dims(values, [x, y], most=2)
    values = in_order(values, x, y).transpose(y, x)
    across = _edges(_place(ax, "x", values[x]), ax.get_xscale() == "log")
    up = _edges(_place(ax, "y", values[y]), ax.get_yscale() == "log")
    options: dict[str, Any] = {"cmap": "viridis", "rasterized": True}
    options |= {"vmin": 0, "vmax": 1} if values.name == "probability" else {}
    ax.set_facecolor("0.88")
    image = ax.pcolormesh(across, up, values.values, **options | mesh)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=symbol(values))
    return ax


def heat_maps(
    parts: Iterable[tuple[str, Any]], plot: Callable[..., object], label: str = "probability"
) -> Figure:
    """`fill_panels` for maps that share one colour bar."""
    figure, axes = fill_panels(parts, plot)
    figure.colorbar(axes[0].collections[0], ax=axes, label=label)
    return figure
