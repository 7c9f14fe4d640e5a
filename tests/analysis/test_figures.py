from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import sparsesweep as ss
from sparsesweep.experiments.phase_transition import figures as phase_transition
from sparsesweep.experiments.support_stability import figures as support_stability


def sweep(experiment, outputs, done=True, **parameters):
    """Four trials whose outputs are the given functions of the coordinates."""
    grid = xr.Dataset(coords=parameters | {"trial": range(4)})
    status = xr.DataArray(np.ones(tuple(grid.sizes.values()), "u1"), grid.coords, tuple(grid.sizes))
    status = status.where((status.trial < 3) & done, 0)
    values = {name: (status * 0.0 + f(grid)).where(status == 1) for name, f in outputs.items()}
    attrs = {"experiment": experiment, "built_in": int(experiment != "mine")}
    return xr.Dataset(values | {"status": status}, attrs=attrs)


def stability(**parameters):
    outputs = {"identifiable": lambda g: g.k < 30, "support_excess": lambda g: g.k + g.trial}
    return sweep("support-stability", outputs, **{"n": 40, "k": [1, 5, 30]} | parameters)


def test_figure3_shows_each_alpha_and_level():
    table = ss.analysis.stability_probabilities(stability(inv_alpha=np.linspace(0, 1, 9)))
    axes = ss.analysis.figure3(table.sel(max_excess=[2, np.inf])).axes[:3]
    assert [ax.get_title() for ax in axes] == ["α = 1", "α = 2", "α = ∞"]
    curves = [line.get_ydata() for line in axes[0].lines]
    np.testing.assert_allclose(curves, [[2 / 3, 0, 0], [1, 1, 0]])


def test_an_open_extended_support_does_not_stretch_the_levels():
    data = stability(alpha=2.0, k=[1, 5])
    data["least_excess"] = data.support_excess
    data["support_excess"] = data.support_excess + 36 * (data.k == 1)
    assert ss.analysis.stability_probabilities(data).max_excess[-2] == 8


def test_figure4_puts_alpha_on_an_inverse_axis():
    data = stability(alpha=[1, 2, np.inf])
    data["support_excess"] = data.support_excess.where(data.alpha < 3, 20)
    axes = ss.analysis.figure4(ss.analysis.stability_probabilities(data)).axes
    assert [ax.get_title() for ax in axes[:3]] == [f"allowed excess $s_e$ = {s}" for s in (0, 2, 6)]
    np.testing.assert_allclose(axes[2].collections[0].get_array()[:, 0], [0, 1, 1])


def test_figure4_takes_n_from_each_matrix_file():
    data = stability(alpha=[1, 2], matrix=["a.npy", "b.npy"]).drop_vars("n")
    data.attrs["input_shapes"] = '{"a.npy": [30, 60], "b.npy": [30, 220]}'
    figures = dict(support_stability.figures(data))
    for stem, levels in {"figure4-1": (0, 3, 9), "figure4-2": (0, 11, 33)}.items():
        titles = [ax.get_title() for ax in figures[stem].axes[:3]]
        assert titles == [f"allowed excess $s_e$ = {level}" for level in levels]


@pytest.mark.parametrize(
    ("parameters", "count"),
    [
        ({"alpha": 2.0}, 2),
        ({"inv_alpha": 0.0, "k": 3}, 2),
        ({"alpha": [1, 3], "k": 3}, 2),
        ({"alpha": [1, 3], "done": False}, 2),
        ({"alpha": [2], "matrix": ["gaussian", r"$\bad$.npy"]}, 4),
    ],
)
def test_any_stability_store_can_be_drawn(parameters, count):
    figures = dict(support_stability.figures(stability(**parameters)))
    assert len(figures) == count
    list(figures.values())[-1].draw_without_rendering()


def test_figures_are_redrawn_from_exported_probabilities(tmp_path):
    table = ss.analysis.stability_probabilities(stability(alpha=2.0, k=3))
    paths = ss.analysis.save_figures(ss.export(table, tmp_path / "p.nc"), tmp_path)
    assert [path.name for path in paths] == [f"figure{i}.{s}" for i in "34" for s in ("png", "pdf")]
    assert [path.read_bytes()[:4] for path in paths[:2]] == [b"\x89PNG", b"%PDF"]


@pytest.mark.parametrize(
    ("parameters", "point"),
    [
        ({"delta": [0.2, 0.8], "rho": [0.2, 0.6]}, (0.5, 0.38569)),
        ({"m": [20, 80], "k": [5, 40]}, (50, 0.38569 * 50)),
        ({"delta": 0.5, "rho": [0.2, 0.6]}, (0.38569, None)),
        ({"delta": [0.2, 0.8], "rho": 0.38569}, (0.5, None)),
    ],
)
def test_the_donoho_tanner_curve_follows_the_axes(parameters, point):
    data = sweep("phase-transition", {"success": lambda g: g.trial < 1}, n=100, **parameters)
    ((_, figure),) = phase_transition.figures(data)
    x, y = figure.axes[0].lines[-1].get_data()
    found = x[0] if point[1] is None else np.interp(point[0], x, y)
    assert found == pytest.approx(point[1] or point[0], rel=1e-3)


