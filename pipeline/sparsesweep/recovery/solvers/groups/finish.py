"""From a nearly optimal pair to a proved one."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Mask
from sparsesweep.recovery.numerics.norms import largest, lp_norm
from sparsesweep.recovery.numerics.tolerances import DUST, NO_TIE, ROUNDING, TIE
from sparsesweep.recovery.problem import GroupProblem, Solution, Stop
from sparsesweep.recovery.proof import prove, prove_products
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.gradient import Gradient
from sparsesweep.recovery.solvers.groups.losses import Ball, Loss, Quadratic
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.systems import Systems
from sparsesweep.recovery.solvers.groups.verdicts import strict_certificate


def loss_of(problem: GroupProblem, lam: float) -> Loss:
    """A certificate's multiplier may have any size, and for α = 2 any λ then serves."""
    if problem.homogeneous and problem.alpha == 2:
        return Quadratic(lam)
    return Ball(problem.tau, problem.alpha, problem.paired)


def ratio(problem: GroupProblem, x: Floats, p: Floats) -> float:
    """Return λ = ‖r‖/‖p‖, with a small part of y standing in for an r of 0."""
    r = problem.y - problem.Phi @ x if problem.tau else tuning.STAND_IN * problem.y
    if r.any() and p.any():
        return lp_norm(r, 2.0) / lp_norm(p, 2.0)
    return largest(r @ problem.Phi) or 1.0


def settle(newton: Newton, patience: int = tuning.PATIENCE) -> Solution | Stop:
    """Take Newton's steps until the iterate is proved, and exact if its support asks for that."""
    problem, best, doubt, found = newton.problem, math.inf, math.inf, None
    for error in newton.errors(loss_of(problem, newton.lam), patience):
        stuck = tuning.NOISY > error > best / 2
        if error <= tuning.PROVABLE or stuck:
            found = _proved(newton) or found
        if found and problem.homogeneous:
            # Only a step tells how far p may be from exact. Steps that grow at a level error follow
            # a slope that is too small for the proof to see, and that leads to another face.
            drifting = tuning.EXACT < error < 2 * best and found.doubt > max(2 * doubt, NO_TIE)
            doubt = found.doubt
            if drifting or best == math.inf:
                found = replace(found, doubt=math.inf)
        elif found and newton.has_faint_groups():
            newton.goal = tuning.EXACT
        measured = found and not (problem.homogeneous and found.doubt == math.inf)
        if measured and (error <= newton.goal or stuck):
            break
        best = min(best, error)
    return found or Stop(f"its error stayed at {best:.0e} or more", best)


def _proved(newton: Newton) -> Solution | Stop:
    problem, x = newton.problem, newton.solution()
    A = newton.systems.choose(entries := newton.tangent.entries)
    r = problem.y - A @ x[entries]
    size = 1 / (problem.loss(r) or math.nan) if problem.homogeneous else 1.0
    found = prove_products(problem, size * x, newton.p, size * r, newton.eta)
    return found and replace(found, settled=newton.error <= TIE, doubt=newton.doubt())


def as_it_stands(problem: GroupProblem, x: Floats, p: Floats) -> Solution | Stop:
    """Prove the pair itself. This serves where the solution is too flat for Newton's method."""
    return prove(problem, x / problem.loss(problem.Phi @ x) if problem.homogeneous else x, p)


def with_room(problem: GroupProblem, systems: Systems, found: Solution) -> Solution:
    """For α = 1 and ∞, where p need not be unique: move it off the bounds that do not hold it."""
    penalty, slack = problem.penalty, -problem.violations(found.eta)
    idle = (slack < tuning.ROOM) & (penalty.sizes(found.x) == 0) & ~problem.fixed_groups
    if 1 < problem.alpha < math.inf or not (slack[idle] < NO_TIE).any():
        return found
    x, p = found.x, found.p
    # Newton's method only creeps up to a bound with no multiplier, so the second one lies behind p.
    for room, goal in (tuning.ROOM, tuning.ROOM / 4), (tuning.ROOM / 4, tuning.EXACT):
        tight = replace(problem, penalty=replace(penalty, weights=penalty.weights - room * idle))
        newton = Newton(tight, systems, x, p, ratio(problem, x, p))
        if not any(error <= goal for error in newton.errors(loss_of(problem, newton.lam))):
            return found
        x, p = newton.x, newton.p
    moved = prove(problem, found.x, p)
    as_good = moved and moved.gap < max(DUST, 2 * found.gap)
    return replace(found, p=p, eta=p @ problem.Phi) if as_good else found


def on_face(near: Gradient, systems: Systems, groups: Mask) -> Solution | Stop:
    """For τ = 0: fit y with these groups alone, and find a certificate for that x."""
    problem, x = near.problem, near.x
    for _ in range(2):
        systems.choose(entries := np.flatnonzero(problem.penalty.by_entry(groups)))
        if len(entries) >= len(problem.y):
            return Stop("the likely groups are too many")
        start, x = x[entries], np.zeros(len(x))
        x[entries], r = systems.fit(problem.y, start, exactly=True)
        if (miss := lp_norm(r, 2.0) / lp_norm(problem.y, 2.0)) > ROUNDING:
            return Stop(f"the likely groups miss y by {miss:.0e}", miss)
        terms = problem.group_terms(x)
        needed = terms > ROUNDING * largest(terms)
        if (needed == groups).all():
            break
        groups = needed
    signal = GroupProblem.of_certificate(problem.Phi, x, penalty=problem.penalty)
    p = strict_certificate(signal, systems)
    return prove(problem, x, p) if p is not None else Stop("the fit has no certificate")
