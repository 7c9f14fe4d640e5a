"""Solving a problem from no start: interior-point steps until the active set can be proved."""

import math
from dataclasses import replace

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.recovery.numerics.linear_algebra import column_span
from sparsesweep.recovery.numerics.norms import norm
from sparsesweep.recovery.numerics.tolerances import NO_TIE
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.proof import prove, without_dust
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.active_sets import Guess, guess
from sparsesweep.recovery.solvers.interior.method import InteriorPoint
from sparsesweep.recovery.solvers.interior.narrowed import Narrowed
from sparsesweep.recovery.solvers.interior.tableau import Tableau, iteration_costs, smaller_tableau
from sparsesweep.recovery.solvers.polish import as_it_stands, is_final, polish


def solve_warm(problem: Problem, x: Floats, p: Floats, distance: float) -> Solution | Stop:
    """Solve a linear program from the pair of a problem that lies `distance` away in 1/α."""
    near, cost = (x, p), min(iteration_costs(problem, len(x)))
    for _ in range(tuning.NARROWINGS if cost > tuning.OVERHEAD else 0):
        narrowed = Narrowed(problem, *near, _drift(distance))
        if (found := _cross_over(problem, narrowed)) and found.sharp:
            return found
        if not narrowed.misled:
            break
        near = narrowed.point()  # which shows what was wrongly trusted
    method = InteriorPoint(smaller_tableau(problem))
    method.start_near(x, p, tuning.WARM_GAP)
    return _cross_over(problem, method)


def _drift(distance: float) -> float:
    """Return how far a solution may move, in relative terms, over a distance in 1/α."""
    least, most = tuning.MARGINS
    return min(max(tuning.DRIFT * math.sqrt(distance), least), most)


def solve_cold(
    tableau: Tableau | None, boosts: tuple[float, ...] = tuning.BOOSTS
) -> Solution | Stop:
    """Run the method, from ever larger starts while it does not get going."""
    if tableau is None:
        return Stop("the fixed columns are dependent")
    for boost in boosts:
        method = InteriorPoint(tableau, boost=boost)
        if (found := _cross_over(tableau.problem, method)) or method.least_gap < tuning.LAST_GAP:
            break
    return found


def _cross_over(problem: Problem, method: InteriorPoint) -> Solution | Stop:
    """Return the first exact solution on guessed sets; failing that, the best iterate."""
    guessed: Guess | None = None
    best: Solution | None = None
    last, next_try = Stop("no active set emerged"), tuning.FIRST_TRY
    if problem.linear:
        next_try = min(next_try, tuning.FIRST_VERTEX / len(method.pairs.b) ** 2)
    first_try = next_try
    may_zoom = problem.tau < tuning.SMALL_TAU * norm(problem.y, problem.alpha)
    for gap in (gap for gap in method if gap <= first_try):
        earlier, guessed = guessed, guess(problem, *method.point(), guessed, images=method.images())
        steady = earlier is not None and guessed.same_sets(earlier)
        if problem.linear:
            # Generic sets are square. Others cost more to try, so they must have stopped changing.
            steady &= problem.tau == 0 or gap < tuning.STEADY_GAP
            promising = guessed.surplus == 0 or gap < tuning.LAST_GAP or steady
        elif promising := gap <= next_try * (tuning.STEADY_HEAD_START if steady else 1):
            next_try = gap / tuning.RETRY_GAIN
        found = polish(guessed) if promising else last
        if found and is_final(problem, found):
            return found
        if may_zoom and gap < tuning.ZOOM_GAP:
            may_zoom = False
            if zoomed := _zoom(guessed, method.mu):
                return zoomed
        if not found and gap < tuning.LAST_GAP:
            found = as_it_stands(guessed)
        if not found:
            last = found if found.miss <= last.miss else last
        elif best is None or found.gap < best.gap:
            best = found
        if best and (
            gap < tuning.FINAL_GAP or (not problem.linear and best.gap < tuning.FINAL_GAP)
        ):
            break
    return best or method.stop(last)


def _zoom(guessed: Guess, mu: float) -> Solution | Stop:
    """Fix the signs of the large entries of x and solve for the correction, on its own scale.

    Under small noise x has entries of two sizes, too far apart for one Newton system.
    """
    problem, x = guessed.problem, guessed.x
    fixed = problem.fixed | (np.abs(x) > tuning.LARGE_ENTRY * mu)
    if (fixed == problem.fixed).all():
        return Stop("x has no large entries")
    large, s = (
        x * fixed,
        np.where(problem.fixed, problem.s, problem.penalty.weights * np.sign(x) * fixed),
    )
    # A large column that depends on the others can keep its value.
    span, order = column_span(problem.Phi[:, fixed])
    columns = np.delete(np.arange(len(x)), np.flatnonzero(fixed)[order[span.shape[1] :]])
    shifted = replace(problem, y=problem.y - problem.Phi @ large, fixed=fixed, s=s)
    if not (rest := solve_cold(smaller_tableau(shifted.on_columns(columns)))):
        return rest
    large[columns] += rest.x
    return prove(problem, without_dust(problem, large), rest.p)


def solve_on_working_set(
    problem: Problem, x: Floats, p: Floats, distance: float
) -> Solution | Stop:
    """Solve on the columns that are nearly saturated by the pair (x, p) of a nearby problem.

    Columns that turn out to matter are added, so a poor estimate costs only time.
    """
    n, margin = len(problem.s), _drift(distance)
    closeness = problem.penalty.closeness(p @ problem.Phi)
    working = problem.fixed | (closeness > 1 - margin)
    # A wide margin is a long shot, and gets a smaller share of what the whole problem would cost.
    budget = (1 - margin) ** 2 * tuning.WORKING_BUDGET * min(iteration_costs(problem, n))
    while True:
        columns = np.flatnonzero(working)
        budget -= min(iteration_costs(problem, len(columns))) + tuning.OVERHEAD
        if budget < 0:
            return Stop("they are too many")
        smaller = problem.on_columns(columns)
        if problem.linear and distance < tuning.NEAR:
            partial = solve_warm(smaller, x[columns], p, distance)
        else:
            partial = solve_cold(smaller_tableau(smaller))
        if not partial:
            return partial
        closeness = problem.penalty.closeness(partial.p @ problem.Phi)
        if (closeness[~working] < 1 - NO_TIE).all():
            x = np.zeros(n)
            x[columns] = partial.x
            if not (found := prove(problem, x, partial.p)):
                return found
            return replace(partial, x=x, eta=found.eta, gap=found.gap)
        working = working | (closeness > 1 - margin)
