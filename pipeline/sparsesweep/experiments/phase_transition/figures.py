"""The phase transition of basis pursuit, beside the Donoho-Tanner curve."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.core.arrays import Floats
from sparsesweep.experiments import recovery_instances as instances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["plot_phase_transition"]
_CURVE_POINTS = 200
_LABELS = {
    "delta": "undersampling δ = $m/n$",
    "rho": "sparsity ρ = $k/m$",
    "m": "measurements $m$",
    "k": "sparsity $k$",
}


def figures(
    results: xr.Dataset, probabilities: xr.Dataset | None = None
) -> Iterator[tuple[str, Figure]]:
    """The transition, from results or from their probabilities alone."""
    table = probabilities or ss.success_probability(results)
    names = _axes_names(table)
    # A derived m or k is an axis only where n stays put; other cases get a figure each.
    with_axes = analysis.as_axes(table, names)
    if with_axes and not set(names) & set(_sources(with_axes, "n")) - set(table.dims):
        table = with_axes
    if not set(names) & set(table.dims) and any(_sources(table, name) for name in names):
        return analysis.probability_figures(table, "probability")
    return analysis.each_figure("phase-transition", table, names, _figure)


def _sources(table: xr.Dataset, name: str) -> tuple[Hashable, ...]:
    """The dimensions along which a parameter varies."""
    if name not in table.coords:
        return ()
    return tuple(d for d in table[name].dims if (table[name] != table[name].isel({d: 0})).any())


def _figure(table: xr.Dataset) -> Figure:
    figure, (ax,) = analysis.panels()
    plot_phase_transition(table, ax=ax)
    return figure


def _axes_names(table: xr.Dataset) -> tuple[str, str]:
    """Which of δ and m, and which of ρ and k, the workflow set."""
    rows = "delta" if "delta" in table.coords and "m" not in table.dims else "m"
    return rows, "rho" if "rho" in table.coords and "k" not in table.dims else "k"


def _with_rows(table: xr.Dataset) -> xr.Dataset:
    """Add m where the workflow left it to its matrix file."""
    if _axes_names(table)[0] == "delta" or ("m" in table.coords and table["m"].notnull().all()):
        return table
    shapes = json.loads(table.attrs.get("input_shapes", "{}"))
    if "matrix" not in table.coords or table["matrix"].size > 1:
        raise ValueError(
            "the figure needs one m or one matrix; use .sel() or .assign_coords(m=...)"
        )
    rows = shapes[table["matrix"].item()][0]
    return table.assign_coords(m=table["m"].fillna(rows) if "m" in table.coords else rows)


def _threshold(table: xr.Dataset, swept: str, at: Floats) -> Floats:
    """The Donoho-Tanner k or ρ at these values of `swept`, which m and n may follow; else NaN."""
    rows, sparsity = _axes_names(table)
    n, size = _along(table, "n", swept, at), _along(table, rows, swept, at)
    delta = size if rows == "delta" else size / n
    inside, rho = (delta >= 0) & (delta <= 1), np.full(len(at), np.nan)
    rho[inside] = ss.donoho_tanner(delta[inside])
    return rho if sparsity == "rho" else rho * delta * n


def _along(table: xr.Dataset, name: str, swept: str, at: Floats) -> Floats:
    """A parameter between the grid's values of `swept`; NaN if it also varies otherwise."""
    if name == swept:
        return at
    if name not in table.coords or set(_sources(table, name)) - {swept}:
        return np.full(len(at), np.nan)
    values = table[name].broadcast_like(table[swept]).sortby(swept)
    values = values.isel({dim: 0 for dim in values.dims if dim != swept})
    return np.asarray(np.interp(at, values[swept].values, values.values))


def _predicted_crossings(table: xr.Dataset, swept: str) -> Floats:
    """The values of `swept` at which the sparsity meets the threshold, on or off the grid."""
    rows, sparsity = _axes_names(table)
    if swept == sparsity and not _sources(table, rows) + _sources(table, "n"):
        at = _threshold(table, swept, np.zeros(1))
        return at[np.isfinite(at)]
    at = np.linspace(float(table[swept].min()), float(table[swept].max()), _CURVE_POINTS)
    margin = _threshold(table, swept, at) - _along(table, sparsity, swept, at)
    i = np.flatnonzero(margin[:-1] * margin[1:] < 0)
    return at[i] + (at[i + 1] - at[i]) * margin[i] / (margin[i] - margin[i + 1])


def plot_phase_transition(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw the probability of recovery with the Donoho-Tanner curve.

    It is a map over δ and ρ (or m and k), or a curve with the predicted crossing if one is fixed.
    """
    analysis.require_probabilities(probabilities)
    rows, sparsity = _axes_names(probabilities)
    table = analysis.with_dims(_with_rows(instances.with_columns(probabilities)), [rows, sparsity])
    look: dict[str, Any] = {"color": analysis.COLOURS[1], "label": "Donoho–Tanner"}
    axes = [name for name in (rows, sparsity) if table.sizes.get(name, 1) > 1]
    if len(axes) == 2:
        ax = analysis.plot_heat_map(table.probability, rows, sparsity, ax=ax)
        ax.set(
            xlabel=_LABELS[rows], ylabel=_LABELS[sparsity], xlim=ax.get_xlim(), ylim=ax.get_ylim()
        )
        # An n that follows the axis is not known beyond the grid.
        ends = table[rows].values if _sources(table, "n") else ax.get_xlim()
        at = np.linspace(min(ends), max(ends), _CURVE_POINTS)
        curve = _threshold(table, rows, at)
        if (known := np.isfinite(curve)).any():
            ax.plot(at[known], curve[known], lw=2, **look)
    else:
        swept = axes[0] if axes else sparsity if sparsity in table.dims else rows
        ax = analysis.plot_probability(table, swept, ax=ax)
        ax.set_xlabel(_LABELS[swept])
        for crossing in _predicted_crossings(table, swept):
            ax.axvline(crossing, ls="--", **look)
            look.pop("label", None)
    if ax.get_legend_handles_labels()[0]:
        place: Any = "upper left" if table.probability.squeeze().ndim == 2 else "best"
        ax.legend(loc=place, frameon=True, framealpha=0.9, edgecolor="none")
    return ax
