import math

import cvxpy as cp
import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import scipy.sparse
from recovery_cases import (
    ALPHAS,
    KINDS,
    awkward,
    conjugate,
    cvxpy_norm,
    gaussian,
    lp_norm,
    optimal_value,
)

import sparsesweep as ss
from sparsesweep.models.ensembles import draw_matrix
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.proof import prove
from sparsesweep.recovery.solvers import polish, tuning

HADAMARD = scipy.linalg.hadamard(8)


def assert_proved(Phi, x0, found):
    """Check the answer with NumPy alone."""
    on, s, v = x0 != 0, np.sign(x0), found.v
    gain = s @ v - np.abs(v[~on]).sum()
    if not found.identifiable:
        assert np.abs(Phi @ v).max() <= 1e-9 * np.abs(Phi).max() * np.abs(v).sum()
        assert gain > 0
        return
    eta = Phi.T @ found.p
    assert np.abs(eta).max() <= 1 + 1e-9
    assert eta[on] == pytest.approx(s[on], abs=1e-9)
    assert lp_norm(Phi @ v, found.alpha) == pytest.approx(1, abs=1e-9)
    assert gain == pytest.approx(lp_norm(found.p, conjugate(found.alpha)), rel=1e-9)
    assert np.abs(eta[found.certain_support]).min() >= 1 - 1e-9
    assert set(np.flatnonzero(v)) <= set(found.extended_support)
    assert set(np.flatnonzero(on)) <= set(found.certain_support) <= set(found.extended_support)


def least_bound(Phi, x0):
    p, on = cp.Variable(len(Phi)), x0 != 0
    signs = [Phi[:, on].T @ p == np.sign(x0[on])]
    return optimal_value(cp.norm_inf(Phi[:, ~on].T @ p), signs, cp.HIGHS)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_every_answer_carries_its_proof(kind, seed):
    Phi, x0, _ = awkward(kind, seed)
    gamma, verdict = least_bound(Phi, x0), ss.identifiability(Phi, x0)
    injective = np.linalg.matrix_rank(Phi[:, x0 != 0]) == np.count_nonzero(x0)
    assert verdict.identifiable == (gamma <= 1 + 1e-6)
    assert verdict.unique == (gamma < 1 - 1e-6 and injective)
    assert verdict.solver == "fast"
    for found in ss.certificate_path(Phi, x0, ALPHAS):
        assert found.identifiable == verdict.identifiable
        assert_proved(Phi, x0, found)
        assert found.solver == "fast"


@pytest.mark.parametrize("alpha", ALPHAS)
def test_norm_agrees_with_cvxpy(alpha):
    Phi, x0 = gaussian(30, 50, 7)
    p, on = cp.Variable(30), x0 != 0
    constraints = [Phi[:, on].T @ p == x0[on], cp.abs(Phi.T @ p) <= 1]
    found = ss.certificate(Phi, x0, alpha)
    assert found.support_excess > 0
    assert found.norm == pytest.approx(optimal_value(cvxpy_norm(p, conjugate(alpha)), constraints))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["rademacher", "partial-hadamard", "binary", "with-identity"])
@pytest.mark.parametrize("alpha", [1, math.inf])
def test_extended_support_is_what_every_optimal_p_saturates(alpha, kind, seed):
    Phi, x0, _ = awkward(kind, seed)
    x0[np.flatnonzero(x0)[2:]] = 0
    found = ss.certificate(Phi, x0, alpha)
    if not found.identifiable:
        assert least_bound(Phi, x0) > 1
        return
    # p = p⁺ − p⁻, over the optimal face.
    A, on, limit = np.hstack((Phi.T, -Phi.T)), x0 != 0, found.norm * (1 + 1e-10)
    rows, bounds = np.vstack((A, -A)), np.ones(2 * len(A))
    if alpha == math.inf:
        rows, bounds = np.vstack((rows, np.ones(A.shape[1]))), np.append(bounds, limit)
    face = {"A_ub": rows, "b_ub": bounds, "A_eq": A[on], "b_eq": x0[on], "bounds": (0, limit)}
    signs = np.sign(Phi.T @ found.p)
    least = [scipy.optimize.linprog(sign * a, **face).fun for sign, a in zip(signs, A, strict=True)]
    assert list(found.extended_support) == list(np.flatnonzero(np.array(least) > 1 - 1e-6))


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize(
    ("Phi", "x0", "norms", "J", "regular"),
    [
        (np.eye(3), [1, -1, 0], [1, 2**0.5, 2], [0, 1], [False, True, True]),
        (HADAMARD[:6], np.eye(8)[0], [1 / 6, 6**-0.5, 1], [0], [True, True, False]),
        (
            HADAMARD[[0, 1, 2, 3, 4, 7]],
            [1, -1, 0, 0, 0, 0, 0, 0],
            [1 / 3, 3**-0.5, 1],
            [0, 1],
            [False, True, False],
        ),
        ([[1, 1]], [1, 0], [1, 1, 1], [0, 1], [False, False, False]),
        ([[1], [1]], [1], [0.5, 0.5**0.5, 1], [0], [True, True, False]),
    ],
)
def test_degenerate_instances(Phi, x0, norms, J, regular, solver):
    found = ss.certificate_path(Phi, x0, [1, 2, math.inf], solver)
    assert [c.norm for c in found] == pytest.approx(norms, rel=1e-9)
    assert [list(c.extended_support) for c in found] == [J] * 3
    assert [c.regular for c in found] == regular


