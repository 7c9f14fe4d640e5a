import dataclasses
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from lasso_cases import FAMILIES, problem

import sparsesweep as ss
from sparsesweep.core.operators import Stored
from sparsesweep.dictionary.lasso import rounds, working_set
from sparsesweep.dictionary.lasso.slopes import Bounds, Slopes


def assert_proved(Phi, y, lam, solution):
    """Weak duality as textbooks write it, and the optimality conditions."""
    x, residual = solution.x, y - Phi @ solution.x
    cost = residual @ residual / 2 + lam * np.abs(x).sum()
    theta = solution.dual / max(1, np.abs(solution.dual @ Phi).max() / lam)
    assert cost - (y @ theta - theta @ theta / 2) <= 1e-9 * cost
    assert solution.cost == pytest.approx(cost, rel=1e-9)
    assert 0 <= solution.gap <= 1e-9
    slopes = residual @ Phi
    errors = np.where(x == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(x)))
    assert errors.max() <= 1e-10 * max(lam, np.abs(y @ Phi).max())


@pytest.mark.parametrize("shape", [(25, 70), (60, 20)])
@pytest.mark.parametrize("family", ["gaussian", "duplicate and zero columns", "steps", "blur"])
def test_it_matches_cvxpy(family, shape):
    Phi, y, lam_max = problem(*shape, family)
    lam, x = 0.02 * lam_max, cp.Variable(shape[1])
    model = cp.Problem(cp.Minimize(cp.sum_squares(y - Phi @ x) / 2 + lam * cp.norm1(x)))
    cost, solution = model.solve("CLARABEL"), ss.lasso(Phi, y, lam)
    assert solution.cost == pytest.approx(cost, rel=1e-7)
    assert np.linalg.norm(Phi @ (solution.x - x.value)) <= 1e-4 * np.linalg.norm(y)


def test_an_orthonormal_matrix_gives_soft_thresholding():
    Phi, y = ss.dictionary.reference_dictionary("orthonormal", 300), np.linspace(-3, 3, 300)
    expected = np.sign(y @ Phi) * np.maximum(np.abs(y @ Phi) - 0.2, 0)
    np.testing.assert_allclose(ss.lasso(Phi, y, 0.2).x, expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 9), (30, 1), (12, 30), (50, 50), (150, 60), (70, 500)])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_and_shape_is_proved(family, shape):
    Phi, y, lam_max = problem(*shape, family)
    for share in 0.999, 0.3, 1e-2, 1e-4:
        for given in Phi, np.asfortranarray(Phi):
            assert_proved(Phi, y, share * lam_max, ss.lasso(given, y, share * lam_max))


@pytest.mark.parametrize(
    "family", ["gaussian", "correlated", "duplicate and zero columns", "signs"]
)
def test_long_supports_need_no_fallback(family, monkeypatch):
    monkeypatch.delattr(rounds, "solve_by_nnls")
    Phi, y, lam_max = problem(300, 2000, family, noise=1)
    solution = ss.lasso(Phi, y, 1e-3 * lam_max)
    assert_proved(Phi, y, 1e-3 * lam_max, solution)
    assert 200 < np.count_nonzero(solution.x) <= 300


def test_the_fallback_alone_finds_the_same_answer(monkeypatch):
    Phi, y, lam_max = problem(40, 300)
    expected = ss.lasso(Phi, y, 0.01 * lam_max).x
    monkeypatch.setattr(working_set.WorkingSet, "solve", lambda *_: None)
    np.testing.assert_allclose(ss.lasso(Phi, y, 0.01 * lam_max).x, expected, atol=1e-9)


def test_the_proof_rejects_a_slightly_wrong_answer(monkeypatch):
    Phi, y, lam_max = problem(40, 300)
    solve = rounds.Rounds._solve
    monkeypatch.setattr(rounds.Rounds, "_solve", lambda *given: 1.0001 * solve(*given))
    with pytest.raises(ss.UnprovedError, match="duality gap"):
        ss.lasso(Phi, y, 0.1 * lam_max)


