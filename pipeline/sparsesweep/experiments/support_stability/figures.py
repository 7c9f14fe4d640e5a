"""Figures 3 and 4 of Degraux et al.: P(x⁰ is identifiable and its support excess is ≤ s_e)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments import recovery_instances as instances

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from sparsesweep.analysis.results import Results

__all__ = ["figure3", "figure4", "plot_excess_curves", "plot_loss_map", "stability_probabilities"]
_AXES = ("k", "alpha", "inv_alpha")
_K_LABEL = "sparsity $k$"


def figures(
    results: xr.Dataset, probabilities: xr.Dataset | None = None
) -> Iterator[tuple[str, Figure]]:
    """Both figures, from results or from their probabilities alone.

    If formulas or cases leave k and α no axes of their own, plain curves take their place.
    """
    table = probabilities or stability_probabilities(results)
    if analysis.as_axes(table, _AXES) is None:
        least = analysis.with_dims(table, ["max_excess"]).sortby("max_excess").isel(max_excess=0)
        yield from analysis.probability_figures(least, "probability")
        return
    table = _by_inverse_alpha(table)
    for stem, draw in (("figure3", figure3), ("figure4", figure4)):
        yield from analysis.each_figure(stem, table, ["k", "inv_alpha", "max_excess"], draw)


def stability_probabilities(results: Results) -> xr.Dataset:
    """The probabilities behind both figures: s_e in steps of √(n/10) (the paper has 10), and ∞."""
    results = analysis.as_dataset(results)
    largest = float(analysis.evaluated(results.support_excess.fillna(0).max()))
    step = math.ceil(max(1, math.sqrt(_columns(results).max() / 10), largest / 50))
    levels = set(range(0, int(largest) + step, step)).union(*map(_paper_levels, _columns(results)))
    return ss.success_probability(results, max_excess=[*sorted(levels), math.inf])


def _columns(data: xr.Dataset) -> np.ndarray:
    """The values of n, whether the workflow or its matrix files gave them."""
    data = instances.with_columns(data)
    if "n" not in data.coords:
        raise ValueError("the figures need n, which is missing; add it with .assign_coords(n=...)")
    return np.ravel(data["n"].values)


def _paper_levels(n: int) -> list[int]:
    """The paper's s_e of 0, 50 and 150 at n = 1000, in proportion to n."""
    return [0, max(1, round(0.05 * n)), max(2, round(0.15 * n))]


def _by_inverse_alpha(table: xr.Dataset) -> xr.Dataset:
    """Give the table the dimensions k, inv_alpha and max_excess, however α and k were set."""
    analysis.require_probabilities(table)
    if (with_axes := analysis.as_axes(table, _AXES)) is None:
        raise ValueError("k and α must each vary along one axis; pick values with .sel()")
    table = with_axes
    if "alpha" in table.dims or "inv_alpha" not in table.coords:
        table = table.assign_coords(inv_alpha=1 / table.coords.get("alpha", 2.0))
    if "alpha" in table.dims:
        table = table.swap_dims(alpha="inv_alpha")
    table = analysis.with_dims(
        table.drop_vars("alpha", errors="ignore"), ["k", "inv_alpha", "max_excess"]
    )
    table = table.assign_coords(inv_alpha=table.inv_alpha.assign_attrs(symbol="1/α"))
    return table.sortby(["inv_alpha", "max_excess"])


def _nearest(values: xr.DataArray, wanted: list[float] | list[int]) -> list[int]:
    """The positions of the values nearest to those wanted, or of all if there are few."""
    if values.size <= len(wanted):
        return list(range(values.size))
    return sorted({int(np.abs(values.values - goal).argmin()) for goal in wanted})


def _excess_scale(table: xr.Dataset) -> Any:
    finite = table.max_excess.values[np.isfinite(table.max_excess.values)]
    return analysis.colour_scale(finite.max(initial=1))


def plot_excess_curves(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """One panel of Figure 3: probability against k for one α, with a curve for each s_e."""
    analysis.require_probabilities(probabilities)
    table = analysis.as_axes(probabilities, ["k"]) or probabilities
    ax, table = (
        analysis.axes_or_new(ax),
        analysis.with_dims(analysis.trimmed(table), ["max_excess"]),
    )
    scale = _excess_scale(table)
    extra = [dim for dim in table.dims if dim not in ("k", "max_excess")]
    curves = table.probability.squeeze(extra).sortby("k").transpose("max_excess", "k")
    for level, curve in zip(curves.max_excess.values, curves.values, strict=True):
        look: dict[str, Any] = {"color": scale.to_rgba(level), "lw": 1}
        if level == math.inf:
            look = {"color": "black", "ls": "--", "lw": 1.2, "label": "identifiable"}
        ax.plot(curves.k.values, curve, **look)
    ax.locator_params("x", integer=True)
    ax.set(ylim=(-0.03, 1.03), xlabel=_K_LABEL, ylabel="probability")
    return ax


def figure3(probabilities: xr.Dataset) -> Figure:
    """Figure 3: a panel of curves for each α, or for those nearest 1, 2 and ∞ if there are many."""
    table = _by_inverse_alpha(probabilities)
    if table.inv_alpha.size > 6:
        table = table.isel(inv_alpha=_nearest(table.inv_alpha, [0, 0.5, 1]))
    losses = table.inv_alpha.values[::-1]
    parts = [(f"α = {1 / x:.4g}" if x else "α = ∞", table.sel(inv_alpha=x)) for x in losses]
    one_k = partial(analysis.plot_probability, x="max_excess")
    figure, axes = analysis.fill_panels(parts, plot_excess_curves if table.k.size > 1 else one_k)
    if table.k.size > 1:
        figure.colorbar(_excess_scale(table), ax=axes, label="allowed support excess $s_e$")
        if math.inf in table.max_excess:
            figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower right")
    return figure


def plot_loss_map(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """One panel of Figure 4: probability over k and 1/α for one s_e, with α = 2 dotted."""
    table = _by_inverse_alpha(probabilities)
    ax = analysis.plot_heat_map(table.probability, "k", "inv_alpha", ax=ax, colorbar=False)
    low, high = ax.get_ylim()
    ax.axhline(0.5, color="#D55E00", ls=":", lw=1.4)
    ax.set(xlabel=_K_LABEL, ylim=(max(low, 0), min(high, 1)))
    return ax


def figure4(probabilities: xr.Dataset) -> Figure:
    """Figure 4: a map over k and 1/α for three s_e, or curves if k or α is fixed."""
    table = _by_inverse_alpha(probabilities)
    table = table.isel(max_excess=_nearest(table.max_excess, _paper_levels(_columns(table).max())))
    if table.k.size == 1 or table.inv_alpha.size == 1:
        figure, (ax,) = analysis.panels()
        analysis.plot_probability(table, "inv_alpha" if table.inv_alpha.size > 1 else "k", ax=ax)
        return figure
    return analysis.heat_maps(analysis.slices(table, ["k", "inv_alpha"]), plot_loss_map)
