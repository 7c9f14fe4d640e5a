"""For each kind of problem with groups, the attempts in order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.operators import Stored
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.numerics.conditioning import Spectrum
from sparsesweep.recovery.numerics.tolerances import CLEARLY_APART
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Solution, Stop
from sparsesweep.recovery.proof import prove, prove_verdict
from sparsesweep.recovery.real_map import RealMap
from sparsesweep.recovery.solvers.active_sets import Pair
from sparsesweep.recovery.solvers.groups import tuning, verdicts
from sparsesweep.recovery.solvers.groups.finish import (
    as_it_stands,
    loss_of,
    on_face,
    ratio,
    settle,
    with_room,
)
from sparsesweep.recovery.solvers.groups.gradient import Gradient
from sparsesweep.recovery.solvers.groups.losses import Quadratic
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.proximal import Proximal
from sparsesweep.recovery.solvers.groups.rays import rays_are_independent, with_ties
from sparsesweep.recovery.solvers.groups.systems import Systems
from sparsesweep.recovery.solvers.infeasibility import refuse_if_infeasible
from sparsesweep.recovery.solvers.strategy import Attempts, first_proved


def recovery(problem: GroupProblem, solver: Solver, near: Pair | None = None) -> Solution | Stop:
    if problem.tau:
        return first_proved(_recovery(problem, problem, solver, near))
    # An equation in small units counts as much as any other, also in the proof.
    rows = problem.Phi.even_rows()
    found = first_proved(_recovery(problem.with_alpha(2.0).on_rows(rows), problem, solver, None))
    return found and replace(found, p=rows * found.p)


def _recovery(
    problem: GroupProblem, as_given: GroupProblem, solver: Solver, near: Pair | None
) -> Attempts[Solution]:
    systems = Systems(problem.Phi)
    if solver == "fast":
        if near:
            found = _from_pair(problem, systems, *near)
            # Which of several solutions is returned must not depend on the start.
            if found and _with_rays(problem, systems, found).injective:
                yield "from the start", found
        rough = Gradient(problem, systems)
        if problem.tau:
            rough.towards()
        else:
            faces = (on_face(rough, systems, groups) for groups in rough.faces())
            yield "the face of a small tau", next(filter(None, faces), Stop("none fits"))
        if problem.alpha == 2 and problem.tau:
            yield "Newton's method", settle(rough.handed_over(systems))
    if often_infeasible := solver == "cvxpy" or problem.tall or problem.penalty.nonnegative:
        refuse_if_infeasible(as_given, _from_no_start)
    if solver == "fast":
        yield "proximal points", _safely(problem, systems, rough.x, rough.p)
        if not often_infeasible:
            refuse_if_infeasible(as_given, _from_no_start)
        if problem.tau == 0 and problem.Phi.is_dense:
            white, back = _whitened(problem)
            found = _safely(white, Systems(white.Phi), 0 * white.s, 0 * white.y)
            yield "the same on whitened rows", found and prove(problem, found.x, back(found.p))
    yield from _by_cvxpy(problem)


def verdict(problem: GroupProblem, solver: Solver) -> Identifiability | Stop:
    rows = problem.Phi.even_rows()
    found = first_proved(_verdict(problem.on_rows(rows).with_alpha(2.0), solver))
    return found and replace(found, p=None if found.p is None else rows * found.p)


def _verdict(problem: GroupProblem, solver: Solver) -> Attempts[Identifiability]:
    systems = Systems(problem.Phi)
    if not problem.s.any():
        yield "from p = 0", with_ties(problem, problem.y, solver)
    # cvxpy gives no witness if already the equations on the support have no solution.
    if np.count_nonzero(problem.fixed) > len(problem.y) or solver == "cvxpy":
        v = verdicts.null_vector(problem, systems, problem.s / problem.Phi.lengths**2)
        yield "on the support alone", prove_verdict(problem, None, v)
    if solver == "fast":
        yield "Newton's method", verdicts.by_newton(problem, systems)
        yield "proximal points", verdicts.by_proximal_points(problem, systems)
        if problem.Phi.is_dense:
            yield "the same on whitened rows", _verdict_on_whitened_rows(problem)
    else:
        yield "cvxpy", verdicts.by_cvxpy(problem, systems)
    if problem.Phi.is_dense:
        found = first_proved(_certificate(problem, None, solver))
        yield "from the least certificate", found and with_ties(problem, found.p, solver)
        yield "from basis pursuit", _by_basis_pursuit(problem, solver)
        if solver == "fast":
            yield "cvxpy", verdicts.by_cvxpy(problem, Systems(problem.Phi))


def _verdict_on_whitened_rows(problem: GroupProblem) -> Identifiability | Stop:
    white, back = _whitened(problem)
    if not (claim := verdicts.by_proximal_points(white, Systems(white.Phi))):
        return claim
    return prove_verdict(problem, None if claim.p is None else back(claim.p), claim.v, claim.unique)


def _by_basis_pursuit(problem: GroupProblem, solver: Solver) -> Identifiability | Stop:
    """Seek another solution. If every certificate has a tie, the least one has no multiplier."""
    y = problem.Phi @ problem.s
    if not y.any():
        return Stop("y is zero")
    if not (found := recovery(problem.of_recovery(problem.Phi, y, 0, 2, problem.penalty), solver)):
        return Stop("it was not solved")
    v = problem.s - found.x
    # Along such a v, R is the same at both ends, which a rate of zero alone would not show.
    if problem.penalty.value(v) > CLEARLY_APART * problem.penalty.value(problem.s):
        proved = prove_verdict(problem, found.p, v, injective=False)
        return proved and replace(proved, solver=found.solver)
    return with_ties(problem, found.p, solver)


def certificates(
    problem: GroupProblem, alphas: Sequence[float], solver: Solver
) -> dict[float, Solution | Stop] | Identifiability | Stop:
    """Solve for α = 2, then outwards on either side; or return the proof that there is no p."""
    systems = Systems(problem.Phi)
    start = _from_nothing(problem, systems) if solver == "fast" else None
    if not start and not ((refuted := verdict(problem, solver)) and refuted.identifiable):
        return refuted
    if not start and solver == "fast":
        start = _safely(problem, systems, 0 * problem.s, problem.y)
    found: dict[float, Solution | Stop] = {2.0: start} if start else {}
    above, below = {a for a in alphas if a >= 2}, {a for a in alphas if a < 2}
    for side in sorted(above - set(found)), sorted(below, reverse=True):
        last = start or None
        for alpha in side:
            found[alpha] = first_proved(_certificate(problem.with_alpha(alpha), last, solver))
            last = found[alpha] or last

    def finished(alpha: float) -> Solution | Stop:
        s = found[alpha]
        return s and _with_rays(problem, systems, with_room(problem.with_alpha(alpha), systems, s))

    return {alpha: finished(alpha) for alpha in alphas}


def _certificate(
    problem: GroupProblem, last: Solution | None, solver: Solver
) -> Attempts[Solution]:
    if solver == "fast":
        systems, x, p = Systems(problem.Phi), 0 * problem.s, problem.y
        if last:
            x, p = last.x / problem.loss(problem.Phi @ last.x), last.p
            yield "Newton's method", _from_pair(problem, systems, x, p)
        else:
            yield "Newton's method", _from_nothing(problem, systems)
        yield "proximal points", _safely(problem, systems, x, p)
    yield from _by_cvxpy(problem)


def lasso_estimates(problem: GroupProblem, lam: float) -> Iterator[Pair]:
    """Yield better and better x for min ½‖y − Φx‖² + λR(x), each with a p near (y − Φx)/λ."""
    systems, loss = Systems(problem.Phi), Quadratic(lam)

    def polished(newton: Newton) -> Iterator[Pair]:
        for error in newton.errors(loss):
            if error < tuning.NOISY:
                yield newton.solution(), newton.p

    rough = Gradient(problem, systems)
    rough.lam = max(rough.lam, lam)
    rough.towards(lam)
    yield from polished(Newton(problem, systems, rough.x, rough.r / max(rough.lam, lam), lam))
    # On a coherent Φ the gradient method can end at a start that is worse than none.
    for x, p in (rough.x, rough.p), (0 * rough.x, 0 * rough.p):
        method = Proximal(problem, systems, loss, x, p, max(rough.lam, lam))
        for error in method.rounds():
            if error < tuning.POLISH_FROM:
                yield from polished(Newton(problem, systems, method.x, method.p, lam))
                yield method.x, method.p


def _from_nothing(problem: GroupProblem, systems: Systems) -> Solution | Stop:
    """Find a certificate by Newton's method."""
    return settle(Newton(problem, systems, 0 * problem.s, problem.y, 1.0))


