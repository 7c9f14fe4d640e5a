"""Laying a parameter's values along an axis."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sparsesweep.analysis.axes import is_numeric
from sparsesweep.analysis.plots.labels import symbol, tick_labels


def _is_logarithmic(values: Any) -> bool:
    if len(values) < 3 or values[0] <= 0 or values[-1] < 20 * values[0]:
        return False
    steps, ratios = np.diff(values), np.diff(np.log(values))
    return bool(ratios.std() / ratios.mean() < 0.5 * steps.std() / steps.mean())


def place(ax: Axes, which: str, values: xr.DataArray) -> Any:
    """Label and scale one axis for a sorted coordinate, and return where its values lie."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text(symbol(values))
    if not is_numeric(values):
        labels = tick_labels(values)
        crowded = which == "x" and len(labels) * max(map(len, labels)) > 30
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if crowded else {}
        axis.set_ticks(range(values.size), labels, **slant)
        return np.arange(values.size)
    if _is_logarithmic(values.values):
        ax.set(**{f"{which}scale": "log"})
    elif values.dtype.kind != "f":
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return values.values


def require_dims(values: xr.DataArray, allowed: Sequence[Hashable], most: int) -> None:
    if missing := [dim for dim in allowed if dim not in values.dims]:
        raise ValueError(f"{missing[0]!r} is not one of the dimensions {values.dims}")
    if values.ndim > most:
        raise ValueError(f"too many dimensions to draw, {values.dims}; pick values with .sel()")
