"""Figures of dictionary-recovery: the error and the probability of success."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from sparsesweep.analysis.results import Results

__all__ = ["plot_dictionary_error"]
MAX_PANELS = 3
MAX_CURVES = 4


def plot_dictionary_error(
    results: Results, x: Hashable, *, ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Draw the median ‖D − D°‖_F of the converged runs against `x`, with its quartiles shaded.

    One more swept parameter gives a curve for each of its values.
    """
    results = analysis.as_dataset(results)
    analysis.require_dimension(results.error, str(x))
    error = analysis.quartiles(results.error.where(results.converged == 1))
    ax = analysis.plot_curves(
        error.middle, x, lower=error.lower, upper=error.upper, ax=ax, legend=legend
    )
    ax.set_ylabel(r"median error $\|D - D^\circ\|_F$")
    if (error.middle > 0).any():
        ax.set_yscale("log")
    return ax


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    errors, probabilities = results[["error", "converged"]], ss.success_probability(results)
    if not (dims := analysis.by_importance(errors, MAX_PANELS)):
        yield from analysis.probability_figures(probabilities, "success")
        return

    def figure_of(data: xr.Dataset, plot: Callable[..., Axes]) -> Figure:
        parts, x = analysis.slices(data, [*dims[:2], "trial"]), data[dims[0]]
        figure, axes = analysis.fill_panels(parts, partial(plot, x=dims[0]))
        for ax in axes if analysis.is_numeric(x) and 0 < 100 * x.min() <= x.max() else ():
            ax.set_xscale("log")
        return figure

    error, success = (
        partial(figure_of, plot=plot_dictionary_error),
        partial(figure_of, plot=_plot_success),
    )
    yield from analysis.each_figure("error", errors, [*dims, "trial"], error)
    yield from analysis.each_figure("success", probabilities, dims, success)


def _plot_success(probabilities: xr.Dataset, x: Hashable, *, ax: Axes) -> Axes:
    """A map if there would be too many curves to tell their intervals apart."""
    for y, size in probabilities.sizes.items():
        if y != x and size > MAX_CURVES:
            return analysis.plot_heat_map(probabilities.probability, x, y, ax=ax)
    return analysis.plot_probability(probabilities, x, ax=ax)
