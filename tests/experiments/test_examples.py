import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import sparsesweep as ss

EXAMPLES = Path(__file__).parents[2] / "examples"
PHI, Y = np.split(np.random.default_rng(0).standard_normal((8, 21)), [20], axis=1)


def test_least_variation_agrees_with_cvxpy():
    x = cp.Variable(20)
    cp.Problem(cp.Minimize(cp.tv(x)), [PHI @ x == Y[:, 0]]).solve("CLARABEL")
    found = runpy.run_path(EXAMPLES / "total_variation.py")["least_variation"](PHI, Y[:, 0])
    np.testing.assert_allclose(found, x.value, atol=1e-6)


def test_separation_agrees_with_cvxpy():
    x = cp.Variable(20)
    cp.Problem(cp.Minimize(cp.norm1(x) + 0.3 * cp.norm1(PHI @ x - Y[:, 0]))).solve("CLARABEL")
    found, e = runpy.run_path(EXAMPLES / "sparse_corruption.py")["separate"](PHI, Y[:, 0], 0.3)
    assert found.any()
    assert e.any()
    np.testing.assert_allclose(found, x.value, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("total_variation", {"n": 60, "m": 30, "jumps": [2, 28]}),
        ("sparse_corruption", {"n": 60, "m": 40, "k": 2, "lam": 1, "corrupted": [2, 35]}),
    ],
)
def test_examples_sweep_from_success_to_failure(client, tmp_path, name, parameters):
    workflow = {"experiment": f"{EXAMPLES / name}.py:{name}", "trials": 2, "parameters": parameters}
    results = ss.run(workflow, tmp_path, client, progress=False)
    assert results.success.values.tolist() == [[1, 1], [0, 0]]
