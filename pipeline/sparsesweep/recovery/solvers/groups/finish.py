"""From a nearly optimal pair to a proved one."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Mask
from sparsesweep.recovery.norms import largest, lp_norm
from sparsesweep.recovery.problem import GroupProblem, Solution, Stop
from sparsesweep.recovery.proof import prove, prove_products
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.gradient import Gradient
from sparsesweep.recovery.solvers.groups.losses import Ball, Loss, Quadratic
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.systems import Systems
from sparsesweep.recovery.solvers.groups.verdicts import strict_certificate
from sparsesweep.recovery.tolerances import ROUNDING, TIE


def loss_of(problem: GroupProblem, lam: float) -> Loss:
    """A certificate's multiplier may have any size, and for α = 2 any λ then serves."""
    if problem.homogeneous and problem.alpha == 2:
        return Quadratic(lam)
    return Ball(problem.tau, problem.alpha, problem.paired)


def settle(newton: Newton, patience: int = tuning.PATIENCE) -> Solution | Stop:
    """Take Newton's steps until the iterate is proved, and a certificate's until it is exact."""
    problem, best, found = newton.problem, math.inf, None
    for error in newton.errors(loss_of(problem, newton.lam), patience):
        stuck = tuning.NOISY > error > best / 2
        if error <= tuning.PROVABLE or stuck:
            found = _proved(newton) or found
            if found and (error <= tuning.EXACT or stuck or not problem.homogeneous):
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
        terms = np.sqrt(problem.mean_squares) * problem.penalty.sizes(x)
        needed = terms > ROUNDING * largest(terms)
        if (needed == groups).all():
            break
        groups = needed
    signal = GroupProblem.of_certificate(problem.Phi, x, penalty=problem.penalty)
    p = strict_certificate(signal, systems, 0 * x, 0 * problem.y)
    return prove(problem, x, p) if p is not None else Stop("the fit has no certificate")
