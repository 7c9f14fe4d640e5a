"""Recover a sparse signal when a few of its measurements are wrong by any amount.

min ‖x‖₁ + λ‖e‖₁ subject to Φx + e = y is weighted ℓ1 on the matrix [Φ, Id].
Run it as `python sparse_corruption.py`.
"""

import numpy as np

import sparsesweep as ss


def separate(Phi, y, lam):
    """Split y into Φx and the gross errors e, and return x and e."""
    m, n = Phi.shape
    weights = np.repeat([1, lam], [n, m])
    both = ss.recover(np.hstack([Phi, np.eye(m)]), y, regulariser=ss.L1(weights)).x
    return both[:n], both[n:]


@ss.experiment(
    shared=["lam"],  # every λ sees the same instance
    warm_up=lambda: ss.recovery.warm_up(),
)
def sparse_corruption(rng: np.random.Generator, n: int, m: int, k: int, corrupted: int, lam: float):
    """Are x⁰ and the corrupted measurements found exactly?"""
    Phi = ss.models.draw_matrix(rng, "unit-norm", m, n)
    x0 = ss.models.draw_signals(rng, n)(k)
    e0 = 100 * ss.models.draw_signals(rng, m, "gaussian")(corrupted)
    x, e = separate(Phi, Phi @ x0 + e0, lam)
    error = np.linalg.norm(x - x0) / np.linalg.norm(x0)
    return {"success": error < 1e-6, "error": error, "flagged": np.count_nonzero(e)}


WORKFLOW = {
    "experiment": sparse_corruption,
    "trials": 50,
    "parameters": {
        "n": 200,
        "m": 100,
        "k": 10,
        "corrupted": {"start": 0, "stop": 40, "step": 5},
        "lam": [0.25, 0.5, 1, 2, 4],
    },
}

if __name__ == "__main__":
    results = ss.run(WORKFLOW, "sparse_corruption.zarr")
    print(ss.success_probability(results).probability.to_pandas())
