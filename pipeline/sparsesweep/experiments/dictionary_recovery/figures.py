"""Figures of dictionary-recovery: the error, the probability of success and the atoms found."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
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
_HEAD_STARTS = {"reference": "from", "perturbed": "near"}


def plot_dictionary_error(
    results: Results, x: Hashable, *, ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Draw the median ‖D − D°‖_F against `x`, with quartiles, less runs that were cut short.

    One more swept parameter gives a curve for each of its values. The label says so if the runs
    started from the true dictionary.
    """
    results = analysis.as_dataset(results)
    ax = _plot_error(results, x, ax=ax, legend=legend)
    if _values(results, "start") == ["reference"]:
        ax.set_ylabel(f"{ax.get_ylabel()}\n" r"(started from $D^\circ$)")
    return ax


def _plot_error(results: xr.Dataset, x: Hashable, *, ax: Axes | None, legend: bool = True) -> Axes:
    analysis.require_dimension(results.error, str(x))
    error = analysis.quartiles(results.error.where(results.converged != 0))
    ax = analysis.plot_curves(
        error.middle, x, lower=error.lower, upper=error.upper, ax=ax, legend=legend
    )
    ax.set_ylabel(r"median error $\|D - D^\circ\|_F$")
    if (error.middle > 0).any():
        ax.set_yscale("log")
    return ax


def figures(
    results: xr.Dataset | None, probabilities: xr.Dataset | None = None
) -> Iterator[tuple[str, Figure]]:
    if results is not None:
        probabilities = ss.success_probability(results)
        if analysis.by_importance(probabilities, MAX_PANELS):
            errors = _figures("error", results[["error", "converged"]], _plot_error)
            meaning = "Medians and quartiles, less any runs that were cut short."
            yield from _captioned(errors, meaning, *_starts(results))
    if probabilities is None:
        return
    notes = [*_starts(probabilities), *_cosine(probabilities)]
    if probabilities.dims:
        yield from _captioned(_figures("success", probabilities, _plot_success), *notes)
    else:
        yield from _captioned(analysis.probability_figures(probabilities, "success"), *notes)
    if results is not None and analysis.evaluated((results.recovered < 1).any()):
        found = ss.mean_output(results, "recovered")
        found = found.assign(lower=found.lower.clip(0, 1), upper=found.upper.clip(0, 1))
        if found.dims:
            yield from _captioned(_figures("found", found, analysis.plot_mean), *notes)


def _figures(
    stem: str, data: xr.Dataset, plot: Callable[..., Axes]
) -> Iterator[tuple[str, Figure]]:
    dims = analysis.by_importance(data, MAX_PANELS)

    def draw(part: xr.Dataset) -> Figure:
        panels, x = analysis.slices(part, [*dims[:2], "trial"]), part[dims[0]]
        figure, axes = analysis.fill_panels(panels, partial(plot, x=dims[0]))
        for ax in axes if analysis.is_numeric(x) and 0 < 100 * x.min() <= x.max() else ():
            ax.set_xscale("log")
        return figure

    return analysis.each_figure(stem, data, [*dims, "trial"], draw)


def _plot_success(probabilities: xr.Dataset, x: Hashable, *, ax: Axes) -> Axes:
    """A map if there would be too many curves to tell their intervals apart."""
    for y, size in probabilities.sizes.items():
        if y != x and size > MAX_CURVES and analysis.is_numeric(probabilities[y]):
            return analysis.plot_heat_map(probabilities.probability, x, y, ax=ax)
    return analysis.plot_probability(probabilities, x, ax=ax)


def _values(data: xr.Dataset, name: str) -> list[object]:
    return list(dict.fromkeys(np.ravel(data[name]).tolist())) if name in data.coords else []


def _starts(data: xr.Dataset) -> Iterator[str]:
    """A start at the answer shows that D° is stable, and not that it can be found."""
    starts = _values(data, "start")
    for start, where in _HEAD_STARTS.items():
        if start in starts:
            which = "All runs" if len(starts) == 1 else f"Runs with start = {start}"
            yield f"{which} started {where} the true dictionary."


def _cosine(data: xr.Dataset) -> Iterator[str]:
    if len(cosines := _values(data, "min_cosine")) == 1:
        yield f"An atom is found at a cosine of {cosines[0]}."


def _captioned(drawn: Iterator[tuple[str, Figure]], *notes: str) -> Iterator[tuple[str, Figure]]:
    for name, figure in drawn:
        analysis.add_caption(figure, " ".join(notes))
        yield name, figure
