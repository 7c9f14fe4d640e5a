"""The look that all figures share, and the two kinds of plot that most are made of."""

import io
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sparsesweep.analysis.statistics.summary import thinned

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
MAX_FIGURES = 12
_SYMBOLS = {
    "alpha": "α",
    "inv_alpha": "1/α",
    "delta": "δ",
    "rho": "ρ",
    "tau": "τ",
    "tau_ratio": "τ/‖w‖",
    "lam": "λ",
    "max_excess": "$s_e$",
}


def plain(text: object) -> str:
    """Text that Matplotlib shows as it is, and does not parse as a formula."""
    return str(text).replace("$", r"\$")


def symbol(name: Hashable) -> str:
    """The name of a parameter or an output, as a figure shows it."""
    return _SYMBOLS.get(str(name), plain(name).replace("_", " "))


def value_text(value: Any) -> str:
    """A parameter's value, as a figure shows it."""
    value = np.asarray(value).item()
    return f"{value:.4g}".replace("inf", "∞") if isinstance(value, float) else plain(value)


def setting(name: Hashable, value: Any) -> str:
    """For example "α = ∞"."""
    return f"{symbol(name)} = {value_text(value)}"


class _NotebookFigure(Figure):
    """A notebook shows a plain Figure only after pyplot has drawn something."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def panels(count: int = 1, columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels. It is unknown to pyplot, so it needs no display or closing."""
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    size = (4.8, 3.4) if count == 1 else (3.0 * columns + 0.8, 2.7 * rows + 0.2)
    figure = _NotebookFigure(figsize=size, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def slices(data: Any, keep: Sequence[Hashable]) -> Iterator[tuple[str, Any]]:
    """Each slice of a Dataset or DataArray that has only the dimensions `keep`, with a title."""
    others = [dim for dim in data.dims if dim not in keep]
    for index in np.ndindex(*(data.sizes[dim] for dim in others)):
        part = data.isel(dict(zip(others, index, strict=True)))
        yield (
            ", ".join(setting(dim, data[dim][i]) for dim, i in zip(others, index, strict=True)),
            part,
        )


def line_colours(count: int) -> list[Any]:
    """Distinct colours for a few lines, and an ordered scale for many."""
    if count < len(COLOURS):
        return list(COLOURS[:count])
    return list(mpl.colormaps["viridis"](np.linspace(0, 0.92, count)))


def is_numeric(values: xr.DataArray) -> bool:
    """Whether the values can be placed on a numeric axis."""
    return values.dtype.kind in "iuf" and bool(np.isfinite(values).all())


def _is_logarithmic(values: Any) -> bool:
    if len(values) < 3 or values[0] <= 0 or values[-1] < 20 * values[0]:
        return False
    steps, ratios = np.diff(values), np.diff(np.log(values))
    return bool(ratios.std() / ratios.mean() < 0.5 * steps.std() / steps.mean())


def _place(ax: Axes, which: str, values: xr.DataArray) -> Any:
    """Label and scale one axis for a sorted coordinate, and return where its values lie."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text(symbol(values.name))
    if not is_numeric(values):
        labels = [value_text(value) for value in values.values]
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
    """
    ax = axes_or_new(ax)
    data = xr.Dataset({"_y": values})
    if lower is not None and upper is not None:
        data = data.assign(_lower=lower, _upper=upper)
    data = data.squeeze([dim for dim in data.dims if dim != x and data.sizes[dim] == 1])
    _require_dims(data["_y"], [x], most=2)
    data = data.sortby(x)
    at = _place(ax, "x", data[x])
    curves = list(slices(data, [x]))
    for (label, curve), colour in zip(curves, line_colours(len(curves)), strict=True):
        options: dict[str, Any] = {"marker": "o" if len(at) <= 25 else "", "label": label or None}
        options |= {"color": colour} if label else {}
        (drawn,) = ax.plot(at, curve["_y"], **options | line)
        band = [curve[end] for end in ("_lower", "_upper") if end in curve]
        if band and len(at) > 1:
            ax.fill_between(at, band[0], band[1], color=drawn.get_color(), alpha=0.15, lw=0)
        elif band:
            ax.vlines(at, band[0], band[1], color=drawn.get_color(), alpha=0.4)
    ax.set_ylabel(symbol(values.name or ""))
    if legend and ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax


def require_probabilities(table: object) -> None:
    if not isinstance(table, xr.Dataset) or not {"probability", "trials"} <= set(table):
        raise ValueError("expected the whole dataset that success_probability returns")


def plot_probability(
    probabilities: xr.Dataset, x: Hashable, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw a result of `success_probability` against `x`, with its interval shaded."""
    require_probabilities(probabilities)
    known = probabilities[["probability", "lower", "upper"]].where(probabilities.trials > 0)
    ax = plot_curves(known.probability, x, lower=known.lower, upper=known.upper, ax=ax, **options)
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
    """
    ax = axes_or_new(ax)
    values = values.squeeze([d for d in values.dims if d not in (x, y) and values.sizes[d] == 1])
    _require_dims(values, [x, y], most=2)
    values = values.sortby([x, y]).transpose(y, x)
    across = _edges(_place(ax, "x", values[x]), ax.get_xscale() == "log")
    up = _edges(_place(ax, "y", values[y]), ax.get_yscale() == "log")
    options: dict[str, Any] = {"cmap": "viridis", "rasterized": True}
    options |= {"vmin": 0, "vmax": 1} if values.name == "probability" else {}
    ax.set_facecolor("0.88")
    image = ax.pcolormesh(across, up, values.values, **options | mesh)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=symbol(values.name or ""))
    return ax


def with_dims(data: xr.Dataset, dims: Sequence[str]) -> xr.Dataset:
    """Turn those of `dims` that are fixed parameters into dimensions of length 1."""
    return data.expand_dims([dim for dim in dims if dim not in data.dims])


def each_figure(
    stem: str, data: xr.Dataset, keep: Sequence[Hashable], draw: Callable[[xr.Dataset], Figure]
) -> Iterator[tuple[str, Figure]]:
    """Draw one named figure for each slice of the dimensions beyond `keep`.

    Past MAX_FIGURES slices, the longest of those dimensions are thinned out evenly.
    """
    sizes = {dim: size for dim, size in data.sizes.items() if dim not in keep}
    parts = list(slices(data.isel(thinned(sizes, MAX_FIGURES)), keep))
    for number, (title, part) in enumerate(parts, start=1):
        figure = draw(part)
        if title:
            figure.suptitle(title)
        yield (f"{stem}-{number}" if len(parts) > 1 else stem), figure
