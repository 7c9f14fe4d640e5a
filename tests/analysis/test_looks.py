"""What a reader of a figure can tell, and that the user's style and text are left as they are."""

import matplotlib as mpl
import matplotlib.style
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.image import imread
from scipy import stats

import sparsesweep as ss
from sparsesweep.experiments.noisy_recovery import figures as noisy_recovery

METHODS = ["omp", "_mine", r"$\bad$"]


def sweep(trials=6, **parameters):
    """Method i succeeds while k ≤ 2 + 2i, and its error is k + trial."""
    grid = xr.Dataset(coords={"k": [1, 3, 5, 7], "method": METHODS} | parameters)
    grid = grid.assign_coords(trial=range(trials))
    ones = xr.DataArray(np.ones(tuple(grid.sizes.values())), grid.coords, tuple(grid.sizes))
    rank = xr.DataArray(range(grid.method.size), [grid.method])
    success = (ones * (grid.k <= 2 + 2 * rank)).assign_attrs(long_name="x costs $1 or $2")
    outputs = {"success": success, "error": ones * (grid.k + grid.trial)}
    return xr.Dataset(outputs | {"status": ones.astype("u1")}, attrs={"experiment": "mine"})


def figures(data, experiment=None):
    return dict(ss.analysis.default_figures(data, experiment))


def caption(figure):
    return " ".join(figure.texts[-1].get_text().split())


def entries(legend):
    return [text.get_text().strip() for text in legend.get_texts()]


def test_categories_share_a_panel_and_a_legend_that_names_them_once():
    figure = figures(sweep(m=[10, 20, 30]))["probability"]
    assert [ax.get_title() for ax in figure.axes] == ["m = 10", "m = 20", "m = 30"]
    (legend,) = figure.legends
    assert legend.get_title().get_text() == "method"
    assert entries(legend) == ["omp", "_mine", r"\$\bad\$"]
    assert caption(figure) == "Success: x costs $1 or $2. 6 trials a point, 95% intervals."
    figure.draw_without_rendering()


def test_the_caption_explains_a_point_with_no_decided_trial():
    data = sweep()
    data["status"] = data.status.where(data.k != 3, ss.Status.ERROR.value)
    assert caption(figures(data)["probability"]).endswith("no decided trial are left blank.")


def test_maps_of_categories_are_compared_in_one_panel():
    drawn = figures(sweep(k=np.arange(10), m=np.arange(9)).drop_vars("error"))
    (ax,) = drawn["transition"].axes
    assert [set(line.get_ydata()) for line in ax.lines] == [{2.5}, {4.5}, {6.5}]


def test_curves_differ_without_their_colours():
    looks = ss.analysis.curve_looks(12)
    assert len({(look["marker"], look["linestyle"]) for look in looks}) == 12
    ax, error = Figure().subplots(), sweep().error.mean("trial")
    for method in METHODS[:2]:
        ss.analysis.plot_curves(error.sel({"method": method}), "k", ax=ax)
    assert [(line.get_marker(), line.get_linestyle()) for line in ax.lines] == [
        ("o", "-"),
        ("s", "--"),
    ]


def test_means_have_students_interval_and_their_symbol():
    experiment = ss.experiment(lambda rng, k: {}, symbols={"error": "$e$", "k": "$k$"})
    (ax,) = figures(sweep(method=list("abcd")), experiment)["mean-error"].axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$k$", "mean $e$")
    expected = stats.ttest_1samp(1 + np.arange(6), 0).confidence_interval()
    np.testing.assert_allclose(ax.collections[0].get_segments()[0][:, 1], expected)


def small(r, tolerance=2):
    return r["error"] < tolerance * r.k


def explained(r, tolerance=2):
    """The error is below `tolerance`.

    More.
    """
    return r.error < tolerance


