"""The tableau and the step, against the equations of docs/mathematics.md."""

import math

import numpy as np
import pytest
from recovery_cases import gaussian

from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.step import direction, linearise
from sparsesweep.recovery.solvers.interior.tableau import dual_tableau, primal_tableau

TABLEAUX = [primal_tableau, dual_tableau]


def problem_with(k, alpha=2.0):
    Phi, x0 = gaussian(9, 14, k)
    y = np.random.default_rng(1).standard_normal(9)
    return Problem.of_certificate(Phi, x0, alpha) if k else Problem.of_recovery(Phi, y, 0.3, alpha)


@pytest.mark.parametrize("k", [0, 3, 9])
@pytest.mark.parametrize("build", TABLEAUX)
def test_every_solution_of_a_tableau_solves_the_linear_equations(build, k):
    problem, rng = problem_with(k), np.random.default_rng(2)
    tableau = build(problem)
    e_star_out, e_in = (rng.standard_normal(size) for size in tableau.M.shape)
    e = np.append(e_in, tableau.offset + tableau.M @ e_in)
    e_star = np.append(tableau.balance - e_star_out @ tableau.M, e_star_out)
    x, p = tableau.point(e, e_star)
    with_r, with_eta = (e, e_star) if build is primal_tableau else (e_star, e)
    assert with_r[tableau.row_slots] == pytest.approx(problem.y - problem.Phi @ x)
    assert with_eta[tableau.free_slots] == pytest.approx((p @ problem.Phi)[~problem.fixed])
    if build is dual_tableau:
        assert (p @ problem.Phi)[problem.fixed] == pytest.approx(problem.s[problem.fixed])


def test_dependent_fixed_columns_have_no_dual_tableau():
    Phi = np.array([[1.0, 2, 0], [1, 2, 1]])
    assert dual_tableau(Problem.of_certificate(Phi, np.array([1.0, 1, 0]))) is None


def test_the_direction_solves_the_linearised_equations():
    rng = np.random.default_rng(3)
    M, slope, flipped = rng.standard_normal((7, 4)), rng.uniform(0.1, 9, 11), rng.random(11) < 0.5
    g, load, miss = rng.standard_normal(11), rng.standard_normal(11), rng.standard_normal(7)
    D = np.where(flipped, 1 / slope, slope)
    R = np.linalg.cholesky(np.diag(D[:4]) + M.T * D[4:] @ M).T.copy()
    db, dz = direction(M, R, D, flipped, g, miss, load)
    de, e_star = np.where(flipped, dz, db), load + np.where(flipped, db, dz)
    assert dz == pytest.approx(g + slope * db)
    assert de[4:] == pytest.approx(M @ de[:4] + miss)
    assert e_star[:4] == pytest.approx(-e_star[4:] @ M)


@pytest.mark.parametrize("alpha", [1.0, 1.3, 2.0, 5.0, math.inf])
@pytest.mark.parametrize("k", [0, 2])
@pytest.mark.parametrize("build", TABLEAUX)
def test_steps_stay_inside_and_meet_the_conditions_in_the_limit(build, k, alpha):
    problem = problem_with(k, alpha)
    method = InteriorPoint(build(problem))
    b, z, s, zeta, _, boxed, *_ = pairs = method.pairs
    for steps, gap in enumerate(method):
        assert min(s[:, boxed].min(), zeta[:, boxed].min()) > 0
        assert z[boxed] == pytest.approx(zeta[0, boxed] - zeta[1, boxed], abs=1e-9)
        assert steps < 20
        if gap < 1e-10:
            break
    B = linearise(pairs, method.theta, method.kappa, method.radius, method.of_z).B
    assert (zeta * (B - [b, -b]))[:, boxed] == pytest.approx(0, abs=1e-6)
    x, p = method.point()
    primal = problem.s @ x + np.abs(x[~problem.fixed]).sum()
    dual = problem.y @ p - problem.tau * np.linalg.norm(p, problem.beta)
    assert np.linalg.norm(problem.y - problem.Phi @ x, alpha) == pytest.approx(problem.tau)
    assert np.abs(p @ problem.Phi).max() == pytest.approx(1)
    assert primal == pytest.approx(dual)
