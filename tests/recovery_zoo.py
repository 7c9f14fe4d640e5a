"""Seeded families of matrices as researchers bring them. None has independent, like entries."""

import itertools
import math

import numpy as np
import scipy.fft
import scipy.linalg

FAMILIES = {}
ALPHAS = [1, 1.01, 1.1, 1.5, 2, 3, 10, 100, math.inf]
WELL_CONDITIONED = 1e8


def family(draw):
    """Register a function of (rng, m, n), where m < n is a suggestion."""
    FAMILIES[draw.__name__.replace("_", "-")] = draw
    return draw


def blur(n, sigma):
    return scipy.linalg.toeplitz(np.exp(-(np.arange(n) ** 2) / (2 * sigma**2)))


def ricker(n, width):
    t = np.arange(n) / width
    return scipy.linalg.toeplitz((1 - t**2) * np.exp(-(t**2) / 2))


def monomials(points, degree):
    factors = [np.ones(len(points)), *points.T]
    terms = itertools.combinations_with_replacement(factors, degree)
    return np.column_stack([np.prod(term, axis=0) for term in terms])


def some_rows(rng, A, m):
    return A[np.sort(rng.choice(len(A), m, replace=False))]


def dct(n):
    return scipy.fft.dct(np.eye(n), norm="ortho", axis=0)


@family
def gaussian_blur(rng, m, n):
    return blur(n, rng.uniform(0.5, 2))


@family
def sampled_blur(rng, m, n):
    return blur(n, rng.uniform(1, 3))[::2]


@family
def ricker_wavelet(rng, m, n):
    return ricker(n, rng.uniform(0.7, 2))


@family
def moving_average(rng, m, n):
    return 1.0 * (np.abs(np.arange(n)[:, None] - np.arange(n)) <= rng.integers(1, 4))


@family
def decays(rng, m, n):
    return np.exp(-np.geomspace(1, 2**m if m < 20 else 1e6, m)[:, None] / np.geomspace(1, 1e6, n))


@family
def spectral_lines(rng, m, n):
    offsets = np.linspace(0, 1, m)[:, None] - np.sort(rng.random(n))
    return 1 / (1 + (offsets * m / rng.uniform(0.5, 2, n)) ** 2)


@family
def polynomial_library(rng, m, n):
    variables = 3 if n < 100 else 6
    degree = next(d for d in itertools.count(1) if math.comb(variables + d, d) >= n)
    points = rng.uniform(-1, 1, (2 * m, variables)) * rng.uniform(1, 45, variables)
    return monomials(points, degree)[:, :n]


@family
def legendre(rng, m, n):
    return np.polynomial.legendre.legvander(rng.uniform(-1, 1, m), n - 1)


@family
def scaled_rows(rng, m, n):
    return rng.standard_normal((m, n)) * 10 ** rng.uniform(-6, 6, (m, 1))


@family
def scaled_columns(rng, m, n):
    return rng.standard_normal((m, n)) * 10 ** rng.uniform(-6, 6, n)


@family
def mixed_units(rng, m, n):
    factors = rng.standard_normal((2 * n, 3)) @ rng.standard_normal((3, n))
    return np.exp(0.2 * factors + 0.1 * rng.standard_normal((2 * n, n))) * 10 ** rng.uniform(
        -3, 3, n
    )


@family
def haar_in_frequency(rng, m, n):
    haar = np.ones((1, 1))
    while len(haar) < n:
        haar = np.vstack((np.kron(haar, [1, 1]), np.kron(np.eye(len(haar)), [1, -1])))
    haar = haar[:n] / np.linalg.norm(haar[:n], axis=1, keepdims=True)
    return dct(haar.shape[1])[np.union1d(np.arange(m // 2), rng.choice(n, m // 2))] @ haar.T


@family
def spikes_and_cosines(rng, m, n):
    return np.hstack((np.eye(n // 2), dct(n // 2)))


@family
def oversampled_cosines(rng, m, n):
    return np.cos(np.pi * rng.random((m, 1)) * np.arange(n) / rng.uniform(1, 3))


@family
def partial_hadamard(rng, m, n):
    return some_rows(rng, scipy.linalg.hadamard(2 ** math.ceil(math.log2(n))), m)[:, :n] * 1.0


@family
def expander(rng, m, n):
    return 1.0 * (rng.random((m, n)).argsort(axis=0) < min(8, m // 2))


@family
def steps(rng, m, n):
    return rng.standard_normal((m, n)) @ np.tri(n)


@family
def graph_incidence(rng, m, n):
    ends = rng.random((m, n)).argsort(axis=0)
    return 1.0 * (ends == 0) - (ends == 1)


@family
def nearly_low_rank(rng, m, n):
    low = rng.standard_normal((m, 3)) @ rng.standard_normal((3, n))
    return low + 10 ** rng.uniform(-6, -1) * rng.standard_normal((m, n))


@family
def dummy_variables(rng, m, n):
    return np.hstack([np.eye(4)[rng.integers(4, size=m)] for _ in range(n // 4)])


def instance(name, n, seed):
    """Return Φ, a sparse x⁰, and noise of about a hundredth of Φx⁰."""
    rng = np.random.default_rng([seed, n, *name.encode()])
    Phi = FAMILIES[name](rng, int(n * rng.uniform(0.4, 0.8)), n)
    m, n = Phi.shape
    k, x0 = rng.integers(1, max(3, min(m, n) // 8) + 1), np.zeros(n)
    x0[rng.choice(n, k, replace=False)] = rng.choice([-1, 1], k) * rng.uniform(1, 2, k)
    return Phi, x0, 0.01 * np.linalg.norm(Phi @ x0) / math.sqrt(m) * rng.standard_normal(m)


def condition_after_scaling(Phi):
    """Exact dependencies, as among dummy variables, do not count."""
    for axis in (0, 1) * 10:
        lengths = np.linalg.norm(Phi, axis=axis, keepdims=True)
        Phi = Phi / np.where(lengths > 0, lengths, 1)
    values = scipy.linalg.svdvals(Phi)
    return values[0] / values[values > 1e-14 * values[0]][-1]