def _from_pair(problem: GroupProblem, systems: Systems, x: Floats, p: Floats) -> Solution | Stop:
    return settle(Newton(problem, systems, x, p, ratio(problem, x, p)), tuning.PATIENCE // 2)


def _safely(problem: GroupProblem, systems: Systems, x: Floats, p: Floats) -> Solution | Stop:
    """Take proximal rounds, and try Newton's method from each that comes near."""
    lam = ratio(problem, x, p)
    method = Proximal(problem, systems, loss_of(problem, lam), x, p, lam)
    last, rough = Stop("they did not come near a solution"), None
    for error in method.rounds():
        if error < tuning.POLISH_FROM:
            if found := _from_pair(problem, systems, method.x, method.p):
                return found
            last = found if found.miss <= last.miss else last
        if error < tuning.PROVABLE:
            rough = as_it_stands(problem, method.x, method.p) or rough
    return rough or last


def _from_no_start(problem: GroupProblem) -> Solution | Stop:
    return first_proved(_certificate(problem, None, "fast"))


def _by_cvxpy(problem: GroupProblem) -> Attempts[Solution]:
    if not problem.Phi.is_dense:
        return
    from sparsesweep.recovery.solvers.cvxpy_models import certificate, recovery

    found: Solution | Stop = Stop("it found no solution")
    for x, p in certificate(problem) if problem.homogeneous else recovery(problem):
        systems = Systems(problem.Phi)  # earlier attempts may have spent their budget
        if found := _from_pair(problem, systems, x, p) or _safely(problem, systems, x, p):
            break
    yield "cvxpy", found and replace(found, solver="cvxpy")


def _with_rays(problem: GroupProblem, systems: Systems, found: Solution) -> Solution:
    active = problem.fixed_groups | problem.penalty.on_groups(found.x != 0)
    return replace(found, injective=rays_are_independent(problem, systems, found.eta, active))


def _whitened(problem: GroupProblem) -> tuple[GroupProblem, Callable[[Floats], Floats]]:
    """Restate Φx = y with orthonormal rows. Return that, and the way back for its p."""
    Phi = problem.Phi
    T = Spectrum.of(Phi.block).whitening
    white = RealMap(Stored(T @ Phi.block), Phi.channels, False, False)
    y = (problem.y.reshape(Phi.channels, -1) @ T.T).ravel()
    return replace(problem, Phi=white, y=y), lambda p: (p.reshape(Phi.channels, -1) @ T).ravel()
