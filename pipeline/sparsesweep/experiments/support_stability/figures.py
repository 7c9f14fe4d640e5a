"""Figures 3 and 4 of Degraux et al.: P(x⁰ is identifiable and its support excess is ≤ s_e)."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments import recovery_theory as theory

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

    from sparsesweep.analysis.results import Results

__all__ = ["figure3", "figure4", "plot_excess_curves", "plot_loss_map", "stability_probabilities"]
_AXES = ("k", "alpha", "inv_alpha")
_CURVE_POINTS = 25
_PREDICTED = "predicted 50%"
_EXCESS_LABEL = "allowed excess $s_e$"
_SUCCESS = "x⁰ is identifiable, and its support grows by at most the allowed excess."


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
    table = _by_inverse_alpha(table).assign_attrs(success=_SUCCESS)
    for stem, draw in (("figure3", figure3), ("figure4", figure4)):
        yield from analysis.each_figure(stem, table, ["k", "inv_alpha", "max_excess"], draw)


def stability_probabilities(results: Results) -> xr.Dataset:
    """The probabilities behind both figures: s_e in steps of √(n/10) (the paper has 10), and ∞."""
    results = analysis.as_dataset(results)
    # Where J is open, the most that the excess can be is often n − k, and would stretch the scale.
    least = results.get("least_excess", results.support_excess).fillna(results.support_excess)
    largest = float(analysis.evaluated(least.fillna(0).max()))
    step = math.ceil(max(1, math.sqrt(_columns(results).max() / 10), largest / 50))
    levels = set(range(0, int(largest) + step, step)).union(*map(_paper_levels, _columns(results)))
    return ss.success_probability(results, max_excess=[*sorted(levels), math.inf])


def _columns(data: xr.Dataset) -> np.ndarray:
    """The values of n, from the workflow or its matrix files; in groups, if the excess is."""
    data = instances.with_columns(data)
    if "n" not in data.coords:
        raise ValueError("the figures need n, which is missing; add it with .assign_coords(n=...)")
    size = xr.DataArray(data.coords.get("group_size", 1)).fillna(1)
    has_groups = data.coords.get("regulariser", "l1") == "group"
    return np.ravel(data["n"] // (1 + has_groups * (size - 1))).astype(int)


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
    table = table.assign_coords(max_excess=table.max_excess.assign_attrs(symbol=_EXCESS_LABEL))
    return table.sortby(["inv_alpha", "max_excess"])


def _nearest(values: xr.DataArray, wanted: list[float] | list[int]) -> list[int]:
    """The positions of the values nearest to those wanted, or of all if there are few."""
    if values.size <= len(wanted):
        return list(range(values.size))
    return sorted({int(np.abs(values.values - goal).argmin()) for goal in wanted})


def _excess_scale(table: xr.Dataset) -> Any:
    finite = table.max_excess.values[np.isfinite(table.max_excess.values)]
    return analysis.colour_scale(finite.max(initial=1))


def _gaussian_case(table: xr.Dataset) -> tuple[int, int, theory.Model] | None:
    """m, n and the model, if they are fixed and the predicted excess applies to them."""
    m, n, model = theory.fixed(table, "m"), theory.fixed(table, "n"), theory.model_of(table)
    if m and n and model and model.is_gaussian_like and n % model.group_size == 0:
        return int(m), int(n), model
    return None


def _predicted_k(table: xr.Dataset, inv_alpha: ArrayLike) -> xr.DataArray:
    """Where the probability should pass ½, for each of these losses and each s_e; else NaN."""
    inv_alpha = np.ravel(inv_alpha)
    k = xr.DataArray(np.nan, [("inv_alpha", inv_alpha), ("max_excess", table.max_excess.values)])
    if case := _gaussian_case(table):
        m, n, model = case
        alpha = [[instances.loss(None, inverse)] for inverse in inv_alpha]
        k[:] = ss.theory.excess_crossing(
            m, n, k.max_excess, alpha, model.regulariser, complex_data=model.complex_data
        )
        k /= model.groups_per_k
    return k


def plot_excess_curves(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """One panel of Figure 3: probability against k for one α, with a curve for each s_e.

    For Gaussian-like matrices, circles mark where each curve is predicted to pass ½.
    """
    ax, table = analysis.axes_or_new(ax), analysis.trimmed(_by_inverse_alpha(probabilities))
    scale = _excess_scale(table)
    table = table.squeeze([dim for dim in table.dims if dim not in ("k", "max_excess")])
    curves = table.probability.sortby("k").transpose("max_excess", "k")
    for level, curve in zip(curves.max_excess.values, curves.values, strict=True):
        look: dict[str, Any] = {"color": scale.to_rgba(level), "lw": 1}
        if level == math.inf:
            look = {"color": analysis.ink(), "ls": "--", "lw": 1.2, "label": "identifiable"}
        ax.plot(curves.k.values, curve, **look)
    k = _predicted_k(table, table.inv_alpha).values[0]
    k = k[(curves.k.values[0] <= k) & (k <= curves.k.values[-1])]
    if k.size:
        circles: Any = {"ms": 3, "mew": 0.7, "mec": analysis.ink(), "mfc": analysis.ink(0)}
        ax.plot(k, np.full(k.size, 0.5), "o", label=_PREDICTED, **circles)
    _plot_exact_law(table, ax)
    ax.locator_params("x", integer=True)
    ax.set(ylim=(-0.03, 1.03), xlabel=theory.k_label(table), ylabel="probability of success")
    return ax


def _plot_exact_law(table: xr.Dataset, ax: Axes) -> None:
    """It holds for s_e = 0 in the paper's own setting with α = 2."""
    case = _gaussian_case(table)
    is_plain = [theory.fixed(table, x) for x in ("matrix", "regulariser")] == ["gaussian", "l1"]
    if not (case and is_plain and table.inv_alpha == 0.5 and 0 in table.max_excess):
        return
    m, n, model = case
    k = np.sort(table.k.values[table.k.values * model.group_size <= n])
    if not model.complex_data:
        law = xr.DataArray(ss.theory.no_excess_probability(m, n, k * model.group_size), {"k": k})
        options: Any = {"label": "exact law, $s_e$ = 0", "color": analysis.COLOURS[1]}
        analysis.plot_prediction(law, "k", ax=ax, legend=False, **options)


