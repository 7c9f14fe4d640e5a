"""OMP on many signals, K-SVD and MOD, against their definitions and the standard test."""

import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from sparsesweep import dictionary as dl

METHODS = pytest.mark.parametrize("learn", [dl.ksvd, dl.mod])


def planted(m, p, k, n, snr=20, seed=0):
    D0 = dl.reference_dictionary("spherical", m, p, seed)
    return D0, dl.SignalModel(k, "gaussian", noise="gaussian", snr=snr).draw(D0, n, seed)[0]


@pytest.mark.parametrize("shape", [(20, 50, 3, 70), (7, 5, 5, 1), (33, 130, 12, 37), (2, 17, 1, 9)])
def test_omp_is_scikit_learns_for_atoms_of_any_length(shape):
    (D, X), k = planted(*shape), shape[2]
    lengths = np.geomspace(1e-6, 1e6, D.shape[1])
    expected = orthogonal_mp(D, X, n_nonzero_coefs=k).reshape(D.shape[1], -1)
    codes = dl.omp_code(D * lengths, X, k).toarray()
    np.testing.assert_allclose(lengths[:, None] * codes, expected, atol=1e-9)


def test_omp_stops_when_no_atom_would_help():
    D = dl.reference_dictionary("spherical", 6, 3)[:, [0, 0, 1, 1, 2, 2]]
    X = np.c_[np.zeros(6), 3 * D[:, 2], np.arange(6)]
    codes = dl.omp_code(D, X, 5)
    assert np.diff(codes.indptr).tolist() == [0, 1, 3]
    np.testing.assert_allclose(D @ codes, D @ np.linalg.pinv(D) @ X, atol=1e-12)


@pytest.mark.parametrize("width", [0.03, 0.1, 0.5])
def test_nearly_dependent_atoms_never_make_a_fit_worse(width):
    D = np.exp(-((np.subtract.outer(np.linspace(0, 1, 40), np.linspace(0, 1, 256)) / width) ** 2))
    X = np.c_[planted(40, 50, 3, 50)[1], D[:, ::9] - D[:, 1::9]]
    errors = [np.linalg.norm(X - D @ dl.omp_code(D, X, k), axis=0) for k in (1, 5, 12, 25, 40)]
    assert (np.diff(errors, axis=0) <= 1e-3 * np.linalg.norm(X, axis=0)).all()
    for learn in dl.ksvd, dl.mod:
        assert learn(X, 256, 12, init=D, max_iterations=5).cost < np.mean(errors[2] ** 2) / 2


def test_one_iteration_is_as_defined():
    start, X = planted(11, 19, 3, 300, snr=10)
    A = orthogonal_mp(start, X, n_nonzero_coefs=3)
    fitted = dl.normalise(np.linalg.lstsq(A.T, X.T)[0].T)
    found = dl.mod(X, 19, 3, init=start, max_iterations=1).dictionary
    np.testing.assert_allclose(found, fitted, atol=1e-10)

    D = start.copy()
    for j in range(19):
        users, A[j] = np.flatnonzero(A[j]), 0
        U, sizes, Vt = np.linalg.svd(X[:, users] - D @ A[:, users])
        D[:, j], A[j, users] = U[:, 0], sizes[0] * Vt[0]
    fit = dl.ksvd(X, 19, 3, init=start, max_iterations=1)
    np.testing.assert_allclose(fit.dictionary, dl.align(D, start), atol=1e-4)
    assert (fit.iterations, fit.stop_reason) == (1, "iteration limit")
    assert fit.cost == pytest.approx(((X - fit.dictionary @ fit.codes) ** 2).sum() / 600)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 203])
def test_one_atom_is_the_leading_singular_vector_however_near_the_next(n):
    X = np.random.default_rng(n).standard_normal((13, n))
    least = (np.linalg.svd(X, compute_uv=False)[1:] ** 2).sum() / (2 * n)
    assert dl.ksvd(X, 1, 1, max_iterations=1).cost == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize(
    ("learn", "snr", "expected"),
    [
        (dl.ksvd, 20, 46.2),
        (dl.mod, 20, 46.9),
        *(
            pytest.param(*row, marks=pytest.mark.slow)
            for row in [
                (dl.ksvd, 10, 43.9),
                (dl.ksvd, 30, 47.9),
                (dl.mod, 10, 42.7),
                (dl.mod, 30, 46.7),
            ]
        ),
    ],
)
def test_atoms_found_in_the_standard_test(learn, snr, expected):
    """The values are an independent implementation's, ±1; the mean of 25 trials adds ±0.5."""
    problems = (planted(20, 50, 3, 1500, snr, seed) for seed in range(25))
    found = [50 * dl.recovered_share(learn(X, 50, 3).dictionary, D0, 0.99) for D0, X in problems]
    assert np.mean(found) == pytest.approx(expected, abs=1.5)


@METHODS
def test_duplicate_and_unused_atoms_are_replaced(learn):
    X, start = np.kron(np.diag([1, 2, 3, 0]), [1, -1]), np.eye(4)[:, [0, 0, 3]]
    assert learn(X, 3, 1, init=start, max_iterations=0).unused_atoms.size == 2
    fit = learn(X, 3, 1, init=start)
    assert (fit.cost, fit.unused_atoms.size, fit.converged) == (0, 0, True)


@METHODS
@pytest.mark.parametrize("X", [np.zeros((3, 4)), np.ones((3, 1)), np.ones((2, 9)), np.eye(3, 2)])
def test_too_few_signals_leave_unit_atoms_that_are_reported_unused(learn, X):
    fit = learn(X, 5, 2)
    np.testing.assert_allclose(np.linalg.norm(fit.dictionary, axis=0), 1)
    np.testing.assert_allclose(fit.dictionary @ fit.codes, X, atol=1e-9)
    assert fit.unused_atoms.size == 5 - np.linalg.matrix_rank(X)


def test_signals_whose_squares_underflow_count_as_zero():
    X = planted(8, 12, 2, 100)[1]
    faint, silent = (X * np.resize([1, level], 100) for level in (1e-200, 0))
    for learn, setting in (dl.ksvd, 2), (dl.mod, 2), (dl.learn_dictionary, 0.1):
        found, expected = (learn(Y, 12, setting, max_iterations=3) for Y in (faint, silent))
        assert found.cost == pytest.approx(expected.cost)


@METHODS
def test_scale_and_layout_change_nothing(learn):
    X = planted(9, 14, 2, 200)[1].astype(np.float32)
    X.flags.writeable = False
    expected = learn(X, 14, 2, max_iterations=3).dictionary
    for same in 1e-150 * X.astype(float), 1e150 * X.astype(float), X.repeat(2, axis=1)[:, ::2]:
        np.testing.assert_allclose(
            learn(same, 14, 2, max_iterations=3).dictionary, expected, atol=1e-9
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.ksvd(np.eye(3), 5, 4), "k must be a whole number from 1 to 3"),
        (lambda: dl.mod(np.eye(3), 0, 1), "n_atoms"),
        (lambda: dl.mod(np.eye(3), 2, 1, init=np.eye(3)), "init must have shape"),
        (lambda: dl.ksvd([[np.nan]], 1, 1), "X contains NaN"),
        (lambda: dl.omp_code(np.diag([1, 0]), [1, 1], 1), "column 1 of D is zero"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
