import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from sklearn.decomposition import sparse_encode

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.dictionary import coding
from sparsesweep.dictionary.lasso import batches
from sparsesweep.dictionary.lasso.signal_loops import Codes


def problem(m, p, n, seed=0):
    rng = np.random.default_rng(seed)
    return dl.normalise(rng.standard_normal((m, p))), rng.standard_normal((m, n))


def kkt_residual(D, X, A, lam):
    slopes = D.T @ (X - D @ A)
    errors = np.where(A == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(A)))
    return (errors / np.maximum(lam, np.abs(D.T @ X).max(axis=0))).max()


def test_codes_match_scikit_learn():
    D, X = problem(16, 33, 50)
    expected = sparse_encode(X.T, D.T, algorithm="lasso_lars", alpha=0.3).T
    assert 3 < np.count_nonzero(expected) / 50 < 16
    np.testing.assert_allclose(ss.sparse_code(D, X, 0.3), expected, atol=1e-9)


def test_costs_match_cvxpy_with_duplicate_atoms_and_small_signals():
    D, X = problem(8, 14, 6)
    D[:, 1], D[:, 2], D[:, 3] = D[:, 0], -D[:, 0], 0
    X[:, 0], X[:, 1], X[:, 2] = 0, 0.05 * D[:, 5], 0.1 * D[:, 5]
    A = cp.Variable((14, 6))
    cp.Problem(cp.Minimize(cp.sum_squares(X - D @ A) / 2 + 0.1 * cp.sum(cp.abs(A)))).solve(
        "CLARABEL"
    )
    expected = ((X - D @ A.value) ** 2).sum(axis=0) / 2 + 0.1 * np.abs(A.value).sum(axis=0)
    np.testing.assert_allclose(dl.signal_costs(D, X, 0.1), expected, atol=1e-7)
    assert dl.cost(D, X, 0.1) == pytest.approx(expected.mean(), abs=1e-7)
    assert not ss.sparse_code(D, X, 0.1)[:, :3].any()


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_and_atom_length_is_optimal(seed):
    rng = np.random.default_rng(seed)
    D, X = problem(*rng.integers(1, [45, 90, 70]), seed)
    D, lam = D * rng.uniform(0.2, 5, D.shape[1]), 10 ** rng.uniform(-4, 0)
    assert kkt_residual(D, X, ss.sparse_code(D, X, lam), lam) <= 1e-10


@pytest.mark.parametrize("apart", [0, 1e-12, 1e-9, 1e-6, 1e-3])
@pytest.mark.parametrize("lam", [1e-6, 1e-3, 0.1])
def test_nearly_duplicate_atoms(apart, lam):
    D, X = problem(16, 32, 300)
    D = dl.normalise(np.hstack([D, D[:, :16] + apart * X[:, :16]]))
    assert kkt_residual(D, X, ss.sparse_code(D, X, lam), lam) <= 1e-10


@pytest.mark.parametrize("lam", [1e-6, 0.25, 1])
def test_ties_between_dependent_atoms(lam):
    D = dl.reference_dictionary("dirac-hadamard", 16)
    X = D @ np.random.default_rng(0).integers(-1, 2, (32, 500))
    assert kkt_residual(D, X, ss.sparse_code(D, X, lam), lam) <= 1e-10


@pytest.mark.parametrize("moved", [1e-4, 0.05, 10])
@pytest.mark.parametrize(("m", "p"), [(5, 9), (20, 31), (50, 70)])
def test_a_guess_never_changes_the_answer(m, p, moved):
    D, X = problem(m, p, 101)
    signals = batches.as_rows(X)
    guess = batches.Coder(D, 0.1).code(signals)
    D = dl.normalise(D + moved * problem(m, p, 1, seed=1)[0])
    D[:, 0] = D[:, 1]
    codes = scipy.sparse.csc_array(tuple(batches.Coder(D, 0.1).code(signals, guess)), (p, 101))
    assert kkt_residual(D, X, codes.toarray(), 0.1) <= 1e-10


