"""Figures for an experiment that has none of its own."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsesweep.analysis.complex_values import require_real
from sparsesweep.analysis.plots.curves import (
    heat_maps,
    plot_curves,
    plot_heat_map,
    plot_probability,
)
from sparsesweep.analysis.plots.layout import (
    by_importance,
    each_figure,
    fill_panels,
    slices,
    tried,
    tried_slices,
)
from sparsesweep.analysis.plots.style import symbol
from sparsesweep.analysis.statistics.outcomes import is_yes_no, output_means, own_criterion
from sparsesweep.analysis.statistics.probability import success_probability
from sparsesweep.experiment.definition import Experiment

Figures = Iterator[tuple[str, Figure]]
MAX_CURVES = 8
MAX_PANELS = 6


def default_figures(results: xr.Dataset, experiment: Experiment | None = None) -> Figures:
    """The probability of success, and the probability or the mean of each output."""
    if criterion := own_criterion(results, experiment):
        yield from probability_figures(success_probability(results, criterion), "probability")
    for name, mean in output_means(results).items():
        if name not in results or not is_yes_no(results[name]):  # or a part of a complex output
            yield from mean_figures(mean)
        elif name != criterion:
            table = success_probability(results, str(name))
            yield from _figures(table, f"probability-{name}", f"probability of {symbol(mean)}")


def probability_figures(probabilities: xr.Dataset, stem: str) -> Figures:
    """Curves or maps of any result of `success_probability`."""
    return _figures(probabilities, stem, "probability of success")


def mean_figures(mean: xr.DataArray) -> Figures:
    """Curves or maps of the mean of one output."""
    require_real(mean)
    return _figures(mean.to_dataset(), f"mean-{mean.name}", f"mean {symbol(mean)}")


def _figures(table: xr.Dataset, stem: str, label: str) -> Figures:
    table = table.squeeze() if any(size > 1 for size in table.sizes.values()) else table
    table = table if table.dims else table.expand_dims(parameters=["fixed"])
    dims = by_importance(table, MAX_PANELS)
    return each_figure(stem, table, dims, partial(_figure, dims=dims[:2], label=label))


def _figure(table: xr.Dataset, dims: list[Hashable], label: str) -> Figure:
    is_probability = "probability" in table and "trials" in table
    name = "probability" if is_probability else next(iter(table))
    values = table[name]
    if len(dims) == 2 and table.sizes[dims[1]] > MAX_CURVES:
        limits = (0, 1) if is_probability else (float(values.min()), float(values.max()))
        one_map = partial(plot_heat_map, x=dims[0], y=dims[1], colorbar=False, clim=limits)
        return heat_maps(
            [(title, part[name]) for title, part in tried_slices(table, dims)], one_map, label
        )

    def plot(part: xr.Dataset, ax: Axes) -> None:
        if is_probability:
            plot_probability(part, dims[0], ax=ax)
        else:
            plot_curves(part[name], dims[0], ax=ax)
        ax.set_ylabel(label)

    # Panels share one legend, so each keeps all its curves and their colours.
    parts = list(slices(table, dims))
    return fill_panels([part for part in parts if tried(part[1]).any()] or parts, plot)[0]
