"""A workflow file with a sparse complex matrix and complex outputs, killed and resumed."""

from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import sparsesweep as ss

TRIAL = """
import time
import scipy.sparse

def entry(draws, A: scipy.sparse.csr_array, k: int):
    time.sleep(0.03)
    print("computed ", flush=True)
    z = A[k, k] * (draws.trial + 1) if draws.trial % 2 else 0.5
    return {"z": z, "pair": [z, 1]}
"""
WORKFLOW = """
experiment = "entry.py:entry"
trials = 20
block = { k = 1, trial = 4 }
parameters = { A = "a.mtx", k = [0, 1, 2] }
"""


@pytest.mark.slow
@pytest.mark.parametrize("store", ["store", "s3://sweeps/complex"])
def test_both_parts_survive_a_kill(lab, request, store):
    if store.startswith("s3:"):
        request.getfixturevalue("s3")
    diagonal = np.array([1 + 2j, -3j, 4])
    scipy.io.mmwrite("a.mtx", scipy.sparse.coo_array((diagonal, [range(3)] * 2), (10**6, 10**6)))
    Path("entry.py").write_text(TRIAL)
    Path("entry.toml").write_text(WORKFLOW)
    expected = np.where(np.arange(20) % 2, np.outer(diagonal, np.arange(1, 21)), 0.5)
    command = f"run entry.toml --store {store} --workers 1"

    client = lab.command(command)
    client.wait_to_compute(35)
    client.kill_9()
    before = ss.open_results(store)
    done = before.status.values == 1
    assert 0 < done.sum() < done.size
    np.testing.assert_array_equal(before.z.values[done], expected[done])

    assert "mean z.imag" in lab.command(command).finish()
    after = ss.open_results(store)
    np.testing.assert_array_equal(after.z, expected)
    np.testing.assert_array_equal(after.pair[..., 0], expected)
    np.testing.assert_array_equal(after.seconds.values[done], before.seconds.values[done])
    replayed = lab.command(f"replay {store} k=1 trial=1 --experiment entry.py:entry").finish()
    assert replayed.count("0-6j") == 2
