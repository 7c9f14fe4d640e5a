"""For each kind of problem, the attempts in order. The first that passes the proof wins."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from sparsesweep.core.errors import UnprovedError
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.proof import prove
from sparsesweep.recovery.solvers import verdicts
from sparsesweep.recovery.solvers.continuation import Branch
from sparsesweep.recovery.solvers.flat_rows import settle_flat_rows
from sparsesweep.recovery.solvers.interior.crossover import solve_cold, solve_on_working_set
from sparsesweep.recovery.solvers.interior.tableau import dual_tableau
from sparsesweep.recovery.solvers.linear_algebra import column_span
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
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


def recovery(problem: Problem, solver: Solver) -> Attempts[Solution]:
    canonical = problem if problem.tau else problem.with_alpha(2.0)
    if solver == "fast" and (canonical.alpha != 2 or (problem.y @ problem.Phi).any()):
        yield from _fast_recovery(canonical)
    verdicts.refuse_if_infeasible(problem, _from_no_start)
    yield "cvxpy", from_cvxpy(canonical)


def _fast_recovery(problem: Problem) -> Attempts[Solution]:
    if problem.tau == 0 and problem.tall:
        span, _ = column_span(problem.Phi)
        for name, found in _fast_recovery(problem.on_rows(span)):
            yield name, found and prove(problem, found.x, span @ found.p)
        return
    if problem.tau == 0:
        yield "Newton's method at a small tau", from_small_tau(problem)
    elif problem.alpha == 2:
        yield "Newton's method", euclidean(problem, ActiveColumns(problem.Phi))
    yield "interior point", solve_cold(problem)


def verdict(problem: Problem, solver: Solver) -> Identifiability:
    if found := first_proved(_verdict(problem, solver)):
        return found
    raise UnprovedError(f"could not prove whether x0 is identifiable ({found.reason})")


def _verdict(problem: Problem, solver: Solver) -> Attempts[Identifiability]:
    decide = partial(verdict, solver=solver)
    if problem.tall:
        yield "on the range of Phi", verdicts.on_range(problem, decide)
    elif (tableau := dual_tableau(replace(problem, tau=0.0))) is None:
        yield "on independent columns", verdicts.with_dependent_support(problem, decide)
    else:
        if solver == "fast" or problem.fixed.all():
            yield "interior point", verdicts.by_interior_point(tableau)
            yield "on the range of Phi", verdicts.on_range(problem, decide)
        yield "cvxpy", verdicts.by_cvxpy(problem)


def certificates(
    problem: Problem, alphas: Sequence[float], solver: Solver
) -> dict[float, Solution | Stop] | Identifiability:
    """Solve for α = 2, then outwards on either side; or return the proof that there is no p."""
    columns = ActiveColumns(problem.Phi)
    start = euclidean(problem, columns) if solver == "fast" else None
    if not start and not (refuted := verdict(problem, solver)).identifiable:
        return refuted
    if not start and solver == "fast":
        start = solve_cold(problem)
    found: dict[float, Solution | Stop] = {2.0: start} if start else {}
    above, below = {a for a in alphas if a >= 2}, {a for a in alphas if a < 2}
    for side in filter(None, (sorted(above - set(found)), sorted(below, reverse=True))):
        branch = Branch(problem, columns, start) if start else None
        for alpha in side:
            for waypoint in branch.waypoints(alpha) if branch else ():
                first_proved(_fast_certificate(problem.with_alpha(waypoint), branch))
            found[alpha] = first_proved(_certificate(problem.with_alpha(alpha), branch, solver))
    return {alpha: found[alpha] for alpha in alphas}


def _certificate(problem: Problem, branch: Branch | None, solver: Solver) -> Attempts[Solution]:
    settled = partial(settle_flat_rows, problem, solve=_from_no_start)
    for name, found in _fast_certificate(problem, branch) if solver == "fast" else ():
        yield name, found and settled(found)
    yield "cvxpy", (found := from_cvxpy(problem)) and settled(found)


def _fast_certificate(problem: Problem, branch: Branch | None) -> Attempts[Solution]:
    if branch is None:
        yield "interior point", solve_cold(problem)
        return
    if not problem.linear:
        yield "Newton's method", branch.step(problem)
    likely = branch.closeness(problem.alpha)
    yield "likely columns", branch.reach(problem, solve_on_working_set(problem, *likely))
    yield "interior point", branch.reach(problem, solve_cold(problem))


def _from_no_start(problem: Problem) -> Solution | Stop:
    return solve_cold(problem) or from_cvxpy(problem)