@pytest.mark.parametrize(
    ("criterion", "keywords", "words"),
    [
        (lambda r: r.error <= 4, {}, "error <= 4."),
        (small, {}, "error < tolerance * k. Here tolerance = 2."),
        (explained, {"tolerance": 5}, "The error is below tolerance. Here tolerance = 5."),
        (explained, {"tolerance": [1, 5]}, "The error is below tolerance."),
        (eval("lambda r: r.error < 1"), {}, ""),
    ],
)
def test_a_table_says_what_success_means(criterion, keywords, words):
    assert ss.success_probability(sweep(), criterion, **keywords).attrs["success"] == words


def test_a_prediction_takes_the_colour_of_its_curve():
    ax = ss.analysis.plot_mean(ss.mean_output(sweep(), "error"), "k", ax=Figure().subplots())
    curves = xr.DataArray([[1, 2], [3, 4]], {"method": METHODS[:0:-1], "k": [0.5, 9]})
    ss.analysis.plot_prediction(curves, "k", ax=ax, label="theory")
    ss.analysis.plot_prediction(xr.DataArray([2.5], {"method": ["omp"]}), "k", ax=ax, label="limit")
    colours = [line.get_color() for line in ax.lines]
    assert colours[3:] == colours[2::-1]
    assert ax.lines[-1].get_xdata() == [2.5, 2.5]
    assert entries(ax.get_legend())[3:] == ["theory", "limit"]
    assert ax.get_legend().get_title().get_text() == "method"


def test_the_users_style_is_followed(tmp_path):
    mine = {"figure.figsize": (4, 3), "savefig.dpi": 50, "savefig.format": "svg"}
    mine |= {"axes.prop_cycle": mpl.cycler(color=["red", "lime"]), "font.family": "serif"}
    data = sweep().drop_vars("error")
    with mpl.style.context(["dark_background", mine]):
        (ax,) = figures(data)["probability"].axes
        png, _, svg = ss.analysis.save_figures(data, tmp_path)
        assert ss.analysis.ink() == "#ffffff"
    assert [to_hex(line.get_color()) for line in ax.lines] == ["#ff0000", "#00ff00", "#ff0000"]
    assert ax.xaxis.label.get_fontfamily() == ["serif"]
    assert imread(png).shape[:2] == (150, 200)
    assert imread(png)[0, 0].tolist() == [0, 0, 0, 1]
    assert svg.name == "probability.svg"


@pytest.mark.parametrize(
    ("parameters", "expected", "bounds"),
    [
        ({}, [0.6, 0.8, 0.3, 0], [1]),
        ({"regulariser": "group", "group_size": 2}, [1, 1, 0.3, 0.3], [1]),
        ({"weights": "w.npy"}, [0.6, 0.8, 0.3, 0], []),
    ],
)
def test_a_complex_certificate_is_drawn_as_what_is_bounded(parameters, expected, bounds):
    vectors = {"eta": [0.6j, -0.8, 0.3, 0], "extended": [1, 1, 0, 0]}
    cell = xr.Dataset({name: ("entry", v) for name, v in vectors.items()}, parameters)
    *lines, eta = ss.analysis.plot_certificate(cell, ax=Figure().subplots()).lines
    np.testing.assert_allclose(eta.get_ydata(), expected)
    assert [line.get_ydata()[0] for line in lines] == bounds


def test_noisy_figures_of_a_compressible_signal_over_snr_and_loss():
    data = sweep(k=2, snr=[10, 20], alpha=[1, 2], method=["x"]).squeeze()
    data = data.assign(error=data.error * data.alpha, result_snr=data.snr + data.error)
    data = data.assign(dict.fromkeys(["predicted_support", "signs_recovered"], data.error * np.nan))
    data = data.assign_coords(noise="uniform").assign_attrs(experiment="noisy-recovery", built_in=1)
    drawn = dict(noisy_recovery.figures(data))
    assert list(drawn) == ["losses", "snr"]
    wins = [line.get_ydata().tolist() for line in drawn["losses"].axes[1].lines]
    assert wins == [[1, 1], [0, 0]]
    assert drawn["snr"].axes[0].lines[0].get_ydata().tolist() == [14.5, 24.5]
