"""The tableau and the step, against the equations of docs/mathematics.md."""

import math
from dataclasses import replace

import numpy as np
import pytest
from recovery_cases import gaussian

import sparsesweep as ss
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers.interior.crossover import solve_cold, solve_warm
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.narrowed import Narrowed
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


def test_the_feasible_p_meets_the_signs_from_the_first_step():
    problem = replace(problem_with(4), tau=0.0)
    method = InteriorPoint(dual_tableau(problem), least_bound=True)
    next(iter(method))
    Phi_I, s = problem.Phi[:, problem.fixed], problem.s[problem.fixed]
    assert method.point()[1] @ Phi_I != pytest.approx(s)
    assert method.feasible_p() @ Phi_I == pytest.approx(s, abs=1e-12)


def program_and_neighbour(alpha, neighbour, nonnegative=False):
    Phi, x0 = gaussian(230, 260, 70)
    x0 = np.abs(x0) if nonnegative else x0
    near = ss.certificate(Phi, x0, neighbour, regulariser=ss.L1(nonnegative=nonnegative))
    penalty = replace(Penalty.plain(260), nonnegative=nonnegative)
    return Problem.of_certificate(Phi, x0, alpha, penalty), -near.v, near.p


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize(("alpha", "neighbour"), [(1.0, 1.02), (math.inf, 50)])
def test_a_narrowed_program_is_smaller_and_has_the_same_solution(alpha, neighbour, nonnegative):
    problem, x, p = program_and_neighbour(alpha, neighbour, nonnegative)
    method, whole = Narrowed(problem, x, p, 0.4), dual_tableau(problem)
    assert method.tableau.M.size < 0.8 * whole.M.size
    assert any(gap < 1e-10 for gap in method)
    exact = solve_cold(whole)
    assert method.point()[0] == pytest.approx(exact.x, abs=1e-5 * np.abs(exact.x).max())
    assert method.point()[1] == pytest.approx(exact.p, abs=1e-5 * np.abs(exact.p).max())


@pytest.mark.parametrize(
    ("alpha", "neighbour", "feasible"),
    [(1.0, 1.02, True), (math.inf, 50, True), (1.0, 1.2, False), (math.inf, 6, False)],
)
def test_a_start_that_is_farther_than_it_claims_costs_no_answer(alpha, neighbour, feasible):
    problem, x, p = program_and_neighbour(alpha, neighbour)
    method = Narrowed(problem, x, p, 0.1)
    assert not list(method)
    assert method.misled == feasible
    with np.errstate(all="ignore"):
        found, exact = solve_warm(problem, x, p, 0.0), solve_cold(dual_tableau(problem))
    assert found.sharp
    assert list(np.flatnonzero(found.x)) == list(np.flatnonzero(exact.x))
    assert found.p_norm == pytest.approx(exact.p_norm, rel=1e-9)
