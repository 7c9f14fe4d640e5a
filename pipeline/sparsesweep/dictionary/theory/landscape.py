"""The cost around the reference dictionary: spheres, the expected rise, and the lowest found."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy.optimize
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, count, matrix, nonnegative, positive
from sparsesweep.dictionary.checks import dictionary_and_signals, same_shape, unit_atoms
from sparsesweep.dictionary.learning.objective import Objective, Point, inner, tangent
from sparsesweep.dictionary.theory.coherence import (
    BLOCK_ENTRIES,
    MAX_SUPPORTS,
    all_supports,
    blocks,
)
from sparsesweep.models.dictionaries import Seed
from sparsesweep.models.dictionary_signals import SignalModel, random_supports

_ROUNDING = 1e-15
_LEAST_PIVOT = 1e-6  # of the Cholesky factor of atoms that count as independent
_NUDGE, _LEAST_MOVE = 1e-12, 1e-4  # of the search on the sphere, times the cost and times r


@dataclass(frozen=True)
class ExpectedRise:
    """E[φ(D|s°) − φ(D°|s°)] = ½E a²·T1 − λE|a|·T2 + ½λ²·T3, where `terms` is (T1, T2, T3)."""

    value: float
    terms: tuple[float, float, float]
    exact: bool  # averaged over all supports, and not over a sample of them


@dataclass(frozen=True)
class SphereSearch:
    """The lowest point found. A negative bound shows that ΔF_X(r) < 0; a positive one, nothing."""

    dictionary: Floats
    upper_bound: float  # F_X(dictionary) − F_X(D°), at least ΔF_X(r)
    random_rise: float  # the same difference in one random direction


def sphere_point(D0: ArrayLike, direction: ArrayLike, r: float) -> Floats:
    """Return the dictionary with unit atoms at Frobenius distance r from D0 in an m×p direction.

    >>> ss.dictionary.sphere_point(np.eye(2), [[0, 0], [1, 0]], r=1).round(3).tolist()
    [[0.5, 0.0], [0.866, 1.0]]
    """
    D0, direction = unit_atoms(D0, "D0"), matrix(direction, "direction")
    if direction.shape != D0.shape:
        raise ValueError(f"direction has shape {direction.shape} but D0 has shape {D0.shape}")
    return _sphere_point(D0, direction, nonnegative(r, "r"))


def _sphere_point(D0: Floats, direction: Floats, r: float) -> Floats:
    g = tangent(D0, tangent(D0, direction))
    lengths = np.linalg.norm(g, axis=0)
    moving = lengths > 10 * _ROUNDING * np.linalg.norm(direction, axis=0)
    reach = 2 * math.sqrt(moving.sum())
    if r > reach or not reach:
        raise ValueError(f"this direction turns {moving.sum()} atoms, so r cannot exceed {reach:g}")
    g, lengths = g * moving / np.where(moving, lengths, 1), lengths * moving
    chords = r * lengths / np.linalg.norm(lengths)
    if chords.max() > 2:
        # An atom can go no further than to its negative, so the others go further instead.
        def overshoot(log_t: float) -> float:
            return float(np.linalg.norm(np.minimum(2, math.exp(log_t) * chords))) - r

        log_t = scipy.optimize.brentq(overshoot, -1, math.log(4 / chords[moving].min()), xtol=1e-15)
        chords = np.minimum(2, math.exp(log_t) * chords)
    point: Floats = (1 - chords**2 / 2) * D0 + chords * np.sqrt(1 - chords**2 / 4) * g
    return point


def expected_rise(
    D: ArrayLike,
    D0: ArrayLike,
    model: SignalModel,
    lam: float,
    max_supports: int = MAX_SUPPORTS,
    seed: Seed = 0,
) -> ExpectedRise:
    """Proposition 1, for m×p dictionaries; beyond `max_supports` supports, on a sample of them.

    >>> D, model = [[0.8, 0], [0.6, 1]], ss.dictionary.SignalModel(k=1)
    >>> round(ss.dictionary.expected_rise(D, np.eye(2), model, lam=0.1).value, 6)
    0.08
    """
    D, D0, lam = unit_atoms(D, "D"), unit_atoms(D0, "D0"), positive(lam, "lam")
    same_shape(D, D0)
    if not model.is_k_sparse:
        raise ValueError(f"Proposition 1 needs exactly k atoms, which the {model.law} law has not")
    p, k = D.shape[1], count(model.k, "k", most=D.shape[1])
    exact = math.comb(p, k) <= count(max_supports, "max_supports")
    if exact:
        batches = all_supports(p, k)
    else:
        sample = random_supports(np.random.default_rng(seed), max_supports, p, k)
        parts = min(max_supports, 1 + sample.size * k // BLOCK_ENTRIES)
        batches = iter(np.array_split(sample, parts))
    products, traces = (D.T @ D, D.T @ D0, D0.T @ D0), []
    for supports in batches:
        G, K, G0 = (blocks(product, supports) for product in products)
        if not (_independent(G) and _independent(G0)):
            raise np.linalg.LinAlgError(f"some {k} atoms are dependent, so φ is not defined")
        inverse = np.linalg.inv(G)
        T1 = k - np.einsum("sij,sij->s", K, inverse @ K)
        T2 = k - np.einsum("sij,sji->s", inverse, K)
        traces.append([T1, T2, np.einsum("sii->s", np.linalg.inv(G0) - inverse)])
    T1, T2, T3 = np.hstack(traces).mean(axis=1).tolist()
    value = model.mean_square * T1 / 2 - lam * model.mean_magnitude * T2 + lam**2 * T3 / 2
    return ExpectedRise(value, (T1, T2, T3), exact)


def _independent(grams: Floats) -> bool:
    try:
        return bool(np.einsum("sii->si", np.linalg.cholesky(grams)).min() > _LEAST_PIVOT)
    except np.linalg.LinAlgError:
        return False


def search_sphere(
    D0: ArrayLike, X: ArrayLike, lam: float, r: float, steps: int = 20, seed: Seed = 0
) -> SphereSearch:
    """Search for the least F_X(D) − F_X(D0) over ‖D − D0‖_F = r, which is not a convex problem.

    It descends on the sphere for `steps` steps from each of four starts: a random direction, the
    steepest one, and two moves of a single atom (the least used, and the most pulled).

    >>> ss.dictionary.search_sphere(np.eye(3), X=np.eye(3), lam=0.1, r=0.2).upper_bound > 0
    True
    """
    D0, X = dictionary_and_signals(unit_atoms(D0, "D0"), X)
    r, steps = positive(r, "r"), count(steps, "steps", 0)
    objective = Objective(X, positive(lam, "lam"))
    centre, random = objective(D0), np.random.default_rng(seed).standard_normal(D0.shape)
    downhill = _NUDGE * centre.cost * random - centre.gradient if centre.gradient_norm else random
    pulls = np.linalg.norm(centre.gradient, axis=0)
    directions = [random, downhill]
    if r < 2:
        for atom in {centre.curvature.diagonal().argmin(), pulls.argmax()}:
            directions.append(downhill * (np.arange(len(pulls)) == atom))
    starts = [objective(_sphere_point(D0, direction, r)) for direction in directions]
    ends = [_descend_on_sphere(objective, D0, start, r, steps) for start in starts]
    best = min(ends, key=lambda point: point.cost)
    rises = (float(np.mean(point.costs - centre.costs)) for point in (best, starts[0]))
    return SphereSearch(best.D, *rises)


def _descend_on_sphere(
    objective: Objective, D0: Floats, point: Point, r: float, steps: int
) -> Point:
    move = r / 2
    for _ in range(steps):
        outward = tangent(point.D, -D0)
        along = inner(point.gradient, outward) / (inner(outward, outward) or 1)
        slope = point.gradient - along * outward
        steepness = math.sqrt(inner(slope, slope))
        if steepness * move <= _ROUNDING * point.cost or move < _LEAST_MOVE * r:
            break
        try:
            D = _sphere_point(D0, point.D - D0 - move / steepness * slope, r)
        except ValueError:  # unused atoms have reached their negatives, and have no direction
            break
        after = objective(D)
        point, move = (after, 1.5 * move) if after.cost < point.cost else (point, move / 3)
    return point
