"""Uniqueness with groups: every solution has x_g = t_g·η_g, on the rays of a certificate."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.numerics.linear_algebra import add_multiple, independent
from sparsesweep.recovery.numerics.norms import largest, lp_norm
from sparsesweep.recovery.numerics.tolerances import (
    CLEARLY_APART,
    NO_TIE,
    PROBE_MISS,
    SUM_ERROR,
    TIE,
    TOLERANCE,
)
from sparsesweep.recovery.penalty import Penalty
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Problem, Stop
from sparsesweep.recovery.proof import prove_verdict
from sparsesweep.recovery.solvers import strategy
from sparsesweep.recovery.solvers.groups.blocks import Blocks
from sparsesweep.recovery.solvers.groups.systems import IDENTITY, Systems


def with_ties(problem: GroupProblem, p: Floats, solver: Solver) -> Identifiability | Stop:
    """Decide from any certificate, since the t_g of the solutions form a polyhedron."""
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
    images = _images(problem, entries, ray_of, d)
    penalty = Penalty(np.arange(len(fixed)), weights, nonnegative=True)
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
