"""Each step solves Φ_Jᵀp = η_J on the tangent of the loss; then columns enter and leave J."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.extended_support import margins
from sparsesweep.recovery.norms import largest, norm
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import clean_residual, prove_products, without_dust
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.linear_algebra import correlate
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns
from sparsesweep.recovery.solvers.newton.loss_tangent import Curve
from sparsesweep.recovery.tolerances import (
    CLEAR_ROUGH_PIVOT,
    DUST,
    NO_TIE,
    ROUNDING,
    SAFETY,
    SUM_ERROR,
    TIE,
)


def euclidean(problem: Problem, columns: ActiveColumns, most: float = math.inf) -> Solution | Stop:
    """Solve the problem with α = 2, which needs no neighbour, with up to `most` active columns."""
    x, ones = np.zeros(len(problem.s)), np.ones(len(problem.y))
    if not problem.homogeneous:
        # x = 0 is optimal for τ = ‖y‖, and Newton's method shrinks τ from there.
        return settle(problem, columns, x, problem.y / largest(problem.y @ problem.Phi), most)
    # The least-norm solution of Φ_Iᵀp = s, refined once: for small k it is already the answer.
    columns.reset(np.flatnonzero(problem.fixed))
    columns.prepare(ones)
    p, support = 0 * ones, columns.members
    for accuracy in tuning.LEAST_NORM_ACCURACIES:
        excess = correlate(columns.exact, columns.rows, p) - problem.s[support]
        if (solved := columns.solve(ones, 0 * ones, excess, accuracy)) is None:
            return Stop("the columns of the support are nearly dependent")
        x[support] += solved[0]
        p = -columns.times(x)
    return settle(problem, columns, x, p, most)


def settle(
    problem: Problem, columns: ActiveColumns, x: Floats, p: Floats, most: float = math.inf
) -> Solution | Stop:
    """Iterate from (x, p), until more than `most` columns are active at the latest.

    `columns` holds the active set on entry and on return; x must vanish off it.
    """
    x, eta, r = x.copy(), p @ problem.Phi, problem.y - columns.times(x)
    target = np.where(problem.fixed, problem.s, np.sign(eta))
    curve, best = Curve(problem, p, r), math.inf
    found: Solution | Stop | None = None
    spare_steps, idle = tuning.POLISHING_STEPS, 0
    for step in range(tuning.MAX_STEPS if curve.usable else 0):
        error = curve.touch(p, r)
        leaving, entering, miss = exchange(x, eta, target, problem.fixed, columns.members, len(p))
        error, changes = max(error, miss), len(leaving) + len(entering) > 0
        # Where terms cancel, rounding ends the progress before the error is that small.
        idle = idle + 1 if best / 2 < error < tuning.NOISY and not changes else 0
        if (error <= tuning.CONVERGED and len(leaving) == 0) or idle >= tuning.MOST_IDLE:
            found, spare_steps = _proved(problem, columns, x, p, r, eta, error), spare_steps - 1
            over = idle >= tuning.MOST_IDLE or not spare_steps
            if not found or over or found.sharp or found.settled:
                return found
            curve.sharpen()
        if step >= tuning.SLOW_FROM and best / tuning.SLOW_GAIN < error < tuning.FIRST_FLOOR:
            curve.sharpen()
        best, size = min(best, error), np.count_nonzero(columns.rows)
        jammed = step > tuning.JAMMED_FROM and len(entering) > 0 and size >= len(p)
        if jammed or size > most or not error < max(tuning.DIVERGED * best, 1.0):
            break
        if changes:
            columns.change(leaving, entering)
            curve.r = problem.y - columns.times(x) if len(leaving) else r
        if not (move := _move(curve, columns, eta - target, error, changes)):
            break
        np.add.at(x, columns.members, move[0])
        p = p + move[1]
        eta, r = p @ problem.Phi, problem.y - columns.times(x)
    return found or Stop(f"its error stayed at {best:.0e} or more")


def _move(
    curve: Curve, columns: ActiveColumns, excess: Floats, error: float, changes: bool
) -> tuple[Floats, Floats] | None:
    """Return dx (by slot) and dp = q − WΦ_J dx, solved no further than the next step can use."""
    p_hat, W, share = curve.p_hat, curve.slopes, tuning.LOOSEST_SOLVE
    if not changes:
        enough = share * tuning.CONVERGED / error if error > tuning.CONVERGED else 0.0
        share = min(max(error, enough, tuning.TIGHTEST_SOLVE), share)
    q = p_hat - curve.p + W * (curve.r - curve.r_hat)
    if (solved := _solve(columns, W, q, excess, share * min(error, 1))) is None:
        return None
    dx, du = solved
    if curve.problem.homogeneous:
        return dx, q - W * du
    if (per_growth := columns.solve(W, p_hat, np.zeros(len(dx)), share)) is None:
        return None
    growth = curve.grow(du, per_growth[1], changes)
    return dx + growth * per_growth[0], q + growth * p_hat - W * (du + growth * per_growth[1])


def _proved(
    problem: Problem,
    columns: ActiveColumns,
    x: Floats,
    p: Floats,
    r: Floats,
    eta: Floats,
    error: float,
) -> Solution | Stop:
    """Prove the iterate. It is sharp if its margins are far beyond what its error could change."""
    if (clean := without_dust(problem, x)) is not x:
        x, r = clean, problem.y - columns.times(clean)
    size = 1.0
    if problem.homogeneous:
        exact_r = r if error <= tuning.CONVERGED else clean_residual(problem, x)
        size = problem.tau / norm(exact_r, problem.alpha)
    if not (found := prove_products(problem, size * x, p, size * r, eta)):
        return found
    lengths, pivot = columns.lengths_and_pivot()
    scaled_x = np.zeros(len(x))
    np.add.at(scaled_x, columns.members, lengths * x[columns.members])
    margin = margins(scaled_x, eta, 1.0, np.sign(x))[~problem.fixed].min(initial=1.0)
    # Rows where p is lost in rounding say nothing about Φx, and the others must fix x.
    determined = problem.alpha <= 2 or np.count_nonzero(x) <= np.count_nonzero(
        np.abs(p) > ROUNDING * largest(p)
    )
    sharp = (
        determined and margin > NO_TIE / SAFETY and margin * pivot > SAFETY * max(error, SUM_ERROR)
    )
    return replace(
        found,
        injective=pivot > CLEAR_ROUGH_PIVOT,
        settled=error <= TIE / SAFETY or not problem.homogeneous,
        sharp=bool(sharp),
    )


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
    most = max(1, min((room + 1) // 2, m - room + tuning.EXTRA_ENTRIES))
    entering, entered = np.empty(most, np.intp), 0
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
