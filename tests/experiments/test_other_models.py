"""The recovery experiments beyond signed ℓ1: other regularisers, signals, ensembles and noise."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

import sparsesweep as ss
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.noisy_recovery.trial import noisy_recovery
from sparsesweep.experiments.phase_transition.trial import phase_transition
from sparsesweep.experiments.support_stability.trial import support_stability

MODELS = {
    "nonnegative": {"regulariser": "nonnegative"},
    "complex": {"matrix": "complex-gaussian"},
    "group": {"regulariser": "group", "group_size": 3, "signal": "gaussian"},
    "blocks under ℓ1": {"group_size": 2},
    "complex groups": {"matrix": "partial-fourier", "regulariser": "group", "group_size": 2},
    "complex signal": {"matrix": "convolution", "signal": "random-phase"},
    "nonnegative spectrum": {"matrix": "complex-gaussian", "regulariser": "nonnegative"},
    "weighted": {"weights": np.linspace(0, 2, 36)},
}


def run(client, store, experiment, trials=2, **parameters):
    workflow = {"experiment": experiment, "trials": trials, "parameters": parameters}
    return ss.run(workflow, store, client, progress=False)


def solved_by_cvxpy(Phi, y, tau, regulariser="l1", group_size=1, weights=1, **_):
    is_real = regulariser == "nonnegative" or not np.iscomplexobj(y)
    x = cp.Variable(Phi.shape[1], complex=not is_real, nonneg=regulariser == "nonnegative")
    groups = cp.reshape(x, (-1, group_size if regulariser == "group" else 1), "C")
    cost = cp.sum(cp.multiply(weights, cp.norm(cp.abs(groups), 2, axis=1)))
    fit = cp.norm(Phi @ x - y) <= tau if tau else Phi @ x == y
    cp.Problem(cp.Minimize(cost), [fit]).solve("CLARABEL")
    return x.value


def instance(draws, m, n, matrix="gaussian", weights=None, **signal):
    Phi = instances.draw_phi(draws, matrix, m, n)
    return Phi, instances.draw_x0(draws, Phi, **signal)


@pytest.mark.parametrize("name", MODELS)
def test_shortcuts_along_k_agree_with_every_cell_solved(name):
    draws, model, m = ss.Draws(0, 0), MODELS[name], 8 if "spectrum" in name else 16
    ks = [0, 1, 2, 3, 4, 6, 8, 10, 12]
    Phi, x0 = instance(draws, m, 36, **model)
    recovered = [
        np.allclose(solved_by_cvxpy(Phi, Phi @ x0(k), 0, **model), x0(k), atol=1e-4) for k in ks
    ]
    assert 1 < sum(recovered) < len(ks)
    cells = dict(phase_transition(draws, m=m, n=36, k=ks, **model))
    assert [cells[i]["success"] for i in range(len(ks))] == recovered
    cells = dict(support_stability(draws, m=m, n=36, k=ks, alpha=[2] * len(ks), **model))
    assert [cells[i]["identifiable"] for i in range(len(ks))] == recovered


@pytest.mark.parametrize("name", MODELS)
def test_small_noise_gives_the_extended_support(name):
    draws, model = ss.Draws(0, 1), MODELS[name]
    cell = {"m": 20, "n": 36, "k": [2, 2], "alpha": [2, 2], "snr": [20, 160], "tau": [0.5, 1e-4]}
    loud, quiet = dict(noisy_recovery(draws, **cell, **model)).values()
    Phi, signals = instance(draws, 20, 36, **model)
    x0, x = signals(2), loud["x"]
    y = Phi @ x0 + instances.draw_w(draws, Phi @ x0, "uniform", None, 20)
    np.testing.assert_allclose(x, solved_by_cvxpy(Phi, y, 0.5, **model), atol=1e-3)
    assert loud["noise_norm"] == pytest.approx(np.linalg.norm(Phi @ x0) / 10)
    assert 10 ** (loud["result_snr"] / 20) == pytest.approx(np.linalg.norm(x0) / loud["error"])

    assert quiet["signs_recovered"]
    assert quiet["predicted_support"]
    np.testing.assert_array_equal(quiet["extended"], quiet["x"] != 0)
    counted = 4 if name == "blocks under ℓ1" else 2
    assert quiet["support_size"] == counted + quiet["support_excess"]
    assert quiet["in_interval"] == (name in ("nonnegative", "blocks under ℓ1", "weighted"))
    cost = np.vdot(quiet["eta"], x0)  # ⟨η, x⁰⟩ = R(x⁰), as η is a subgradient
    size = model["group_size"] if model.get("regulariser") == "group" else 1
    lengths = np.linalg.norm(x0.reshape(-1, size), axis=1)
    assert cost == pytest.approx(np.sum(model.get("weights", 1) * lengths))


def test_a_sweep_over_models_marks_what_has_no_meaning_and_replays_the_rest(client, tmp_path):
    grid = {"regulariser": ["nonnegative", "group"], "signal": ["gaussian", "compressible"]}
    grid |= {"matrix": ["gaussian", "partial-fourier"], "group_size": 2, "keep": True}
    cell = {"m": 12, "n": 16, "k": 2, "alpha": 2, "snr": 40, "tau_ratio": 1}
    results = run(client, tmp_path, "noisy-recovery", 1, **grid, **cell)
    meaningless = (results.regulariser == "nonnegative") & (results.signal == "gaussian")
    assert (results.status == 1 + 2 * meaningless).all()
    has_imaginary_part = abs(results.x.imag).sum("entry") > 0
    is_complex = (results.matrix == "partial-fourier") & (results.regulariser == "group")
    assert (has_imaginary_part == is_complex).all()

    compressible = results.sel(signal="compressible")
    assert compressible.x0.all()
    assert (ss.success_probability(compressible).trials == 0).all()
    assert (ss.success_probability(compressible, max_error=9).probability == 1).all()
    point = {"matrix": "partial-fourier", "regulariser": "group", "signal": "gaussian", "trial": 0}
    again = ss.replay(tmp_path, **point)
    assert not again.differences
    np.testing.assert_allclose(again["y"] - again["w"], again["Phi"] @ results.x0.sel(point).values)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"regulariser": ["l1", "group"]}, "needs the parameter group_size"),
        ({"group_size": 3}, "does not divide n"),
        ({"group_size": 4, "k": 3}, "k exceeds n/group_size"),
        ({"regulariser": "nonnegative", "signal": "signs"}, "needs a positive signal"),
        ({"signal": "compressible"}, "no support to recover"),
        ({"weights": np.ones(7)}, "weights must have 8 entries"),
        ({"weights": -np.ones(8)}, "at least 0"),
        ({"weights": [1] * 8}, "neither a matrix file nor a NumPy array"),
        ({"weights": np.ones(8), "regulariser": "group", "group_size": 2}, "one per group"),
        ({"matrix": "sparse-binary"}, "degree ≤ m"),
        ({"matrix": "convolution", "taps": 9}, "taps ≤ n"),
    ],
)
@pytest.mark.parametrize("experiment", ["phase-transition", "support-stability"])
def test_refusals_come_before_any_work(client, tmp_path, experiment, parameters, cause):
    cell = {"m": 4, "n": 8, "k": 1} | ({"alpha": 2} if experiment == "support-stability" else {})
    with pytest.raises(ValueError, match=cause):
        run(client, tmp_path / "store", experiment, **cell | parameters)
    assert not (tmp_path / "store").exists()


def test_files_of_a_complex_matrix_and_of_weights(client, tmp_path):
    Phi, _ = instance(ss.Draws(0, 0), 8, 12, "complex-gaussian")
    np.savetxt(matrix := tmp_path / "phi.csv", Phi, delimiter=",")
    np.savetxt(weights := tmp_path / "w.txt", np.arange(1, 13))
    cell = {"matrix": matrix, "weights": weights, "k": 1, "alpha": 2}
    results = run(client, tmp_path / "store", "support-stability", **cell)
    x0 = ss.replay(tmp_path / "store", trial=1)["x0"]
    assert x0.imag.any()
    assert results.norm[1] == pytest.approx(
        ss.certificate(Phi, x0, 2, regulariser=ss.L1(range(1, 13))).norm
    )


@pytest.mark.parametrize("matrix", ss.models.STRUCTURED_ENSEMBLES)
def test_operators_give_the_outputs_of_arrays(monkeypatch, matrix):
    def outputs():
        cell = {"k": [2, 25], "alpha": [3, 2], "snr": [60] * 2, "tau_ratio": [2] * 2}
        cells = dict(noisy_recovery(ss.Draws(0, 0), matrix=matrix, m=128, n=256, **cell))
        return [cell | dict.fromkeys(instances.SOLVER_DETAILS, 0) for cell in cells.values()]

    expected = outputs()
    for limit in ("MAX_DENSE_ENTRIES", "MAX_COMPLEX_DENSE_ENTRIES"):
        monkeypatch.setattr(instances, limit, 0)
    assert not isinstance(instances.draw_phi(ss.Draws(0, 0), matrix, 128, 256), np.ndarray)
    for found, cell in zip(outputs(), expected, strict=True):
        assert found.keys() == cell.keys()
        for name, value in cell.items():
            np.testing.assert_allclose(found[name], value, 1e-6, 1e-8, err_msg=name)


def test_a_large_transform_is_never_written_out(client, tmp_path):
    cell = {"matrix": "partial-dct", "n": 2**14, "delta": 0.5, "k": 20}
    workflow = {"experiment": "phase-transition", "trials": 1, "memory": 1e9, "parameters": cell}
    assert ss.run(workflow, tmp_path / "s", client, progress=False).success.all()
    again = ss.replay(tmp_path / "s", trial=0)
    assert isinstance(again["Phi"], LinearOperator)
    assert "operator of shape (8192, 16384)" in str(again)
    again.save(tmp_path / "cell.npz")
    with np.load(tmp_path / "cell.npz") as saved:
        np.testing.assert_array_equal(dict(saved)["Phi.rows"], again["Phi"].rows)


def test_a_large_sparse_file_stays_sparse(client, tmp_path):
    A = ss.models.draw_operator(np.random.default_rng(0), "sparse-binary", 10_000, 20_000)
    scipy.sparse.save_npz(tmp_path / "a.npz", A, compressed=False)
    cell = {"matrix": tmp_path / "a.npz", "m": 9000, "k": 20}
    assert run(client, tmp_path / "s", "phase-transition", 1, **cell).success.all()
    assert ss.replay(tmp_path / "s", trial=0)["Phi"].nnz < A.nnz


def test_a_store_that_received_a_sparse_file_dense_still_grows_and_merges(client, tmp_path):
    """A dense file leaves the record that earlier releases made of a sparse one."""
    A, file = ss.models.draw_matrix(np.random.default_rng(0), "sparse-binary", 12, 20), "a.npz"
    cell = {"matrix": tmp_path / file, "m": 10, "k": [1, 4]}
    np.savez(tmp_path / file, A)
    run(client, tmp_path / "old", "phase-transition", 1, **cell)
    scipy.sparse.save_npz(tmp_path / file, scipy.sparse.csr_array(A))
    grown, new = (run(client, tmp_path / s, "phase-transition", 3, **cell) for s in ("old", "new"))
    np.testing.assert_array_equal(grown.success, new.success)
    assert isinstance(ss.replay(tmp_path / "new", k=1, trial=0)["Phi"], np.ndarray)
    for first, second in ("old", "new"), ("new", "old"):
        merged = ss.merge(
            [tmp_path / first, tmp_path / second], into := tmp_path / f"{first}-first"
        )
        np.testing.assert_array_equal(merged.success, new.success)
        assert not ss.replay(into, k=4, trial=2).differences
    assert (run(client, into, "phase-transition", 4, **cell).status == 1).all()
    scipy.sparse.save_npz(tmp_path / file, scipy.sparse.csr_array(2 * A))
    with pytest.raises(ValueError, match="has changed"):
        run(client, tmp_path / "old", "phase-transition", 4, **cell)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "predicted"),
    [
        ({}, [0.26738, 0.38569]),
        ({"regulariser": "nonnegative"}, [0.36509, 0.55823]),
        ({"matrix": "complex-gaussian"}, [0.34563, 0.45789]),
        ({"matrix": "partial-fourier"}, [0.34563, 0.45789]),
        ({"regulariser": "group", "group_size": 4}, [0.41069, 0.51016]),
    ],
    ids=["l1", "nonnegative", "complex", "partial-fourier", "group"],
)
def test_crossings_are_the_predicted_ones(client, tmp_path, model, predicted):
    grid = {"n": 1000, "delta": [0.25, 0.5], "rho": {"start": 0.2, "stop": 0.9, "step": 0.02}}
    results = run(client, tmp_path, "phase-transition", 12, **grid, **model)
    assert (results.status == 1).all()
    np.testing.assert_allclose(ss.crossing(results, "rho").crossing, predicted, atol=0.02)