def test_a_guessed_atom_whose_coefficient_is_exactly_zero_needs_no_fallback(monkeypatch):
    monkeypatch.delattr(batches, "code_by_nnls")
    guess = Codes(np.array([1.0, -1.0]), np.array([0, 1], np.int32), np.array([0, 2]))
    codes = batches.Coder(np.eye(2), 1.0).code(batches.as_rows(np.array([[3.0], [-1.0]])), guess)
    assert (codes.atoms.tolist(), codes.values.tolist()) == ([0], [2.0])


def test_few_signals_get_the_same_codes_with_no_gram_matrix(monkeypatch):
    D, X = problem(30, 700, 40)
    X[:, 1] = 0
    expected = ss.sparse_code(D, X, 0.05)[:, :3]
    monkeypatch.delattr(coding, "Coder")
    np.testing.assert_allclose(ss.sparse_code(D, X[:, :3], 0.05), expected, atol=1e-9)
    codes = ss.sparse_code(D, X[:, :3], 0.05, sparse=True)
    codes.check_format(full_check=True)
    np.testing.assert_array_equal(codes.toarray() != 0, expected != 0)
    assert ss.sparse_code(D, X[:, 0], 0.05).shape == (700,)
    with pytest.raises(ss.UnprovedError, match="could not be proved"):
        ss.sparse_code(1e200 * D, 1e200 * X[:, 0], 1.0)


def test_codes_have_no_limit_on_atoms_but_costs_do():
    D, X = problem(6, 17_000, 140)
    assert kkt_residual(D, X, ss.sparse_code(D, X, 0.1), 0.1) <= 1e-10
    with pytest.raises(ValueError, match="number of atoms in D"):
        dl.cost(D, X, 0.1)


def test_the_fallback_solves_what_the_gram_matrix_cannot():
    D = dl.normalise(np.array([[1, 1], [0, 1e-3]]))
    np.testing.assert_allclose(batches.code_by_nnls(D, np.array([2.0, -1]), 0.5), [1.5, 0])
    D, X = problem(20, 12, 40)
    D[:, 1] = D[:, 0] + 1e-5 * X[:, 0] / 4
    assert kkt_residual(D, X[:, 1:], ss.sparse_code(D, X[:, 1:], 1e-9), 1e-9) <= 1e-10


def test_a_code_that_cannot_be_proved_is_an_error():
    D, X = problem(20, 12, 40)
    D[:, 1] = D[:, 0] + 1e-9 * X[:, 0]
    with pytest.raises(ss.UnprovedError, match="could not be proved"):
        ss.sparse_code(D, X, 1e-13)
    with pytest.raises(ss.UnprovedError, match="could not be proved"):
        ss.sparse_code(1e200 * D, 1e200 * X, 1.0)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_scaling_signals_and_lam_scales_the_codes(scale):
    D, X = problem(10, 20, 30)
    A, scaled = ss.sparse_code(D, X, 0.2), ss.sparse_code(D, scale * X, scale * 0.2)
    np.testing.assert_allclose(scaled / scale, A, rtol=1e-9)


def read_only(array):
    return np.broadcast_to(array, array.shape)


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int64,
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        read_only,
        scipy.sparse.csr_matrix,
        np.ndarray.tolist,
    ],
)
def test_any_array_type_gives_the_same_codes(convert):
    D, X = (np.round(5 * array) for array in problem(8, 12, 9))
    given = convert(D), convert(X)
    np.testing.assert_array_equal(ss.sparse_code(*given, 2), ss.sparse_code(D, X, 2))


