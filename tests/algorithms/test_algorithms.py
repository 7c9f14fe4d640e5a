"""Each algorithm against its definition, on awkward input, and at its known transition."""

import numpy as np
import pytest
import scipy.fft
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.linear_model import orthogonal_mp

import sparsesweep as ss
from sparsesweep.algorithms import columns
from sparsesweep.algorithms.probes import operator_lengths
from sparsesweep.core.operators import linear_map

NAMES = ["omp", "niht", "htp", "cosamp", "subspace_pursuit", "amp"]
GREEDY = NAMES[:-1]
pytestmark = pytest.mark.filterwarnings("error")


def solve(name, Phi, y, k, **options):
    return getattr(ss.algorithms, name)(Phi, y, *([] if name == "amp" else [k]), **options)


def instance(seed=0, m=80, n=160, k=6, values="gaussian", is_complex=False):
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)

    Phi = normal(m, n)
    x0 = np.zeros(n, Phi.dtype)
    x0[rng.choice(n, k, replace=False)] = normal(k) if values == "gaussian" else np.sign(normal(k))
    return Phi / np.linalg.norm(Phi, axis=0), x0


def error(x, x0):
    return np.linalg.norm(x - x0) / np.linalg.norm(x0)


@pytest.fixture
def never_dense(monkeypatch):
    """Treat small sparse matrices and operators as large ones are."""
    monkeypatch.setattr(columns, "_SMALL_SPARSE", 0)
    monkeypatch.setattr(columns, "_SMALL_OPERATOR", 0)


def by_definition(name, Phi, y, k, steps):
    def top(v, count):
        return np.argsort(-abs(v))[:count]

    def H(v):
        return v * np.isin(np.arange(len(v)), top(v, k))

    def fit(*supports):
        S, x = np.unique(np.concatenate(supports)), np.zeros(Phi.shape[1], y.dtype)
        x[S] = np.linalg.lstsq(Phi[:, S], y)[0]
        return x

    x = np.zeros(Phi.shape[1], y.dtype)
    for _ in range(k if name == "omp" else steps):
        u, S = Phi.conj().T @ (y - Phi @ x), x.nonzero()[0]
        if name == "niht":
            S = S if len(S) else top(u, k)
            x = H(x + u * (np.linalg.norm(u[S]) / np.linalg.norm(Phi[:, S] @ u[S])) ** 2)
        x = {
            "omp": fit(S, top(u, 1)),
            "niht": x,
            "htp": fit(top(x + u, k)),
            "cosamp": H(fit(S, top(u, 2 * k))),
            "subspace_pursuit": fit(top(fit(S, top(u, k)), k)),
        }[name]
    return x


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("k", [12, 30])  # for 30, CoSaMP fits more columns than there are rows
@pytest.mark.parametrize("name", GREEDY)
def test_steps_follow_the_definition(name, k, is_complex):
    Phi, x0 = instance(k=30, is_complex=is_complex)
    options = {} if name == "omp" else {"max_iterations": 2}
    found = solve(name, Phi, Phi @ x0, k, **options)
    np.testing.assert_allclose(found.x, by_definition(name, Phi, Phi @ x0, k, 2), atol=1e-11)
    assert (found.iterations, found.stop_reason) == (
        (k, found.stop_reason) if name == "omp" else (2, "iteration limit")
    )


@pytest.mark.parametrize("seed", range(5))
def test_omp_agrees_with_scikit_learn_in_noise(seed, never_dense):
    Phi, _ = instance(seed, m=60, n=400)
    y = np.random.default_rng(seed).standard_normal(60)
    for form in (Phi, np.asfortranarray(Phi), scipy.sparse.csr_array(Phi)):
        found = ss.algorithms.omp(form, y, 40)
        assert (found.iterations, found.stop_reason) == (40, "k columns")
        np.testing.assert_allclose(found.x, orthogonal_mp(Phi, y, n_nonzero_coefs=40), atol=1e-10)


@pytest.mark.parametrize(("m", "n"), [(200, 2000), (130, 9000)])
def test_omp_on_matrices_that_are_multiplied_in_tiles(m, n):
    Phi, y = instance(m=m, n=n)[0], np.random.default_rng(1).standard_normal(m)
    expected = orthogonal_mp(Phi, y, n_nonzero_coefs=30)
    for form in (Phi, np.asfortranarray(Phi)):
        np.testing.assert_allclose(ss.algorithms.omp(form, y, 30).x, expected, atol=1e-10)


