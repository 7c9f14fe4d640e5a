import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d
from threadpoolctl import threadpool_limits

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.dictionary.lasso import batches


def planted(family="dirac-hadamard", m=16, p=None, k=2, n=2000):
    D0 = dl.reference_dictionary(family, m, p)
    model = dl.SignalModel(k, "uniform", 0.5, 1.5, noise="gaussian", noise_level=0.01)
    return D0, model.draw(D0, n, seed=1)[0]


def gradient(D, X, lam):
    A = ss.sparse_code(D, X, lam)
    G = (D @ A - X) @ A.T / X.shape[1]
    return G - D * (D * G).sum(axis=0)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_descent_from_the_reference_reaches_a_local_minimum(method):
    D0, X = planted("spherical", 13, 21)
    fit = ss.learn_dictionary(X, 21, 0.1, D0, method=method)
    D = fit.dictionary
    assert (fit.converged, fit.stop_reason) == (True, "converged")
    assert np.linalg.norm(gradient(D, X, 0.1)) == pytest.approx(fit.gradient_norm, rel=1e-5)
    assert fit.gradient_norm <= 1e-6 * fit.cost
    assert fit.cost == pytest.approx(dl.cost(D, X, 0.1), rel=1e-12)
    np.testing.assert_allclose(np.linalg.norm(D, axis=0), 1)
    assert 0.01 < np.linalg.norm(D - D0) < 0.2
    assert dl.search_sphere(D, X, 0.1, r=0.01).upper_bound > 0


def test_the_gradient_is_the_slope_of_the_cost():
    D0, X = planted()
    G = gradient(D0, X, 0.1)
    ahead, behind = (dl.cost(dl.sphere_point(D0, s * G, 1e-5), X, 0.1) for s in (1, -1))
    fit = ss.learn_dictionary(X, 32, 0.1, D0, max_iterations=0)
    assert fit.gradient_norm == pytest.approx((ahead - behind) / 2e-5, rel=1e-5)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_iteration_limits(method):
    D0, X = planted()
    unmoved = ss.learn_dictionary(X, 32, 0.1, D0, method=method, max_iterations=0)
    np.testing.assert_array_equal(unmoved.dictionary, D0)
    fit = ss.learn_dictionary(X, 32, 0.1, D0, method=method, max_iterations=1)
    assert (fit.converged, fit.stop_reason, fit.iterations) == (False, "iteration limit", 1)


@pytest.mark.parametrize("method", ["batch", "online"])
def test_a_start_with_zero_and_duplicate_atoms(method):
    D0, X = planted()
    init = 3 * D0
    init[:, 0], init[:, 1] = 0, init[:, 2]
    fit = ss.learn_dictionary(X, 32, 0.1, init, method=method)
    assert fit.converged
    np.testing.assert_allclose(np.linalg.norm(fit.dictionary, axis=0), 1)
    assert not init[:, 0].any()


@pytest.mark.parametrize("method", ["batch", "online"])
@pytest.mark.parametrize("X", [np.zeros((3, 5)), [[1.0, -2]], [[1.0], [2]], np.ones((4, 50))])
def test_degenerate_data(X, method):
    fit = ss.learn_dictionary(X, 4, 0.1, method=method)
    assert fit.converged
    np.testing.assert_allclose(np.linalg.norm(fit.dictionary, axis=0), 1)
    lengths = np.linalg.norm(X, axis=0)
    assert fit.cost == pytest.approx(np.where(lengths > 0, 0.1 * lengths - 0.005, 0).mean())


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scaling_signals_and_lam_changes_nothing(scale):
    _, X = planted()
    fit, scaled = (ss.learn_dictionary(s * X, 32, s * 0.1) for s in (1, scale))
    assert scaled.converged
    assert ss.dictionary_distance(scaled.dictionary, fit.dictionary) < 1e-4


