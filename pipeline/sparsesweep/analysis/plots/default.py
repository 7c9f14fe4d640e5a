"""Figures for an experiment that has none of its own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsesweep.analysis.axes import is_categorical, is_numeric
from sparsesweep.analysis.complex_values import in_real_parts, require_real
from sparsesweep.analysis.plots.curves import mean_label, plot_curves, plot_probability
from sparsesweep.analysis.plots.labels import add_caption, symbol
from sparsesweep.analysis.plots.layout import (
    MAX_CATEGORIES,
    by_importance,
    each_figure,
    fill_panels,
    panels,
    slices,
    tried,
    tried_slices,
)
from sparsesweep.analysis.plots.maps import heat_maps, plot_heat_map
from sparsesweep.analysis.results import with_symbols
from sparsesweep.analysis.statistics.crossing import crossing
from sparsesweep.analysis.statistics.means import mean_output
from sparsesweep.analysis.statistics.outcomes import (
    Criterion,
    is_yes_no,
    output_names,
    own_criterion,
)
from sparsesweep.analysis.statistics.probability import success_probability
from sparsesweep.analysis.statistics.summary import transition_axis
from sparsesweep.analysis.statistics.wording import meaning
from sparsesweep.experiment.definition import Experiment

Figures = Iterator[tuple[str, Figure]]
MAX_CURVES = 8
MAX_PANELS = 8
# Means whose largest is this many times their least get a log axis. Beyond, the least is rounding.
_LOGARITHMIC_RANGE = (1e2, 1e9)


def default_figures(results: xr.Dataset, experiment: Experiment | None = None) -> Figures:
    """The probability of success, and the probability or the mean of each output.

    If each category, such as an algorithm, has a map, one more figure compares their transitions.
    """
    results = with_symbols(results, experiment)
    if criterion := own_criterion(results, experiment):
        table = success_probability(results, criterion)
        yield from probability_figures(table, "probability")
        yield from _transition_figures(results, criterion, table)
    for name in output_names(in_real_parts(results)):
        if name not in results or not is_yes_no(results[name]):  # or a part of a complex output
            yield from mean_figures(mean_output(results, name))
        elif name != criterion:
            table, label = success_probability(results, name), symbol(results[name])
            table.attrs |= {"success": "", "meaning": meaning(results, name)}
            yield from _figures(table, f"probability-{name}", f"probability of {label}")


def probability_figures(probabilities: xr.Dataset, stem: str) -> Figures:
    """Curves or maps of any result of `success_probability`."""
    return _figures(probabilities, stem, "probability of success")


def mean_figures(means: xr.Dataset | xr.DataArray) -> Figures:
    """Curves or maps of a result of `mean_output`, or of bare means, which have no intervals."""
    if isinstance(means, xr.DataArray):
        require_real(means)
        means = xr.Dataset({"_mean": means}, attrs=means.attrs | {"output": means.name})
    return _figures(means, f"mean-{means.attrs['output']}", mean_label(means))


def _figures(table: xr.Dataset, stem: str, label: str) -> Figures:
    table = table.squeeze() if any(size > 1 for size in table.sizes.values()) else table
    table = table if table.dims else table.expand_dims(parameters=["fixed"])
    dims = by_importance(table, MAX_PANELS)
    return each_figure(stem, table, dims, partial(_figure, dims=dims[:2], label=label))


def _needs_map(table: xr.Dataset, dims: list[Hashable]) -> bool:
    if len(dims) < 2:
        return False
    return table.sizes[dims[1]] > (MAX_CATEGORIES if is_categorical(table[dims[1]]) else MAX_CURVES)


def _figure(table: xr.Dataset, dims: list[Hashable], label: str) -> Figure:
    name = next(name for name in ("probability", "mean", "_mean") if name in table.data_vars)
    finite = table[name].values[np.isfinite(table[name].values)]
    least, most = (finite.min(), finite.max()) if finite.size and name != "probability" else (0, 1)
    logarithmic = 0 < _LOGARITHMIC_RANGE[0] * least < most < _LOGARITHMIC_RANGE[1] * least
    if _needs_map(table, dims):
        one_map = partial(plot_heat_map, x=dims[0], y=dims[1], colorbar=False)
        one_map = partial(one_map, vmin=least, vmax=most, norm="log" if logarithmic else "linear")
        return heat_maps(
            [(title, part[name]) for title, part in tried_slices(table, dims)], one_map, label
        )

    def plot(part: xr.Dataset, ax: Axes) -> None:
        if name == "probability":
            plot_probability(part, dims[0], ax=ax)
        else:
            lower, upper = (part.data_vars.get(end) for end in ("lower", "upper"))
            plot_curves(part[name], dims[0], lower=lower, upper=upper, ax=ax)
        ax.set_ylabel(label)
        if logarithmic:
            ax.set(yscale="log", ylim=(least / 2, most * 2))

    # Panels share one legend, so each keeps all its curves and their colours.
    parts = list(slices(table, dims))
    return fill_panels([part for part in parts if tried(part[1]).any()] or parts, plot)[0]


def _transition_figures(results: xr.Dataset, criterion: Criterion, table: xr.Dataset) -> Figures:
    """The curves on which the maps pass ½, for all categories in one panel."""
    dims = by_importance(table.squeeze(), MAX_CATEGORIES)
    plane = by_importance(table.squeeze(), 0)
    words = [dim for dim in dims if is_categorical(table[dim])]
    if not words or not _needs_map(table, plane) or not all(is_numeric(table[d]) for d in plane):
        return
    along = transition_axis(table["probability"])
    if along not in plane or along not in results.dims:
        return
    x = next(dim for dim in plane if dim != along)

    def draw(found: xr.Dataset) -> Figure:
        figure, (ax,) = panels()
        ends = found[["lower", "upper"]].clip(*np.sort(table[along].values)[[0, -1]])
        plot_curves(found["crossing"], x, lower=ends["lower"], upper=ends["upper"], ax=ax)
        ax.set_ylabel(f"{symbol(table[along])} at which half the trials succeed")
        success = f"Success: {table.attrs['success']} " if table.attrs["success"] else ""
        add_caption(figure, f"{success}95% intervals, cut off at the edges of the grid.")
        return figure

    found = crossing(results, str(along), success=criterion)
    yield from each_figure("transition", found, [x, words[0]], draw)
