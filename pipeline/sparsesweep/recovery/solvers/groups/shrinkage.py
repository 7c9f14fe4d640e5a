"""Points (x̂, η̂) with η̂ ∈ ∂R(x̂), found by shrinking x + ση, and the tangent there."""

import math
from typing import NamedTuple

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.problem import GroupProblem
from sparsesweep.recovery.solvers.groups.blocks import Blocks


class Tangent(NamedTuple):
    """On the entries of the active groups, η = η̂ + C(x − x̂) to first order."""

    groups: Indices
    entries: Indices
    x_hat: Floats
    eta_hat: Floats
    C: Blocks


def shrink(
    problem: GroupProblem, x: Floats, eta: Floats, sigma: Floats, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return x̂ = prox_σR(x + ση), and each ‖x̂_g‖/σ_g, continued below 0 by the slack."""
    penalty, fixed = problem.penalty, problem.fixed_groups
    weights = penalty.weights if weights is None else weights
    return _shrink(x, eta, sigma, penalty.group_of, weights, penalty.nonnegative, fixed, problem.s)


def tangent(problem: GroupProblem, x_hat: Floats, sizes: Floats, active: Mask) -> Tangent:
    """`sizes` are the ‖x̂_g‖."""
    penalty = problem.penalty
    groups, entries, group_of, d, eta_hat, across = _tangent(
        x_hat, sizes, active, penalty.group_of, penalty.weights, problem.fixed_groups, problem.s
    )
    along = np.zeros(len(groups))
    C = Blocks(group_of, d, along, along if penalty.entrywise else across)
    return Tangent(groups, entries, x_hat[entries], eta_hat, C)


@compiled
def _shrink(
    x: Floats,
    eta: Floats,
    sigma: Floats,
    group_of: Indices,
    weights: Floats,
    nonnegative: bool,
    fixed: Mask,
    s: Floats,
) -> tuple[Floats, Floats]:
    u, margins, kept = np.empty(len(x)), np.zeros(len(sigma)), np.empty(len(sigma))
    for j in range(len(x)):
        of_j = np.uintp(group_of[j])  # unsigned, which spares a test for negative indices
        u[j] = x[j] + sigma[of_j] * (eta[j] - s[j])
        margins[of_j] += u[j] if nonnegative else u[j] ** 2
    for g in range(len(sigma)):
        size = (margins[g] if nonnegative else math.sqrt(margins[g])) / sigma[g]
        margins[g] = math.inf if fixed[g] else size - weights[g]
        if nonnegative and not fixed[g]:
            u[g], size = sigma[g], 1.0  # the direction is always +1
        kept[g] = 1.0 if fixed[g] else margins[g] / size if margins[g] > 0 else 0.0
    for j in range(len(x)):
        u[j] *= kept[np.uintp(group_of[j])]
    return u, margins


@compiled
def _tangent(
    x_hat: Floats,
    sizes: Floats,
    active: Mask,
    group_of: Indices,
    weights: Floats,
    fixed: Mask,
    s: Floats,
) -> tuple[Indices, Indices, Indices, Floats, Floats, Floats]:
    groups, places = np.flatnonzero(active), np.empty(len(active), np.intp)
    across, entries, count = np.empty(len(groups)), np.empty(len(x_hat), np.intp), 0
    for place, g in enumerate(groups):
        places[g], across[place] = place, 0.0 if fixed[g] else weights[g] / sizes[g]
    for j in range(len(x_hat)):
        entries[count] = j
        count += active[group_of[j]]
    local, d, eta_hat = np.empty(count, np.intp), np.empty(count), np.empty(count)
    for i in range(count):
        j = entries[i]
        g = group_of[j]
        local[i], d[i] = places[g], 0.0 if fixed[g] else x_hat[j] / sizes[g]
        eta_hat[i] = s[j] if fixed[g] else weights[g] * d[i]
    return groups, entries[:count], local, d, eta_hat, across
