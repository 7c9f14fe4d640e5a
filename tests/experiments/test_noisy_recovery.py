import tomllib

import cvxpy as cp
import numpy as np
import pytest
import xarray as xr
from recovery_zoo import blur
from typer.testing import CliRunner

import sparsesweep as ss
from sparsesweep.cli.certify import certify_files
from sparsesweep.cli.commands import app
from sparsesweep.experiment.seeds import Draws
from sparsesweep.experiments.noisy_recovery.figures import figures
from sparsesweep.experiments.noisy_recovery.trial import noisy_recovery, success
from sparsesweep.experiments.recovery_instances import check, draw_phi
from sparsesweep.recovery.solvers import polish, tuning
from sparsesweep.sweep.workflow.settings import shipped_workflows

SHAPE = {"matrix": "gaussian", "n": 20, "m": 12, "correlation": 0.5}


def run(client, store, trials=4, **parameters):
    workflow = {"experiment": "noisy-recovery", "trials": trials, "parameters": SHAPE | parameters}
    return ss.run(workflow, store, client=client)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("noisy") / "store"


@pytest.fixture(scope="module")
def results(client, store):
    grid = {"k": [2, 9], "alpha": [1, 2, np.inf], "noise_level": [1e-4, 0.05], "tau": [0.1, 1, 99]}
    return run(client, store, keep=True, **grid)


def test_the_theorem_implies_the_interval_and_the_interval_the_support(results):
    assert (results.status == 1).all()
    won = results.predicted_support * results.signs_recovered
    assert (results.guaranteed.sum(["k", "noise_level", "tau", "trial"]) > 0).all()
    assert (results.guaranteed <= results.in_interval).all()
    assert (results.in_interval <= won).all()
    assert (results.identifiable == 0).any()
    assert (won <= results.identifiable).all()
    xr.testing.assert_equal(ss.success_probability(results).probability, won.mean("trial"))
    assert (results.error.sel(tau=99) == np.sqrt(results.k)).all()


@pytest.mark.parametrize("alpha", [1, 2, np.inf])
def test_a_stored_cell_agrees_with_cvxpy(results, store, alpha):
    cell = {"k": 2, "noise_level": 0.05, "tau": 1, "alpha": alpha}
    again = ss.replay(store, **cell, trial=1)
    x = cp.Variable(20)
    cp.Problem(
        cp.Minimize(cp.norm1(x)), [cp.norm(again["Phi"] @ x - again["y"], alpha) <= 1]
    ).solve()
    stored = results.sel(cell).sel(trial=1)
    assert np.abs(x.value).sum() > 0.5
    np.testing.assert_allclose(stored.x, x.value, atol=1e-4)
    assert stored.error == pytest.approx(np.linalg.norm(x.value - again["x0"]), abs=1e-4)
    assert stored.noise_norm == pytest.approx(np.linalg.norm(again["w"], alpha))


def one_cell(**changes):
    cell = SHAPE | {"k": [2], "alpha": [2], "noise_level": [0.01], "tau_ratio": [2]} | changes
    ((_, outputs),) = noisy_recovery(Draws(0, 0), **cell)
    return outputs


def test_awkward_cells():
    relative = one_cell(alpha=[3])
    assert relative["tau_used"] == 2 * relative["noise_norm"] > 0
    assert not relative["in_interval"]
    tall = one_cell(m=30, tau_ratio=[0])
    assert not tall["feasible"]
    assert "error" not in tall
    assert one_cell(k=[0])["exact_support"]
    assert one_cell(noise_level=[0])["exact_support"]


def test_figure2_draws_the_stored_vectors(results):
    cells = results.sel(k=2, alpha=np.inf, noise_level=1e-4).isel(trial=[1])
    stem, figure = next(figures(cells))
    assert stem == "figure2"
    x = cells.x.sel(tau=0.1, trial=1).values
    np.testing.assert_array_equal(figure.axes[1].lines[-1].get_ydata(), x[x != 0])


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("noisy-figure2", "figure2"),
        ("noisy-prediction", "prediction-1"),
        ("noisy-losses", "losses"),
    ],
)
def test_shipped_workflows_give_their_figures(client, tmp_path, name, stem):
    parameters = tomllib.loads(shipped_workflows()[name].read_text("utf-8"))["parameters"]
    parameters |= {k: v | {"num": 2} for k, v in parameters.items() if isinstance(v, dict)}
    results = run(client, tmp_path / "store", trials=1, **parameters)
    assert (results.status == 1).all()
    assert stem in (found for found, _ in figures(results))


