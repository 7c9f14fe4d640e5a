"""The draws of released experiments never change: stores made with them must go on growing."""

import numpy as np
import pytest

import sparsesweep as ss

FILE = np.arange(1.0, 49).reshape(6, 8) ** 2 % 11
ENSEMBLES = ["gaussian", "rademacher", "unit-norm", "correlated", "partial-dct", "partial-hadamard"]
LEARNING = {"m": 4, "k": 2, "samples": 12, "lam": 0.1, "noise_level": 0.05}

# The experiment, its fixed parameters, and the arrays of its instance that are random.
SWEEPS = {
    "support-stability": ({"m": 6, "n": 8, "k": 2, "alpha": 2}, ["Phi", "x0"]),
    "phase-transition": ({"n": 8, "delta": 0.5, "rho": 0.5}, ["Phi", "x0"]),
    "noisy-recovery": (
        {"m": 6, "n": 8, "k": 2, "alpha": 2, "noise_level": 0.1, "tau_ratio": 1, "impulses": 0.3},
        ["Phi", "x0", "w"],
    ),
    "dictionary-recovery": (LEARNING | {"start": "random", "outliers": 3}, ["D0", "X", "init"]),
    "dictionary-landscape": (LEARNING | {"r": 0.2, "steps": 0}, ["D0", "X", "lowest"]),
}
# For each value of one swept parameter, `signature` of the instance of seed 7, trial 1.
PINNED = [
    (
        "support-stability",
        "matrix",
        ENSEMBLES,
        [-9.6879030076, 0.9456022112, -1.7220977344, 2.9791275693, 1.072433809, 7.9844735278],
    ),
    ("phase-transition", "matrix", ["gaussian", FILE], [-6.6750648199, 13.1217074162]),
    (
        "noisy-recovery",
        "noise",
        ["uniform", "gaussian", "impulsive", "quantisation"],
        [-9.761207485, -9.5200141455, -9.693157623, -9.702718193],
    ),
    (
        "dictionary-recovery",
        "dictionary",
        ["orthonormal", "dirac-hadamard", "dirac-dct", "spherical"],
        [-2.3251281068, 2.7103017902, 2.3722936139, -2.4525909631],
    ),
    (
        "dictionary-recovery",
        "law",
        ["constant", "two-level", "uniform", "profile"],
        [0.4213511714, -2.0736524477, 2.7103017902, 3.9231443843],
    ),
    (
        "dictionary-recovery",
        "outlier_kind",
        ["isotropic", "direction"],
        [2.7103017902, 3.2440914331],
    ),
    ("dictionary-recovery", "start", ["perturbed", "random"], [4.5012178284, 2.7103017902]),
    (
        "dictionary-landscape",
        "noise",
        ["gaussian", "sphere", "ball"],
        [2.5319805767, 2.3429303611, 2.30125713],
    ),
]


def signature(arrays):
    """A sum that any change of a value or of its place alters, but rounding hardly does."""
    entries = np.concatenate([np.ravel(array) for array in arrays])
    return entries @ np.cos(np.arange(len(entries)))


@pytest.mark.parametrize(("experiment", "name", "values", "expected"), PINNED)
def test_draws(client, tmp_path, experiment, name, values, expected):
    fixed, drawn = SWEEPS[experiment]
    workflow = {"experiment": experiment, "trials": 2, "seed": 7, "block": {name: 8, "trial": 2}}
    workflow["parameters"] = fixed | {name: values}
    results = ss.run(workflow, tmp_path, client, progress=False)
    cells = (ss.replay(tmp_path, trial=1, **{name: value}) for value in results[name].values)
    found = [signature(cell[array] for array in drawn) for cell in cells]
    assert found == pytest.approx(expected, abs=1e-9)
