"""The algorithms side by side, with the curves that theory predicts for Gaussian matrices."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.compare_algorithms import predictions
from sparsesweep.experiments.compare_algorithms.scores import success

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Figures = Iterator[tuple[str, Figure]]
    Panel = Callable[[xr.Dataset, Hashable, Axes], None]

__all__: list[str] = []
_MOST_PANELS = 6
_LEAST_FOR_CROSSING = 5  # values of the sparsity
_LASSO_OUTPUTS = ("mse", "support_found", "false_discoveries")
_LEAST_SNR = -10  # in dB; an algorithm that diverges would flatten the others' curves
_LOGARITHMIC_RANGE = 1e3  # errors that differ by more get a log axis, for the same reason
_DONOHO_TANNER = "Donoho–Tanner"


def figures(results: xr.Dataset) -> Figures:
    """Success where there is any; and for inexact answers, their signs, supports and SNR."""
    results = instances.with_columns(results)
    table = ss.success_probability(results, success)
    rows, sparsity = (_swept(table, names) for names in (("delta", "m"), ("rho", "k")))
    is_exact = bool(predictions.each(predictions.is_noiseless, table).all())
    if is_exact or table["successes"].any():
        if rows and sparsity and table.sizes[sparsity] >= _LEAST_FOR_CROSSING:
            yield from _transitions(results, table, rows, sparsity)
        else:
            yield from _curves("probability", table, _probability)
    if not is_exact or "lasso" in results["algorithm"]:
        signs = ss.success_probability(results, "exact_signs")
        if signs["successes"].any():
            yield from _curves("exact-signs", signs, _exact_signs)
    if "lasso" in results["algorithm"]:
        yield from _lasso(results)
    if not is_exact:
        yield from _curves("snr", _floored(ss.mean_output(results, "result_snr")), _snr)


def _swept(table: xr.Dataset, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if table.sizes.get(name, 1) > 1), None)


def _curves(stem: str, table: xr.Dataset, panel: Panel, dims: Any = None) -> Figures:
    """Algorithms share a panel, whatever else is swept."""
    table = table.squeeze()
    table = table if table.dims else table.expand_dims("algorithm")
    dims = dims or analysis.by_importance(table, _MOST_PANELS)
    if "algorithm" in table.dims and "algorithm" not in dims[:2]:
        others = [
            dim for dim in dims[1:] if dim != "algorithm" and table.sizes[dim] <= _MOST_PANELS
        ]
        dims = [dims[0], "algorithm", *others[:1]]

    def draw(part: xr.Dataset) -> Figure:
        parts = analysis.slices(part, dims[:2])
        return analysis.fill_panels(parts, lambda data, ax: panel(data, dims[0], ax))[0]

    return analysis.each_figure(stem, table, dims, draw)


def _transitions(results: xr.Dataset, table: xr.Dataset, rows: str, sparsity: str) -> Figures:
    found, grid = ss.crossing(results, sparsity, success=success), results[sparsity]
    found = found.assign(found[["lower", "upper"]].clip(float(grid.min()), float(grid.max())))

    def panel(part: xr.Dataset, x: Hashable, ax: Axes) -> None:
        analysis.plot_curves(part["crossing"], x, lower=part["lower"], upper=part["upper"], ax=ax)
        ax.set_ylabel(f"{analysis.symbol(grid)}\nat which half the trials succeed")
        curve = predictions.each(partial(predictions.transition, sparsity), part)
        analysis.plot_prediction(curve, x, ax=ax, label=_DONOHO_TANNER, color=analysis.ink())

    others = [dim for dim in found.squeeze().dims if dim != rows]
    dims = [
        rows,
        *(dim for dim in others if found.sizes[dim] <= _MOST_PANELS or dim == "algorithm"),
    ]
    for name, figure in _curves("transitions", found, panel, dims[:3]):
        trials = f"95% intervals from {int(table['trials'].max())} trials a point."
        analysis.add_caption(figure, f"Success: {table.attrs['success']} {trials}")
        yield name, figure


def _probability(table: xr.Dataset, x: Hashable, ax: Axes) -> None:
    analysis.plot_probability(table, x, ax=ax)
    at = predictions.zero_along(predictions.each(predictions.below_transition, table), x)
    analysis.plot_prediction(at, x, ax=ax, label=_DONOHO_TANNER)


def _exact_signs(table: xr.Dataset, x: Hashable, ax: Axes) -> None:
    analysis.plot_probability(table, x, ax=ax)
    ax.set_ylabel("probability of exact signs")
    at = predictions.zero_along(predictions.each(predictions.above_wainwright, table), x)
    analysis.plot_prediction(at, x, ax=ax, label="$m = 2k\\,\\ln(n - k)$ (Wainwright)")


def _floored(snr: xr.Dataset) -> xr.Dataset:
    if not (snr["mean"] < _LEAST_SNR).any():
        return snr
    meaning = f"{snr.attrs.get('meaning', '')} Values below −{-_LEAST_SNR} dB are drawn there."
    floored = snr[["mean", "lower", "upper"]].clip(min=_LEAST_SNR, keep_attrs=True)
    return snr.assign(floored).assign_attrs(meaning=meaning)


def _snr(means: xr.Dataset, x: Hashable, ax: Axes) -> None:
    analysis.plot_mean(means, x, ax=ax)
    if x == "m" and "k" in means.coords and not means["k"].ndim and (k := float(means["k"])) > 0:
        there_and_back = partial(np.multiply, 1 / k), partial(np.multiply, k)
        ax.secondary_xaxis("top", functions=there_and_back).set_xlabel("oversampling $m/k$")


def _lasso(results: xr.Dataset) -> Figures:
    """A panel for each quantity that state evolution predicts."""
    means = {name: ss.mean_output(results, name).squeeze() for name in _LASSO_OUTPUTS}
    if not (table := means["mse"]).dims:
        return
    dims = analysis.by_importance(table, 0)

    def draw(part: xr.Dataset) -> Figure:
        figure, axes = analysis.panels(len(means))
        where = {dim: part[dim] for dim in table.dims}
        for ax, (name, whole) in zip(axes, means.items(), strict=True):
            shown = whole.sel(where)
            analysis.plot_mean(shown, dims[0], ax=ax)
            curve = predictions.each(partial(predictions.state_evolution, name), shown)
            marker = "x" if dims[0] == "algorithm" else "none"  # one point makes no line
            analysis.plot_prediction(curve, dims[0], ax=ax, label="state evolution", marker=marker)
        least, most = float(part["mean"].min()), float(part["mean"].max())
        if most > _LOGARITHMIC_RANGE * least > 0:
            axes[0].set(yscale="log", ylim=(least / 2, most * 2))
        analysis.add_legend(figure)
        return figure

    yield from analysis.each_figure("lasso", table.assign_attrs(meaning=""), dims, draw)