def test_a_given_matrix_sets_the_shape():
    given = np.arange(12.0).reshape(3, 4)
    assert draw_phi(Draws(0, 0), given, None, None) is given
    assert check(given, None, None, 8, None, 5) == "k exceeds n"
    with pytest.raises(ValueError, match="says m = 2"):
        check(given, 2, 4, 8, None, 1)
    with pytest.raises(ValueError, match="needs the parameter m"):
        check("gaussian", None, 4, 8, None, 1)
    picked = {tuple(draw_phi(Draws(0, t), given, 2, None)[:, 0]) for t in range(20)}
    assert picked == {(0, 4), (0, 8), (4, 8)}


def test_certify_reports_each_kind_of_verdict(tmp_path):
    def certify(Phi, x0, alphas):
        np.savetxt(tmp_path / "phi.csv", Phi, delimiter=",")
        np.savetxt(tmp_path / "x.csv", x0)
        return certify_files(tmp_path / "phi.csv", tmp_path / "x.csv", alphas)[0]

    # For Φ = I and α = 2, c1 = 1/√2 and c2 = 1/(1 + c1), so the safe noise is 2·(√2 − 1).
    text = certify(np.eye(2), [2, 0], [2, "3"])
    for expected in ("the only solution", "extended support: 0\n", "‖w‖ < 0.828427", "∞ only"):
        assert expected in text
    assert "Identifiable: no" in certify([[1, 2]], [1, 0], [2])
    tie = certify([[1, 1]], [1, 0], ["∞"])
    assert "one of several" in tie
    assert "not regular" in tie
    with pytest.raises(ValueError, match=r"x\.csv must have 2 entries"):
        certify(np.eye(2), [1, 0, 0], [2])


def test_certify_takes_weights_signs_groups_and_complex_files(tmp_path):
    def certify(Phi, x0, *options):
        np.savetxt(tmp_path / "phi.csv", Phi, delimiter=",")
        np.savetxt(tmp_path / "x.csv", x0, delimiter=",")
        arguments = ["certify", str(tmp_path / "phi.csv"), str(tmp_path / "x.csv"), "--alpha=2"]
        result = CliRunner().invoke(app, [*arguments, *options])
        return result.output or str(result.exception)

    (tmp_path / "w.txt").write_text("1\n3.5\n")
    (tmp_path / "labels.txt").write_text("left\nright\nright\n")
    assert "Identifiable: no" in certify([[1, -2]], [1, 0])
    for option in "--nonnegative", f"--weights={tmp_path / 'w.txt'}":
        assert "extended support: 0\n" in certify([[1, -2]], [1, 0], option)
    text = certify(np.eye(3), [0, 3, 4], f"--groups={tmp_path / 'labels.txt'}")
    assert "Support (groups): right\n" in text
    assert "not known for groups" in text
    assert "sparsity 1, in groups" in certify(np.eye(4), [0, 0, 3, 4], "--groups=2")
    assert "not known for complex data" in certify([[1j, 0.5]], [1 + 1j, 0])
    assert "its 2 columns share" in certify(np.eye(3), [[0.5, 1.5], [0, 0], [0, 0]])
    assert "not both" in certify(np.eye(4), [0, 0, 3, 4], "--groups=2", "--nonnegative")


def test_certify_gives_both_sets_and_goes_on_after_an_unproved_alpha(tmp_path, monkeypatch):
    files = tmp_path / "phi.npy", tmp_path / "x.npy"
    np.save(files[0], blur(30, 0.7))
    np.save(files[1], np.eye(30)[15])
    text, complete = certify_files(*files, [1, 2])
    assert complete
    assert "for certain: 15\n" in text
    assert "(open to rounding)" in text
    monkeypatch.setattr(tuning, "MAX_ITERATIONS", 1)
    monkeypatch.setattr(polish, "BIASES", ())
    text, complete = certify_files(*files, [1, 2])
    assert not complete
    assert "Identifiable: yes" in text
    assert "α = 1\n  no answer: could not prove" in text
    assert "α = 2\n  extended support: 15\n" in text


def test_a_support_that_may_be_the_extended_one_is_undecided():
    grid = {"k": [1] * 2, "alpha": [1] * 2, "noise_level": [0] * 2, "tau": [0.1, 99]}
    cells = dict(noisy_recovery(Draws(0, 0), matrix=blur(30, 0.7), **grid))
    assert [cells[i]["predicted_support"] for i in range(2)] == [None, False]
    verdicts = {"predicted_support": [np.nan, np.nan, 1, 0], "signs_recovered": [1, 0, 1, 1]}
    results = xr.Dataset({name: ("trial", values) for name, values in verdicts.items()})
    np.testing.assert_array_equal(success(results), [np.nan, 0, 1, 0])
