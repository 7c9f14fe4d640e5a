"""Attempts at the verdict on x⁰: a certificate well inside its bounds, or a witness."""

from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.numerics.tolerances import (
    NO_TIE,
    TIE,
)
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Stop
from sparsesweep.recovery.proof import prove_verdict
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.blocks import Blocks
from sparsesweep.recovery.solvers.groups.losses import Quadratic
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.proximal import Proximal
from sparsesweep.recovery.solvers.groups.rays import rays_are_independent, with_ties
from sparsesweep.recovery.solvers.groups.systems import IDENTITY, Systems


def strict_certificate(problem: GroupProblem, systems: Systems) -> Floats | None:
    """Aim Newton's method at tighter bounds, and stop as soon as the true ones hold."""
    newton = Newton(_tightened(problem, tuning.STRICTNESS), systems, 0 * problem.s, problem.y, 1.0)
    for error in newton.errors(Quadratic(1.0)):
        if error < tuning.PROVABLE or _nearly_strict(problem, newton.eta):
            p = _on_equalities(problem, systems, newton.p, newton.eta)
            if problem.violations(p @ problem.Phi).max() <= TIE or error < tuning.PROVABLE:
                return p
    return None


def by_newton(problem: GroupProblem, systems: Systems) -> Identifiability | Stop:
    p = strict_certificate(problem, systems)
    return Stop("it found no certificate") if p is None else _certified(problem, systems, p)


def by_proximal_points(problem: GroupProblem, systems: Systems) -> Identifiability | Stop:
    """Seek a certificate within tighter bounds. If there is none, the multiplier diverges.

    It then tends to a witness for those bounds, which holds for the true ones or tells how much
    less tight they must be.
    """
    tightened = _tightened(problem, tuning.STRICTNESS)
    method = Proximal(tightened, systems, Quadratic(1.0), 0 * problem.s, problem.y, 1.0)
    for error in method.rounds():
        x, p, tightened = method.x, method.p, method.problem
        if _nearly_strict(problem, method.eta):
            found = _certified(problem, systems, _on_equalities(problem, systems, p, method.eta))
            if found or found.miss == 0:
                return found
        # A bounded multiplier tends to one whose objective is −‖p‖².
        if -tightened.objective(x) > tuning.DIVERGING * float(p @ p):
            v = null_vector(problem, systems, -x)
            if found := prove_verdict(problem, None, v):
                return found
            if tightened.objective(-v) < 0 < problem.objective(-v):
                moving = problem.penalty.sizes(v)[~problem.fixed_groups].sum()
                if not (strictness := problem.objective(-v) / moving / 2) > NO_TIE:
                    return Stop("there is no strict certificate")
                method.problem = _tightened(problem, strictness)
                method.x = problem.admissible(x + v)
        elif error < tuning.EXACT:
            break
    return Stop("they found no certificate and no witness")


def by_cvxpy(problem: GroupProblem, systems: Systems) -> Identifiability | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import least_bound

    last = Stop("it found no solution")
    for p, v in least_bound(problem):
        # Both are put on their affine sets, which the solver meets only roughly.
        has_its_sign = problem.admissible(-v - NO_TIE * largest(v)) != 0
        v = null_vector(problem, systems, v * has_its_sign)
        p = _on_equalities(problem, systems, p, p @ problem.Phi)
        if found := prove_verdict(problem, None, v) or _certified(problem, systems, p):
            return replace(found, solver="cvxpy")
        last = found
    return last


def null_vector(problem: GroupProblem, systems: Systems, v: Floats) -> Floats:
    """Return a vector near v, on the same groups, with Φv = 0."""
    penalty = problem.penalty
    entries = np.flatnonzero(problem.fixed | penalty.by_entry(penalty.on_groups(v != 0)))
    systems.choose(entries)
    null = np.zeros(len(v))
    null[entries] = systems.fit(problem.y, v[entries])[0]
    return problem.Phi.without_dust(null)


def _tightened(problem: GroupProblem, strictness: float) -> GroupProblem:
    penalty = problem.penalty
    return replace(problem, penalty=replace(penalty, weights=penalty.weights - strictness))


def _nearly_strict(problem: GroupProblem, eta: Floats) -> bool:
    """Whether the slack of the free groups exceeds what the fixed ones miss by."""
    violations, fixed = problem.violations(eta), problem.fixed_groups
    return bool(violations[~fixed].max(initial=-1) + largest(violations[fixed]) < 0)


def _on_equalities(problem: GroupProblem, systems: Systems, p: Floats, eta: Floats) -> Floats:
    """Return the nearest p with η = s on the fixed groups."""
    systems.choose(entries := np.flatnonzero(problem.fixed))
    miss, tolerance = (problem.s - eta)[entries], np.full(len(entries), tuning.EXACT)
    return p + systems.solve(Blocks.scalar(0.0), IDENTITY, miss, tolerance)[1]


def _certified(problem: GroupProblem, systems: Systems, p: Floats) -> Identifiability | Stop:
    injective = rays_are_independent(problem, systems, problem.s, problem.fixed_groups)
    found = prove_verdict(problem, p, None, injective)
    return found if found or injective or found.miss else with_ties(problem, p, "fast") or found