def test_a_saturated_column_with_no_multiplier_is_in_the_extended_support():
    found = ss.certificate([[1, 1], [0, 1]], [1, 0], 2)
    assert (list(found.extended_support), found.regular) == ([0, 1], False)
    assert (*found.p, *found.v) == pytest.approx((1, 0, 1, 0), abs=1e-9)


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize(
    ("Phi", "x0", "identifiable", "unique"),
    [
        ([[1, 1]], [1, 0], True, False),
        ([[1, 1]], [1, 1], True, False),
        ([[1, 1]], [1, -1], False, False),
        ([[1, 2]], [1, 0], False, False),
        ([[1, 2]], [0, -3], True, True),
        ([[0, 1]], [1, 0], False, False),
        ([[0, 0]], [1, 1], False, False),
        ([[1, 0], [0, 1]], [1, 1], True, True),
        ([[1, 1], [1, 1], [2, 2]], [1, 0], True, False),
        ([[1, 2]], [0, 0], True, True),
    ],
)
def test_a_solution_need_not_be_the_only_one(Phi, x0, identifiable, unique, solver):
    verdict = ss.identifiability(Phi, x0, solver)
    assert (verdict.identifiable, verdict.unique) == (identifiable, unique)
    assert ss.certificate(Phi, x0, 3, solver).identifiable == identifiable


def test_zero_signal():
    found = ss.certificate(np.eye(3), np.zeros(3), 1)
    assert (found.identifiable, found.support_excess, found.regular) == (True, 0, False)
    assert not found.p.any()
    assert not found.v.any()


def read_only(A):
    A = A.copy()
    A.flags.writeable = False
    return A


@pytest.mark.parametrize(
    "convert",
    [
        np.float32,
        np.int64,
        np.asfortranarray,
        lambda A: np.repeat(A, 2, axis=1)[:, ::2],
        read_only,
        scipy.sparse.csr_array,
        lambda A: A * 1e-6,
        lambda A: A * 1e6,
    ],
)
def test_the_form_of_the_matrix_does_not_matter(convert):
    Phi, x0 = gaussian(20, 30, 5)
    Phi = np.round(100 * Phi)
    given = convert(Phi)
    before = given.copy()
    for a, b in zip(*(ss.certificate_path(A, x0, ALPHAS) for A in (Phi, given)), strict=True):
        assert list(a.extended_support) == list(b.extended_support)
    assert (given != before).sum() == 0


def test_path_keeps_the_order_and_spelling_of_its_alphas():
    found = ss.certificate_path(*gaussian(20, 30, 5), [3, "∞", 1, "Inf", 3.0, "inf"])
    assert [c.alpha for c in found] == [3, math.inf, 1, math.inf, 3, math.inf]


@pytest.mark.parametrize(
    ("Phi", "x0", "alpha", "named"),
    [
        ([[1, math.nan]], [1, 0], 2, "Phi"),
        ([[complex(1, math.nan), 1]], [1, 0], 2, "Phi"),
        ([1, 2], [1, 0], 2, "Phi"),
        ([[1, 2]], [math.inf, 0], 2, "x0"),
        ([[1, 2]], [1, 0, 0], 2, "x0"),
        ([[1, 2]], [1, 0], 0.5, "alpha"),
        ([[1, 2]], [1, 0], math.nan, "alpha"),
        ([[1, 2]], [1, 0], "two", "alpha"),
        (np.broadcast_to(1.0, (10**6, 10**6)), [1], 2, "limit"),
    ],
)
def test_bad_input_is_named(Phi, x0, alpha, named):
    with pytest.raises(ValueError, match=named):
        ss.certificate(Phi, x0, alpha)


