"""Matrices for the lasso that are not i.i.d."""

import numpy as np
import scipy.signal


def grid(m, n):
    return np.linspace(0, 1, m)[:, None] - np.linspace(0, 1, n)


def copies(G, rng):
    return G[:, rng.integers(0, 1 + G.shape[1] // 3, G.shape[1])]


FAMILIES = {
    "gaussian": lambda G, rng: G,
    "correlated": lambda G, rng: scipy.signal.lfilter([1], [1, -0.95], G),
    "uncentred": lambda G, rng: G + 100,
    "columns in mixed units": lambda G, rng: G * 10 ** rng.uniform(-6, 6, G.shape[1]),
    "rows in mixed units": lambda G, rng: G * 10 ** rng.uniform(-3, 3, (len(G), 1)),
    "duplicate and zero columns": lambda G, rng: copies(G, rng) * np.resize([1, -1, 0], len(G.T)),
    "nearly duplicate columns": lambda G, rng: copies(G, rng) + 1e-7 * G,
    "low rank": lambda G, rng: G[:, :4] @ rng.standard_normal((len(G.T[:4]), len(G.T))),
    "signs": lambda G, rng: np.sign(G),
    "steps": lambda G, rng: 1.0 * (grid(*G.shape) >= 0),
    "blur": lambda G, rng: np.exp(-((grid(*G.shape) / 0.03) ** 2)),
    "polynomials": lambda G, rng: np.vander(np.linspace(0, 1, len(G)), len(G.T)),
}


def problem(m, n, family="gaussian", noise=0.1):
    rng = np.random.default_rng([m, n])
    Phi = FAMILIES[family](rng.standard_normal((m, n)), rng)
    y = Phi @ (rng.integers(-2, 3, n) * (rng.random(n) < 0.1)) + noise * rng.standard_normal(m)
    return Phi, y, np.abs(y @ Phi).max()
