"""For each kind of problem, the attempts in order. The first that passes the proof wins."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.numerics.conditioning import scales
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.solvers import tuning, verdicts
from sparsesweep.recovery.solvers.active_sets import Pair
from sparsesweep.recovery.solvers.continuation import Branch, from_nearby, pays_to_continue
from sparsesweep.recovery.solvers.flat_rows import settle_flat_rows
from sparsesweep.recovery.solvers.infeasibility import refuse_if_infeasible
from sparsesweep.recovery.solvers.interior.crossover import (
    solve_cold,
    solve_on_working_set,
    solve_warm,
)
from sparsesweep.recovery.solvers.interior.tableau import (
    dual_tableau,
    other_tableau,
    smaller_tableau,
)
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.complement import cheaper_columns
from sparsesweep.recovery.solvers.newton.method import euclidean
from sparsesweep.recovery.solvers.polish import from_cvxpy, from_small_tau

Answer = TypeVar("Answer")
Attempts = Iterator[tuple[str, Answer | Stop]]  # lazy: an attempt runs only if the earlier fail


def first_proved(attempts: Attempts[Answer]) -> Answer | Stop:
    reasons = []
    for name, outcome in attempts:
        if not isinstance(outcome, Stop):
            return outcome
        reasons.append(f"{name}: {outcome.reason}")
    return Stop("; ".join(reasons))


def recovery(problem: Problem, solver: Solver, near: Pair | None = None) -> Solution | Stop:
    if problem.tau:
        return first_proved(_recovery(problem, solver, near))
    # An equation in small units counts as much as any other, also in the proof.
    rows, _ = scales(problem.Phi)
    found = first_proved(_basis_pursuit(problem.with_alpha(2.0).on_rows(rows), problem, solver))
    return found and replace(found, p=rows * found.p)


def _recovery(problem: Problem, solver: Solver, near: Pair | None) -> Attempts[Solution]:
    if solver == "fast":
        if near:
            yield "from the start", from_nearby(problem, *near)
        if problem.alpha == 2:
            yield "Newton's method", euclidean(problem, ActiveColumns(problem.Phi))
        yield "interior point", solve_cold(tableau := smaller_tableau(problem))
    refuse_if_infeasible(problem, _from_no_start)
    if solver == "fast":
        yield "the other tableau", solve_cold(other_tableau(tableau))
    yield "cvxpy", from_cvxpy(problem)


def _basis_pursuit(problem: Problem, as_given: Problem, solver: Solver) -> Attempts[Solution]:
    if solver == "fast":
        # A face that fits only to the tolerance may lack small entries, so it comes last.
        if not (sparse := from_small_tau(problem)) or sparse.settled:
            yield "Newton's method at a small tau", sparse
        if not problem.tall:
            yield "interior point", solve_cold(smaller_tableau(problem))
    refuse_if_infeasible(as_given, _from_no_start)
    if solver == "fast":
        yield "interior point on whitened rows", solve_cold(smaller_tableau(problem).whitened())
        if sparse:
            yield "Newton's method at a small tau", sparse
    yield "cvxpy", from_cvxpy(problem)


def verdict(problem: Problem, solver: Solver) -> Identifiability | Stop:
    rows, _ = scales(problem.Phi)
    found = first_proved(_verdict(problem.on_rows(rows).with_alpha(2.0), solver))
    return found and replace(found, p=None if found.p is None else rows * found.p)


def _verdict(problem: Problem, solver: Solver) -> Attempts[Identifiability]:
    if solver == "fast" and verdicts.looks_identifiable(problem):
        yield "Newton's method", verdicts.by_newton(problem)
    if np.count_nonzero(problem.fixed) > len(problem.y):
        yield "on the support alone", verdicts.with_more_columns_than_rows(problem)
    if (tableau := dual_tableau(replace(problem, tau=0.0))) is None:
        decide = partial(verdict, solver=solver)
        yield "on independent columns", verdicts.with_dependent_support(problem, decide)
        return
    if solver == "fast" or problem.fixed.all():
        if not problem.tall:
            yield "interior point", verdicts.by_interior_point(tableau)
        yield "interior point on whitened rows", verdicts.by_interior_point(tableau.whitened())
    yield "cvxpy", verdicts.by_cvxpy(problem)


def certificates(
    problem: Problem, alphas: Sequence[float], solver: Solver
) -> dict[float, Solution | Stop] | Identifiability | Stop:
    """Solve for α = 2, then outwards on either side; or return the proof that there is no p."""
    if solver == "fast" and not pays_to_continue(problem, alphas):
        alone = _alone(problem.with_alpha(alphas[0]))
        if alone and (alone.sharp or alone.settled):
            return {alphas[0]: alone}
    columns = ActiveColumns(problem.Phi)
    start = euclidean(problem, columns) if solver == "fast" else None
    exact = start and (start.sharp or start.settled)
    if not exact and not ((refuted := verdict(problem, solver)) and refuted.identifiable):
        return refuted
    if not start and solver == "fast":
        start = first_proved(_interior_point(problem))
    if start:
        columns = cheaper_columns(columns, int(np.count_nonzero(start.x)), len(alphas))
    found: dict[float, Solution | Stop] = {2.0: start} if start else {}
    above, below = {a for a in alphas if a >= 2}, {a for a in alphas if a < 2}
    for side in filter(None, (sorted(above - set(found)), sorted(below, reverse=True))):
        branch = Branch(problem, columns, start) if start else None
        for alpha in side:
            for waypoint in branch.waypoints(alpha) if branch else ():
                first_proved(_fast_certificate(problem.with_alpha(waypoint), branch))
            found[alpha] = first_proved(_certificate(problem.with_alpha(alpha), branch, solver))
    return {alpha: found[alpha] for alpha in alphas}


def _alone(problem: Problem) -> Solution | Stop:
    if not verdicts.looks_identifiable(problem):
        return Stop("there may be no certificate")
    found = solve_cold(smaller_tableau(problem), boosts=tuning.BOOSTS[:1])
    return found and settle_flat_rows(problem, found, _from_no_start)


def _certificate(problem: Problem, branch: Branch | None, solver: Solver) -> Attempts[Solution]:
    settled = partial(settle_flat_rows, problem, solve=_from_no_start)
    for name, found in _fast_certificate(problem, branch) if solver == "fast" else ():
        yield name, found and settled(found)
    yield "cvxpy", (found := from_cvxpy(problem)) and settled(found)


def _fast_certificate(problem: Problem, branch: Branch | None) -> Attempts[Solution]:
    if branch is None:
        yield from _interior_point(problem)
        return
    if not problem.linear:
        yield "Newton's method", branch.step(problem)
    x, p, distance = branch.estimate(problem.alpha)
    yield "likely columns", branch.reach(problem, solve_on_working_set(problem, x, p, distance))
    if problem.linear and distance < tuning.NEAR:
        found = solve_warm(problem, x, p, distance)
        yield "interior point from the neighbour", branch.reach(problem, found)
    for name, found in _interior_point(problem):
        yield name, branch.reach(problem, found)


def _interior_point(problem: Problem) -> Attempts[Solution]:
    yield "interior point", solve_cold(tableau := smaller_tableau(problem))
    yield "the other tableau", solve_cold(other_tableau(tableau))


def _from_no_start(problem: Problem) -> Solution | Stop:
    return first_proved(_interior_point(problem)) or from_cvxpy(problem)
