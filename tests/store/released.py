"""The experiment of format-1-own.zarr, which release 0.1.0 wrote."""

import numpy as np

OFFSETS = np.arange(3)


def shifted(rng, k: int):
    return {"x": rng.random() + OFFSETS[k]}
