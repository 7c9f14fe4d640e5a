"""What products with fixed random vectors tell about the columns of Φ."""

import functools
from collections.abc import Callable

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.operators import Array, LinearMap

_SEED = 0x5EED  # not one that a user would draw Φ with
_PROBES = 128  # they give a length to 6%
_OUTLYING = 5  # standard errors
_ROUNDING = 1e-14  # a column so much shorter than the longest is an operator's rounding error
_SAME_ANGLE = 1e-11


def operator_lengths(Phi: LinearMap) -> Floats:
    """Estimate the lengths from E|⟨φ_j, g⟩|² = ‖φ_j‖², with the noise of sampling shrunk away.

    Most operators have columns of nearly one length, and that noise alone would then harm every
    algorithm. So estimates near the median keep only the share of their spread that exceeds it.
    `LinearMap.lengths` is too rough for that: it only preconditions, and stops at 2 to 16 products.
    """
    rng, lengths = np.random.default_rng(_SEED), np.zeros(Phi.shape[1])
    for _ in range(_PROBES):
        lengths = np.hypot(lengths, np.abs(Phi.adjoint_times(rng.standard_normal(Phi.shape[0]))))
    is_used = lengths > _ROUNDING * lengths.max()
    if not is_used.any():
        return lengths
    logs, noise = np.log(lengths[is_used]), 1 / (2 * _PROBES)  # the variance of one of them
    is_typical = abs(logs - np.quantile(logs, 0.5, method="lower")) < _OUTLYING * np.sqrt(noise)
    mean, spread = logs[is_typical].mean(), logs[is_typical].var()
    logs[is_typical] = mean + (1 - noise / max(spread, noise)) * (logs[is_typical] - mean)
    lengths[~is_used] = 0
    lengths[is_used] = np.exp(logs + noise) / np.sqrt(_PROBES)  # a logarithm's mean is that low
    return lengths


def repeated_columns(adjoint_times: Callable[[Array], Array], m: int, is_complex: bool) -> Indices:
    """Return the columns that are multiples of an earlier one.

    Their correlations with random vectors are in the same ratios. Two vectors sort the columns,
    and a third confirms the ties.
    """
    first, second, third = _probes(m, is_complex)
    shared = np.abs(adjoint_times(first))
    angles = np.arctan2(np.abs(adjoint_times(second)), shared)
    order = angles.argsort()
    is_tied = angles[order[1:]] - angles[order[:-1]] <= _SAME_ANGLE
    if not is_tied.any():
        return np.empty(0, np.intp)
    angles = np.arctan2(np.abs(adjoint_times(third)), shared)
    is_tied &= abs(np.diff(angles[order])) <= _SAME_ANGLE
    run_starts = np.flatnonzero(np.append(True, ~is_tied))
    return np.asarray(np.setdiff1d(order, np.minimum.reduceat(order, run_starts)), np.intp)


@functools.lru_cache(maxsize=4)
def _probes(m: int, is_complex: bool) -> Array:
    """Real ones would not tell a column from its conjugate, and a Fourier matrix has both."""
    real, imaginary = np.random.default_rng(_SEED).standard_normal((2, 3, m))
    return real + 1j * imaginary if is_complex else real