@pytest.mark.parametrize(
    "parameters",
    [{"a": 1}, {"a": [1, 2], "method": ["x", "y"]}, {"a": range(9), "b": np.geomspace(1, 99, 9)}],
)
def test_default_figures_cover_each_output(parameters):
    outputs = {"success": lambda g: g.trial < 1, "../size": lambda g: g.a + 1.5}
    figures = dict(ss.analysis.default_figures(sweep("mine", outputs, **parameters)))
    assert list(figures) == ["probability", "mean-../size"]


def test_plot_functions_use_the_given_axes():
    data = sweep("mine", {"success": lambda g: g.trial < g.a}, a=[100, 1, 10], b=[1, 2], c=[1, 2])
    table, ax = ss.success_probability(data), Figure().subplots()
    assert ss.analysis.plot_probability(table.sel(c=1), "a", ax=ax) is ax
    assert ax.get_xscale() == "log"
    np.testing.assert_allclose(ax.lines[0].get_data(), [[1, 10, 100], [1 / 3, 1, 1]])
    with pytest.raises(ValueError, match=r"pick values with \.sel"):
        ss.analysis.plot_probability(table, "a", ax=ax)


def test_summary_is_short_and_keeps_the_ends_and_the_middle():
    table = ss.analysis.summary_table(stability(k=range(1, 61), inv_alpha=np.linspace(0, 1, 41)))
    assert len(table) <= 27
    assert {0, 0.5, 1} <= set(table.inv_alpha)
    assert (table.trials == 3).all()
    assert table.attrs["success"].endswith("max_excess = 0.")
    assert table["mean support_excess"].tolist() == (table.k + 1).tolist()
    assert len(ss.analysis.summary_table(stability(k=1, alpha=2))) == 1


def test_values_that_never_apply_get_no_figure(tmp_path):
    data = sweep("phase-transition", {"success": lambda g: g.k < 2}, n=[1, 9], m=5, k=[2, 3])
    data["status"] = data.status.where(data.k <= data.n, 3)
    assert ss.analysis.save_figures(data, tmp_path)[0].name == "phase-transition.png"
    assert ss.analysis.summary_table(data, max_rows=2).k.tolist() == [2, 3]


def test_another_criterion_is_not_drawn_as_figure3(tmp_path):
    table = ss.success_probability(stability(alpha=2.0), "identifiable")
    assert ss.analysis.save_figures(table, tmp_path)[0].name == "probability.png"


def test_any_experiments_probabilities_can_be_drawn(tmp_path):
    table = ss.success_probability(sweep("mine", {"success": lambda g: g.k < 2}, k=[1, 2]))
    table.attrs |= {"experiment": "dictionary-landscape", "built_in": 1}
    assert ss.analysis.save_figures(table, tmp_path)[0].name == "probability.png"


def test_a_notebook_can_show_a_whole_figure_without_pyplot():
    figure = ss.analysis.figure3(ss.analysis.stability_probabilities(stability(alpha=2.0)))
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_tables_can_be_made_from_a_path(tmp_path):
    data = stability(alpha=2.0)
    path = ss.export(data, tmp_path / "results.nc")
    assert ss.analysis.stability_probabilities(path).equals(
        ss.analysis.stability_probabilities(data)
    )
    assert ss.analysis.summary_table(path).equals(ss.analysis.summary_table(data))


def test_infinity_may_be_spelled_as_in_a_workflow():
    data = stability(alpha=[1, np.inf])
    data["support_excess"] = data.support_excess.where(data.alpha == 1, 20)
    table = ss.success_probability(data, max_excess=[0, "inf"])
    assert table.probability.sel(alpha=1, max_excess=np.inf).values.tolist() == [1, 1, 0]
    gain = ss.paired_difference(data, "alpha", 1, "∞", max_excess=10)
    assert gain.difference.values.tolist() == [1, 1, 0]


def test_parameters_may_have_any_name():
    outputs = {"success": lambda g: g.trial < 1, "size": lambda g: g.y + 1.5}
    data = sweep("mine", outputs, y=[1, 2, 3], lower=[0, 1], errors=2)
    assert ss.success_probability(data).probability.dims == ("y", "lower_")
    assert ss.analysis.summary_table(data)["lower"].tolist() == [0, 1] * 3
    assert len(list(ss.analysis.default_figures(data))) == 2


def test_the_papers_figures_are_redrawn_from_the_shipped_probabilities(tmp_path):
    shipped = Path(__file__).parents[2] / "docs" / "paper" / "probabilities.nc"
    written = ss.analysis.save_figures(shipped, tmp_path)
    assert {path.stem for path in written} == {"figure3", "figure4"}
    with xr.open_dataset(shipped) as table:
        assert (table.trials == 200).all()
        assert not table.errors.any()


@pytest.mark.parametrize("given", [{}, {"n": 64}, {"m": [np.nan]}])
def test_matrix_files_share_a_panel_and_get_no_predicted_transition(given):
    outputs = {"success": lambda g: g.k < 12}
    data = sweep("phase-transition", outputs, matrix=["a.npy", "b.npy"], k=[4, 20], **given)
    data.attrs["input_shapes"] = '{"a.npy": [32, 64], "b.npy": [64, 64]}'
    ((_, figure),) = phase_transition.figures(data)
    assert [line.get_label() for line in figure.axes[0].lines] == ["a.npy", "b.npy"]
