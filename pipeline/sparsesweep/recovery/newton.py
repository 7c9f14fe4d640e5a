"""Primal-dual active-set Newton method for 1 < α < ∞.

A step solves the linearised conditions Φ_Jᵀp = η_J and p = curve(y − Φ_J x_J). Then the columns
with |η_j| > 1 enter J and those whose x_j has the wrong sign leave. It needs a start nearby, and
ends on the exact active set.
"""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.arrays import Floats, Indices, Mask
from sparsesweep.jit import compiled
from sparsesweep.recovery.curve import sphere_level, tangent, units
from sparsesweep.recovery.gram import HOLE, ActiveColumns
from sparsesweep.recovery.norms import norm
from sparsesweep.recovery.problem import Problem, Solution
from sparsesweep.recovery.proof import ROUNDING, prove

CONVERGED = 1e-10
MAX_STEPS = 40
SLOPE_FLOOR = 1e-3  # keeps the system within reach of float32; lowered only if convergence is slow


def newton(
    problem: Problem, columns: ActiveColumns, x: Floats, p: Floats
) -> tuple[Floats, Floats] | None:
    """Return (x, p) that meet the optimality conditions, or None if the start was too far.

    `columns` holds the active set on entry and on return; x must vanish off it.
    """
    Phi, y, tau, alpha = problem.Phi, problem.y, problem.tau, problem.alpha
    x, eta, r = x.copy(), p @ Phi, y - columns.times(x)
    target = np.where(problem.fixed, problem.s, np.sign(eta))
    nu, rho, rows = units(p, r, alpha)
    if not problem.homogeneous:
        nu, rho = _on_radius(nu, rho, tau / rows ** (1 / alpha), alpha)
    floor = SLOPE_FLOOR
    best = math.inf
    for step in range(MAX_STEPS):
        p_hat, r_hat, weights, error = tangent(p, r, nu, rho, alpha, floor)
        leaving, entering, infeasibility = _exchange(
            x, eta, target, problem.fixed, columns.members, len(p)
        )
        error = max(error, infeasibility)
        if not problem.homogeneous:
            level = sphere_level(p_hat, r_hat, nu, rho, alpha, tau)
            error = max(error, abs(float(p_hat @ r) - level) / level)
        if error <= CONVERGED and len(leaving) == 0:
            return x, p
        best = min(best, error)
        if not error < max(20 * best, 1.0) or (
            step > 8 and _full(columns, len(p)) and len(entering)
        ):
            return None
        if len(leaving) or len(entering):
            columns.change(leaving, entering)
            if len(leaving):
                r = y - columns.times(x)
        q = p_hat - p + weights * (r - r_hat)
        accuracy = _forcing(error, len(leaving) + len(entering))
        solved = _solve(columns, weights, q, eta - target, accuracy * min(error, 1.0))
        if solved is None:
            return None
        dx, du = solved
        if not problem.homogeneous:
            # ν is an unknown too, fixed by ‖r‖_α = τ. Capping its growth makes a homotopy in τ.
            solved = columns.solve(weights, p_hat, np.zeros(len(dx)), accuracy)
            if solved is None:
                return None
            reach = float(p_hat @ solved[1])
            growth = (
                min(max((float(p_hat @ (r - du)) - level) / reach, -0.5), 1.0) if reach else 1.0
            )
            dx, du = dx + growth * solved[0], du + growth * solved[1]
            q, nu = q + growth * p_hat, nu * (1 + growth)
        _add_by_slot(x, columns.members, dx)
        p = p + q - weights * du
        eta, r = p @ Phi, y - columns.times(x)
        if step >= 12 and not (len(leaving) or len(entering)):
            floor = max(floor / 10, 1e-9)
    return None


def settle(problem: Problem, columns: ActiveColumns, x: Floats, p: Floats) -> Solution | None:
    """Run Newton's method to the end and prove what it finds."""
    found = newton(problem, columns, x, p)
    if found is None:
        return None
    x, p = found
    if problem.homogeneous:
        x *= problem.tau / norm(columns.times(x), problem.alpha)
    solution = prove(problem, x, p)
    if solution is None or not problem.homogeneous:
        return solution
    return replace(solution, injective=columns.independent())


def _on_radius(nu: float, rho: float, new_rho: float, alpha: float) -> tuple[float, float]:
    """Return units with the given ρ; for α = 2 they describe the same line."""
    return (nu * new_rho / rho if alpha == 2 else nu), new_rho


def _forcing(error: float, changes: int) -> float:
    """Return how far conjugate gradients should go: no further than this step can use."""
    return 0.05 if changes else min(max(error, 0.05 * CONVERGED / error, 1e-3), 0.05)


def _full(columns: ActiveColumns, m: int) -> bool:
    return bool(np.count_nonzero(columns.rows) >= m)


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
            columns.use_double()


@compiled
def _add_by_slot(x: Floats, members: Indices, dx: Floats) -> None:
    for slot in range(len(members)):
        if members[slot] != HOLE:
            x[members[slot]] += dx[slot]


@compiled
def _exchange(
    x: Floats, eta: Floats, target: Floats, fixed: Mask, members: Indices, m: int
) -> tuple[Indices, Indices, float]:
    """Return the slots that leave, the columns that enter, and the largest error in η.

    It zeroes x where a column leaves and sets the target sign where one enters.
    """
    violation = np.empty(len(x))
    for j in range(len(x)):
        violation[j] = abs(eta[j]) - 1
    leaving, left, room, error = np.empty(len(members), np.intp), 0, m, 0.0
    for slot in range(len(members)):
        j = members[slot]
        if j == HOLE:
            continue
        violation[j] = -math.inf
        error = max(error, abs(eta[j] - target[j]))
        if not fixed[j] and x[j] * target[j] < 0:
            x[j], leaving[left] = 0.0, slot
            left += 1
        else:
            room -= 1
    # More than m columns would make the system singular, so the worst violations go first.
    entering, entered = np.empty(max(1, (room + 1) // 2), np.intp), 0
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
