"""The predictions against small simulations, to four standard errors and a finite size's bias."""

import numpy as np
import pytest

import sparsesweep as ss


def assert_near(samples, predicted, bias):
    error = np.std(samples, axis=0, ddof=1) / np.sqrt(len(samples))
    assert (np.abs(np.mean(samples, axis=0) - predicted) < 4 * error + bias * predicted).all()
    assert (error < 0.08 * predicted).all()


@pytest.mark.parametrize("signal", ["signs", "gaussian", "positive"])
def test_state_evolution(signal):
    rng, m, n, k, samples = np.random.default_rng(0), 300, 600, 60, []
    for _ in range(20):
        Phi, x0 = (
            rng.standard_normal((m, n)) / np.sqrt(m),
            ss.models.draw_signals(rng, n, signal)(k),
        )
        x = ss.lasso(Phi, Phi @ x0 + 0.2 * rng.standard_normal(m), 0.3).x
        samples.append([np.mean((x - x0) ** 2), np.mean(x[x0 != 0] != 0), np.mean(x0[x != 0] == 0)])
    found = ss.theory.state_evolution(m / n, k / n, 0.2, 0.3, signal)
    assert_near(samples, np.array([found.mse, found.support_found, found.false_discoveries]), 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("matrix", "regulariser", "values", "size", "k"),
    [
        ("gaussian", ss.L1(), "signs", 1, 24),
        ("gaussian", ss.L1(nonnegative=True), "positive", 1, 32),
        ("gaussian", ss.L1(np.resize([0, 1, 1, 1, 2, 2, 2, 3], 160)), "signs", 1, 18),
        ("gaussian", ss.GroupL1(2), "gaussian", 2, 16),
        ("complex-gaussian", ss.L1(), "random-phase", 1, 28),
    ],
    ids=["l1", "nonnegative", "weighted", "groups", "complex"],
)
def test_expected_excess(matrix, regulariser, values, size, k):
    rng, m, n, losses, samples = np.random.default_rng(0), 100, 160, [1, 2, "inf"], []
    for _ in range(100):
        Phi = ss.models.draw_matrix(rng, matrix, m, n)
        x0 = ss.models.draw_signals(rng, n, values, size)(k)
        path = ss.certificate_path(Phi, x0, losses, regulariser=regulariser)
        samples.append([found.support_excess for found in path])
    predicted = ss.expected_excess(m, n, k, losses, regulariser, complex_data=np.iscomplexobj(Phi))
    assert_near(samples, predicted, 0.02)
