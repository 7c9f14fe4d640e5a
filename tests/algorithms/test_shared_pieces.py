"""The kernels that the algorithms share."""

import numpy as np
import pytest

from sparsesweep.algorithms.selection import best, largest


@pytest.mark.parametrize("seed", range(20))
def test_selection_agrees_with_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    v = rng.standard_normal(rng.integers(1, 60)).round(seed % 3) * 10.0 ** rng.integers(-99, 99)
    order = np.argsort(-abs(v), kind="stable")
    assert best(v) == order[0]
    for k in range(len(v) + 2):
        assert list(largest(v, k)) == sorted(j for j in order[:k] if v[j])
