import numpy as np
import pytest
import scipy.fft
import scipy.linalg

from sparsesweep.models.ensembles import draw_matrix
from sparsesweep.models.measurement_noise import draw_noise
from sparsesweep.models.sparse_signals import signed_permutation, sparse_signal


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("ensemble", "correlation"), [("gaussian", 0), ("rademacher", 0), ("correlated", 0.7)]
)
def test_column_covariance(rng, ensemble, correlation):
    Phi = draw_matrix(rng, ensemble, 40_000, 5, correlation=0.7)
    expected = scipy.linalg.toeplitz(correlation ** np.arange(5.0))
    np.testing.assert_allclose(Phi.T @ Phi / 40_000, expected, atol=0.03)


def test_unit_norm_columns(rng):
    np.testing.assert_allclose(np.linalg.norm(draw_matrix(rng, "unit-norm", 5, 9), axis=0), 1)


@pytest.mark.parametrize(
    ("ensemble", "full"),
    [
        ("partial-dct", scipy.fft.dct(np.eye(16), norm="ortho", axis=0)),
        ("partial-hadamard", scipy.linalg.hadamard(16)),
    ],
)
def test_partial_transforms_are_distinct_rows_of_the_full_one(rng, ensemble, full):
    for m in (7, 16):
        distance = np.abs(draw_matrix(rng, ensemble, m, 16)[:, None] - full).max(axis=2)
        assert distance.min(axis=1).max() < 1e-14
        assert len(set(distance.argmin(axis=1))) == m


@pytest.mark.parametrize(
    ("ensemble", "m", "n", "cause"),
    [
        ("partial-hadamard", 4, 12, "power of 2"),
        ("partial-dct", 9, 8, "m ≤ n"),
        ("x", 2, 2, "choose"),
    ],
)
def test_impossible_matrices(rng, ensemble, m, n, cause):
    with pytest.raises(ValueError, match=cause):
        draw_matrix(rng, ensemble, m, n)


def test_signals_are_nested(rng):
    draw = signed_permutation(rng, 30)
    small, large = sparse_signal(*draw, 5), sparse_signal(*draw, 20)
    assert (np.abs(small).sum(), np.abs(large).sum(), small @ large) == (5, 20, 5)


def test_noise_laws(rng):
    clean = rng.standard_normal(20_000)
    uniform, gaussian, impulsive, rounding = (
        draw_noise(rng, kind, 0.1, clean)
        for kind in ("uniform", "gaussian", "impulsive", "quantisation")
    )
    assert uniform.std() == pytest.approx(0.1 / np.sqrt(3), rel=0.02)
    assert gaussian.std() == pytest.approx(0.1, rel=0.02)
    assert sorted(np.abs(impulsive)) == [0] * 19_000 + [0.1] * 1000
    assert max(np.abs(uniform).max(), np.abs(rounding).max()) <= 0.1
    np.testing.assert_allclose(np.sin(np.pi * (clean + rounding) / 0.2), 0, atol=1e-12)
    assert not draw_noise(rng, "quantisation", 0, clean).any()