def test_outputs_are_dense_sparse_or_flat_and_inputs_stay_as_they_were():
    D, X = problem(8, 12, 2 * batches.BATCH + 5)
    X = np.asfortranarray(X)
    before = X.copy()
    A = ss.sparse_code(D, X, 0.5)
    assert kkt_residual(D, X, A, 0.5) <= 1e-10
    np.testing.assert_array_equal(ss.sparse_code(D, X, 0.5, sparse=True).toarray(), A)
    np.testing.assert_array_equal(ss.sparse_code(D, X[:, -1], 0.5), A[:, -1])
    np.testing.assert_array_equal(X, before)
    assert X.flags.writeable


def test_small_sparse_results_are_sound_and_share_nothing():
    D, X = problem(8, 12, 30)
    first, second = (ss.sparse_code(D, X, lam, sparse=True) for lam in (0.5, 0.1))
    second.sort_indices()
    second *= 2
    first.check_format(full_check=True)
    assert not ss.sparse_code(D, X, 0.1, sparse=True).has_sorted_indices
    assert kkt_residual(D, X, first.toarray(), 0.5) <= 1e-10
    np.testing.assert_array_equal(second.toarray(), 2 * ss.sparse_code(D, X, 0.1))
    assert ss.sparse_code(D, X, 1e3, sparse=True).nnz == 0


@pytest.mark.parametrize(
    ("D", "X", "lam", "message"),
    [
        ([[np.nan]], [[1]], 1, "D contains NaN"),
        ([[1]], [[np.inf]], 1, "X contains NaN or inf"),
        (np.diag([1, -np.inf]), np.eye(2), 1, "D contains NaN or inf"),
        (np.eye(2), np.append(np.ones(99), np.nan).reshape(2, 50), 1, "X contains NaN"),
        (np.eye(2), np.ones((2, 0)), 1, "X must be a non-empty"),
        ([[1]], [[1j]], 1, "X is complex"),
        ([[1]], [[1], [1, 2]], 1, "X is not a rectangular"),
        (np.eye(2), np.ones((3, 2)), 1, "X has shape"),
        ([[1]], [[1]], 0, "lam must be"),
        ([[1]], [[1]], np.nan, "lam must be"),
    ],
)
def test_bad_arguments_are_named(D, X, lam, message):
    with pytest.raises(ValueError, match=message):
        ss.sparse_code(D, X, lam)


def test_worked_sphere_point_fixed_sign_cost_and_expectation():
    D0 = np.hstack([np.eye(4), scipy.linalg.hadamard(4) / 2])
    D = dl.sphere_point(D0, np.outer(np.arange(1, 5), np.arange(2, 10)) % 5 - 2, 0.1)
    np.testing.assert_allclose(D[:, 4], [0.4778572036, 0.4924417629, 0.5070263222, 0.5216108815])
    x, s = [1.51, 0.5, -0.52, 0.5], [1, 0, 0, 0, 0, -1, 0, 0]
    np.testing.assert_allclose(
        dl.fixed_sign_code(D, x, s, 0.25)[[0, 5], 0], [1.511484769, -0.459377884]
    )
    assert dl.fixed_sign_costs(D, x, s, 0.25) == pytest.approx([0.6144867077])
    assert dl.fixed_sign_costs(D0, x, s, 0.25) == pytest.approx([0.6326333333])
    assert dl.cost(D, x, 0.25) == pytest.approx(0.614274, abs=5e-7)
    rise = dl.expected_rise(D, D0, dl.SignalModel(2, "profile", profile=(1, 2)), 0.25)
    assert rise.terms == pytest.approx((0.001661137019, 0.0007020468462, -0.001918342742))
    assert rise.value == pytest.approx(0.001753205495)


def test_phi_is_f_at_the_lasso_signs():
    D, X = problem(9, 15, 60)
    A = ss.sparse_code(D, X, 1.2)
    assert {0, 1, 2, 3} <= set(np.count_nonzero(A, axis=0))
    np.testing.assert_allclose(dl.fixed_sign_costs(D, X, A, 1.2), dl.signal_costs(D, X, 1.2))
    with pytest.raises(ValueError, match="dependent atoms"):
        dl.fixed_sign_code(D, X, np.ones_like(A), 1.2)
