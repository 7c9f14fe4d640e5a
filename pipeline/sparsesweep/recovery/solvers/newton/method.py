"""Primal-dual active-set Newton method for 1 < α < ∞.

A step solves the linearised conditions Φ_Jᵀp = η_J and p = curve(y − Φ_J x_J). Then the columns
with |η_j| > 1 enter J and those whose x_j has the wrong sign leave. It needs a start nearby, and
ends on the exact active set.
"""

import math

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import DUST, ROUNDING, prove, without_dust
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns
from sparsesweep.recovery.solvers.newton.loss_tangent import sphere_level, tangent, units

CONVERGED = 1e-10
MAX_STEPS = 60
SLOPE_FLOOR = 1e-3  # keeps the system within reach of float32; lowered only if convergence is slow


def settle(
    problem: Problem, columns: ActiveColumns, x: Floats, p: Floats, most: float = math.inf
) -> Solution | None:
    """Return the proved solution, or None if the start (x, p) was too far from it.

    `columns` holds the active set on entry and on return; x must vanish off it. The search ends
    when more than `most` columns have been active.
    """
    Phi, y, tau, alpha = problem.Phi, problem.y, problem.tau, problem.alpha
    x, eta, r = x.copy(), p @ Phi, y - columns.times(x)
    target = np.where(problem.fixed, problem.s, np.sign(eta))
    nu, rho, rows = units(p, r, alpha)
    if not (0 < nu < math.inf and 0 < rho < math.inf):
        return None
    if not problem.homogeneous:
        radius = tau / rows ** (1 / alpha)
        # For α = 2 only the ratio of the units matters, and the start's own is the best.
        nu, rho = nu * radius / rho if alpha == 2 else nu, radius
    # For small τ, r is a difference of nearly equal terms and has fewer digits.
    blur = 1e-14 * largest(y) / rho
    floor, best, level = SLOPE_FLOOR, math.inf, 0.0
    for step in range(MAX_STEPS):
        p_hat, r_hat, weights, error = tangent(p, r, nu, rho, alpha, floor)
        if not problem.homogeneous:
            level = sphere_level(p_hat, r_hat, nu, rho, alpha, tau)
            error = max(error, abs(float(p_hat @ r / level) - 1))
        leaving, entering, infeasibility = exchange(
            x, eta, target, problem.fixed, columns.members, len(p)
        )
        error, changes = max(error - blur, infeasibility), len(leaving) + len(entering)
        if error <= CONVERGED and len(leaving) == 0:
            return _proved(problem, columns, without_dust(x), p)
        if step >= 6 and best / 4 < error < SLOPE_FLOOR:
            floor = max(floor / 10, 1e-11)
        best = min(best, error)
        size = np.count_nonzero(columns.rows)
        jammed = step > 8 and len(entering) > 0 and size >= len(p)
        if jammed or size > most or not error < max(20 * best, 1.0):
            return None

        if changes:
            columns.change(leaving, entering)
        if len(leaving):
            r = y - columns.times(x)
        # The step is dp = q − WΦ_J dx; it is solved no further than the next one can use.
        q = p_hat - p + weights * (r - r_hat)
        accuracy = (
            0.05
            if changes
            else min(max(error, 0.05 * CONVERGED / max(error, CONVERGED), 1e-3), 0.05)
        )
        if (solved := _solve(columns, weights, q, eta - target, accuracy * min(error, 1))) is None:
            return None
        dx, du = solved
        if not problem.homogeneous:
            # ν is an unknown too, fixed by ‖r‖_α = τ. Capping its growth makes a homotopy in τ.
            if (solved := columns.solve(weights, p_hat, np.zeros(len(dx)), accuracy)) is None:
                return None
            reach = float(p_hat @ solved[1])
            wanted = (float(p_hat @ (r - du)) - level) / reach if reach else math.inf
            growth = min(max(wanted, -0.5), 0.7 if changes or step == 0 else 4.0)
            dx, du = dx + growth * solved[0], du + growth * solved[1]
            q, nu = q + growth * p_hat, nu * (1 + growth)
        _add_by_slot(x, columns.members, dx)
        p = p + q - weights * du
        eta, r = p @ Phi, y - columns.times(x)
    return None


def _proved(problem: Problem, columns: ActiveColumns, x: Floats, p: Floats) -> Solution | None:
    if not problem.homogeneous:
        return prove(problem, x, p)
    x = x * problem.tau / norm(columns.times(x), problem.alpha)
    return prove(problem, x, p, columns.independent())


def _solve(
    columns: ActiveColumns, weights: Floats, q: Floats, excess: Floats, accuracy: float
) -> tuple[Floats, Floats] | None:
    """Solve with the factor at hand, else with a new one, else in double precision."""
    while True:
        columns.prepare(weights)
        fresh = columns.extra_iterations == 0
        by_slot = np.where(columns.members == HOLE, 0.0, excess[columns.members])
        solved = columns.solve(weights, q, by_slot, accuracy)
        if solved is not None or (fresh and not columns.single):
            return solved
        if fresh:
            columns.set_precision(double=True)


@compiled
def _add_by_slot(x: Floats, members: Indices, dx: Floats) -> None:
    for slot in range(len(members)):
        if members[slot] != HOLE:
            x[members[slot]] += dx[slot]


@compiled
def exchange(
    x: Floats, eta: Floats, target: Floats, fixed: Mask, members: Indices, m: int
) -> tuple[Indices, Indices, float]:
    """Return the slots that leave, the columns that enter, and the largest error in η.

    It zeroes x where a column leaves and sets the target sign where one enters.
    """
    violation, dust = np.empty(len(x)), DUST * largest(x)
    for j in range(len(x)):
        violation[j] = abs(eta[j]) - 1
    leaving, left, room, error = np.empty(len(members), np.intp), 0, m, 0.0
    for slot in range(len(members)):
        j = members[slot]
        if j == HOLE:
            continue
        violation[j] = -math.inf
        error = max(error, abs(eta[j] - target[j]))
        if not fixed[j] and x[j] * target[j] < -dust:
            x[j], leaving[left] = 0.0, slot
            left += 1
        else:
            room -= 1
    # The worst violations go first: J at most doubles, and past m columns the system is singular.
    entering, entered = np.empty(max(1, min((room + 1) // 2, m - room + 32)), np.intp), 0
    while entered < len(entering):
        worst = 0
        for j in range(len(x)):
            if violation[j] > violation[worst]:
                worst = j
        if violation[worst] <= ROUNDING:
            break
        error = max(error, violation[worst])
        entering[entered], violation[worst] = worst, -math.inf
        target[worst] = math.copysign(1.0, eta[worst])
        entered += 1
    return leaving[:left], entering[:entered], error
