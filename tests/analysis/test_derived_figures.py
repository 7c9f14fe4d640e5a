"""Figures of stores with formulas or cases, and of merged stores."""

import numpy as np
import pytest
import xarray as xr
from made_up_results import results

import sparsesweep as ss
from sparsesweep.experiment.catalogue import find_experiment

RHO_AT_HALF = 0.38569  # the Donoho-Tanner curve at δ = ½
OUTPUTS = [
    *("identifiable", "support_excess", "error", "converged", "rise_upper_bound"),
    *("predicted_support", "signs_recovered", "expected_rise", "expected_rise_bound"),
    *("minimum_guaranteed", "signs_guaranteed"),
]


def store(swept, **others):
    data = results(np.ones([*map(len, swept.values()), 2]), **swept).assign_coords(others)
    return data.assign(dict.fromkeys(OUTPUTS, data.success))


def drawn(name, data):
    data = data.assign_attrs(experiment=name, built_in=1)
    return dict(find_experiment(name).figures(data))


def test_each_case_has_its_own_donoho_tanner_line():
    cases = {"case": ["m=20, n=40", "m=50, n=100"], "k": [5, 25]}
    data = store(cases, m=("case", [20, 50]), n=("case", [40, 100]))
    (figure,) = drawn("phase-transition", data).values()
    curves, lines = figure.axes[0].lines[:2], figure.axes[0].lines[2:]
    assert [curve.get_label() for curve in curves] == ["m = 20, n = 40", "m = 50, n = 100"]
    assert [line.get_color() for line in lines] == [curve.get_color() for curve in curves]
    places = [line.get_xdata()[0] for line in lines]
    assert places == pytest.approx([20 * RHO_AT_HALF, 50 * RHO_AT_HALF], rel=1e-3)


def test_the_donoho_tanner_curve_follows_a_formula():
    data = store({"m": [10, 20, 40], "k": [2, 9]}, n=("m", [20, 40, 80]))
    (figure,) = drawn("phase-transition", data).values()
    m, k = figure.axes[0].lines[-1].get_data()
    np.testing.assert_allclose(k / m, RHO_AT_HALF, rtol=1e-3)
    assert figure.get_suptitle() == "n varies with m"

    m = np.array([20, 40, 80])
    data = store({"m": m}, n=100, k=("m", RHO_AT_HALF * m))
    (figure,) = drawn("phase-transition", data).values()
    assert figure.axes[0].lines[-1].get_xdata()[0] == pytest.approx(50, rel=1e-3)


def test_figure3_runs_along_a_derived_k():
    data = store({"m": [30, 10, 20], "alpha": [1, 2]}, n=40, k=("m", [6, 2, 4]))
    data["identifiable"] = data.identifiable * (data.k < 5)
    figure = drawn("support-stability", data)["figure3"]
    np.testing.assert_array_equal(figure.axes[0].lines[-1].get_data(), [[2, 4, 6], [1, 1, 0]])
    assert figure.get_suptitle() == "m varies with k"


@pytest.mark.parametrize(
    ("name", "varied", "fixed"),
    [
        ("support-stability", "k", {"n": 40, "alpha": 2}),
        ("phase-transition", "k", {"n": 40, "m": 20}),
        ("noisy-recovery", "noise_level", {"tau": 1, "alpha": 2}),
        ("dictionary-landscape", "r", {}),
    ],
)
def test_cases_that_repeat_a_value_are_drawn_in_their_order(name, varied, fixed):
    labels = [f"{varied}=3, a=1", f"{varied}=12, a=1", f"{varied}=3, a=2"]
    data = store({"case": labels}, **{varied: ("case", [3, 12, 3])}, **fixed)
    ax = next(iter(drawn(name, data).values())).axes[0]
    assert [label.get_text() for label in ax.get_xticklabels()] == labels


def merged():
    parts = [
        store({"n": [20], "m": [6, 9], "k": [1, 5]}),
        store({"n": [40], "m": [20, 30], "k": [3, 8]}),
    ]
    data = xr.concat(parts, "n", join="outer")
    return data.assign(status=data.status.fillna(0).astype("u1"))


def test_the_corners_of_a_merged_store_are_not_drawn():
    figures = drawn("phase-transition", merged())
    del figures["transitions"]
    assert [f.axes[0].collections[0].get_array().tolist() for f in figures.values()] == [
        [[1, 1], [1, 1]]
    ] * 2
    figures = drawn("support-stability", merged().assign_coords(alpha=2))
    assert len(figures) == 8
    assert figures["figure3-1"].axes[0].lines[0].get_xdata().tolist() == [1, 5]


def test_a_curve_passes_over_the_points_of_other_curves():
    figures = ss.analysis.probability_figures(ss.success_probability(merged()), "p")
    ax = next(figures)[1].axes[0]
    assert {tuple(line.get_xdata()) for line in ax.lines} <= {(6, 9), ()}
    assert any(len(line.get_xdata()) for line in ax.lines)


def test_cases_may_mix_a_matrix_file_with_an_ensemble():
    sizes = {"m": ("case", [np.nan, 20]), "n": ("case", [np.nan, 40])}
    data = store({"case": ["file", "drawn"], "k": [5, 25]}, alpha=2, **sizes)
    data = data.assign_coords(matrix=("case", ["a.npy", "gaussian"]))
    data.attrs["input_shapes"] = '{"a.npy": [50, 100]}'
    (figure,) = drawn("phase-transition", data).values()
    lines = [line.get_xdata()[0] for line in figure.axes[0].lines[2:]]
    assert lines == pytest.approx([20 * RHO_AT_HALF], rel=1e-3)
    assert len(drawn("support-stability", data)) == 4
