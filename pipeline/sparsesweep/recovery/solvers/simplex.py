"""For α = 1 and ∞: walk from the last optimal vertex to the one for another y or τ.

The dual maximises ⟨y, p⟩ − τ‖p‖_β over a set that depends on neither, so its last solution is a
feasible start. The unknowns are u = (p, N). At a vertex m + 1 constraints are tight: σ_j η_j ≤ w_j
for columns; for rows σ_i p_i ≤ N if α = 1, and else p_i = 0, where ‖p‖₁ has its kink. For α = ∞,
N is held at 0. Constraint j < n is a column's, n + i a row's.
"""

import math

import numpy as np
from scipy.linalg import lapack

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.recovery.numerics import linear_algebra as la
from sparsesweep.recovery.numerics.norms import largest
from sparsesweep.recovery.problem import Problem, Solution, Stop
from sparsesweep.recovery.solvers import tuning
from sparsesweep.recovery.solvers.active_sets import Guess
from sparsesweep.recovery.solvers.polish import polish


def from_vertex(problem: Problem, x: Floats, p: Floats) -> Solution | Stop:
    (m, n), boxed = problem.Phi.shape, problem.alpha == 1
    row_signs = np.sign(p) * (np.abs(p) == largest(p) if boxed else 1)
    signs = np.concatenate((np.where(problem.fixed, 1.0, np.sign(x)), row_signs))
    tight = np.flatnonzero(np.concatenate((signs[:n] != 0, (row_signs != 0) == boxed, [not boxed])))
    if len(tight) != m + 1:
        return Stop("the start is not a simple vertex")
    edges, singular = lapack.dgetri(*lapack.dgetrf(_normals(problem.Phi, tight, signs, boxed))[:2])
    u, most = np.append(p, largest(p) * boxed), tuning.PIVOTS + int(tuning.PIVOTS_PER_ROW * m)
    weights = problem.penalty.weights
    bounds = np.array([np.full(n, -math.inf) if problem.penalty.nonnegative else -weights, weights])
    if singular or not _walk(
        problem.Phi, problem.y, problem.tau, bounds, boxed, edges.T, tight, signs, u, most
    ):
        return Stop("the optimal vertex is too far")
    return polish(Guess(problem, np.zeros(n), u[:m], [], [signs[:n], signs[n:]]))


@compiled
def _normals(Phi: Floats, constraints: Indices, signs: Floats, boxed: bool) -> Floats:
    m, n = Phi.shape
    normals = np.zeros((len(constraints), m + 1))
    for k, j in enumerate(constraints):
        if j < n:
            for i in range(m):
                normals[k, i] = signs[j] * Phi[i, j]
        elif boxed:
            normals[k, j - n], normals[k, m] = signs[j], -1.0
        else:
            normals[k, j - n] = 1.0
    return normals


@compiled
def _walk(
    Phi: Floats,
    y: Floats,
    tau: float,
    bounds: Floats,
    boxed: bool,
    edges: Floats,
    tight: Indices,
    signs: Floats,
    u: Floats,
    most: int,
) -> bool:
    """Take the steepest edge until none ascends. Edge k changes tight constraint k alone, by 1.

    The rows of `bounds` are the least and the largest η. Where they meet, a column stays tight.
    """
    (m, n), slots = Phi.shape, np.arange(len(tight))
    eta, c = la.combine(Phi, slots[:m], u), np.empty(m + 1)
    for _ in range(most):
        for i in range(m):
            c[i] = y[i] if boxed else y[i] - tau * signs[n + i]
        c[m] = -tau * boxed
        multipliers, k, steepest = la.correlate(edges, slots, c), -1, 0.0
        for slot, j in enumerate(tight):
            ascent = -multipliers[slot] if boxed or j < n else abs(multipliers[slot]) - tau
            slope = ascent**2 / la.dot(edges[slot], edges[slot]) if ascent > 0 else 0.0
            if slope > steepest and (j >= n or bounds[0, j] < bounds[1, j]):
                k, steepest = slot, slope
        if k < 0:
            return True
        way = math.copysign(1.0, multipliers[k])
        signs[tight[k]] = 0.0 if boxed or tight[k] < n else way
        d = way * edges[k]
        d_eta = la.combine(Phi, slots[:m], d)
        length, j, sign = _first_obstacle(u, d, eta, d_eta, bounds, signs, boxed)
        if length == math.inf:
            return False
        la.add_multiple(u, length, d)
        la.add_multiple(eta, length, d_eta)
        tight[k], signs[j] = j, sign
        rates = la.correlate(edges, slots, _normals(Phi, tight[k : k + 1], signs, boxed)[0])
        for t in range(m + 1):
            d[t] = edges[k, t] = edges[k, t] / rates[k]
        for slot in range(m + 1):
            if slot != k and rates[slot]:
                la.add_multiple(edges[slot], -rates[slot], d)
    return False


@compiled
def _first_obstacle(
    u: Floats, d: Floats, eta: Floats, d_eta: Floats, bounds: Floats, signs: Floats, boxed: bool
) -> tuple[float, int, float]:
    """Return how far u can move along d, the constraint that it meets, and that one's new sign."""
    m, n = len(u) - 1, len(eta)
    lengths, new_signs = np.full(n + m, math.inf), np.zeros(n + m)
    for j in range(n):
        if signs[j] == 0 and d_eta[j] != 0:
            new_signs[j] = math.copysign(1.0, d_eta[j])
            lengths[j] = (bounds[int(d_eta[j] > 0), j] - eta[j]) / d_eta[j]
    for i in range(m):
        if not boxed and signs[n + i] * d[i] < 0:
            lengths[n + i] = -u[i] / d[i]
        # A row that is tight on one side meets the other only where N = 0.
        for sign in (-1.0, 1.0):
            rate, room = sign * d[i] - d[m], u[m] - sign * u[i]
            if boxed and signs[n + i] == 0 and rate > 0 and room / rate < lengths[n + i]:
                lengths[n + i], new_signs[n + i] = room / rate, sign
    first = int(np.argmin(lengths))
    return lengths[first], first, new_signs[first]
