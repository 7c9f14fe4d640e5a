"""Figures of dictionary-landscape: the searched rise of the cost beside the paper's bounds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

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
    theory: list[tuple[str, str, dict[str, Any]]] = [
        ("expected_rise", "Proposition 1: expectation", {}),
        (
            "expected_rise_bound",
            "Proposition 2: its bound",
            {"ls": "-", "lw": 0.9, "color": analysis.ink()},
        ),
    ]
    for name, label, look in theory:
        middle = analysis.quartiles(results[name] / results.r**2).middle
        analysis.plot_prediction(middle, "r", ax=ax, label=label, legend=False, **look)
    _shade(ax, results.minimum_guaranteed, "Theorem 1 applies")
    ax.axhline(0, color=analysis.ink(0.4), lw=0.6)
    ax.set_ylabel(r"upper bound on $\Delta F_X(r)\,/\,r^2$")
    analysis.add_legend(ax)
    return ax


def _shade(ax: Axes, applies: xr.DataArray, label: str, hatch: str | None = None) -> None:
    others = [dim for dim in applies.dims if dim != "r"]
    always = analysis.evaluated((applies != 0).all(others) & (applies == 1).any(others))
    if always.any():
        span: Any = {"transform": ax.get_xaxis_transform(), "zorder": 0, "lw": 0, "hatch": hatch}
        span |= {"facecolor": analysis.ink(0.08), "edgecolor": analysis.ink(0.25)}
        ax.fill_between(applies.r, 0, 1, where=always, label=label, **span)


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
    analysis.plot_mean(ss.mean_output(results, "signs_recovered"), "r", ax=signs, legend=False)
    _shade(signs, results.signs_guaranteed, "Proposition 3 applies", hatch="///")
    signs.set(ylim=(-0.03, 1.03), ylabel="mean share with the true signs")
    analysis.add_legend(figure)
    analysis.add_caption(
        figure,
        "Left: medians and quartiles. Middle: a search finds no point of the sphere below D°, "
        "which does not prove that there is none. Right: codes at the lowest point found. "
        "Both with 95% intervals.",
    )
    return figure
