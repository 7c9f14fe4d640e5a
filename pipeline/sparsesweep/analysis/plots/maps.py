"""Heat maps over two parameters."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsesweep.analysis.axes import in_order
from sparsesweep.analysis.complex_values import require_real
from sparsesweep.analysis.plots.labels import symbol
from sparsesweep.analysis.plots.layout import axes_or_new, fill_panels
from sparsesweep.analysis.plots.scales import place, require_dims
from sparsesweep.analysis.plots.style import ink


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
    require_dims(values, [x, y], most=2)
    values = in_order(values, x, y).transpose(y, x)
    across = _edges(place(ax, "x", values[x]), ax.get_xscale() == "log")
    up = _edges(place(ax, "y", values[y]), ax.get_yscale() == "log")
    options: dict[str, Any] = {"rasterized": True}
    options |= {"vmin": 0, "vmax": 1} if values.name == "probability" else {}
    ax.set_facecolor(ink(0.12))
    ax.grid(False)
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
