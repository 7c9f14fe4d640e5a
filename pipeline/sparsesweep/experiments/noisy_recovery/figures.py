"""Figures of noisy recovery: one instance, where the prediction holds, and which loss wins."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments.recovery_theory import describe_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


__all__ = ["plot_certificate", "plot_solution"]
_LABELS = {
    "k": "sparsity $k$",
    "m": "measurements $m$",
    "error": r"error $\|x - x^0\|_2$",
    "result_snr": r"SNR $\|x^0\|_2\,/\,\|x - x^0\|_2$ (dB)",
}
_EVENTS = {
    "observed": "support is $J$, signs are right",
    "in_interval": "τ is in the exact interval",
    "guaranteed": "Theorem 1 guarantees it",
}
_SUCCESS = "The support of x is the extended support J, and x has the signs of x⁰ on I."
_LOGARITHMIC_RANGE = 30  # errors that differ by more get a log axis
_MOST_TAUS = 5  # panels of one instance


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    """Those figures that the swept parameters allow."""
    for name, figure in _figures(results):
        analysis.add_caption(figure, describe_model(results))
        yield name, figure


def _figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    results = results.copy()
    for name in _LABELS.keys() & results.variables.keys():
        results.variables[name].attrs["symbol"] = _LABELS[name]
    tau = "tau" if "tau" in results.coords else "tau_ratio"
    if "x" in results:
        cells = analysis.with_dims(results, [tau])
        panels = cells[tau].dims[0]  # τ itself, or what it is derived from
        yield from analysis.each_figure("figure2", cells, [panels, "trial", "entry"], _figure2)
    results = analysis.as_axes(results, ["noise"]) or results
    yield from _support_figures(results, tau)
    yield from _error_figures(results, tau)


def _support_figures(results: xr.Dataset, tau: str) -> Iterator[tuple[str, Figure]]:
    observed = ss.success_probability(results).assign_attrs(success=_SUCCESS)
    if observed.undecided.any() and not observed.trials.any():
        return  # a compressible signal has no support to find
    level = "snr" if "snr" in results.dims else "noise_level"
    if not {tau, level} <= set(results.dims):
        yield from analysis.probability_figures(observed, "probability")
        return
    events = {name: ss.success_probability(results, name) for name in list(_EVENTS)[1:]}
    events["observed"] = observed
    table = xr.Dataset({name: events[name].probability for name in _EVENTS})
    draw = partial(_prediction_maps, level=level, tau=tau)
    yield from analysis.each_figure("prediction", table, [level, tau], draw)


def _error_figures(results: xr.Dataset, tau: str) -> Iterator[tuple[str, Figure]]:
    loss = "alpha" if "alpha" in results.coords else "inv_alpha"
    across = [dim for dim in results.status.dims if dim not in (loss, "noise", "trial")]
    x = str(
        max(across, key=lambda d: (analysis.is_numeric(results[d]), results.sizes[d]), default="k")
    )
    has_axes = not {"noise", x} & set(analysis.derived_parameters(results))
    if loss not in results.dims or tau in results.dims or not has_axes:
        yield from analysis.mean_figures(ss.mean_output(results, "error"))
        if "result_snr" in results and tau not in results.dims:
            yield from analysis.mean_figures(ss.mean_output(results, "result_snr"))
        return
    results, keep = analysis.with_dims(results, ["noise", x]), ["noise", x, loss]
    table = _compare_losses(results, loss)
    yield from analysis.each_figure("losses", table, [*keep, "measure"], partial(_losses, x=x))
    if "result_snr" in results:
        table = ss.mean_output(results, "result_snr")
        yield from analysis.each_figure("snr", table, keep, partial(_snr_curves, x=x))


def plot_solution(cell: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw x beside x⁰, or their moduli if complex, for a cell of a sweep with `keep = true`."""
    ax, entry = analysis.axes_or_new(ax), np.arange(cell.sizes["entry"])
    x, x0, signal, solution = cell["x"].values, cell["x0"].values, "x^0", "x"
    if x.imag[np.isfinite(x)].any() or x0.imag[np.isfinite(x0)].any():
        x, x0, signal, solution = np.abs(x), np.abs(x0), "|x^0|", "|x|"
    x, x0, colour = x.real, x0.real, analysis.curve_looks(1)[0]["color"]
    _shade_extended_support(cell, ax)
    ax.axhline(0, color=analysis.ink(0.4), lw=0.6)
    ring: Any = {"ms": 7, "mfc": "none", "color": analysis.ink(), "label": f"signal ${signal}$"}
    ax.plot(entry[x0 != 0], x0[x0 != 0], "o", **ring)
    ax.vlines(entry, 0, x, color=colour)
    ax.plot(entry[x != 0], x[x != 0], "o", ms=3.5, color=colour, label=f"solution ${solution}$")
    return ax


