import numpy as np
import pytest
import scipy.stats

from sparsesweep import dictionary as dl


@pytest.mark.parametrize(
    ("model", "moments"),
    [
        (dl.SignalModel(2, low=3), (9, 3, 3, 4.242640687, 1)),
        (dl.SignalModel(2, "two-level", 1, 3, 0.2), (2.6, 1.4, 1, 4.242640687, 0.8682431421)),
        (dl.SignalModel(2, "uniform", 1, 3), (13 / 3, 2, 1, 4.242640687, 0.9607689228)),
        (dl.SignalModel(2, "profile", profile=[1, 2]), (2.5, 1.5, 1, 2.236067977, 0.9486832981)),
    ],
)
def test_moments_are_exact_and_describe_the_draws(model, moments):
    square, magnitude, least, bound, _ = moments
    assert moments == pytest.approx(
        (
            model.mean_square,
            model.mean_magnitude,
            model.least_magnitude,
            model.coefficient_bound,
            model.flatness,
        )
    )
    X, A = model.draw(np.eye(5), 50_000)
    np.testing.assert_array_equal(X, A.toarray())
    assert (np.count_nonzero(X, axis=0) == 2).all()
    assert np.abs(A.data).mean() == pytest.approx(magnitude, rel=0.01)
    np.testing.assert_allclose(X @ X.T / 50_000, 0.4 * square * np.eye(5), atol=0.012 * square)
    assert np.abs(A.data).min() >= least
    assert np.linalg.norm(X, axis=0).max() <= bound + 1e-9


@pytest.mark.parametrize("law", ["gaussian", "spike-and-slab"])
def test_normal_coefficients(law):
    model = dl.SignalModel(3, law)
    X, A = model.draw(np.eye(12), 20_000)
    assert scipy.stats.kstest(A.data, "norm").pvalue > 0.01
    assert np.abs(A.data).mean() == pytest.approx(model.mean_magnitude, rel=0.01)
    np.testing.assert_allclose((X != 0).mean(axis=1), 0.25, atol=0.012)
    binomial_variance = 0 if law == "gaussian" else 12 * 0.25 * 0.75
    assert np.count_nonzero(X, axis=0).var() == pytest.approx(binomial_variance, rel=0.03)


def test_compressible_coefficients_decay_in_any_order():
    X, _ = dl.SignalModel(2, "compressible", decay=2).draw(np.eye(4), 20_000)
    np.testing.assert_allclose(np.unique(np.sort(np.abs(X.T)), axis=0), [[1 / 4, 4 / 9, 1, 1]])
    np.testing.assert_allclose(X @ X.T / 20_000, np.mean(X**2) * np.eye(4), atol=0.012)


@pytest.mark.parametrize("noise", ["gaussian", "sphere", "ball"])
@pytest.mark.parametrize(
    "law",
    [
        {"law": "uniform", "high": 3},
        {"law": "gaussian"},
        {"law": "spike-and-slab"},
        {"law": "compressible", "decay": 1},
    ],
)
def test_the_snr_is_met_and_samples_are_nested(law, noise):
    D0 = dl.reference_dictionary("spherical", 5, 9) * np.arange(1, 10)
    model = dl.SignalModel(2, **law, noise=noise, snr=13)
    X, A = model.draw(D0, 20_000)
    assert 10 * np.log10(((D0 @ A) ** 2).sum() / ((X - D0 @ A) ** 2).sum()) == pytest.approx(
        13, abs=0.15
    )
    np.testing.assert_array_equal(model.draw(D0, 7)[0], X[:, :7])
    assert dl.SignalModel(2, **law, noise=noise, snr=np.inf).for_dictionary(D0).noise_bound == 0


def test_supports_are_uniform():
    X, _ = dl.SignalModel(3).draw(np.eye(6), 20_000)
    _, counts = np.unique(X != 0, axis=1, return_counts=True)
    assert len(counts) == 20
    assert scipy.stats.chisquare(counts).pvalue > 0.01


@pytest.mark.parametrize("noise", ["gaussian", "sphere", "ball"])
def test_noise_has_its_bound_and_variance_and_samples_are_nested(noise):
    model = dl.SignalModel(1, noise=noise, noise_level=0.3)
    X, A = model.draw(np.eye(4), 40_000)
    assert (X - A).var() == pytest.approx(model.noise_variance(4), rel=0.01)
    assert np.linalg.norm(X - A, axis=0).max() <= model.noise_bound + 1e-12
    np.testing.assert_array_equal(model.draw(np.eye(4), 7)[0], X[:, :7])


@pytest.mark.parametrize(("kind", "rank"), [("isotropic", 6), ("direction", 1)])
def test_outliers_by_number_and_by_energy(kind, rank):
    X = np.full((6, 100), 2.0)
    for options, number, energy in [
        ({"number": 10}, 10, 0.1),
        ({"energy_ratio": 0.255}, 26, 0.255),
        ({"number": 8, "energy_ratio": 3}, 8, 3),
    ]:
        outliers = dl.draw_outliers(X, kind, **options)
        assert outliers.shape == (6, number)
        assert np.linalg.matrix_rank(outliers) == rank
        assert (outliers**2).sum() / (X**2).sum() == pytest.approx(energy)
    assert dl.draw_outliers(X, kind, energy_ratio=0).shape == (6, 0)


def test_reference_dictionaries():
    Q = dl.reference_dictionary("orthonormal", 7)
    np.testing.assert_allclose(Q.T @ Q, np.eye(7), atol=1e-14)
    D = dl.reference_dictionary("dirac-dct", 7)
    np.testing.assert_allclose(D @ D.T, 2 * np.eye(7), atol=1e-14)
    np.testing.assert_allclose(
        D[:, 8], np.sqrt(2 / 7) * np.cos(np.pi * (np.arange(7) + 0.5) / 7), atol=1e-14
    )
    np.testing.assert_allclose(
        np.linalg.norm(dl.reference_dictionary("spherical", 3, 9), axis=0), 1
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dl.reference_dictionary("dirac-hadamard", 12), "power of two"),
        (lambda: dl.reference_dictionary("orthonormal", 4, 5), "at most 4 atoms"),
        (lambda: dl.SignalModel(2, "uniform"), "needs high"),
        (lambda: dl.SignalModel(2, high=2), "has no high"),
        (lambda: dl.SignalModel(2, "uniform", 2, 1), "below low"),
        (lambda: dl.SignalModel(2, "profile", profile=[1]), "profile must have 2"),
        (lambda: dl.SignalModel(2, "gaussian", low=2), "has no low"),
        (lambda: dl.SignalModel(2, "compressible"), "needs decay"),
        (lambda: dl.SignalModel(2, snr=10, noise_level=1), "not both"),
        (lambda: dl.SignalModel(2, snr=np.nan), "snr must be"),
        (lambda: dl.SignalModel(2, snr=10).noise_bound, "for_dictionary"),
        (lambda: dl.SignalModel(3).draw(np.eye(2), 1), "k must be"),
        (lambda: dl.SignalModel(1).draw(np.eye(2), 10**12), "n must be"),
        (lambda: dl.draw_outliers(np.eye(2)), "number"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_atoms_of_any_length_are_normalised(scale):
    D = dl.normalise([[3 * scale, 0], [-4 * scale, 2]])
    np.testing.assert_allclose(D, [[0.6, 0], [-0.8, 1]])
