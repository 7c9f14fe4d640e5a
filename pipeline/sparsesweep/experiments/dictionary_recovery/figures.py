"""Figures of dictionary-recovery: the error and the probability of success."""

import functools
from collections.abc import Callable, Hashable, Iterator

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sparsesweep.analysis.plots.default import probability_figures
from sparsesweep.analysis.plots.style import (
    each_figure,
    is_numeric,
    panels,
    plot_curves,
    plot_heat_map,
    plot_probability,
    slices,
)
from sparsesweep.analysis.statistics.outcomes import (
    Results,
    as_dataset,
    evaluated,
    require_dimension,
)
from sparsesweep.analysis.statistics.probability import success_probability

__all__ = ["plot_dictionary_error"]
MAX_PANELS = 3
MAX_CURVES = 4


def quartiles(values: xr.DataArray) -> xr.Dataset:
    """The median and the quartiles over the trials that have a value, if any has."""
    values = evaluated(values)
    known = values.notnull().any("trial")
    levels = {"lower": 0.25, "middle": 0.5, "upper": 0.75}
    found = values.where(known, 0).quantile(list(levels.values()), "trial").where(known)
    return found.assign_coords(quantile=list(levels)).to_dataset("quantile")


def plot_dictionary_error(
    results: Results, x: Hashable, *, ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Draw the median ‖D − D°‖_F of the converged runs against `x`, with its quartiles shaded.

    One more swept parameter gives a curve for each of its values.
    """
    results = as_dataset(results)
    require_dimension(results.error, str(x))
    error = quartiles(results.error.where(results.converged == 1))
    ax = plot_curves(error.middle, x, lower=error.lower, upper=error.upper, ax=ax, legend=legend)
    ax.set_ylabel(r"median error $\|D - D^\circ\|_F$")
    if (error.middle > 0).any():
        ax.set_yscale("log")
    return ax


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    errors, probabilities = results[["error", "converged"]], success_probability(results)
    swept = [dim for dim in errors.dims if dim != "trial"]
    swept.sort(key=lambda dim: (not is_numeric(errors[dim]), -errors.sizes[dim]))
    if not swept:
        yield from probability_figures(probabilities, "success")
        return
    keep = [*swept[:2], *[dim for dim in swept[2:] if errors.sizes[dim] <= MAX_PANELS][:1]]

    def figure_of(data: xr.Dataset, plot: Callable[..., Axes]) -> Figure:
        parts = list(slices(data, [*swept[:2], "trial"]))
        figure, axes = panels(len(parts), sharey=True)
        for ax, (title, part) in zip(axes, parts, strict=True):
            plot(part, swept[0], ax=ax, legend=ax is axes[0]).set_title(title)
            x = part[swept[0]]
            if is_numeric(x) and 0 < 100 * x.min() <= x.max():
                ax.set_xscale("log")
        return figure

    for stem, data, plot in (
        ("error", errors, plot_dictionary_error),
        ("success", probabilities, _plot_success),
    ):
        yield from each_figure(
            stem, data, [*keep, "trial"], functools.partial(figure_of, plot=plot)
        )


def _plot_success(probabilities: xr.Dataset, x: Hashable, *, ax: Axes, legend: bool) -> Axes:
    """A map if there would be too many curves to tell their intervals apart."""
    for y, size in probabilities.sizes.items():
        if y != x and size > MAX_CURVES:
            return plot_heat_map(probabilities.probability, x, y, ax=ax)
    return plot_probability(probabilities, x, ax=ax, legend=legend)
