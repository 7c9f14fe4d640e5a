"""Attempts at the verdict on x⁰: a certificate well inside its bounds, or a witness."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.norms import largest, lp_norm
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Problem, Stop
from sparsesweep.recovery.proof import prove_verdict
from sparsesweep.recovery.solvers import strategy
from sparsesweep.recovery.solvers.groups import tuning
from sparsesweep.recovery.solvers.groups.blocks import Blocks
from sparsesweep.recovery.solvers.groups.losses import Quadratic
from sparsesweep.recovery.solvers.groups.newton import Newton
from sparsesweep.recovery.solvers.groups.proximal import Proximal
from sparsesweep.recovery.solvers.groups.systems import IDENTITY, Systems
from sparsesweep.recovery.solvers.linear_algebra import add_multiple, independent
from sparsesweep.recovery.tolerances import (
    CLEARLY_APART,
    NO_TIE,
    PROBE_MISS,
    SUM_ERROR,
    TIE,
    TOLERANCE,
)


def strict_certificate(
    problem: GroupProblem, systems: Systems, x: Floats, p: Floats
) -> Floats | None:
    """Aim Newton's method at tighter bounds, and stop as soon as the true ones hold."""
    newton = Newton(_tightened(problem, tuning.STRICTNESS), systems, x, p, 1.0)
    for error in newton.errors(Quadratic(1.0)):
        if error < tuning.PROVABLE or _nearly_strict(problem, newton.eta):
            p = _on_equalities(problem, systems, newton.p, newton.eta)
            if problem.violations(p @ problem.Phi).max() <= TIE or error < tuning.PROVABLE:
                return p
    return None


def by_newton(problem: GroupProblem, systems: Systems) -> Identifiability | Stop:
    p = strict_certificate(problem, systems, 0 * problem.s, problem.y)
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
                method.problem, method.x = (
                    _tightened(problem, strictness),
                    problem.admissible(x + v),
                )
        elif error < tuning.EXACT:
            break
    return Stop("they found no certificate and no witness")


def by_cvxpy(problem: GroupProblem, systems: Systems) -> Identifiability | Stop:
    from sparsesweep.recovery.solvers.cvxpy_models import least_bound

    last = Stop("it found no solution")
    for p, v in least_bound(problem):
        # Both are put on their affine sets, which the solver meets only roughly.
        v = null_vector(
            problem, systems, np.where(problem.admissible(-v - NO_TIE * largest(v)), v, 0.0)
        )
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


def with_ties(problem: GroupProblem, p: Floats, solver: Solver) -> Identifiability | Stop:
    """Decide from any certificate: each solution has x_g = t_g·η_g, with t in a polyhedron."""
    if not problem.Phi.is_dense:
        return Stop("x0 is a solution, and it is open whether it is the only one")
    slack = -problem.violations(eta := p @ problem.Phi)
    if (miss := max(-slack.min(), SUM_ERROR)) > TOLERANCE:
        return Stop(f"p is infeasible by {miss:.0e}", miss)
    if ((slack > TIE) & (slack < NO_TIE)).any():
        return Stop("rounding leaves open which groups are at their bound")
    entries, ray_of, d = _rays(problem, np.where(problem.fixed, problem.s, eta), slack <= TIE)
    fixed, weights = np.zeros((2, ray_of.max() + 1))
    fixed[ray_of] = problem.fixed[entries]
    weights[ray_of] = problem.penalty.by_entry(problem.penalty.weights)[entries]
    images, penalty = (
        _images(problem, entries, ray_of, d),
        Penalty(np.arange(len(fixed)), weights, True),
    )
    on_rays = Problem.of_certificate(np.ascontiguousarray(images), fixed, penalty=penalty)
    if not (verdict := strategy.verdict(on_rays, solver)):
        return verdict
    if (t := verdict.v) is None:
        assert verdict.p is not None
        # A miss of ε lets a free ray turn by √ε, which the slack of their certificate must bear.
        room = (weights - verdict.p @ images)[fixed == 0].min(initial=math.inf)
        turn = math.sqrt(miss) * largest(problem.penalty.sizes(verdict.p @ problem.Phi))
        if problem.penalty.entrywise or turn < CLEARLY_APART * room:
            return replace(verdict, p=p)
        return Stop("rounding leaves open where the groups at their bound point")
    v = np.zeros(len(problem.s))
    v[entries] = d * t[ray_of]
    proved = prove_verdict(problem, p, v, injective=False)
    return proved and replace(proved, solver=verdict.solver)


def rays_are_independent(
    problem: GroupProblem, systems: Systems, eta: Floats, groups: Mask
) -> bool:
    """Whether the vectors Φ_g η_g of these groups are, and so fix the sizes of the groups."""
    entries, ray_of, d = _rays(problem, eta, groups)
    if len(entries) == 0 or ray_of.max() >= len(problem.y):
        return len(entries) == 0
    if problem.Phi.is_dense:
        return independent(_images(problem, entries, ray_of, d))
    # With products alone: a dependency would keep a random vector from being found again.
    A = systems.choose(entries)
    squares = np.bincount(ray_of, systems.lengths**2) / np.bincount(ray_of)
    C, lengths = Blocks(ray_of, d, 0 * squares, squares), np.sqrt(squares)[ray_of]
    hidden = np.random.default_rng(0).standard_normal(len(entries)) / lengths
    b = (A @ hidden) @ A + C.times(hidden)
    again = systems.solve(C, IDENTITY, b, TIE * lengths)[0]
    return lp_norm(lengths * (again - hidden), 2.0) <= PROBE_MISS


def _rays(problem: GroupProblem, eta: Floats, groups: Mask) -> tuple[Indices, Indices, Floats]:
    """Return the entries of these groups, the ray of each, and the rays' unit directions.

    A group has the one ray η_g. If its weight is 0, each of its entries is a ray.
    """
    penalty = problem.penalty
    entries = np.flatnonzero(penalty.by_entry(groups))
    group_of = penalty.group_of[entries]
    alone = penalty.weights[group_of] == 0
    ray_of = np.unique(np.where(alone, len(groups) + entries, group_of), return_inverse=True)[1]
    return entries, ray_of, np.where(alone, 1.0, eta[entries] / penalty.sizes(eta)[group_of])


def _images(problem: GroupProblem, entries: Indices, ray_of: Indices, d: Floats) -> Floats:
    """Return Φ times each ray, as a column."""
    Bt = np.ascontiguousarray(problem.Phi.on_entries(entries).block.T)
    return _sum_rows(Bt, ray_of, d, ray_of.max() + 1).T


@compiled
def _sum_rows(Bt: Floats, ray_of: Indices, d: Floats, rays: int) -> Floats:
    size, m = Bt.shape
    out = np.zeros((rays, m * (len(d) // size)))
    for j in range(len(d)):
        add_multiple(out[ray_of[j], m * (j // size) :], d[j], Bt[j % size])
    return out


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
