"""The experiment that compares algorithms, its figures, and users' own functions in it."""

import functools
import importlib
import sys

import numpy as np
import pytest
from sweep_helpers import workflow

import sparsesweep as ss
from sparsesweep.experiments.compare_algorithms import predictions
from sparsesweep.experiments.compare_algorithms.figures import figures
from sparsesweep.experiments.compare_algorithms.methods import BUILT_IN, Answer
from sparsesweep.experiments.compare_algorithms.scores import scores
from sparsesweep.experiments.compare_algorithms.trial import built_in

NAME = "compare-algorithms"


def cells(experiment=built_in, trial=0, **parameters):
    """One trial's outputs, in the order of k."""
    found = dict(experiment(ss.Draws(0, trial), **{"n": 60, "m": 30} | parameters))
    return [found[position] for position in sorted(found)]


def dotted(ax):
    return [line for line in ax.lines if line.get_linewidth() == 1.8]


def test_all_algorithms_see_one_instance_and_share_a_panel(client, tmp_path):
    rivals = [name for name in BUILT_IN if name != "lasso"]
    study = workflow(
        NAME, 2, n=60, delta=[0.5, 0.7], rho=[0.05, 0.1, 0.5, 0.7, 0.9], algorithm=rivals
    )
    results = ss.run(study, tmp_path / "s", client, progress=False)
    probability = ss.success_probability(results).probability
    assert (probability.sel(rho=0.05) == 1).all()
    assert (probability.sel(rho=0.9) == 0).all()

    omp, amp = (
        ss.replay(tmp_path / "s", algorithm=a, delta=0.5, rho=0.5, trial=1) for a in ("omp", "amp")
    )
    assert (omp["y"] == amp["y"]).all()
    error = np.linalg.norm(ss.algorithms.omp(amp["Phi"], amp["y"], 15).x - amp["x0"]) / 15**0.5
    assert omp.stored["relative_error"] == pytest.approx(error)

    ((name, figure),) = figures(results)
    (curve,) = dotted(figure.axes[0])
    assert (name, len(figure.axes[0].lines)) == ("transitions", len(rivals) + 1)
    np.testing.assert_allclose(curve.get_ydata(), ss.donoho_tanner([0.5, 0.7]))
    (threshold,) = dotted(dict(figures(results.sel(delta=0.5)))["probability"].axes[0])
    assert threshold.get_xdata()[0] == pytest.approx(0.38569, abs=1e-5)


def test_a_diverged_algorithm_does_not_flatten_the_other_curves(client, tmp_path):
    coherent = {"matrix": "correlated", "correlation": 0.9, "snr": 30, "lam": 0.5}
    study = workflow(NAME, 2, n=60, m=30, k=[2, 4], algorithm=["amp", "lasso"], **coherent)
    results = ss.run(study, tmp_path / "s", client, progress=False)
    assert (results.result_snr.sel(algorithm="amp") < -100).all()
    drawn = dict(figures(results))
    np.testing.assert_array_equal(drawn["snr"].axes[0].lines[0].get_ydata(), -10)
    assert "below −10 dB" in drawn["snr"].texts[-1].get_text().replace("\n", " ")
    assert drawn["lasso"].axes[0].get_yscale() == "log"


@pytest.mark.parametrize("trial", range(4))
def test_what_basis_pursuit_infers_is_what_it_would_compute(trial, monkeypatch):
    ks, recover, solved = list(range(2, 22, 2)), ss.recover, []
    alone = [cells(trial=trial, algorithm="basis-pursuit", k=[k])[0] for k in ks]
    monkeypatch.setattr(ss, "recover", lambda *a, **kw: solved.append(1) or recover(*a, **kw))
    together = cells(trial=trial, algorithm="basis-pursuit", k=ks)
    assert together == [pytest.approx(cell, abs=1e-9) for cell in alone]
    assert len(solved) == 1 + sum(not cell["exact_signs"] for cell in alone) < len(ks)


def test_nothing_is_inferred_for_a_greedy_method():
    """OMP can fail at one k and succeed at the next."""
    trials = (
        cells(trial=t, algorithm="omp", signal="gaussian", k=list(range(6, 15))) for t in range(9)
    )
    assert any((np.diff([int(cell["exact_signs"]) for cell in t]) > 0).any() for t in trials)


def test_the_lasso_takes_complex_data_and_groups():
    options = {"matrix": "complex-gaussian", "regulariser": "group", "group_size": 2, "lam": 1e-3}
    trial = built_in(ss.Draws(0, 0), algorithm="lasso", n=40, m=20, k=[2], **options)
    assert dict(trial)[0]["relative_error"] < 1e-3


