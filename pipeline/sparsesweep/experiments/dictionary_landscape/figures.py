"""Figures of dictionary-landscape: the searched rise of the cost beside the paper's bounds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from sparsesweep.analysis.results import Results

__all__ = ["plot_landscape"]


def plot_landscape(results: Results, *, ax: Axes | None = None) -> Axes:
    """Draw the upper bound on ΔF_X(r)/r² against r, beside Propositions 1 and 2.

    One more swept parameter gives a curve for each of its values. Radii at which Theorem 1 applies
    in every finished trial are shaded.
    """
    results = analysis.as_dataset(results)
    results = analysis.with_dims(analysis.as_axes(results, ["r"]) or results, ["r"])
    rise = analysis.quartiles(results.rise_upper_bound / results.r**2)
    ax = analysis.plot_curves(
        rise.middle, "r", lower=rise.lower, upper=rise.upper, ax=ax, legend=False
    )
    theory = [
        ("expected_rise", "--", "Proposition 1: expectation"),
        ("expected_rise_bound", ":", "Proposition 2: its bound"),
    ]
    for name, style, label in theory:
        middle = analysis.quartiles(results[name] / results.r**2).middle
        # The curves coincide if only the number of samples is swept.
        curves = middle.transpose("r", ...).values.reshape(middle.r.size, -1)
        ax.plot(middle.r, curves, style, color="black", lw=1)[0].set_label(label)
    _shade(ax, results.minimum_guaranteed, "Theorem 1 applies")
    ax.axhline(0, color="0.6", lw=0.6)
    ax.set_ylabel(r"upper bound on $\Delta F_X(r)\,/\,r^2$")
    ax.legend()
    return ax


def _shade(ax: Axes, applies: xr.DataArray, label: str) -> None:
    others = [dim for dim in applies.dims if dim != "r"]
    always = analysis.evaluated((applies != 0).all(others) & (applies == 1).any(others))
    if always.any():
        span = {"transform": ax.get_xaxis_transform(), "color": "0.93", "zorder": 0, "lw": 0}
        ax.fill_between(applies.r, 0, 1, where=always, label=label, **span)  # type: ignore[arg-type]


def figures(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    if (along_r := analysis.as_axes(results, ["r"])) is None:
        return analysis.default_figures(results[["status", "rise_upper_bound", "signs_recovered"]])
    results = analysis.with_dims(along_r, ["r"])
    others = [dim for dim in results.status.dims if dim not in ("r", "trial")]
    curves = ["samples"] if "samples" in others else others[:1]
    return analysis.each_figure("landscape", results, ["r", *curves, "trial"], _figure)


def _figure(results: xr.Dataset) -> Figure:
    figure, (rise, positive, signs) = analysis.panels(3, sharex=True)
    plot_landscape(results, ax=rise).set_title("lowest cost found on the sphere")
    analysis.plot_probability(ss.success_probability(results), "r", ax=positive, legend=False)
    positive.set_ylabel("P(no lower point is found)")
    kept = analysis.quartiles(results.signs_recovered)
    _shade(signs, results.signs_guaranteed, "Proposition 3 applies")
    analysis.plot_curves(kept.middle, "r", lower=kept.lower, upper=kept.upper, ax=signs)
    signs.set(ylim=(-0.03, 1.03), ylabel="share with the true signs")
    return figure