def test_a_tiny_lam_gives_basis_pursuit_or_least_squares():
    Phi, y, lam_max = problem(30, 80)
    solution = ss.lasso(Phi, y, 1e-10 * lam_max)
    assert_proved(Phi, y, 1e-10 * lam_max, solution)
    np.testing.assert_allclose(solution.x, ss.recover(Phi, y).x, atol=1e-6)
    Phi, y, lam_max = problem(80, 30)
    expected = np.linalg.lstsq(Phi, y)[0]
    np.testing.assert_allclose(ss.lasso(Phi, y, 1e-10 * lam_max).x, expected, atol=1e-8)


def test_from_lam_max_on_the_answer_is_zero():
    Phi, y, lam_max = problem(10, 30)
    for case in (
        (Phi, y, 1.000001 * lam_max),
        (Phi, 0 * y, 1),
        (0 * Phi, y, 1e-30),
        (1e200 * Phi, y, 1e210),
    ):
        solution = ss.lasso(*case)
        assert (solution.x.tolist(), solution.gap) == ([0] * 30, 0)
    assert np.count_nonzero(ss.lasso(Phi, y, 0.999999 * lam_max).x) == 1


@pytest.mark.parametrize("of_Phi", [1e-60, 1e-6, 1e6])
@pytest.mark.parametrize("of_y", [1e-6, 1e6, 1e60])
def test_scaling_scales_the_answer(of_Phi, of_y):
    Phi, y, _ = problem(30, 200)
    scaled = ss.lasso(of_Phi * Phi, of_y * y, of_Phi * of_y).x
    np.testing.assert_allclose(scaled * of_Phi / of_y, ss.lasso(Phi, y, 1).x, rtol=1e-8)


@pytest.mark.parametrize("of_Phi", [1e-200, 1e200])
@pytest.mark.parametrize("of_y", [1e-170, 1, 1e170])
@pytest.mark.filterwarnings("error")
def test_overflow_and_underflow_give_no_wrong_answer(of_Phi, of_y):
    Phi, y, _ = problem(30, 200)
    lam = np.clip(of_Phi * of_y, 1e-300, 1e300)
    try:
        x = ss.lasso(of_Phi * Phi, of_y * y, lam).x
    except ss.UnprovedError:
        return
    np.testing.assert_allclose(x / of_y * of_Phi, ss.lasso(Phi, y, lam / of_Phi / of_y).x)


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int8,
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: np.broadcast_to(a, a.shape),
        np.ndarray.tolist,
        scipy.sparse.csr_matrix,
        scipy.sparse.coo_array,
        lambda a: scipy.sparse.csc_array(a, dtype=np.int8),
    ],
)
def test_any_array_type_gives_the_same_answer_and_stays_as_it_was(convert):
    Phi, y, _ = problem(20, 90)
    Phi = np.round(3 * Phi)
    given, column = convert(Phi.copy()), y[:, None].copy()
    np.testing.assert_allclose(ss.lasso(given, column, 0.5).x, ss.lasso(Phi, y, 0.5).x, rtol=1e-9)
    np.testing.assert_array_equal(scipy.sparse.csc_array(given).toarray(), Phi)
    np.testing.assert_array_equal(column[:, 0], y)


def test_duplicate_entries_add_up_and_stay_as_they_were():
    Phi = scipy.sparse.csc_array(([1.0, 2, 3], [1, 0, 1], [0, 3]), (2, 1))
    assert ss.lasso(Phi, [1, 2], 5).x == pytest.approx(0.25)
    assert (Phi.data.tolist(), Phi.indices.tolist()) == ([1, 2, 3], [1, 0, 1])


def test_a_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    Phi = scipy.sparse.random_array((30_000, 100_000), density=1e-4, format="csr", rng=rng)
    y = Phi[:, :20] @ np.ones(20)
    assert_proved(Phi, y, 0.1, ss.lasso(Phi, y, 0.1))


