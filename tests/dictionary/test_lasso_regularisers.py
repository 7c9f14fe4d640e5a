"""The lasso with weights, signs, groups, complex data, many channels and operators."""

import contextlib

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from lasso_cases import FAMILIES, problem
from scipy.optimize import nnls
from scipy.sparse.linalg import aslinearoperator

import sparsesweep as ss
from sparsesweep.dictionary import duality_gap, regression
from sparsesweep.dictionary.lasso import rounds, working_set
from sparsesweep.recovery import stated

WEIGHTS = {
    "equal": lambda n, rng: np.ones(n),
    "mild": lambda n, rng: rng.uniform(0.5, 2, n),
    "some zero": lambda n, rng: rng.uniform(0.5, 2, n) * (np.arange(n) % 11 > 0),
    "spread": lambda n, rng: (
        10 ** np.where(np.arange(n) % 7, rng.uniform(0, 12, n), -rng.uniform(0, 20, n))
    ),
}


def weights(kind, n):
    return WEIGHTS[kind](n, np.random.default_rng(n))


def group_sizes(u, group_of):
    return np.sqrt(np.bincount(group_of, (np.abs(u.reshape(len(u), -1)) ** 2).sum(axis=1)))


def assert_optimal(Phi, y, lam, R, solution, accuracy=1e-10):
    """Weak duality as textbooks write it, and the optimality conditions on unit columns."""
    (group_of, _, w, nonnegative), x, theta = R.grouping(Phi.shape[1]), solution.x, solution.dual
    assert (x.shape, theta.shape) == (Phi.shape[1:] + y.shape[1:], y.shape)
    assert not nonnegative or (x.dtype == float and x.min() >= 0)
    residual, sizes, norm = y - Phi @ x, group_sizes(x, group_of), np.linalg.norm
    cost, lengths = norm(residual) ** 2 / 2 + lam * w @ sizes, group_sizes(Phi.T, group_of)
    rounding = 2e-14 * norm(y) * max(norm(theta), 1e-9 * norm(y) * (w @ sizes == 0))
    assert solution.cost == pytest.approx(cost, rel=1e-9, abs=rounding)
    assert 0 <= solution.gap <= 1e-9

    def slopes_and_excess(theta):
        eta = (Phi.conj().T @ theta).real if nonnegative else Phi.conj().T @ theta
        return eta, (eta if nonnegative else group_sizes(eta, group_of)) - lam * w

    entries = x[0].nbytes / 8  # real ones, for each column
    assert (slopes_and_excess(theta)[1] <= 2e-14 * entries**0.5 * lengths * norm(theta)).all()
    assert cost - (np.vdot(y, theta).real - norm(theta) ** 2 / 2) <= 1e-9 * cost + rounding
    eta, excess = slopes_and_excess(residual)
    gradient = (x.T * (lam * w / np.where(sizes > 0, sizes, 1))[group_of]).T
    errors = np.where(sizes > 0, group_sizes(eta - gradient, group_of), excess)
    assert (errors <= accuracy * lengths * norm(y)).all()


def cvxpy_cost(Phi, y, lam, R):
    group_of, _, w, nonnegative = R.grouping(Phi.shape[1])
    is_complex, y = np.iscomplexobj(Phi[0, 0] * y) and not nonnegative, y.reshape(len(y), -1)
    x = cp.Variable((Phi.shape[1], y.shape[1]), complex=is_complex, nonneg=nonnegative)
    sizes = [cp.norm(cp.vec(x[group_of == g], order="F"), 2) for g in range(len(w))]
    cost = cp.sum_squares(y - Phi @ x) / 2 + lam * w @ cp.hstack(sizes)
    return cp.Problem(cp.Minimize(cost)).solve("CLARABEL")


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("kind", ["equal", "mild", "some zero"])
@pytest.mark.parametrize("family", ["gaussian", "steps"])
def test_weights_and_signs_match_cvxpy(family, kind, nonnegative):
    (Phi, y, lam_max), R = problem(15, 24, family), ss.L1(weights(kind, 24), nonnegative)
    expected = cvxpy_cost(Phi, y, 0.02 * lam_max, R)
    for given in Phi, scipy.sparse.csr_array(Phi), aslinearoperator(Phi):
        assert ss.lasso(given, y, 0.02 * lam_max, R).cost == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_weights_and_signs_are_proved_on_every_family(family, kind, nonnegative, monkeypatch):
    monkeypatch.delattr(regression, "lasso_estimates")  # the solver of plain ℓ1 does them all
    for shape, convert in (
        ((12, 30), np.array),
        ((90, 40), scipy.sparse.csc_array),
        ((40, 60), np.asfortranarray),
    ):
        (Phi, y, lam_max), R = problem(*shape, family), ss.L1(weights(kind, shape[1]), nonnegative)
        for lam in 0.3 * lam_max, 1e-3 * lam_max:
            assert_optimal(Phi, y, lam, R, ss.lasso(convert(Phi), y, lam, R))


