"""Cutting a dataset into figures, and a figure into panels."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsesweep.analysis.axes import CASE, derived_parameters, is_categorical, is_numeric
from sparsesweep.analysis.plots.labels import (
    add_caption,
    described_table,
    digits_needed,
    setting,
    symbol,
)
from sparsesweep.analysis.plots.legends import add_legend, measured
from sparsesweep.analysis.plots.style import chosen_by_user, style
from sparsesweep.analysis.results import evaluated
from sparsesweep.analysis.statistics.summary import thinned
from sweepstore.output import Status

MAX_FIGURES = 12
MAX_CATEGORIES = 12  # curves in one panel
COLUMNS = 3


class _NotebookFigure(Figure):
    """A notebook shows a plain Figure only after pyplot has drawn something."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def panels(count: int = 1, columns: int = COLUMNS, **options: Any) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels. It is unknown to pyplot, so it needs no display or closing.

    Its size suits the panels, unless the style sets `figure.figsize`. Other keywords go to
    `Figure.subplots`.
    """
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    inches = (5.8, 4.0) if count == 1 else (3.2 * columns + 1.2, 2.9 * rows + 0.6)
    size = None if chosen_by_user("figure.figsize") else inches
    figure = _NotebookFigure(figsize=size, layout="constrained")
    with mpl.rc_context(style()):
        axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure, which a notebook shows."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    figure = plt.figure(layout="constrained")  # outside the context, which would undo its backend
    with mpl.rc_context(style()):
        return figure.add_subplot()


def slices(data: Any, keep: Sequence[Hashable]) -> Iterator[tuple[str, Any]]:
    """Each slice of a Dataset or DataArray that has only the dimensions `keep`, with a title."""
    others = [dim for dim in data.dims if dim not in keep]
    digits = {dim: digits_needed(data[dim]) for dim in others}
    for index in np.ndindex(*(data.sizes[dim] for dim in others)):
        part = data.isel(dict(zip(others, index, strict=True)))
        yield ", ".join(setting(part[dim], digits[dim]) for dim in others), part


def tried(data: xr.Dataset) -> xr.DataArray:
    """The points of the grid at which some trial has ended, in results or a table of them."""
    if "status" in data:
        ended = data["status"].isin([Status.DONE.value, Status.ERROR.value])
    elif {"trials", "errors"} <= set(data):
        ended = data["trials"] + data["errors"] > 0
    else:
        ended = data.notnull().to_dataarray("_output").any("_output")
    return evaluated(ended.any({"trial"} & set(ended.dims)))


def trimmed(data: xr.Dataset) -> xr.Dataset:
    """Leave out the values at which nothing was tried, as in the corners of a merged store."""
    ended = tried(data)
    kept = {dim: ended.any(set(ended.dims) - {dim}).values for dim in ended.dims}
    return data.isel({dim: mask for dim, mask in kept.items() if mask.any() and not mask.all()})


def tried_slices(data: xr.Dataset, keep: Sequence[Hashable]) -> list[tuple[str, xr.Dataset]]:
    """The `slices` in which something was tried, each `trimmed`; all of them if nothing was."""
    parts = list(slices(data, keep))
    return [(title, trimmed(part)) for title, part in parts if tried(part).any()] or parts


def fill_panels(
    parts: Iterable[tuple[str, Any]], plot: Callable[..., object], **options: Any
) -> tuple[Figure, list[Axes]]:
    """Call `plot(part, ax=...)` in one panel for each (title, part).

    They share their legend and, unless `sharey=False`, their y-axis.
    """
    parts = list(parts)
    columns = options.pop("columns", 2 if len(parts) == 4 else COLUMNS)
    figure, axes = panels(len(parts), columns, **{"sharey": True} | options)
    for number, (ax, (title, part)) in enumerate(zip(axes, parts, strict=True)):
        plot(part, ax=ax)
        ax.set_title(title, wrap=True)
        if number % columns:
            ax.set_ylabel("")
    if len(axes) > 1 and any(ax.get_legend() for ax in axes):
        add_legend(figure)
    return figure, axes


def by_importance(data: xr.Dataset, most_panels: int) -> list[Hashable]:
    """The dimensions that go across, give the curves and give the panels, as far as there are any.

    The longest numeric one goes across. Categories, such as algorithms, are the curves of one
    panel, unless that leaves a numeric dimension with more than `most_panels` values.
    """
    dims = [dim for dim in data.dims if dim != "trial"]
    dims.sort(key=lambda dim: (not is_numeric(data[dim]), -data.sizes[dim]))
    words = [d for d in dims[1:] if is_categorical(data[d]) and 1 < data.sizes[d] <= MAX_CATEGORIES]
    if words and data.sizes[dims[1]] <= most_panels:
        dims.insert(1, dims.pop(dims.index(words[0])))
    return dims[:2] + [dim for dim in dims[2:] if data.sizes[dim] <= most_panels][:1]


def with_dims(data: xr.Dataset, dims: Sequence[str]) -> xr.Dataset:
    """Turn those of `dims` that are fixed parameters into dimensions of length 1."""
    varying = [*data.dims, *derived_parameters(data)]
    return data.expand_dims([dim for dim in dims if dim not in varying])


def each_figure(
    stem: str, data: xr.Dataset, keep: Sequence[Hashable], draw: Callable[[xr.Dataset], Figure]
) -> Iterator[tuple[str, Figure]]:
    """Draw one named figure for each slice of the dimensions beyond `keep`.

    Past MAX_FIGURES slices, the longest of those dimensions are thinned out evenly. Slices and
    values at which nothing was tried are left out. A table of probabilities or means gives each
    figure a caption, which says what success means and how many trials there are.
    """
    data = trimmed(data)
    sizes = {dim: size for dim, size in data.sizes.items() if dim not in keep}
    ended = tried(data)
    if ended.any(set(ended.dims) - set(sizes)).sum() > MAX_FIGURES or not ended.any():
        data = data.isel(thinned(sizes, MAX_FIGURES))
    parts = tried_slices(data, keep)
    for number, (title, part) in enumerate(parts, start=1):
        figure = draw(part)
        if title := "; ".join(filter(None, [title, *_derived_notes(data, part)])):
            figure.suptitle(title, wrap=True)
        has_intervals = any(measured(ax).has_intervals for ax in figure.axes)
        add_caption(figure, described_table(part, has_intervals))
        yield (f"{stem}-{number}" if len(parts) > 1 else stem), figure


def _derived_notes(data: xr.Dataset, part: xr.Dataset) -> Iterator[str]:
    """What the axes and the title do not say: which other parameters move with them."""
    in_label = re.findall(r"(\w+)=", str(part[CASE].values)) if CASE in part.coords else []
    following: dict[tuple[Hashable, ...], list[str]] = {}
    for name in derived_parameters(data):
        values = part[name]
        if name == CASE or (name in in_label and (CASE in part.dims or not values.ndim)):
            continue
        if len(set(values.values.flat)) == 1:
            yield setting(values[(0,) * values.ndim])
        else:
            following.setdefault(values.dims, []).append(symbol(values))
    for dims, names in following.items():
        sources = " and ".join(symbol(part[dim]) for dim in dims)
        yield f"{', '.join(names)} {'vary' if len(names) > 1 else 'varies'} with {sources}"