@pytest.mark.parametrize("m", [159, 160, 161, 320])
def test_amp_recovers_with_about_as_many_rows_as_columns(m):
    Phi, x0 = instance(m=m)
    found = ss.algorithms.amp(Phi, Phi @ x0)
    assert (found.stop_reason, error(found.x, x0) < 1e-8) == ("fitted", True)


def test_a_fixed_point_of_amp_solves_a_lasso():
    Phi, x0 = instance(m=200, n=400, k=20)
    y = Phi @ x0 + 0.05 * np.random.default_rng(1).standard_normal(200)
    found = ss.algorithms.amp(Phi, y)
    slopes = Phi.T @ (y - Phi @ found.x)
    assert found.stop_reason == "settled"
    np.testing.assert_allclose(
        slopes[found.x != 0] / abs(slopes).max(), np.sign(found.x[found.x != 0]), atol=1e-6
    )


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_matrix, aslinearoperator])
@pytest.mark.parametrize("name", NAMES)
def test_unnormalised_zero_and_repeated_columns(name, form, is_complex, never_dense):
    Phi, x0 = instance(is_complex=is_complex)
    lengths, support = 10 ** np.random.default_rng(1).uniform(-4, 4, 160), x0.nonzero()[0]
    wide = np.column_stack([Phi * lengths, -3 * Phi[:, support], Phi, np.zeros((80, 2))])
    found = solve(name, form(wide), Phi @ x0, 6)
    assert found.stop_reason == "fitted"
    assert error(wide @ found.x, Phi @ x0) < 1e-9
    assert (abs(found.x) * np.linalg.norm(wide, axis=0) > 1e-7).sum() == 6


@pytest.mark.parametrize(("of_phi", "of_y"), [(1e-6, 1e6), (1e-200, 1e-250), (1e250, 1e200)])
@pytest.mark.parametrize("name", NAMES)
def test_any_scale_and_the_input_is_unchanged(name, of_phi, of_y, never_dense):
    Phi, x0 = instance()
    scaled, y = Phi * of_phi, Phi @ x0 * of_y
    for form in (scaled, scipy.sparse.csc_array(scaled)):
        assert error(solve(name, form, y, 6).x * (of_phi / of_y), x0) < 1e-8
    assert (scaled == Phi * of_phi).all()
    assert (y == Phi @ x0 * of_y).all()


@pytest.mark.parametrize("name", NAMES)
def test_integer_strided_and_real_matrices_with_complex_data(name, never_dense):
    Phi, x0 = np.sign(instance()[0]).astype(np.int8), instance(is_complex=True)[1]
    strided = np.repeat(Phi * 1.0, 2, axis=1)[:, ::2]
    for form in (Phi, strided, aslinearoperator(Phi * 1.0)):
        assert error(solve(name, form, (Phi @ x0)[:, None], 6).x, x0) < 1e-8
        assert error(solve(name, form, Phi @ x0.real * 1j, 6).x, x0.real * 1j) < 1e-8


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csc_array, aslinearoperator])
@pytest.mark.parametrize("name", NAMES)
def test_degenerate_problems(name, form, never_dense):
    Phi, _ = instance(m=8, n=20)
    y = np.arange(8.0)
    found = solve(name, form(Phi), 0 * y, 3)
    assert (found.x.tolist(), found.iterations, found.stop_reason) == ([0] * 20, 0, "fitted")
    found = solve(name, form(0 * Phi), y, 3)
    assert (found.x.any(), found.stop_reason) == (False, "settled")
    if name != "amp":
        assert not solve(name, form(Phi), y, 0).x.any()
        for k in (12, 50):
            x = solve(name, form(Phi), y, k).x
            assert np.count_nonzero(x) <= k
            is_pruned = (name, k) == ("cosamp", 12)  # and CoSaMP does not fit again
            assert error(Phi @ x, y) < (1 if is_pruned else 1e-8)
        assert error(solve(name, form(np.eye(8)), y, 7).x, y) < 1e-8
        assert error(solve(name, form(Phi.T), Phi.T @ y, 8).x, y) < 1e-8