@pytest.mark.parametrize("nonnegative", [False, True])
def test_weights_undo_the_units_of_columns(nonnegative):
    (Phi, y, _), units = problem(40, 150), 10 ** np.linspace(-30, 30, 150)
    scaled = ss.lasso(np.asfortranarray(Phi * units), y, 1, ss.L1(units, nonnegative))
    expected = ss.lasso(Phi, y, 1, ss.L1(nonnegative=nonnegative))
    np.testing.assert_allclose(scaled.x * units, expected.x, rtol=1e-9)


@pytest.mark.parametrize(
    ("R", "expected"),
    [
        (ss.L1([1e308, 0]), [0, 7]),
        (ss.GroupL1(["b", "a"], [0, 1]), [2, 7]),
        (ss.GroupL1(2, [0]), [6, 7]),
    ],
)
def test_each_weight_goes_to_its_own_column(R, expected):
    np.testing.assert_allclose(ss.lasso(np.eye(2), [6, 7], 4, R).x, expected)


@pytest.mark.parametrize("mean", [0, 1e3, 1e7])
def test_free_columns_are_an_intercept_even_if_dependent(mean):
    Phi, y, _ = problem(60, 100)
    is_odd = np.arange(60) % 2
    free = np.column_stack([np.ones(60), is_odd, 1 - is_odd])
    centring = np.eye(60) - free @ np.linalg.pinv(free)
    found = ss.lasso(np.hstack([Phi, free]), y + mean, 2, ss.L1([1] * 100 + [0] * 3))
    expected = ss.lasso(centring @ Phi, centring @ y, 2)
    np.testing.assert_allclose(found.x[:100], expected.x, atol=1e-10 + 1e-14 * mean)


@pytest.mark.parametrize("noise", [0, 1e-13, 1e-11, 1e-7, 1])
@pytest.mark.parametrize("shape", [(50, 20), (20, 30), (20, 200)])
def test_without_any_weight_it_is_least_squares(shape, noise):
    Phi, y, _ = problem(*shape)
    y = Phi[:, :3].sum(axis=1) + noise * y
    for nonnegative, expected in (False, np.linalg.lstsq(Phi, y)[0]), (True, nnls(Phi, y)[0]):
        solution = ss.lasso(Phi, y, 1, R := ss.L1(np.zeros(shape[1]), nonnegative))
        assert_optimal(Phi, y, 1, R, solution)
        np.testing.assert_allclose(Phi @ solution.x, Phi @ expected, atol=1e-9)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_fallback_alone_takes_weights_and_signs(nonnegative, monkeypatch):
    (Phi, y, _), R = problem(40, 100), ss.L1(weights("some zero", 100), nonnegative)
    expected = ss.lasso(Phi, y, 1, R).x
    monkeypatch.setattr(working_set.WorkingSet, "solve", lambda *_: None)
    np.testing.assert_allclose(ss.lasso(Phi, y, 1, R).x, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("solved", "asked"),
    [
        (ss.L1(), ss.L1(nonnegative=True)),
        (ss.L1(nonnegative=True), ss.L1()),
        (ss.L1([1e-3] + [1] * 99), ss.L1([0] + [1] * 99)),
        (ss.L1([0] + [1] * 99), ss.L1([1e-3] + [1] * 99)),
    ],
)
def test_the_proof_rejects_the_answer_for_another_regulariser(solved, asked, monkeypatch):
    Phi, y, _ = problem(40, 100)
    x = ss.lasso(Phi, y, 5, solved).x
    residual = y - Phi @ x
    cost = residual @ residual / 2 + 5 * asked.grouping(100).weights @ np.abs(x)
    wrong = rounds.Estimate(x, residual, residual @ Phi, cost)
    monkeypatch.setattr(rounds.Rounds, "estimates", lambda _: [wrong])
    with pytest.raises(ss.UnprovedError, match="duality gap"):
        ss.lasso(Phi, y, 5, asked)


