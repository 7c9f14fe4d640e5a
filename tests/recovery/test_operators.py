"""Sparse matrices and operators: the answers of the dense copy, without making one."""

import math
import tracemalloc

import numpy as np
import pylops
import pytest
import regularised_cases as cases
import scipy.fft
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import sparsesweep as ss
from sparsesweep.core import operators
from sparsesweep.recovery import norm, stated


@pytest.fixture
def no_dense_copy(monkeypatch):
    """Columns in use may be written out, but not all of them."""
    for kind in operators.Stored, operators.Operator:

        def dense(self, written_out=kind.dense):
            assert getattr(self, "is_dense", False) or self.shape[1] < 300
            return written_out(self)

        monkeypatch.setattr(kind, "dense", dense)


@pytest.mark.parametrize("form", [aslinearoperator, scipy.sparse.csr_array])
@pytest.mark.parametrize("kind", ["weighted", "nonnegative-weighted", "labels", "complex", "joint"])
def test_products_give_the_answers_of_the_dense_copy(kind, form, no_dense_copy):
    case = cases.draw(kind, 100, 300, 14, seed=0)
    options, y = {"regulariser": case.regulariser}, case.Phi @ case.x0
    dense, found = (
        ss.certificate(Phi, case.x0, 2, **options) for Phi in (case.Phi, form(case.Phi))
    )
    assert found.extended_support.tolist() == dense.extended_support.tolist()
    assert (found.norm, found.regular) == (pytest.approx(dense.norm, rel=1e-9), True)
    assert ss.identifiability(form(case.Phi), case.x0, **options).unique
    for data, tau in (y, 0), (y + 0.01 * case.noise, norm(0.01 * case.noise, 2)):
        x, dense_x = (ss.recover(Phi, data, tau, **options).x for Phi in (form(case.Phi), case.Phi))
        assert x == pytest.approx(dense_x, abs=1e-7)


@pytest.mark.parametrize("kind", ["weighted", "nonnegative", "complex"])
def test_products_refute_a_signal_that_is_too_dense(kind, no_dense_copy):
    case = cases.draw(kind, 60, 400, 36, seed=1)
    found = ss.identifiability(aslinearoperator(case.Phi), case.x0, regulariser=case.regulariser)
    assert not found.identifiable
    cases.check_verdict(case, found)


def test_products_do_not_overlook_two_equal_columns():
    case = cases.draw("weighted", 100, 300, 6, seed=2)
    first, second = np.flatnonzero(case.x0)[:2]
    case.Phi[:, second], case.x0[second] = case.Phi[:, first], case.x0[first]
    found = ss.identifiability(aslinearoperator(case.Phi), case.x0)
    assert (found.identifiable, found.unique) == (True, False)


@pytest.mark.parametrize("alpha", [1, 3, math.inf])
def test_other_losses_take_an_operator_too(alpha):
    case = cases.draw("weighted", 100, 300, 10, seed=3)
    y, Phi = case.Phi @ case.x0 + 0.01 * case.noise, aslinearoperator(case.Phi)
    found = ss.recover(Phi, y, 0.5, alpha, regulariser=case.regulariser)
    cases.check_recovery(case, y, 0.5, alpha, found)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("m", "n", "columns"), [(5, 0, 3), (4, 6, 2), (700, 900, 4), (9, 7, 20)])
def test_products_with_several_columns(m, n, columns, order):
    rng = np.random.default_rng(0)
    A, X, P = (rng.standard_normal(shape) for shape in ((m, n), (n, columns), (m, columns)))
    Phi = operators.Stored(A.copy(order))
    np.testing.assert_allclose(Phi.times(X), A @ X, atol=1e-12)
    np.testing.assert_allclose(Phi.adjoint_times(P), A.T @ P, atol=1e-12)


def sparse_signal(n, k, rng):
    return np.where(rng.permutation(n) < k, rng.standard_normal(n), 0.0)


def test_a_large_pylops_operator_takes_little_memory():
    rng, n = np.random.default_rng(0), 2**16
    rows = pylops.Restriction(n, np.sort(rng.permutation(n)[: n // 8]), dtype=complex)
    Phi = rows @ pylops.signalprocessing.FFT(n, dtype=complex)
    x0 = sparse_signal(n, 300, rng) * np.exp(2j * np.pi * rng.random(n))
    ss.recover(np.eye(2), [1j, 1])  # compiles
    tracemalloc.start()
    x = ss.recover(Phi, Phi @ x0).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(x != 0, x0 != 0)
    assert np.abs(x - x0).max() < 1e-10
    assert peak < 200e6


def test_a_sparse_matrix_past_the_limit_on_dense_ones():
    Phi = ss.models.draw_operator(np.random.default_rng(0), "sparse-binary", 30_000, 100_000)
    x0 = sparse_signal(100_000, 500, np.random.default_rng(1))
    assert ss.identifiability(Phi, x0).unique
    assert np.abs(ss.recover(Phi, Phi @ x0).x - x0).max() < 1e-10


def test_functions_that_overwrite_reuse_arrays_and_declare_no_complex_type():
    n, out = 256, np.empty(256, complex)
    rows = np.random.default_rng(0).permutation(n)[:100]

    def adjoint(p):
        out[:] = 0
        out[rows] = p
        out[:] = scipy.fft.ifft(out, norm="ortho")
        return out

    def forward(x):
        return scipy.fft.fft(x, norm="ortho", overwrite_x=True)[rows]

    x0 = sparse_signal(n, 10, np.random.default_rng(1))
    found = ss.recover(LinearOperator((100, n), forward, adjoint, dtype=float), forward(x0 + 0j))
    assert found.x == pytest.approx(x0, abs=1e-10)


@pytest.mark.parametrize(
    ("forward", "adjoint", "named"),
    [
        (np.fft.fft, np.fft.ifft, "not the adjoint"),
        (np.fft.fft, np.fft.fft, "not the adjoint"),
        (np.cumsum, None, "needs rmatvec"),
        (lambda x: x * np.nan, lambda p: p, "NaN"),
    ],
)
def test_a_faulty_operator_is_named(forward, adjoint, named):
    with pytest.raises(ValueError, match=named):
        ss.recover(LinearOperator((8, 8), forward, adjoint), np.ones(8))


def test_one_equation_in_small_units_counts_in_full():
    rng = np.random.default_rng(0)
    Phi, units = rng.standard_normal((100, 300)), np.append(1e-11, np.ones(99))
    y = Phi[:, :5].sum(axis=1) + np.eye(100)[0]
    x = ss.recover(aslinearoperator(units[:, None] * Phi), units * y).x
    assert Phi @ x == pytest.approx(y, abs=1e-9)


def test_single_precision_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(stated, "DENSE_LIMIT", 0)
    A = np.random.default_rng(0).standard_normal((20, 40)).astype("f")
    Phi = LinearOperator(A.shape, lambda x: A @ x.astype("f"), lambda p: p.astype("f") @ A)
    with pytest.raises(ss.UnprovedError, match="float64"):
        ss.recover(Phi, A[:, 0] + A[:, 1], 0.1)


def test_an_image_must_be_flattened():
    with pytest.raises(ValueError, match=r"pass y\.ravel\(\)"):
        ss.recover(pylops.signalprocessing.DCT((4, 3)), np.ones((4, 3)))
