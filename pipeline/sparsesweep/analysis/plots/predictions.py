"""Predicted curves and thresholds, laid over measured curves."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D

from sparsesweep.analysis.axes import in_order, values_of
from sparsesweep.analysis.complex_values import require_real
from sparsesweep.analysis.plots.labels import entry, value_text
from sparsesweep.analysis.plots.layout import slices
from sparsesweep.analysis.plots.legends import Measured, add_legend, measured
from sparsesweep.analysis.plots.style import ink

_DOTTED: Any = {"linestyle": (0, (1, 1.3)), "linewidth": 1.8, "marker": "none", "zorder": 2.5}


def plot_prediction(
    values: xr.DataArray | float,
    x: Hashable,
    *,
    ax: Axes,
    label: str = "predicted",
    legend: bool = True,
    **line: Any,
) -> Axes:
    """Lay dotted predictions over the curves in `ax`, each in the colour of its measured curve.

    `values` run along `x`, on any grid. If they lack that dimension, they are values of `x`, such
    as thresholds, and become vertical lines. They are matched to the curves by the coordinate that
    tells those apart, so they may cover only some. The legend gains one entry, `label`. Other
    keywords go to `Axes.plot`.

    >>> ax = ss.analysis.plot_probability(ss.success_probability(results), "k")
    >>> ax = ss.analysis.plot_prediction(1 / (1 + results.k / results.alpha), "k", ax=ax)
    >>> ax.lines[3].get_color() == ax.lines[1].get_color()
    True
    """
    values, panel = xr.DataArray(values), measured(ax)
    require_real(values)
    look = _DOTTED | normalize_kwargs(line, Line2D)
    colours = set()
    for _, part in slices(in_order(values, x) if x in values.dims else values, [x]):
        if not np.isfinite(part).any():
            continue
        options: Any = {"color": _colour_of(part, panel)} | look
        if x in part.dims:
            ax.plot(_places(part[x], panel), part.values, **options)
        else:
            ax.axvline(float(part), **options)
        colours.add(options["color"])
    if colours and label:
        colour = colours.pop() if len(colours) == 1 and label not in panel.predictions else ink()
        panel.predictions[label] = Line2D([], [], **look | {"color": colour})
    if legend:
        add_legend(ax)
    return ax


def _colour_of(prediction: xr.DataArray, panel: Measured) -> Any:
    if panel.parameter is None and panel.colours:
        return panel.colours[-1][1]
    if panel.parameter in prediction.coords and not prediction[panel.parameter].ndim:
        return dict(panel.colours).get(entry(prediction[panel.parameter], panel.digits), ink())
    return ink()


def _places(x: xr.DataArray, panel: Measured) -> Any:
    if not panel.ticks:
        return x.values
    positions = {tick: position for position, tick in enumerate(panel.ticks)}
    return [positions.get(value_text(value, panel.tick_digits), np.nan) for value in values_of(x)]
