"""Orthogonal matching pursuit against ℓ1 minimisation, on the same instances.

Run it as `python omp_vs_l1.py`, or as `sparsesweep run omp_vs_l1.toml --store omp_vs_l1.zarr`.
"""

from pathlib import Path
from typing import Literal

import numpy as np

import sparsesweep as ss


def omp(Phi, y, k):
    """Add the column most correlated with the residual, k times, refitting at each step."""
    x, support = np.zeros(Phi.shape[1]), []
    for _ in range(k):
        support.append(np.argmax(np.abs(Phi.T @ (y - Phi @ x))))
        x[support] = np.linalg.lstsq(Phi[:, support], y)[0]
    return x


@ss.experiment(
    shared=["algorithm"],  # both algorithms see the same Φ and x⁰
    warm_up=lambda: ss.recover([[1, 0, 1], [0, 1, 1]], [1, 1]),  # compiles once, before the sweep
)
def omp_vs_l1(rng: np.random.Generator, n: int, m: int, k: int, algorithm: Literal["omp", "l1"]):
    """Is a signal with k entries of ±1 recovered from m Gaussian measurements?"""
    Phi = rng.standard_normal((m, n))
    Phi /= np.linalg.norm(Phi, axis=0)
    x0 = np.zeros(n)
    x0[rng.choice(n, k, replace=False)] = rng.choice([-1, 1], k)
    x = omp(Phi, Phi @ x0, k) if algorithm == "omp" else ss.recover(Phi, Phi @ x0).x
    error = np.linalg.norm(x - x0) / np.linalg.norm(x0)
    return {"success": error < 1e-6, "error": error}


if __name__ == "__main__":
    results = ss.run(Path(__file__).with_suffix(".toml"), "omp_vs_l1.zarr")
    print(ss.success_probability(results).probability.to_pandas())