@pytest.mark.parametrize("ensemble", ["partial-fourier", "partial-dct", "convolution", "dirac-dct"])
@pytest.mark.parametrize("name", GREEDY)
def test_structured_matrices(name, ensemble, never_dense):
    operator = ss.models.draw_operator(np.random.default_rng(0), ensemble, 80, 160)
    x0 = instance(k=4)[1]
    for form in (operator, operator.toarray()):
        assert error(solve(name, form, operator @ x0, 4).x, x0) < 1e-8


def test_divergence_is_a_stop_reason():
    Phi = np.random.default_rng(0).random((50, 100))  # far from zero mean
    found = ss.algorithms.amp(Phi, Phi[:, :5].sum(axis=1))
    assert found.stop_reason == "diverged"
    assert np.isfinite(found.x).all()


def test_omp_is_accurate_on_nearly_parallel_columns():
    Phi = np.vander(np.linspace(0, 1, 30), 7)
    assert error(ss.algorithms.omp(Phi, Phi @ np.ones(7), 7).x, np.ones(7)) < 1e-9


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_are_named(name):
    Phi, y = np.eye(3), np.ones(3)
    for arguments, named in [
        ((Phi * np.nan, y, 1), "Phi contains NaN"),
        ((np.where(Phi, np.inf, 0), y, 1), "Phi contains NaN or inf"),
        ((y, y, 1), "Phi must be a non-empty matrix"),
        ((Phi, y * np.inf, 1), "y contains NaN"),
        ((Phi, y[:2], 1), "y must have 3 entries"),
        *([] if name == "amp" else [((Phi, y, -1), "k must be"), ((Phi, y, 1.5), "k must be")]),
    ]:
        with pytest.raises(ValueError, match=named):
            solve(name, *arguments)


def partial_dct(rng, m, n):
    rows = rng.choice(n, m, replace=False)
    return LinearOperator(
        (m, n),
        matvec=lambda x: scipy.fft.dct(x, norm="ortho")[rows],
        rmatvec=lambda r: scipy.fft.idct(np.bincount(rows, r, n), norm="ortho"),
        dtype=float,
    )


def test_estimated_lengths_are_not_noisy():
    operator = partial_dct(np.random.default_rng(0), 400, 2000)
    Phi = linear_map(operator, "Phi").dense()
    estimates = operator_lengths(linear_map(operator, "Phi"))
    assert abs(estimates / np.linalg.norm(Phi, axis=0) - 1).max() < 0.1
    assert estimates.std() / estimates.mean() < 0.02
    Phi[:, :5] *= [0, 1e-6, 0.1, 3, 1e3]
    estimates = operator_lengths(linear_map(aslinearoperator(Phi), "Phi"))
    np.testing.assert_allclose(estimates, np.linalg.norm(Phi, axis=0), rtol=0.25)


@pytest.mark.parametrize("name", NAMES)
def test_a_small_operator_gives_what_its_dense_copy_does(name):
    operator = partial_dct(np.random.default_rng(0), 40, 100)
    y = operator @ instance(n=100, k=20)[1]
    expected = solve(name, linear_map(operator, "Phi").dense(), y, 20)
    np.testing.assert_array_equal(solve(name, operator, y, 20).x, expected.x)


# The k at which half the trials reach an error of 1%, at 200×1000, from an independent simulation.
# CoSaMP's depends on the stopping rule; its 61 is the value published with cr-sparse.
HALFWAY = {
    "gaussian": dict(zip(NAMES, [64, 56, 62, 61, 62, 49], strict=True)),
    "signs": dict(zip(NAMES, [27, 42, 41, 45, 44, 48], strict=True)),
}


def success_rate(name, values, m, k, trials):
    instances = (instance(seed, m, 5 * m, k, values) for seed in range(trials))
    return np.mean([error(solve(name, Phi, Phi @ x0, k).x, x0) < 0.01 for Phi, x0 in instances])


@pytest.mark.parametrize("values", HALFWAY)
@pytest.mark.parametrize("name", NAMES)
def test_the_transition_at_half_size(name, values):
    k = HALFWAY[values][name] / 2
    below, above = (success_rate(name, values, 100, round(k * s), 8) for s in (0.7, 1.5))
    assert below > 0.5 > above


@pytest.mark.slow
@pytest.mark.parametrize("values", HALFWAY)
@pytest.mark.parametrize("name", NAMES)
def test_the_transition_at_full_size(name, values):
    k = HALFWAY[values][name]
    below, above = (success_rate(name, values, 200, k + step, 100) for step in (-3, 3))
    assert below > 0.5 > above