@pytest.mark.parametrize("shape", [("dirac-hadamard", 32, 64, 3), ("spherical", 37, 71, 4)])
def test_the_search_finds_the_reference(shape):
    D0, X = planted(*shape, n=5000)
    fits = [ss.learn_dictionary(X, shape[2], 0.1, seed=seed) for seed in range(8)]
    assert [dl.recovered_share(fit.dictionary, D0) for fit in fits] == [1] * 8


def test_image_patches():
    image = load_sample_image("china.jpg").mean(axis=2) / 255
    X = extract_patches_2d(image, (5, 5), max_patches=1500, random_state=0).reshape(-1, 25).T
    X -= X.mean(axis=0)
    fit = ss.learn_dictionary(X, 36, 0.1)
    assert fit.converged
    assert np.linalg.norm(gradient(fit.dictionary, X, 0.1)) <= 1e-6
    assert fit.cost < dl.cost(dl.reference_dictionary("dirac-dct", 25), X, 0.1)


def test_threads_follow_the_limits_and_do_not_change_results(monkeypatch):
    _, X = planted(n=6 * batches.BATCH)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            assert batches.thread_count() == threads
            fits.append(ss.learn_dictionary(X, 32, 0.1).dictionary)
    np.testing.assert_array_equal(*fits)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with threadpool_limits(2):
        assert batches.thread_count() == 1


@pytest.mark.slow
def test_a_million_signals_need_less_memory_than_their_dense_codes():
    D0, X = planted(m=32, k=3, n=1_000_000)
    tracemalloc.start()
    fit = ss.learn_dictionary(X, 64, 0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.converged
    assert ss.dictionary_distance(fit.dictionary, D0) < 0.01
    assert peak < 64 * 8e6 / 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_atoms": 0}, "n_atoms"),
        ({"n_atoms": 2.5}, "n_atoms"),
        ({"lam": -1}, "lam"),
        ({"init": np.eye(2)}, "init must have shape"),
        ({"method": "sgd"}, "method must be one of batch, online"),
        ({"batch_size": 5}, "batch_size applies only"),
        ({"max_iterations": -1}, "max_iterations"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ss.learn_dictionary(**{"X": np.eye(3), "n_atoms": 3, "lam": 0.1} | options)


def test_distance_ignores_order_and_signs_and_keeps_its_digits():
    rng = np.random.default_rng(0)
    D0 = dl.reference_dictionary("spherical", 9, 20)
    D = dl.sphere_point(D0, rng.standard_normal(D0.shape), 1e-10)
    shuffled = D[:, rng.permutation(20)] * rng.choice([-1, 1], 20)
    assert ss.dictionary_distance(shuffled, D0) == pytest.approx(1e-10, rel=1e-5)
    np.testing.assert_array_equal(dl.align(shuffled, D0), D)
    with pytest.raises(ValueError, match="D0 has shape"):
        ss.dictionary_distance(D[:, 1:], D0)


def test_one_atom_recovers_only_one_reference_atom():
    D0 = dl.normalise([[1, 1, 0], [0, 0.1, 1]])
    assert dl.recovered_share([[2, 0], [0, -1]], D0) == pytest.approx(2 / 3)
    assert dl.recovered_share(D0, D0, min_cosine=1) == 1


def test_support_and_sign_recovery():
    truth, codes = [[1, 1, 1, 0], [0, 0, 0, 0]], [[2, -1, 1, 0], [0, 0, 1e-20, 0]]
    assert dl.support_recovery(codes, truth).tolist() == [True, True, False, True]
    assert dl.sign_recovery(codes, truth).tolist() == [True, False, False, True]


@pytest.mark.parametrize("method", ["batch", "online"])
def test_a_lambda_that_silences_every_atom_is_not_convergence(method):
    X = np.random.default_rng(0).standard_normal((8, 200))
    fit = ss.learn_dictionary(X, 12, lam=100.0, method=method)
    assert (fit.converged, fit.stop_reason) == (False, "all codes zero")
    assert fit.cost == pytest.approx((X**2).sum() / 400)
