"""Zero columns, ties and exact fits, with the other regularisers. The values are worked by hand."""

import math

import numpy as np
import pytest
import regularised_cases as cases
import scipy.linalg
from recovery_zoo import FAMILIES
from scipy.optimize import nnls

import sparsesweep as ss

# Complex data with no imaginary part have the real answers, but go to the solver for groups.
either_solver = pytest.mark.parametrize("dtype", [float, complex])


@either_solver
@pytest.mark.parametrize(
    ("Phi", "x0", "weights", "nonnegative", "unique"),
    [
        ([[1, 0, 1, 0], [0, 0, 1, 1], [0, 0, 0, 1]], [1, 0, 0, 0], [1, 0, 2, 2], False, False),
        ([[0, 1, 0, 1], [1, 0, 0, 1]], [0, 2, 2, 0], [1, 2, 0, 0], True, False),
        ([[0]], [1], [0], False, False),
        ([[1, 1, 2], [1, 1, 0]], [1, 0, 0], [0, 0, 1], False, False),
        ([[1, -1, 2]], [0, 0, 0], [0, 0, 1], True, False),
        ([[1, 1, 2]], [0, 0, 0], [0, 0, 1], True, True),
    ],
)
def test_uniqueness_with_columns_that_cost_nothing(Phi, x0, weights, nonnegative, unique, dtype):
    Phi, regulariser = np.array(Phi, dtype), ss.L1(weights, nonnegative)
    found = ss.identifiability(Phi, x0, regulariser=regulariser)
    assert (found.identifiable, found.unique) == (True, unique)
    assert unique or not ss.certificate(Phi, x0, 2, regulariser=regulariser).regular


@pytest.mark.parametrize("solver", ["fast", "cvxpy"])
@pytest.mark.parametrize(
    ("Phi", "x0"),
    [
        ([[1, 0.5]], [2, 1]),
        ([[1, 1], [1, 1], [0, 0]], [1, -1]),
        ([[1, 0, 0], [1, 1, 0]], [1, 1, 1]),
    ],
)
def test_signs_that_contradict_a_dependency_are_refuted(Phi, x0, solver):
    assert not ss.identifiability(np.array(Phi, complex), x0, solver).identifiable


@pytest.mark.parametrize(("seed", "k", "unique"), [(37, 5, True), (45, 3, False), (71, 4, False)])
def test_groups_that_every_certificate_saturates(seed, k, unique):
    """Clarabel returns x⁰ for the first alone."""
    rng, regulariser = np.random.default_rng(seed), ss.GroupL1(4)
    Phi = scipy.linalg.hadamard(256)[rng.permutation(256)[:64]]
    x0 = np.repeat(rng.permutation(64) < k, 4) * rng.choice([-1.0, 1.0], 256)
    case = cases.Case(Phi, x0, None, np.arange(256) // 4, np.ones(64), False, regulariser)
    found = ss.identifiability(Phi, x0, regulariser=regulariser)
    cases.check_verdict(case, found)
    assert (found.identifiable, found.unique) == (True, unique)


@pytest.mark.parametrize("alpha", [1, 2, 3, math.inf])
def test_a_first_step_that_fits_exactly(alpha):
    assert ss.recover([[1j]], [3j], 1, alpha).x == pytest.approx([2])


@pytest.mark.parametrize("alpha", [1.5, 3])
def test_a_certificate_that_every_alpha_shares_has_a_closed_support(alpha):
    found = ss.certificate(np.eye(3), [1j, 0, 0], alpha)
    assert (found.extended_support.tolist(), found.regular) == ([0], True)


@either_solver
def test_a_tie_leaves_no_dust(dtype):
    x = ss.recover(np.array([[1, 0], [1, -1]], dtype), [0, -2], 1).x
    assert x.tolist() == [0, pytest.approx(1)]


@either_solver
def test_a_known_superset_of_the_support_leaves_no_dust(dtype):
    Phi = np.random.default_rng(0).standard_normal((8, 12)).astype(dtype)
    x = ss.recover(Phi, Phi[:, 1], regulariser=ss.L1(np.arange(12) > 3)).x
    assert np.flatnonzero(x).tolist() == [1]


def test_a_fit_that_costs_nothing_must_meet_an_equation_in_small_units():
    found = ss.recover([[1, 1], [1e-12, -1e-12]], [1, 3e-12], regulariser=ss.L1([0, 1]))
    assert found.x == pytest.approx([2, -1])


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_positive_matrix_that_cannot_fit_the_noise(seed):
    rng = np.random.default_rng(seed)
    Phi = 1.0 * (rng.random((30, 60)) < 0.1)
    y = Phi[:, :5].sum(axis=1) + 0.05 * rng.standard_normal(30)
    with pytest.raises(ss.InfeasibleError) as error:
        ss.recover(Phi, y, 0.01, regulariser=ss.L1(nonnegative=True))
    assert float(str(error.value).split()[-1]) == pytest.approx(nnls(Phi, y)[1], rel=1e-7)


def signs_of(family, seed):
    rng = np.random.default_rng(seed)
    Phi = FAMILIES[family](rng, 16, 32)
    return Phi, rng.choice([-1.0, 1.0], 32) * (rng.permutation(32) < 1 + seed % 3)


@pytest.mark.parametrize(("seed", "J"), [(4, {8, 9, 30}), (22, {0, 12, 13})])
def test_a_slope_below_the_gap_still_decides_the_extended_support(seed, J):
    """J is from `rational.linear_support`, which is slow on a blur."""
    Phi, x0 = signs_of("sampled-blur", seed)
    found = ss.certificate(Phi + 0j, x0, math.inf)
    assert set(found.certain_support) <= J <= set(found.extended_support)


@either_solver
def test_a_multiplier_that_only_tiny_entries_of_p_hold_is_not_certain(dtype):
    """Column 11 has a slack of 8e-10."""
    Phi, x0 = signs_of("expander", 80)
    assert 11 not in ss.certificate(Phi.astype(dtype), x0, 30).certain_support


def test_an_error_says_that_weights_count_as_sizes():
    Phi, weights = scipy.linalg.hilbert(12), np.linspace(1, 2, 12)
    with pytest.raises(ss.UnprovedError, match="divided by its weight"):
        ss.recover(Phi, (-1.0) ** np.arange(12), regulariser=ss.L1(weights))
