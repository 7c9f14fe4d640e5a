"""Phase transitions, beside the curves that theory predicts."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.analysis.statistics.curves import zero_of_falling
from sparsesweep.core.arrays import Floats
from sparsesweep.experiments import recovery_theory as theory
from sparsesweep.experiments.recovery_ratios import LABELS
from sparsesweep.experiments.recovery_theory import sources

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["plot_phase_transition"]
_CURVE_POINTS = 200
_MOST_CURVES = 12
_PREDICTED = "predicted transition"


def figures(
    results: xr.Dataset, probabilities: xr.Dataset | None = None
) -> Iterator[tuple[str, Figure]]:
    """The transitions, from results or from their probabilities alone.

    The values of one more parameter share a panel. If each has a map, so do their transitions.
    """
    table = probabilities or ss.success_probability(results)
    names = _axes_names(table)
    # A derived m or k is an axis only where n stays put; other cases get a curve each.
    with_axes = analysis.as_axes(table, names)
    if with_axes and not set(names) & set(sources(with_axes, "n")) - set(table.dims):
        table = with_axes
    if not set(names) & set(table.dims) and any(sources(table, name) for name in names):
        yield from analysis.probability_figures(table, "probability")
        return
    table = analysis.trimmed(table)
    others = [d for d in table.dims if d not in names and 1 < table.sizes[d] <= _MOST_CURVES]
    compared = [*names, *sorted(others, key=lambda dim: analysis.is_numeric(table[dim]))[:1]]
    if len(_swept(table)) < 2:
        yield from analysis.each_figure("phase-transition", table, compared, _figure)
        return
    if others:
        yield from analysis.each_figure("transitions", table, compared, _figure)
    yield from analysis.each_figure("phase-transition", table, names, _figure)


def _figure(table: xr.Dataset) -> Figure:
    figure, (ax,) = analysis.panels()
    plot_phase_transition(table, ax=ax)
    analysis.add_caption(figure, theory.describe_model(table))
    return figure


def plot_phase_transition(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw the probability of recovery, with the predicted transition where one applies.

    It is a map over δ and ρ (or m and k), or a curve if one of them is fixed. With one more
    dimension, there is a curve for each of its values: the line on which its map passes ½.
    """
    analysis.require_probabilities(probabilities)
    rows, sparsity = _axes_names(probabilities)
    table = analysis.with_dims(
        probabilities, [sparsity] if sparsity in probabilities.coords else []
    )
    table = table.squeeze([d for d in table.dims if table.sizes[d] == 1 and d != sparsity])
    table = theory.with_short_cases(table)
    swept = _swept(table) or [sparsity]
    others = [dim for dim in table.dims if dim not in (rows, sparsity)]
    if len(others) > 1:
        raise ValueError(f"too many dimensions to draw, {others}; pick values with .sel()")
    labels = LABELS | {"k": theory.k_label(table)}
    if len(swept) == 1:
        ax = analysis.plot_probability(table, swept[0], ax=ax)
        for _, curve in analysis.slices(table, [rows, sparsity]):
            for crossing in _predicted_crossings(curve, swept[0]):
                _lay_over(ax, xr.DataArray(crossing), swept[0], curve, others)
    elif others:
        ax = _plot_transitions(table, others[0], ax)
        ax.set_ylabel(f"{labels[sparsity]}\nat which half the trials succeed")
    else:
        ax = _plot_map(table, ax)
        ax.set_ylabel(labels[sparsity])
    ax.set_xlabel(labels[swept[0]])
    return ax


def _plot_map(table: xr.Dataset, ax: Axes | None) -> Axes:
    rows, sparsity = _axes_names(table)
    probability = table.probability.assign_attrs(symbol="probability of success")
    ax = analysis.plot_heat_map(probability, rows, sparsity, ax=ax)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    # An n that follows the axis is not known beyond the grid.
    curve = _predicted_curve(table, table[rows].values if sources(table, "n") else ax.get_xlim())
    analysis.plot_prediction(curve, rows, ax=ax, label=_PREDICTED, legend=False, **theory.ON_A_MAP)
    analysis.add_legend(ax, loc="upper left", **theory.LEGEND_ON_A_MAP)
    return ax


