"""An algorithm of your own against OMP and basis pursuit, on the same instances.

Run it as `python own_algorithm.py`, or as `sparsesweep run own_algorithm.toml --store own.zarr`.
"""

from pathlib import Path

import numpy as np

import sparsesweep as ss


def thresholding(Phi, y, k):
    """Fit y on the k columns that are most correlated with it."""
    support = np.argsort(-np.abs(y @ Phi) / np.linalg.norm(Phi, axis=0))[:k]
    x = np.zeros(Phi.shape[1])
    x[support] = np.linalg.lstsq(Phi[:, support], y)[0]
    return x


comparison = ss.compare_algorithms({"thresholding": thresholding})

if __name__ == "__main__":
    results = ss.run(Path(__file__).with_suffix(".toml"), "own.zarr")
    print(ss.success_probability(results, comparison).probability.to_pandas())
