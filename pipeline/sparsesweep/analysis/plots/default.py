"""Figures for an experiment that has none of its own, such as a user's."""

import functools
import re
from collections.abc import Hashable, Iterator

import xarray as xr
from matplotlib.figure import Figure

from sparsesweep.analysis.plots.style import (
    each_figure,
    is_numeric,
    panels,
    plot_curves,
    plot_heat_map,
    plot_probability,
    slices,
    symbol,
)
from sparsesweep.analysis.statistics.outcomes import has_criterion, is_yes_no, output_means
from sparsesweep.analysis.statistics.probability import success_probability

MAX_CURVES = 8
MAX_PANELS = 6


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    """The probability of success, and the probability or the mean of each output."""
    if "probability" in results and "status" not in results:
        yield from probability_figures(results, "probability")
        return
    if has_criterion(results):
        yield from probability_figures(success_probability(results), "probability")
    for name, mean in output_means(results).items():
        if not is_yes_no(results[name]):
            yield from mean_figures(mean)
        elif name != "success" or not has_criterion(results):
            table = success_probability(results, str(name))
            yield from _figures(table, f"probability-{name}", f"probability of {symbol(name)}")


def probability_figures(probabilities: xr.Dataset, stem: str) -> Iterator[tuple[str, Figure]]:
    """Curves or maps of any result of `success_probability`."""
    return _figures(probabilities, stem, "probability of success")


def mean_figures(mean: xr.DataArray) -> Iterator[tuple[str, Figure]]:
    """Curves or maps of the mean of one output."""
    return _figures(mean.to_dataset(), f"mean-{mean.name}", f"mean {symbol(mean.name)}")


def _figures(table: xr.Dataset, stem: str, label: str) -> Iterator[tuple[str, Figure]]:
    """The longest numeric dimension goes across; the next gives curves, and the third panels."""
    table = table.squeeze() if any(size > 1 for size in table.sizes.values()) else table
    if not table.dims:
        table = table.expand_dims(parameters=["fixed"])
    dims = sorted(table.dims, key=lambda dim: (not is_numeric(table[dim]), -table.sizes[dim]))
    keep = dims[:2] + [dim for dim in dims[2:] if table.sizes[dim] <= MAX_PANELS][:1]
    stem = re.sub(r"[^\w-]", "_", stem)  # an output's name must not act as a path
    return each_figure(stem, table, keep, functools.partial(_figure, dims=dims[:2], label=label))


def _figure(table: xr.Dataset, dims: list[Hashable], label: str) -> Figure:
    name = "probability" if "probability" in table else next(iter(table))
    parts = list(slices(table, dims))
    figure, axes = panels(len(parts), sharey=True)
    as_map = len(dims) == 2 and table.sizes[dims[1]] > MAX_CURVES
    for ax, (title, part) in zip(axes, parts, strict=True):
        if as_map:
            limits = (0, 1) if name == "probability" else (table[name].min(), table[name].max())
            plot_heat_map(part[name], *dims, ax=ax, colorbar=False, clim=tuple(map(float, limits)))
        elif "trials" in part and name == "probability":
            plot_probability(part, dims[0], ax=ax, legend=ax is axes[0]).set_ylabel(label)
        else:
            plot_curves(part[name], dims[0], ax=ax, legend=ax is axes[0]).set_ylabel(label)
        ax.set(title=title, ylabel=ax.get_ylabel() if ax in axes[::3] else "")
    if as_map:
        figure.colorbar(axes[0].collections[0], ax=axes, label=label)
    return figure