@pytest.mark.parametrize("nonnegative", [False, True])
def test_a_very_sparse_matrix_needs_no_gram_matrix(nonnegative, monkeypatch):
    monkeypatch.delattr(working_set.WorkingSet, "choose")
    rng = np.random.default_rng(0)
    Phi = scipy.sparse.random_array((60_000, 30_000), density=1e-4, rng=rng)
    y, R = rng.standard_normal(60_000) + 1, ss.L1(nonnegative=nonnegative)
    x = ss.lasso(Phi, y, 0.01, R).x
    slopes = (y - Phi @ x) @ Phi
    assert np.count_nonzero(x) > rounds.MAX_ATOMS
    np.testing.assert_allclose(slopes[x != 0], 0.01 * np.sign(x[x != 0]), atol=1e-10)
    assert (slopes if nonnegative else np.abs(slopes)).max() < 0.01 + 1e-10


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("m", [1, 3, 200])
def test_the_sketch_hides_no_slope_that_passes_its_bound(m, nonnegative):
    """With entries of one sign and size, the rounding errors of the sketch add up."""
    rng, n = np.random.default_rng(m), 4000
    Phi = np.asfortranarray(
        np.ones((m, 1)) * rng.standard_normal(n) * 10 ** rng.uniform(-50, 50, n)
    )
    exact = (theta := rng.random(m) + 1) @ Phi
    slopes = Slopes(Stored(Phi), theta)
    for factor in 1 - 1e-9, 1.02:
        found = slopes.at(theta, np.zeros(n), Bounds(factor * np.abs(exact), nonnegative, None))
        is_exact = np.isclose(found, exact, rtol=1e-13, atol=0)
        np.testing.assert_allclose(found, exact, rtol=2**-8 + 1e-4)
        assert is_exact[exact > 0 if nonnegative else slice(None)].all() == (factor < 1)


@pytest.mark.parametrize("order", "CF")
def test_many_columns_take_less_memory_than_the_matrix(order):
    Phi, y, lam_max = problem(60, 40_000)
    Phi = np.asarray(Phi, order=order)
    ss.lasso(Phi[:, :100], y, 0.01 * lam_max)  # loads the kernels
    tracemalloc.start()
    solution = ss.lasso(Phi, y, 0.01 * lam_max)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < Phi.nbytes / 2 + (order == "F") * Phi.nbytes / 4  # the sketch
    assert_proved(Phi, y, 0.01 * lam_max, solution)


def test_too_long_a_support_is_an_error(monkeypatch):
    monkeypatch.setattr(rounds, "MAX_ATOMS", 20)
    with pytest.raises(ss.UnprovedError, match="20 non-zeros"):
        ss.lasso(np.eye(30), np.arange(2, 32), 1)


def test_the_result_is_frozen():
    solution = ss.lasso([[2]], [3], 2)
    assert isinstance(solution, ss.LassoSolution)
    assert (solution.x, solution.cost, solution.dual) == pytest.approx((1, 2.5, 1))
    with pytest.raises(dataclasses.FrozenInstanceError):
        solution.gap = 0


@pytest.mark.parametrize(
    ("Phi", "y", "lam", "message"),
    [
        ([[np.nan]], [1], 1, "Phi contains NaN"),
        (scipy.sparse.csr_array([[np.inf]]), [1], 1, "Phi contains NaN or inf"),
        (np.asfortranarray([[1, 1], [0, -np.inf]]), [1, 0], 1, "Phi contains NaN or inf"),
        ([[1, 1], [0, np.inf]], [0, 0], 1, "Phi contains NaN or inf"),
        ([[1j, np.nan]], [1], 1, "Phi contains NaN or inf"),
        (scipy.sparse.csr_array((0, 3)), [], 1, "Phi must be a non-empty"),
        ([1, 2], [1], 1, "Phi must be a non-empty"),
        ([[1]], [np.nan], 1, "y contains NaN"),
        (np.eye(2), [1, 2, 3], 1, "y must have 2 entries"),
        ([[1]], [1], 0, "lam must be a finite number above 0"),
        ([[1]], [1], -1, "lam must be"),
        ([[1]], [1], np.nan, "lam must be"),
    ],
)
def test_bad_arguments_are_named(Phi, y, lam, message):
    with pytest.raises(ValueError, match=message):
        ss.lasso(Phi, y, lam)