def test_the_lasso_meets_state_evolution(client, tmp_path):
    """For N(0, 1) entries, σ = 2 and λ = 30 are 0.2 and 0.3 for unit columns."""
    study = workflow(
        NAME, 30, n=200, m=100, k=20, noise_level=2, lam=[30, 60], algorithm=["lasso", "omp"]
    )
    results = ss.run(study, tmp_path / "s", client, progress=False)
    axes = dict(figures(results))["lasso"].axes
    known = {"mse": 0.04174, "support_found": 0.912, "false_discoveries": 0.573}
    for ax, (name, value) in zip(axes, known.items(), strict=True):
        (curve,) = dotted(ax)
        assert curve.get_ydata()[0] == pytest.approx(value, rel=1e-3)
        measured = results[name].sel(algorithm="lasso", lam=30).mean()
        assert measured == pytest.approx(value, rel=0.1)


def test_predictions_are_withheld_where_they_do_not_apply():
    point = functools.partial(predictions.Point, algorithm="lasso", n=512, m=200, k=10, lam=1)
    assert predictions.above_wainwright(point()) == pytest.approx(200 - 20 * np.log(502))
    assert predictions.above_wainwright(point(lam=20, noise_level=0.1)) > 0
    for other in (
        {"algorithm": "omp"},
        {"signal": "gaussian"},  # some values are below λ
        {"lam": 100},  # λ/m is near the values
        {"lam": 20, "noise_level": 0.2},  # the threshold is 1 + σ²m²/(λ²k) = 1.4 times higher
        {"lam": 20, "snr": 20},
    ):
        assert np.isnan(predictions.above_wainwright(point(**other)))
    assert np.isnan(predictions.transition("k", point(snr=20)))
    for other in ({"matrix": "correlated"}, {"noise": "impulsive"}, {"signal": "compressible"}):
        assert np.isnan(predictions.state_evolution("mse", point(**other)))


def test_scores():
    x0, support = np.array([2.0, -2, 1, 0, 0]), np.arange(3)
    found = scores(Answer(np.array([2.0, -2, 0, 1, 1e-12])), x0, support)
    expected = {"relative_error": 2**0.5 / 3, "mse": 0.4, "support_found": 2 / 3}
    expected |= {"false_discoveries": 1 / 3, "exact_signs": False, "result_snr": 6.5321}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert [scores(Answer(s * x0), x0, support)["exact_signs"] for s in (3, -1)] == [True, False]
    assert scores(Answer(0 * x0), 0 * x0, support[:0])["relative_error"] == 0


def test_an_own_function_gets_what_it_names_and_cannot_spoil_the_instance():
    seen = []

    def careless(Phi, y, k, noise_norm, lam=7.0, alpha=0.1):
        seen.append(
            (k, round(20 * np.log10(np.linalg.norm(y) / noise_norm)), lam, alpha, Phi[0, 0])
        )
        Phi *= 0
        return np.full(60, np.nan)

    few_steps = functools.partial(ss.algorithms.niht, max_iterations=1)
    own = {"careless": careless, "few": few_steps, "short": lambda Phi, y: y}
    mine = ss.compare_algorithms(own)
    first, _ = cells(mine, algorithm="careless", k=[1, 2], group_size=2, snr=40)
    assert [entry[:4] for entry in seen] == [(4, 40, 7, 0.1), (2, 40, 7, 0.1)]
    assert seen[0][4] == seen[1][4] != 0
    assert (first["stop_reason"], first["relative_error"] > 1) == ("diverged", True)
    assert cells(mine, algorithm="few", k=[5])[0]["stop_reason"] == "iteration limit"
    assert "must return x, with 60 entries" in str(cells(mine, algorithm="short", k=[5])[0])


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"omp": lambda Phi, y: y}, "a name other than"),
        ({"mine": 3}, "must be a function"),
        ({"mine": lambda Phi, y, sparsity: y}, "sparsity"),
        ([len], "give a dict"),
    ],
)
def test_unusable_functions_are_refused_at_once(own, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ss.compare_algorithms(own)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"algorithm": "lasso"}, "needs the parameter lam"),
        ({"algorithm": "opm"}, "omp"),
        ({"algorithm": "omp", "snr": 10, "noise_level": 1}, "not both"),
    ],
)
def test_bad_workflows_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        ss.plan(workflow(NAME, n=20, m=10, k=2, **parameters))


def test_an_edit_to_an_own_function_is_not_mixed_with_old_cells(client, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(k_used, trials, **options):
        source = "from sparsesweep.algorithms import omp\n"
        source += f"def mine(Phi, y, k):\n    return omp(Phi, y, {k_used})"
        (tmp_path / "rival.py").write_text(source)
        sys.modules.pop("rival", None)
        mine = ss.compare_algorithms({"mine": importlib.import_module("rival").mine})
        study = workflow(mine, trials, n=40, m=30, k=2, algorithm=["mine", "omp"])
        results = ss.run(study, tmp_path / "s", client, progress=False, **options)
        return results.exact_signs.sum("trial").values.tolist()

    assert run("k", 2) == [2, 2]
    with pytest.raises(ValueError, match=r"rival\.py"):
        run("k - 1", 3)
    assert run("k - 1", 3, redo={"algorithm": "mine"}, accept_changed_code=True) == [0, 3]
    del sys.modules["rival"]
