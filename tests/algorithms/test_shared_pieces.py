"""The kernels that the algorithms and dictionary learning share."""

import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from sparsesweep.algorithms.gram_omp import omp_many
from sparsesweep.algorithms.selection import best, largest


@pytest.mark.parametrize("seed", range(20))
def test_selection_agrees_with_a_stable_sort(seed):
    rng = np.random.default_rng(seed)
    v = rng.standard_normal(rng.integers(1, 60)).round(seed % 3) * 10.0 ** rng.integers(-99, 99)
    order = np.argsort(-abs(v), kind="stable")
    assert best(v) == order[0]
    for k in range(len(v) + 2):
        assert list(largest(v, k)) == sorted(j for j in order[:k] if v[j])


def test_many_signals_agree_with_scikit_learn_and_short_codes_are_padded():
    rng = np.random.default_rng(0)
    D, X = rng.standard_normal((20, 50)), rng.standard_normal((20, 40))
    D /= np.linalg.norm(D, axis=0)
    atoms, values = omp_many(D, X, 7)
    codes = np.zeros((40, 50))
    np.put_along_axis(codes, atoms, values, axis=1)
    np.testing.assert_allclose(codes.T, orthogonal_mp(D, X, n_nonzero_coefs=7), atol=1e-12)

    D[:, 9], D[:, 10] = D[:, 4], 0
    atoms, values = omp_many(D, np.column_stack([3 * D[:, 4], np.zeros(20)]), 2)
    assert atoms.tolist() in ([[4, -1], [-1, -1]], [[9, -1], [-1, -1]])
    np.testing.assert_allclose(values, [[3, 0], [0, 0]])