def test_cvxpy_takes_over_and_an_unproved_answer_is_an_error(monkeypatch):
    Phi, x0 = gaussian(20, 30, 5)
    expected = ss.certificate(Phi, x0, 1)
    monkeypatch.setattr(tuning, "MAX_ITERATIONS", 1)
    found = ss.certificate(Phi, x0, 1)
    assert (expected.solver, found.solver) == ("fast", "cvxpy")
    assert list(found.extended_support) == list(expected.extended_support)
    monkeypatch.setattr(tuning, "MAX_ITERATIONS", 5)
    monkeypatch.setattr(tuning, "MAX_STEPS", 0)
    monkeypatch.setattr(polish, "BIASES", ())
    with pytest.raises(ss.UnprovedError, match="alpha = 3") as refusal:
        ss.certificate(Phi, x0, 3)
    refusal.match(r"interior point: the gap fell to \de.\d+, but .*; cvxpy: ")


def test_the_proof_rejects_answers_that_are_slightly_off():
    Phi, x0 = gaussian(20, 30, 5)
    found, problem = ss.certificate(Phi, x0, 3), Problem.of_certificate(Phi, x0, 3.0)
    assert prove(problem, -found.v, found.p)
    for x_factor, p_factor in [
        (1, 1 + 1e-8),
        (1 + 1e-8, 1),
        (1 - 1e-8, 1),
        (math.nan, 1),
        (1, math.nan),
    ]:
        assert not prove(problem, -x_factor * found.v, p_factor * found.p)


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize("alpha", [1.01, 1.2, 1.5])
def test_entries_of_p_that_barely_touch_its_norm_still_decide_the_support(alpha, solver):
    # p = (1, q) is a certificate for 0 ≤ q ≤ 1. The least q is 0, which saturates column 1.
    found = ss.certificate([[1, 1, 0.5], [0, -1, 0.5]], [1, 0, 0], alpha, solver)
    assert found.p == pytest.approx([1, 0], abs=1e-9)
    assert (list(found.extended_support), found.regular) == ([0, 1], False)
    # Here column 1 forces q ≥ 1/100, whose power β can be far below rounding.
    found = ss.certificate([[1, 1.01, 0.5], [0, -1, 0.5]], [1, 0, 0], alpha, solver)
    assert found.p == pytest.approx([1, 0.01], abs=1e-9)
    assert list(found.extended_support) == [0, 1]


@pytest.mark.parametrize("margin", [1e-6, 1e-8, -1e-8, -1e-6])
@pytest.mark.parametrize("alpha", [1, math.inf])
def test_a_column_on_the_verge_of_saturation_is_told_apart(alpha, margin):
    Phi, x0 = gaussian(120, 140, 50)
    before = ss.certificate(Phi, x0, alpha)
    j = np.setdiff1d(np.arange(140), before.extended_support)[0]
    Phi[:, j] *= (1 + margin) / abs(Phi[:, j] @ before.p)
    found = ss.certificate(Phi, x0, alpha)
    assert (j in found.extended_support) == (margin > 0)
    assert (found.solver, found.regular) == ("fast", True)


@pytest.mark.parametrize("scale", [0.1, 1, 3])
def test_a_multiplier_that_rounding_leaves_open_is_not_regular(scale):
    rng = np.random.default_rng(510)
    m, k = rng.integers(4, 16), rng.integers(1, 4)
    Phi, x0 = scale * draw_matrix(rng, "partial-dct", m, 16), np.zeros(16)
    x0[:k] = rng.choice([-1, 1], k)
    assert [c.regular for c in ss.certificate_path(Phi, x0, [10, 40])] == [True, False]


@pytest.mark.parametrize("k", [20, 70, 80, 90, 150, 250])
def test_verdicts_in_single_precision_carry_their_proof(k):
    Phi, x0 = gaussian(200, 400, k)
    verdict, on = ss.identifiability(Phi, x0), x0 != 0
    assert verdict.solver == "fast"
    assert verdict.unique == np.allclose(ss.recover(Phi, Phi @ x0).x, x0)
    if verdict.unique:
        assert verdict.p @ Phi[:, on] == pytest.approx(x0[on], abs=1e-9)
        assert np.abs(verdict.p @ Phi[:, ~on]).max() < 1 - 1e-9
    else:
        assert np.abs(Phi @ verdict.v).max() < 1e-10 * np.abs(verdict.v).sum()
        assert x0 @ verdict.v > np.abs(verdict.v[~on]).sum()


@pytest.mark.parametrize("margin", [1e-8, 1e-10, -1e-10, -1e-8])
def test_a_verdict_near_a_tie_is_right(margin):
    verdict = ss.identifiability([[1, 1 - margin, 0.3], [0, 0, 1]], [1, 0, 0])
    assert (verdict.identifiable, verdict.unique) == (margin > 0, margin > 0)
