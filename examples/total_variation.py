"""Recover a piecewise constant signal by minimising its total variation Σ|x_j − x_{j−1}|.

With x = cumsum(z) that is ℓ1 on the jumps z, and the first value z_0 costs nothing.
Run it as `python total_variation.py`.
"""

import numpy as np

import sparsesweep as ss


def least_variation(Phi, y):
    """The x with Φx = y whose total variation is least."""
    steps = np.cumsum(Phi[:, ::-1], axis=1)[:, ::-1]  # column j measures a unit step at j
    weights = np.arange(Phi.shape[1]) > 0
    return np.cumsum(ss.recover(steps, y, regulariser=ss.L1(weights)).x)


@ss.experiment(warm_up=lambda: ss.recovery.warm_up())
def total_variation(rng: np.random.Generator, n: int, m: int, jumps: int):
    """Is a signal with so many jumps recovered from m Gaussian measurements?"""
    Phi, z0 = rng.standard_normal((m, n)), np.zeros(n)
    z0[[0, *rng.choice(range(1, n), jumps, replace=False)]] = rng.standard_normal(jumps + 1)
    x0 = np.cumsum(z0)
    error = np.linalg.norm(least_variation(Phi, Phi @ x0) - x0) / np.linalg.norm(x0)
    return {"success": error < 1e-6, "error": error}


WORKFLOW = {
    "experiment": total_variation,
    "trials": 50,
    "parameters": {"n": 200, "m": [40, 80], "jumps": {"start": 2, "stop": 38, "step": 4}},
}

if __name__ == "__main__":
    results = ss.run(WORKFLOW, "total_variation.zarr")
    print(ss.success_probability(results).probability.to_pandas())
