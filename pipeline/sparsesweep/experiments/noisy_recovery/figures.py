"""Figures of noisy recovery: one instance, where the prediction holds, and which loss wins."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["plot_certificate", "plot_solution"]
_EVENTS = {
    "observed": "support is $J$, signs are right",
    "in_interval": "τ is in the exact interval",
    "guaranteed": "Theorem 1 guarantees it",
}


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    """Those figures that the swept parameters allow."""
    tau = "tau" if "tau" in results.coords else "tau_ratio"
    loss = "alpha" if "alpha" in results.coords else "inv_alpha"
    if "x" in results:
        cells = analysis.with_dims(results, [tau])
        panels = cells[tau].dims[0]  # τ itself, or what it is derived from
        yield from analysis.each_figure("figure2", cells, [panels, "trial", "entry"], _figure2)
    results = analysis.as_axes(results, ["noise"]) or results
    if tau in results.dims and "noise_level" in results.dims:
        events = {name: ss.success_probability(results, name) for name in list(_EVENTS)[1:]}
        events["observed"] = ss.success_probability(results)
        table = xr.Dataset({name: events[name].probability for name in _EVENTS})
        yield from analysis.each_figure("prediction", table, ["noise_level", tau], _prediction_maps)
    else:
        yield from analysis.probability_figures(ss.success_probability(results), "probability")
    across = [dim for dim in results.status.dims if dim not in (loss, "noise", "trial")]
    x = str(
        max(across, key=lambda d: (analysis.is_numeric(results[d]), results.sizes[d]), default="k")
    )
    has_axes = not {"noise", x} & set(analysis.derived_parameters(results))
    if loss in results.dims and tau not in results.dims and has_axes:
        table = analysis.with_dims(_compare_losses(results, loss), ["noise", x])
        yield from analysis.each_figure(
            "losses", table, ["noise", x, loss], partial(_loss_curves, x=x)
        )
    else:
        yield from analysis.mean_figures(
            analysis.output_means(results[["status", "error"]])["error"]
        )


def plot_solution(cell: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw x beside x⁰ for one cell of a sweep that was run with `keep = true`."""
    ax, entry = analysis.axes_or_new(ax), np.arange(cell.sizes["entry"])
    x, x0 = cell["x"].values, cell["x0"].values
    _shade_extended_support(cell, ax)
    ax.axhline(0, color="0.6", lw=0.6)
    ax.plot(entry[x0 != 0], x0[x0 != 0], "o", ms=7, mfc="none", color="black", label="signal $x^0$")
    ax.vlines(entry, 0, x, color=analysis.COLOURS[0])
    ax.plot(entry[x != 0], x[x != 0], "o", ms=3.5, color=analysis.COLOURS[0], label="solution $x$")
    return ax


def plot_certificate(cell: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw η = Φᵀp, which reaches ±1 on the extended support, for one such cell."""
    ax = analysis.axes_or_new(ax)
    _shade_extended_support(cell, ax)
    for height in (-1, 1):
        ax.axhline(height, color="0.6", lw=0.6, ls="--")
    ax.plot(cell["eta"].values, "o-", color=analysis.COLOURS[1], lw=0.8, label="certificate η")
    return ax


def _shade_extended_support(cell: xr.Dataset, ax: Axes) -> None:
    for j in np.flatnonzero(cell["extended"].values == 1):
        ax.axvspan(j - 0.4, j + 0.4, color="#F0E442", alpha=0.3, lw=0, label="extended support $J$")
    ax.set(xlabel="entry", xlim=(-1, cell.sizes["entry"]))
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _figure2(results: xr.Dataset) -> Figure:
    """The first trial for which the prediction holds at the most τ, preferring one with J ≠ I."""
    tau = next(dim for dim in results.status.dims if dim != "trial")
    results = results.isel(analysis.thinned({tau: results.sizes[tau]}, 5))
    merit = results.in_interval.sum(tau) * (1 + (results.support_excess.fillna(0).max(tau) > 0))
    trial = analysis.evaluated(
        results.isel(trial=int((merit + results.error.count(tau) / 10).values.argmax()))
    )
    figure, axes = analysis.panels(trial.sizes[tau] + 1, sharey=True)
    known = trial.isel({tau: int(trial.identifiable.notnull().values.argmax())})
    title = f"trial {trial.trial.item()}" + (
        ", not identifiable" if known.identifiable == 0 else ""
    )
    plot_certificate(known, ax=axes[0]).set_title(title)
    for ax, (title, cell) in zip(axes[1:], analysis.slices(trial, ["entry"]), strict=True):
        note = "inside the interval" if cell.in_interval == 1 else "outside the interval"
        plot_solution(cell, ax=ax).set_title(
            f"{title}, {note if cell.error >= 0 else 'no solution'}"
        )
    entries = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=4)
    return figure


def _prediction_maps(table: xr.Dataset) -> Figure:
    tau = next(dim for dim in table.dims if dim != "noise_level")
    parts = ((title, table[name].rename("probability")) for name, title in _EVENTS.items())
    return analysis.heat_maps(
        parts, partial(analysis.plot_heat_map, x="noise_level", y=tau, colorbar=False)
    )


def _compare_losses(results: xr.Dataset, loss: str) -> xr.Dataset:
    """Each loss's mean error and share of wins, over the trials that every loss has solved."""
    error = analysis.finished_output(results, "error")
    paired = error.notnull().all(loss)
    # Equal solutions differ by rounding, and share the win.
    best = error <= error.fillna(np.inf).min(loss) * (1 + 1e-6) + 1e-9
    wins = best / best.sum(loss).clip(min=1)
    totals = analysis.evaluated(
        xr.Dataset({"error": error, "wins": wins}).where(paired).sum("trial")
    )
    pairs = analysis.evaluated(paired.sum("trial"))
    return totals / pairs.where(pairs > 0)


def _loss_curves(table: xr.Dataset, x: str) -> Figure:
    """A column for each kind of noise: the error above, and the wins below."""
    count = table.sizes["noise"]
    figure, axes = analysis.panels(2 * count, columns=max(count, 2))
    for column, noise in enumerate(table.noise.values):
        top, bottom, part = axes[column], axes[count + column], table.sel(noise=noise)
        analysis.plot_curves(part.error, x, ax=top, legend=column == 0)
        analysis.plot_curves(part.wins, x, ax=bottom, legend=False)
        top.set(title=f"{noise} noise", ylabel="" if column else "mean error $\\|x - x^0\\|_2$")
        bottom.set(ylim=(-0.03, 1.03), ylabel="" if column else "share with the least error")
        if x == "noise_level" and part.error.min() > 1e-12:
            top.set_yscale("log")
    return figure
