"""Figures carry each model's own predicted curve, and none where it does not apply."""

import numpy as np
import pytest
from made_up_results import results
from matplotlib.figure import Figure

import sparsesweep as ss
from sparsesweep.experiments.phase_transition.figures import figures

L1, NONNEGATIVE, PAIRS, FOURS, EIGHTS = 0.38569, 0.55823, 0.45789, 0.51016, 0.54398  # at δ = ½


def table(swept, **fixed):
    data = results(np.ones([*map(len, swept.values()), 2]), **swept).assign_coords(fixed)
    return ss.success_probability(data)


@pytest.mark.parametrize(
    ("given", "k"),
    [
        ({"matrix": "partial-dct"}, 100 * L1),
        ({"signal": "positive"}, 100 * L1),
        ({"regulariser": "nonnegative"}, 100 * NONNEGATIVE),
        ({"matrix": "partial-fourier"}, 100 * PAIRS),
        ({"signal": "random-phase"}, 100 * PAIRS),
        ({"regulariser": "group", "group_size": 4}, 25 * FOURS),
        ({"regulariser": "group", "group_size": 4, "matrix": "complex-gaussian"}, 25 * EIGHTS),
        ({"regulariser": "nonnegative", "matrix": "complex-gaussian"}, 200),
        ({"group_size": 4}, 25 * L1),
        ({"matrix": "partial-dct", "regulariser": "nonnegative"}, 100 * NONNEGATIVE),
        ({"matrix": "partial-fourier", "regulariser": "nonnegative"}, None),
        ({"matrix": "correlated"}, None),
        ({"matrix": "mine.npy"}, None),
        ({"weights": "w.npy"}, None),
        ({"matrix": "partial-dct", "signal": "positive"}, None),
        ({"matrix": "convolution", "taps": 3}, None),
        ({"matrix": "sparse-binary", "degree": 2}, None),
    ],
)
def test_the_transition_suits_the_model(given, k):
    probabilities = table({"k": [1, 50]}, m=100, n=200, **given)
    ax = ss.analysis.plot_phase_transition(probabilities, ax=Figure().subplots())
    drawn = [line.get_xdata()[0] for line in ax.lines[1:]]
    assert drawn == ([pytest.approx(k, rel=1e-4)] if k else [])


def test_the_transitions_of_cases_share_a_figure():
    rho, steps = np.arange(1, 20) / 20, np.array([0.32, 0.52, 0.47, 0.62])
    success = np.broadcast_to(rho[:, None] < steps[:, None, None, None], (4, 2, 19, 20))
    data = results(success, case=list("abcd"), delta=[0.25, 0.5], rho=rho).assign_coords(
        n=200,
        matrix=("case", ["gaussian", "gaussian", "complex-gaussian", "gaussian"]),
        regulariser=("case", ["l1", "nonnegative", "l1", "group"]),
        group_size=("case", [np.nan, np.nan, np.nan, 4]),
        signal=("case", np.array(["signs", None, None, None], object)),
    )
    name, figure = next(figures(data))
    measured, predicted = figure.axes[0].lines[:4], figure.axes[0].lines[4:]
    assert name == "transitions"
    labels = [line.get_label() for line in measured]
    assert labels[1:] == ["nonnegative, gaussian", "L1, complex-gaussian", "groups of 4, gaussian"]
    assert [line.get_ydata()[0] for line in measured] == pytest.approx([0.325, 0.525, 0.475, 0.625])
    at_half = [line.get_ydata()[-1] for line in predicted]
    assert at_half == pytest.approx([L1, NONNEGATIVE, PAIRS, FOURS], rel=1e-4)
    assert [line.get_color() for line in predicted] == [line.get_color() for line in measured]


@pytest.mark.parametrize(
    ("given", "regulariser", "options", "k_per_group"),
    [
        ({"matrix": "rademacher"}, None, {}, 1),
        ({"matrix": "complex-gaussian"}, None, {"complex_data": True}, 1),
        ({"regulariser": "group", "group_size": 2}, ss.GroupL1(2), {}, 1),
        ({"group_size": 2}, None, {}, 2),
    ],
)
def test_figures_3_and_4_mark_the_crossings(given, regulariser, options, k_per_group):
    grid = {"k": [1, 90], "alpha": [1, np.inf], "max_excess": [20]}
    probabilities = table(grid, m=150, n=200, **given)
    k = ss.theory.excess_crossing(150, 200, 20, [np.inf, 1], regulariser, **options) / k_per_group
    ax = ss.analysis.plot_loss_map(probabilities, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_xydata()[[0, -1]], [[k[0], 0], [k[1], 1]])
    ax = ss.analysis.plot_excess_curves(probabilities.sel(alpha=1), ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[k[1], 0.5]])


@pytest.mark.parametrize(
    ("matrix", "lines"), [("gaussian", 3), ("rademacher", 2), ("partial-dct", 1), ("a.npy", 1)]
)
def test_the_excess_is_predicted_for_fewer_matrices_and_the_law_for_one(matrix, lines):
    probabilities = table({"k": [1, 90], "max_excess": [0]}, m=150, n=200, alpha=2, matrix=matrix)
    assert len(ss.analysis.plot_excess_curves(probabilities, ax=Figure().subplots()).lines) == lines