def plot_certificate(cell: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw η = Φᴴp, which reaches its bound on the extended support, for one such cell.

    A complex η is drawn as its modulus, and that of the group regulariser as each group's norm.
    """
    ax, eta = analysis.axes_or_new(ax), cell["eta"].values
    regulariser = _fixed(cell, "regulariser") or "l1"
    shown, bounds = "η", [1] if regulariser == "nonnegative" else [-1, 1]
    if regulariser == "group":
        group_of = np.arange(len(eta)) // int(_fixed(cell, "group_size") or 1)
        norms = np.sqrt(np.bincount(group_of, np.abs(eta) ** 2))
        eta, shown, bounds = norms[group_of], r"$\|\eta_g\|_2$", [1]
    elif eta.imag[np.isfinite(eta)].any():
        eta, shown, bounds = np.abs(eta), "|η|", [1]
    _shade_extended_support(cell, ax)
    for height in () if _fixed(cell, "weights") else bounds:  # the weights are not in the dataset
        ax.axhline(height, color=analysis.ink(0.4), lw=0.6, ls="--")
    colour = analysis.curve_looks(2)[1]["color"]
    ax.plot(eta.real, "s-", color=colour, lw=0.8, ms=3, label=f"certificate {shown}")
    return ax


def _fixed(cell: xr.Dataset, name: str) -> Any:
    """A parameter's value, or None if it has none."""
    return cell[name].item() if name in cell.coords and cell[name].notnull() else None


def _shade_extended_support(cell: xr.Dataset, ax: Axes) -> None:
    for j in np.flatnonzero(cell["extended"].values == 1):
        ax.axvspan(j - 0.5, j + 0.5, color=analysis.ink(0.1), lw=0, label="extended support $J$")
    ax.set(xlabel="entry", xlim=(-1, cell.sizes["entry"]))
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def _figure2(results: xr.Dataset) -> Figure:
    """The first trial for which the prediction holds at the most τ, preferring one with J ≠ I."""
    tau = next(dim for dim in results.status.dims if dim != "trial")
    results = results.isel(analysis.thinned({tau: results.sizes[tau]}, _MOST_TAUS))
    merit = results.in_interval.sum(tau) * (1 + (results.support_excess.fillna(0).max(tau) > 0))
    merit = merit + (results.error.count(tau) + results.identifiable.sum(tau)) / (3 * _MOST_TAUS)
    trial = analysis.evaluated(results.isel(trial=int(merit.values.argmax())))
    known = trial.isel({tau: int(trial.identifiable.notnull().values.argmax())})
    has_certificate = bool(known.eta.notnull().any())
    figure, axes = analysis.panels(trial.sizes[tau] + has_certificate, sharey=True)
    if has_certificate:
        plot_certificate(known, ax=axes[0]).set_title("minimum-norm certificate")
    cells = analysis.slices(trial, ["entry"])
    for ax, (title, cell) in zip(axes[has_certificate:], cells, strict=True):
        plot_solution(cell, ax=ax).set_title(title + _remark(cell))
    analysis.add_legend(figure, loc="outside lower center", ncols=4 if len(axes) > 1 else 2)
    remark = ", whose signal is not identifiable" if known.identifiable == 0 else ""
    analysis.add_caption(figure, f"Trial {trial.trial.item()}{remark}.")
    return figure


def _remark(cell: xr.Dataset) -> str:
    if cell.error.isnull():
        return ", no solution"
    if cell.in_interval == 1:
        return ", inside the interval"
    return ", outside the interval" if cell.tau_low.notnull() else ""


def _prediction_maps(table: xr.Dataset, level: str, tau: str) -> Figure:
    parts = ((title, table[name].rename("probability")) for name, title in _EVENTS.items())
    return analysis.heat_maps(
        parts, partial(analysis.plot_heat_map, x=level, y=tau, colorbar=False)
    )


def _compare_losses(results: xr.Dataset, loss: str) -> xr.Dataset:
    """Each loss's mean error and share of wins, over the trials that every loss has solved."""
    error = analysis.finished_output(results, "error")
    paired = error.notnull().all(loss)
    # Equal solutions differ by rounding, and all win.
    best = error <= error.fillna(np.inf).min(loss) * (1 + 1e-6) + 1e-9
    cells = results[["status"]].assign(error=error, best=best)
    cells["status"] = cells.status.where(paired, ss.Status.NOT_APPLICABLE.value)
    wins = ss.success_probability(cells, "best")
    tables = ss.mean_output(cells, "error"), wins.rename(probability="mean")
    parts = [table[["mean", "lower", "upper", "trials"]] for table in tables]
    both = xr.concat(parts, xr.DataArray(["error", "wins"], dims="measure", name="measure"))
    return both.assign_attrs(meaning="Losses whose errors tie all have the least.")


def _losses(table: xr.Dataset, x: str) -> Figure:
    """A column for each kind of noise: the error above, and the wins below."""
    count = table.sizes["noise"]
    figure, axes = analysis.panels(2 * count, columns=max(count, 2))
    for column, noise in enumerate(table.noise.values):
        top, bottom = axes[column], axes[count + column]
        error, wins = (table.sel(noise=noise, measure=name) for name in ("error", "wins"))
        analysis.plot_mean(error, x, ax=top)
        analysis.plot_mean(wins, x, ax=bottom)
        top.set(title=f"{noise} noise", ylabel="" if column else f"mean {_LABELS['error']}")
        bottom.set(ylim=(-0.03, 1.03), ylabel="" if column else "share with the least error")
        least, most = float(error["mean"].min()), float(error["mean"].max())
        if most > _LOGARITHMIC_RANGE * least and least > 1e-12:
            top.set(yscale="log", ylim=(least / 2, most * 2))
    analysis.add_legend(figure)
    return figure


def _snr_curves(table: xr.Dataset, x: str) -> Figure:
    """A panel for each kind of noise. Above m runs the oversampling, if k is fixed."""
    parts = [(f"{noise} noise", table.sel(noise=noise)) for noise in table.noise.values]
    figure, axes = analysis.fill_panels(parts, partial(analysis.plot_mean, x=x), sharey=False)
    if x == "m" and table["k"].size == 1 and (k := table["k"].item()):
        for ax in axes:
            above = ax.secondary_xaxis("top", functions=(lambda m: m / k, lambda ratio: ratio * k))
            above.set_xlabel("oversampling $m/k$")
    return figure