def _plot_one_k(table: xr.Dataset, ax: Axes) -> None:
    """A panel of Figure 3 if k is fixed: the distribution of the excess."""
    finite = np.isfinite(table.max_excess)
    analysis.plot_probability(
        table.sel(max_excess=finite) if finite.any() else table, "max_excess", ax=ax
    )
    if (case := _gaussian_case(table)) and finite.any():
        m, n, model = case
        if (k := table.k.item()) * model.group_size <= n:
            alpha, groups = instances.loss(None, table.inv_alpha.item()), k * model.groups_per_k
            mean = ss.expected_excess(
                m, n, groups, alpha, model.regulariser, complex_data=model.complex_data
            )
            analysis.plot_prediction(float(mean), "max_excess", ax=ax, label="predicted mean")


def figure3(probabilities: xr.Dataset) -> Figure:
    """Figure 3: a panel of curves for each α, or for those nearest 1, 2 and ∞ if there are many."""
    table = _by_inverse_alpha(probabilities)
    if table.inv_alpha.size > 6:
        table = table.isel(inv_alpha=_nearest(table.inv_alpha, [0, 0.5, 1]))
    losses = table.inv_alpha.values[::-1]
    parts = [(f"α = {1 / x:.4g}" if x else "α = ∞", table.sel(inv_alpha=x)) for x in losses]
    figure, axes = analysis.fill_panels(
        parts, plot_excess_curves if table.k.size > 1 else _plot_one_k
    )
    if table.k.size > 1:
        figure.colorbar(_excess_scale(table), ax=axes, label=_EXCESS_LABEL)
        analysis.add_legend(figure, loc="outside lower center", ncols=3)
    analysis.add_caption(figure, theory.describe_model(table))
    return figure


def plot_loss_map(probabilities: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """One panel of Figure 4: probability over k and 1/α for one s_e, with α = 2 dotted.

    For Gaussian-like matrices, a curve shows where the probability is predicted to pass ½.
    """
    table = _by_inverse_alpha(probabilities)
    ax = analysis.plot_heat_map(table.probability, "k", "inv_alpha", ax=ax, colorbar=False)
    low, high = np.clip(ax.get_ylim(), 0, 1)
    ax.set(xlim=ax.get_xlim(), ylim=(low, high))
    ax.set(xlabel=theory.k_label(table), ylabel="$1/α$, for the loss $ℓ_α$")
    k = _predicted_k(table, np.linspace(low, high, _CURVE_POINTS))
    if k.notnull().any():
        ax.plot(k.values[:, 0], k.inv_alpha, label=_PREDICTED, zorder=3, **theory.ON_A_MAP)
    if low <= 0.5 <= high:
        ax.axhline(0.5, color="0.6", ls=":", lw=1.2, label="α = 2")
    return ax


def figure4(probabilities: xr.Dataset) -> Figure:
    """Figure 4: a map over k and 1/α for three s_e, or curves if k or α is fixed."""
    table = _by_inverse_alpha(probabilities)
    table = table.isel(max_excess=_nearest(table.max_excess, _paper_levels(_columns(table).max())))
    if table.k.size > 1 and table.inv_alpha.size > 1:
        parts = analysis.slices(table, ["k", "inv_alpha"])
        figure = analysis.heat_maps(parts, plot_loss_map, "probability of success")
        analysis.add_legend(figure.axes[0], loc="upper right", **theory.LEGEND_ON_A_MAP)
    else:
        figure, (ax,) = analysis.panels()
        analysis.plot_probability(table, "inv_alpha" if table.inv_alpha.size > 1 else "k", ax=ax)
        if table.inv_alpha.size == 1:
            ax.set_xlabel(theory.k_label(table))
            k = _predicted_k(table, table.inv_alpha)[0]
            analysis.plot_prediction(k, "k", ax=ax, label=_PREDICTED)
    analysis.add_caption(figure, theory.describe_model(table))
    return figure