def _plot_transitions(table: xr.Dataset, dim: Hashable, ax: Axes | None) -> Axes:
    """Success is monotone in the sparsity, so the ends of the intervals bound the transition."""
    rows, sparsity = _axes_names(table)
    passes = xr.apply_ufunc(
        _passes_half,
        table[["probability", "lower", "upper"]].sortby(sparsity),
        table[sparsity].sortby(sparsity),
        input_core_dims=[[sparsity]] * 2,
        vectorize=True,
    )
    found = passes.probability.where(np.isfinite(passes.probability))
    lower, upper = (
        passes[end].clip(*np.sort(table[sparsity].values)[[0, -1]]).where(found.notnull())
        for end in ("lower", "upper")
    )
    ax = analysis.plot_curves(found, rows, lower=lower, upper=upper, ax=ax, linestyle="none")
    for _, part in analysis.slices(table, [rows, sparsity]):
        curve = _predicted_curve(part, analysis.trimmed(part)[rows].values)
        _lay_over(ax, curve, rows, part, [dim])
    return ax


def _passes_half(probability: Floats, sparsity: Floats) -> float:
    known = np.isfinite(probability)
    return (
        float(zero_of_falling(sparsity[known], probability[known] - 0.5)) if any(known) else np.nan
    )


def _lay_over(
    ax: Axes, values: xr.DataArray, x: str, part: xr.Dataset, dims: list[Hashable]
) -> None:
    """Draw a prediction in the colour of the curve that shows `part`."""
    values = values.assign_coords({dim: part[dim].variable for dim in dims})
    analysis.plot_prediction(values, x, ax=ax, label=_PREDICTED)


def _axes_names(table: xr.Dataset) -> tuple[str, str]:
    """Which of δ and m, and which of ρ and k, the workflow set."""
    rows = "delta" if "delta" in table.coords and "m" not in table.dims else "m"
    return rows, "rho" if "rho" in table.coords and "k" not in table.dims else "k"


def _swept(table: xr.Dataset) -> list[str]:
    return [name for name in _axes_names(table) if table.sizes.get(name, 1) > 1]


def _predicted_curve(table: xr.Dataset, ends: Any) -> xr.DataArray:
    rows, _ = _axes_names(table)
    at = np.linspace(min(ends), max(ends), _CURVE_POINTS)
    return xr.DataArray(_threshold(table, rows, at), {rows: at}).dropna(rows)


def _predicted_crossings(table: xr.Dataset, swept: str) -> Floats:
    """The values of `swept` at which the sparsity meets the threshold, on or off the grid."""
    rows, sparsity = _axes_names(table)
    if swept == sparsity and not sources(table, rows) + sources(table, "n"):
        return _threshold(table, swept, np.zeros(1))
    at = np.linspace(float(table[swept].min()), float(table[swept].max()), _CURVE_POINTS)
    margin = _threshold(table, swept, at) - _along(table, sparsity, swept, at)
    i = np.flatnonzero(margin[:-1] * margin[1:] < 0)
    return at[i] + (at[i + 1] - at[i]) * margin[i] / (margin[i] - margin[i + 1])


def _threshold(table: xr.Dataset, swept: str, at: Floats) -> Floats:
    """The predicted k or ρ at these values of `swept`, which m and n may follow; else NaN."""
    rows, sparsity = _axes_names(table)
    rho = np.full(len(at), np.nan)
    if (model := theory.model_of(table)) is None:
        return rho
    n, size = _along(table, "n", swept, at), _along(table, rows, swept, at)
    delta = size if rows == "delta" else size / n
    inside = (delta >= 0) & (delta <= 1)
    rho[inside] = ss.donoho_tanner(
        delta[inside], model.regulariser, complex_data=model.complex_data
    )
    return rho if sparsity == "rho" else rho * delta * n / model.group_size


def _along(table: xr.Dataset, name: str, swept: str, at: Floats) -> Floats:
    """A parameter between the grid's values of `swept`; NaN if it also varies otherwise."""
    if name == swept:
        return at
    if name not in table.coords or set(sources(table, name)) - {swept}:
        return np.full(len(at), np.nan)
    values = table[name].broadcast_like(table[swept]).sortby(swept)
    values = values.isel({dim: 0 for dim in values.dims if dim != swept})
    return np.asarray(np.interp(at, values[swept].values, values.values))
