"""Riemannian L-BFGS on the oblique manifold."""

from collections import deque

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.simd import LANES, load, multiply_add, padded, row, store, zeros
from sparsesweep.dictionary.learning.objective import Objective, Point, inner, retract, tangent
from sparsesweep.dictionary.learning.options import Stop

History = deque[tuple[Floats, Floats, float]]  # steps, changes of gradient, their inner products

# Heuristics: convergence is judged by `is_stationary` alone.
_MEMORY, _BACKTRACKS = 8, 20
_RIDGE = 1e-6  # of the preconditioner, times its mean diagonal entry
_ARMIJO = 1e-4  # the share of the predicted decrease that a step must achieve
_COST_ROUNDING = 1e-13
_LONGEST_MOVE = 0.5  # of one atom in one step, so that descent does not leap to another basin


def is_stationary(point: Point, tolerance: float) -> bool:
    return point.gradient_norm <= tolerance * point.cost


def descend(
    objective: Objective, point: Point, tolerance: float, max_iterations: int
) -> tuple[Point, Stop, int]:
    """Descend until ‖grad F‖_F ≤ tolerance·F; return the point, why it stopped, and the steps."""
    history: History = deque(maxlen=_MEMORY)
    iterations = 0
    while not is_stationary(point, tolerance):
        if iterations == max_iterations:
            return point, "iteration limit", iterations
        direction = _direction(point, history)
        if history and _longest_column(direction) > 2:
            # No atom can move that far: the history dates from when other signals used it.
            history.clear()
            continue
        after = _line_search(objective, point, direction)
        if after is None:
            if not history:
                return point, "no progress", iterations
            history.clear()
            continue
        step = tangent(after.D, after.D - point.D)
        change = after.gradient - tangent(after.D, point.gradient)
        if (product := inner(step, change)) > 0:
            history.append((step, change, product))
        else:
            history.clear()
        point, iterations = after, iterations + 1
    return point, "converged", iterations


def _direction(point: Point, history: History) -> Floats:
    """The two-loop recursion, preconditioned by the second moments of the codes."""
    q, weights = -point.gradient, []
    for step, change, product in reversed(history):
        weights.append(inner(step, q) / product)
        q -= weights[-1] * change
    q = _precondition(point, q)
    if history:
        _, change, product = history[-1]
        q *= product / inner(change, _precondition(point, change))
    for step, change, product in history:
        q += (weights.pop() - inner(change, q) / product) * step
    return tangent(point.D, q)


def _precondition(point: Point, V: Floats) -> Floats:
    """About V·H⁻¹, on the tangent space."""
    m, p = V.shape
    target, solution = padded(p, m), padded(p, m)
    target[:, :m] = V.T
    _gauss_seidel(point.curvature, _RIDGE * point.curvature.trace() / p, target, solution)
    return tangent(point.D, solution[:, :m].T)


@compiled
def _gauss_seidel(H: Floats, ridge: float, target: Floats, solution: Floats) -> None:
    """Sweep forth and back on (H + ridge)·solution = target: a positive definite operator."""
    p, m = target.shape
    for visit in range(2 * p):
        j = min(visit, 2 * p - 1 - visit)
        weights, scale = row(H, j), 1 / (H[j, j] + ridge)
        for block in range(0, m, LANES):
            store(row(solution, j), block, zeros())
            even, odd = load(row(target, j), block), zeros()
            for other in range(min(visit, p)):
                # Two sums in turn, so that neither waits for the other.
                entry = load(row(solution, other), block)
                even, odd = odd, multiply_add(-weights[other], entry, even)
            scaled = multiply_add(scale, even, multiply_add(scale, odd, zeros()))
            store(row(solution, j), block, scaled)


def _longest_column(V: Floats) -> float:
    return float(np.einsum("ij,ij->j", V, V).max() ** 0.5)


def _line_search(objective: Objective, point: Point, direction: Floats) -> Point | None:
    slope = inner(point.gradient, direction)
    if not slope < 0:
        return None
    t = min(1.0, _LONGEST_MOVE / _longest_column(direction))
    for _ in range(_BACKTRACKS):
        after = objective(retract(point.D + t * direction))
        change = after.cost - point.cost
        if abs(change) <= _COST_ROUNDING * point.cost:
            # Rounding hides the change in cost, so integrate the slope instead.
            change = t * (slope + inner(after.gradient, direction)) / 2
        if change <= _ARMIJO * t * slope:
            return after
        t *= min(0.5, max(0.1, -t * slope / (2 * (change - t * slope))))
    return None
