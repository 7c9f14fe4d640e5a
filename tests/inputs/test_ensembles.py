import numpy as np
import pytest
import scipy.fft
import scipy.linalg

from sparsesweep.models.ensembles import STRUCTURED_ENSEMBLES, draw_matrix, draw_operator
from sparsesweep.models.measurement_noise import draw_noise, draw_noise_at_snr
from sparsesweep.models.sparse_signals import draw_signals, signed_permutation, sparse_signal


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
        ("partial-fourier", scipy.linalg.dft(16, "sqrtn")),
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
        ("convolution", 9, 8, "m ≤ n"),
        ("dirac-dct", 4, 9, "n ≤ 2m"),
        ("sparse-binary", 7, 9, "degree ≤ m"),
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


@pytest.mark.parametrize("ensemble", STRUCTURED_ENSEMBLES)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (8, 8), (9, 15), (40, 64), (300, 512)])
def test_an_operator_is_the_dense_draw(rng, ensemble, m, n):
    n = 16 if (ensemble, n) == ("partial-hadamard", 15) else n
    Phi, dense = (
        draw(np.random.default_rng(1), ensemble, m, n, degree=min(m, 8))
        for draw in (draw_operator, draw_matrix)
    )
    adjoint = Phi.T if ensemble == "sparse-binary" else Phi.H
    assert Phi.dtype == dense.dtype
    for columns in [(), (1,), (3,)]:
        for parts in ([1], [1, 1j]):
            x, p = (rng.integers(-9, 9, (size, *columns, len(parts))) @ parts for size in (n, m))
            np.testing.assert_allclose(Phi @ x, dense @ x, atol=1e-10)
            np.testing.assert_allclose(adjoint @ p, dense.conj().T @ p, atol=1e-10)


def test_a_convolution_filters(rng):
    Phi, x = draw_operator(rng, "convolution", 20, 31, taps=4), rng.standard_normal(31)
    assert np.flatnonzero(Phi.kernel).tolist() == [0, 1, 2, 3]
    circular = np.convolve(np.tile(x, 2), Phi.kernel[:4])[31:]
    np.testing.assert_allclose(Phi @ x, circular[Phi.rows])


def test_dirac_and_dct(rng):
    both = np.hstack([np.eye(6), scipy.fft.idct(np.eye(6), axis=0, norm="ortho")])
    np.testing.assert_allclose(draw_matrix(rng, "dirac-dct", 6, 10), both[:, :10], atol=1e-15)


def test_sparse_binary_columns_are_uniform_subsets(rng):
    Phi = draw_matrix(rng, "sparse-binary", 5, 20_000, degree=3)
    columns, counts = np.unique(Phi, axis=1, return_counts=True)
    assert set(Phi.flat) == {0, 1}
    assert columns.sum(axis=0).tolist() == [3] * 10
    np.testing.assert_allclose(counts, 2000, rtol=0.08)


@pytest.mark.parametrize(
    ("values", "mean", "square", "fourth"),
    [
        ("signs", 0, 1, 1),
        ("gaussian", 0, 1, 3),
        ("complex-gaussian", 0, 0, 2),
        ("positive", 1, 1, 1),
        ("random-phase", 0, 0, 1),
    ],
)
def test_laws_of_values(rng, values, mean, square, fourth):
    x = draw_signals(rng, 90_000, values)(90_000)
    moments = [x.mean(), (x**2).mean(), (abs(x) ** 2).mean(), (abs(x) ** 4).mean() / fourth]
    assert moments == pytest.approx([mean, square, 1, 1], abs=0.03)


def test_groups_are_whole_and_keep_their_values(rng):
    signals = draw_signals(rng, 24, "complex-gaussian", group_size=3)
    small, large = signals(2), signals(5)
    assert sorted(np.count_nonzero(large.reshape(8, 3), axis=1)) == [0] * 3 + [3] * 5
    assert np.count_nonzero(small) == np.count_nonzero(small * (small == large)) == 6
    assert signals(0).dtype == complex
    with pytest.raises(ValueError, match="from 0 to 8"):
        signals(9)


def test_a_compressible_signal_is_the_sparse_one_with_a_tail():
    sparse, full = (draw_signals(np.random.default_rng(0), 5, decay=d)(2) for d in (None, 2))
    assert sorted(abs(full)) == pytest.approx([4 / 25, 4 / 16, 4 / 9, 1, 1])
    np.testing.assert_array_equal(np.trunc(full), sparse)


def test_complex_noise(rng):
    clean = draw_matrix(rng, "complex-gaussian", 1, 20_000)[0]
    kinds = {"uniform": 1 / 2, "gaussian": 1, "impulsive": 0.05, "quantisation": 2 / 3}
    for kind, power in kinds.items():
        w = draw_noise(rng, kind, 0.1, clean) / 0.1
        assert [w.real.var(), w.imag.var()] == pytest.approx([power / 2] * 2, rel=0.06)
        assert abs(w).max() <= {"gaussian": 5, "quantisation": 2**0.5}.get(kind, 1 + 1e-15)
    np.testing.assert_allclose(np.sin(np.pi * (clean + 0.1 * w).view(float) / 0.2), 0, atol=1e-12)


@pytest.mark.parametrize("kind", ["uniform", "gaussian", "impulsive", "quantisation"])
@pytest.mark.parametrize("ensemble", ["gaussian", "complex-gaussian"])
def test_noise_has_its_snr(rng, kind, ensemble):
    clean = 1e-6 * draw_matrix(rng, ensemble, 1, 20_000)[0]
    w = draw_noise_at_snr(rng, kind, 25, clean)
    snr = 10 * np.log10(np.vdot(clean, clean).real / np.vdot(w, w).real)
    assert snr == pytest.approx(25, abs=0.1 if kind == "quantisation" else 1e-9)
    assert not draw_noise_at_snr(rng, kind, np.inf, clean).any()
    assert not draw_noise_at_snr(rng, kind, 25, 0 * clean).any()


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
