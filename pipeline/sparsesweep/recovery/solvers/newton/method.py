"""Each step solves Φ_Jᵀp = η_J on the tangent of the loss; then columns enter and leave J."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics.linear_algebra import add_multiple
from sparsesweep.recovery.numerics.norms import largest, norm
from sparsesweep.recovery.numerics.tolerances import (
    CLEAR_ROUGH_PIVOT,
    DUST,
    NO_TIE,
    ROUNDING,
    SAFETY,
    SUM_ERROR,
    TIE,
)
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import clean_residual, prove_products, without_dust
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.newton.active_columns import HOLE, ActiveColumns, Move
from sparsesweep.recovery.solvers.newton.iterate import Iterate, Progress
from sparsesweep.recovery.solvers.newton.loss_tangent import Curve


def euclidean(problem: Problem, columns: ActiveColumns, most: float = math.inf) -> Solution | Stop:
    """Solve the problem with α = 2, which needs no neighbour, with up to `most` active columns."""
    x, ones = np.zeros(len(problem.s)), np.ones(len(problem.y))
    if not problem.homogeneous:
        # The best fit that costs nothing is optimal for a large τ, which Newton's method shrinks.
        r = problem.y
        if problem.fixed.any():
            columns.reset(np.flatnonzero(problem.fixed))
            x[problem.fixed] = np.linalg.lstsq(problem.Phi[:, problem.fixed], r)[0]
            r = r - columns.times(x)
        return settle(problem, columns, x, r / largest(r @ problem.Phi), most=most)
    # The least-norm solution of Φ_Iᵀp = s: for small k it is already the answer.
    columns.reset(np.flatnonzero(problem.fixed))
    columns.prepare(ones)
    p, support = 0 * ones, columns.members
    for accuracy in tuning.LEAST_NORM_ACCURACIES[not columns.single :]:
        excess = columns.correlations(support, p) - problem.s[support]
        if (solved := columns.solve(ones, 0 * ones, excess, accuracy)) is None:
            return Stop("the columns of the support are nearly dependent")
        x[support] += solved.dx
        p = -columns.times(x)
    return settle(problem, columns, x, p, most=most)


def settle(
    problem: Problem,
    columns: ActiveColumns,
    x: Floats,
    p: Floats,
    eta: Floats | None = None,
    most: float = math.inf,
) -> Solution | Stop:
    """Iterate from (x, p), until more than `most` columns are active at the latest.

    `columns` holds the active set on entry and on return; x must vanish off it. `eta` is Φᵀp,
    if that is known, and is overwritten.
    """
    at, progress = Iterate(problem, columns, x, p, eta), Progress()
    curve = Curve(problem, p, at.r)
    found: Solution | Stop | None = None
    for step in range(tuning.MAX_STEPS if curve.usable else 0):
        distance = curve.touch(at.p, at.r)
        folded, weights = problem.penalty.folded(at.eta), problem.penalty.weights
        leaving, entering, miss = exchange(
            at.x, at.eta, folded, at.target, weights, problem.fixed, columns.members, len(p)
        )
        error, changes = max(distance, miss), len(leaving) + len(entering) > 0
        progress.record(error, changes)
        if progress.slow:
            curve.sharpen()
        if len(leaving) == 0 and (error <= tuning.CONVERGED or progress.idle):
            exact, converged = at.exact, distance <= tuning.CONVERGED
            if not exact:
                # An r that was updated in float32 can seem far nearer to the curve than it is.
                at.refresh()
                distance = curve.touch(at.p, at.r)
                error = max(error, distance)
            found = _proved(at, distance, converged)
            # An η that was only updated may have hidden a column that must enter.
            done = found.sharp or found.settled if found else exact
            if found and not found.sharp and error > TIE / SAFETY:
                # Near a tie, a tiny entry may be nothing but the remaining error.
                done &= np.abs(found.x[found.x != 0]).min(initial=1.0) > NO_TIE * largest(found.x)
            if done or progress.idle or not progress.may_polish():
                return found
            curve.sharpen()
        size = int(np.count_nonzero(columns.rows))
        if size > most or progress.hopeless(full=size >= len(p) and len(entering) > 0):
            break
        if changes:
            at.change(leaving, entering)
        if not _step(at, curve, error, changes, first=step == 0):
            break
    return found or Stop(f"its error stayed at {progress.best:.0e} or more", progress.best)


def _step(at: Iterate, curve: Curve, error: float, changes: bool, first: bool) -> bool:
    """Move by dx and dp = q − WΦ_J dx, solved no further than the next step can use."""
    p_hat, W, share = curve.p_hat, curve.slopes, tuning.LOOSEST_SOLVE
    if first:
        # The slopes will soon change again, and a new factor is better spent on those.
        W = at.columns.tempered(W)
    if not changes:
        enough = share * tuning.CONVERGED / error if error > tuning.CONVERGED else 0.0
        share = min(max(error, enough, tuning.TIGHTEST_SOLVE), share)
    q = p_hat - at.p + W * (at.r - curve.r_hat)
    if (move := _solve(at, W, q, share * min(error, 1), keep=first)) is None:
        return False
    if not at.problem.homogeneous:
        if (rate := at.columns.solve(W, p_hat, np.zeros(len(move.dx)), share)) is None:
            return False
        growth = curve.grow(at.r - move.du, rate.du, changes)
        for part, per_growth in zip(move, rate, strict=True):
            add_multiple(part, growth, per_growth)
    at.advance(move, error)
    return True


def _proved(at: Iterate, distance: float, converged: bool) -> Solution | Stop:
    """Prove the iterate. It is sharp if its margins are far beyond what its errors could change.

    Its r and η must be fresh from the data, and so must its `distance` from the curve.
    """
    problem, columns, x, p, r, eta = at.problem, at.columns, at.x, at.p, at.r, at.eta
    miss = max(largest(at.excess()), SUM_ERROR)
    if (clean := without_dust(problem, x)) is not x:
        x, r = clean, problem.y - columns.times(clean)
    size = 1.0
    if problem.homogeneous:
        exact_r = r if converged else clean_residual(problem, x)
        size = problem.tau / (norm(exact_r, problem.alpha) or math.nan)
    if not (found := prove_products(problem, size * x, p, size * r, eta.copy())):
        return found
    lengths, pivot = columns.lengths_and_pivot()
    if not lengths[columns.members != HOLE].all():
        pivot = 0.0  # the factor takes a zero column for a hole
    margin = _least_margin(x, problem.penalty.folded(eta), problem.fixed, columns.members, lengths)
    change = miss / pivot + max(distance, 0) / math.sqrt(pivot) if pivot > 0 else math.inf
    if problem.alpha > 2 and pivot < CLEAR_ROUGH_PIVOT and distance > tuning.CONVERGED:
        change = math.inf  # rows where p is tiny may fix x, and a small error in p moves them far
    # Rows where p is lost in rounding say nothing about Φx, and the others must fix x.
    visible = len(p) if problem.alpha <= 2 else np.count_nonzero(np.abs(p) > ROUNDING * largest(p))
    sharp = np.count_nonzero(x) <= visible and margin > max(NO_TIE / SAFETY, SAFETY * change)
    settled = max(distance, miss) <= TIE / SAFETY or not problem.homogeneous
    return replace(found, injective=pivot > CLEAR_ROUGH_PIVOT, settled=settled, sharp=bool(sharp))


@compiled
def _least_margin(x: Floats, eta: Floats, fixed: Mask, members: Indices, lengths: Floats) -> float:
    """Return the least slack or multiplier of a free column, the latter by its effect on Φx."""
    terms = np.zeros(len(x))
    for slot, j in enumerate(members):
        terms[j] += lengths[slot] * abs(x[j])
    least, peak = 1.0, largest(terms)
    for j in range(len(x)):
        if not fixed[j]:
            least = min(least, terms[j] / peak if x[j] else 1 - abs(eta[j]))
    return least


def _solve(at: Iterate, weights: Floats, q: Floats, accuracy: float, keep: bool) -> Move | None:
    """Solve with the factor at hand, else with a new one, else in double precision."""
    columns = at.columns
    while True:
        columns.prepare(weights, keep)
        fresh, keep = columns.extra_iterations == 0, False
        move = columns.solve(weights, q, at.excess(), accuracy)
        if move is not None or (fresh and not columns.single):
            return move
        if fresh:
            columns.set_precision(double=True)


@compiled
def exchange(
    x: Floats,
    eta: Floats,
    folded: Floats,
    target: Floats,
    weights: Floats,
    fixed: Mask,
    members: Indices,
    m: int,
) -> tuple[Indices, Indices, float]:
    """Return the slots that leave, the columns that enter, and the largest error in η.

    It sets the target where a column enters.
    """
    violation, dust = np.empty(len(x)), DUST * largest(x)
    for j in range(len(x)):
        violation[j] = abs(folded[j]) - 1
    leaving, left, room, error = np.empty(len(members), np.intp), 0, m, 0.0
    for slot in range(len(members)):
        j = members[slot]
        if j == HOLE:
            continue
        violation[j] = -math.inf
        error = max(error, abs(eta[j] - target[j]))
        if not fixed[j] and (-x[j] if target[j] < 0 else x[j]) < -dust:
            leaving[left] = slot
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
        target[worst] = math.copysign(weights[worst], folded[worst])
        entered += 1
    return leaving[:left], entering[:entered], error