def case(name, m, n, family="gaussian", kind="equal"):
    """Φ, y, the λ from which x is 0 with equal weights, and R."""
    (Phi, y, _), rng = problem(m, n, family), np.random.default_rng(0)
    labels = np.arange(n) // 3 if "groups" in name else np.arange(n)
    R = ss.L1(weights(kind, n), nonnegative="nonnegative" in name)
    if "groups" in name:
        labels = rng.permutation(np.sqrt(np.arange(n)).astype(int)) if "unequal" in name else labels
        R = ss.GroupL1(labels, weights(kind, labels.max() + 1))
    if "joint" in name:
        y = np.column_stack([y, -2 * y, y]) + 0.1 * y.std() * rng.standard_normal((m, 3))
    if "complex" in name:
        y = y * np.exp(1j + 0.2j * rng.standard_normal(y.shape))
        Phi = (
            Phi if "real Phi" in name else Phi * np.exp(1j * np.outer(range(m), rng.random(n) / m))
        )
    return Phi, y, group_sizes(Phi.conj().T @ y, labels).max(), R


CASES = [
    "groups",
    "unequal groups",
    "complex",
    "complex, real Phi",
    "complex, nonnegative",
    "joint",
    "complex joint groups",
]


@pytest.mark.parametrize("kind", ["equal", "some zero"])
@pytest.mark.parametrize("name", CASES)
def test_groups_complex_data_and_channels_match_cvxpy(name, kind):
    Phi, y, lam_max, R = case(name, 14, 18, kind=kind)
    expected = cvxpy_cost(Phi, y, 0.05 * lam_max, R)
    assert ss.lasso(Phi, y, 0.05 * lam_max, R).cost == pytest.approx(expected, rel=1e-6)


def assert_case_is_proved(name, family, kind, shape, convert=np.array):
    Phi, y, lam_max, R = case(name, *shape, family, kind)
    for lam in 1.01 * lam_max, 0.3 * lam_max, 1e-3 * lam_max:
        solution = ss.lasso(convert(Phi), y, lam, R)
        assert_optimal(Phi, y, lam, R, solution, accuracy=5e-5)  # √(2·gap)


# The solver for groups may give up on these. Its answers must still be right.
BEYOND_REACH = {
    "nearly duplicate columns": ["equal", "some zero"],
    "polynomials": ["some zero", "spread"],
    "columns in mixed units": ["spread"],
    "duplicate and zero columns": ["spread"],
    "low rank": ["spread"],
}


@pytest.mark.parametrize("shape", [(20, 36), pytest.param((60, 24), marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_groups_complex_data_and_channels_are_proved_on_every_family(family, kind, shape):
    excused = [ss.UnprovedError] if kind in BEYOND_REACH.get(family, ()) else []
    for name in CASES:
        with contextlib.suppress(*excused):
            assert_case_is_proved(name, family, kind, shape)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize("name", ["plain", "nonnegative", *CASES[::2]])
def test_products_alone_are_enough(name, convert, monkeypatch):
    monkeypatch.setattr(stated, "DENSE_LIMIT", 0)
    monkeypatch.setattr(duality_gap, "_DENSE_ENTRIES", 0)
    assert_case_is_proved(name, "gaussian", "some zero", (30, 48), convert)


@pytest.mark.parametrize("name", CASES)
def test_no_data_give_zero(name):
    Phi, y, _, R = case(name, 5, 9, kind="some zero")
    for solution in ss.lasso(Phi, 0 * y, 1, R), ss.lasso(0 * Phi, y, 1, R):
        assert (solution.x.any(), solution.gap) == (False, 0)


def test_the_proof_rejects_slightly_wrong_groups(monkeypatch):
    (Phi, y, lam_max, R), estimates = (
        case("complex joint groups", 14, 18),
        regression.lasso_estimates,
    )
    monkeypatch.setattr(
        regression, "lasso_estimates", lambda *given: [(1.001 * x, p) for x, p in estimates(*given)]
    )
    with pytest.raises(ss.UnprovedError, match="duality gap"):
        ss.lasso(Phi, y, 0.1 * lam_max, R)


@pytest.mark.parametrize(
    ("y", "R", "message"),
    [
        ([1, 2], "l1", "regulariser must be"),
        ([1, 2], ss.L1([1, 2, 3]), "weights must have 2 entries"),
        ([1, 2], ss.GroupL1(3), "do not fill"),
        (np.eye(2), ss.L1(nonnegative=True), "cannot be nonnegative"),
    ],
)
def test_a_regulariser_that_does_not_fit_is_named(y, R, message):
    with pytest.raises(ValueError, match=message):
        ss.lasso(np.eye(2), y, 1, R)
