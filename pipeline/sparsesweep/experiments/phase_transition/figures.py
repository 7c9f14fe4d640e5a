"""The phase transition of basis pursuit, beside the Donoho-Tanner curve."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments import recovery_instances as instances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["plot_phase_transition"]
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
    return analysis.each_figure("phase-transition", table, _axes_names(table), _figure)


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


def _theory(table: xr.Dataset, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The Donoho-Tanner curve from `low` to `high`, in the table's own coordinates."""
    rows, sparsity = _axes_names(table)
    n, at = np.asarray(table.coords.get("n", np.nan)).item(), np.linspace(low, high, 200)
    delta = at if rows == "delta" else at / n
    inside = (delta >= 0) & (delta <= 1)
    at, delta = at[inside], delta[inside]
    return at, ss.donoho_tanner(delta) * (1 if sparsity == "rho" else delta * n)


def plot_phase_transition(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw the probability of recovery with the Donoho-Tanner curve.

    It is a map over δ and ρ (or m and k), or a curve with the predicted crossing if one is fixed.
    """
    analysis.require_probabilities(probabilities)
    rows, sparsity = _axes_names(probabilities)
    table = analysis.with_dims(_with_rows(instances.with_columns(probabilities)), [rows, sparsity])
    look: dict[str, Any] = {"color": analysis.COLOURS[1], "label": "Donoho–Tanner"}
    if table[rows].size > 1 and table[sparsity].size > 1:
        ax = analysis.plot_heat_map(table.probability, rows, sparsity, ax=ax)
        ax.set(
            xlabel=_LABELS[rows], ylabel=_LABELS[sparsity], xlim=ax.get_xlim(), ylim=ax.get_ylim()
        )
        ax.plot(*_theory(table, *ax.get_xlim()), lw=2, **look)
    else:
        swept = rows if table[rows].size > 1 else sparsity
        ax = analysis.plot_probability(table, swept, ax=ax)
        ax.set_xlabel(_LABELS[swept])
        at, curve = _theory(table, float(table[rows].min()), float(table[rows].max()))
        if len(at) and swept == sparsity:
            ax.axvline(curve[0], ls="--", **look)
        elif len(at):
            crossing = np.interp(table[sparsity].item(), curve, at, left=np.nan, right=np.nan)
            ax.axvline(crossing, ls="--", **look)
    if ax.get_legend_handles_labels()[0]:
        place: Any = "upper left" if table.probability.squeeze().ndim == 2 else "best"
        ax.legend(loc=place, frameon=True, framealpha=0.9, edgecolor="none")
    return ax
