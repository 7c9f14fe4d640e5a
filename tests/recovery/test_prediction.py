import math

import numpy as np
import pytest
from recovery_cases import gaussian, lp_norm

import sparsesweep as ss

PHI = np.array(
    [
        [3, 1, 3, 1, 2, -3, -3],
        [-3, -3, 0, 1, 2, 2, -1],
        [1, 2, 2, -3, 0, 3, 1],
        [1, 0, -2, 1, -3, 1, 1],
        [-1, 2, 3, 0, 1, -3, -1],
    ]
)
X0, W = (
    np.array([2.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
    np.array([0.001, -0.002, 0.001, 0.003, -0.001]),
)
WORKED = {
    1: {
        "p": [0.3243243243, 0.1891891892, -0.05405405405, 0.3243243243, -0.3243243243],
        "J": [0, 1, 3],
        "v_J": [0.1891891892, -0.2162162162, -0.08108108108],
        "c1": 0.1212121212,
        "c2": 3.677710843,
        "tau_interval": [0.0049, 4.627125],
        "tau_max_noiseless": 4.625,
        "x": [1.95372973, -0.9464054054, 0.0, 0.01997297297, 0.0, 0.0, 0.0],
    },
    2: {
        "p": [0.2545889864, 0.04628890662, -0.1519021016, 0.1210428305, -0.4059590317],
        "J": [0, 1, 2],
        "v_J": [0.2485426091, -0.2782652304, 0.007686884817],
        "c1": 0.03080907133,
        "c2": 3.452878373,
        "tau_interval": [0.002911629949, 3.59264444],
        "tau_max_noiseless": 3.593693681,
        "x": [1.938492802, -0.9301434871, -0.002366202015, 0.0, 0.0, 0.0, 0.0],
    },
    math.inf: {
        "p": [0.203187251, 0.03984063745, -0.01593625498, 0.0, -0.5258964143],
        "J": [0, 1, 2, 5],
        "v_J": [0.3227091633, -0.7091633466, 0.1673306773, -0.0796812749],
        "c1": 0.2272727273,
        "c2": 1.148980441,
        "tau_interval": [0.001839416058, 1.409831461],
        "tau_max_noiseless": 1.41011236,
        "x": [1.91987251, -0.8225099602, -0.04199203187, 0.0, 0.0, 0.0200438247, 0.0],
    },
}


@pytest.mark.parametrize("alpha", WORKED)
def test_worked_instance(alpha):
    forecast, safe = ss.predict(PHI, X0, W, 0.25, alpha), ss.noise_constants(PHI, X0, alpha)
    found = forecast.certificate
    values = {
        "p": found.p,
        "J": found.extended_support,
        "v_J": found.v[found.extended_support],
        "c1": forecast.c1,
        "c2": forecast.c2,
        "tau_interval": forecast.tau_interval,
        "tau_max_noiseless": safe.noiseless_tau,
        "x": forecast.x,
    }
    for name, expected in WORKED[alpha].items():
        assert values[name] == pytest.approx(expected, rel=1e-9, abs=1e-12), name
    assert ss.recover(PHI, PHI @ X0 + W, 0.25, alpha).x == pytest.approx(forecast.x, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("alpha", [1, 2, math.inf])
def test_the_closed_form_holds_exactly_on_its_interval(alpha, seed):
    Phi, x0 = gaussian(30, 45, 6, seed)
    safe, w = ss.noise_constants(Phi, x0, alpha), np.random.default_rng(seed).uniform(-1, 1, 30)
    w *= 0.99 * safe.max_noise / lp_norm(w, alpha)
    low, high = ss.predict(Phi, x0, w, safe.max_tau, alpha).tau_interval
    assert low < safe.max_tau <= high
    for tau in (0.98 * low, 1.001 * low, safe.max_tau, 0.999 * high, 1.02 * high):
        forecast, x = (
            ss.predict(Phi, x0, w, tau, alpha),
            ss.recover(Phi, Phi @ x0 + w, tau, alpha).x,
        )
        assert forecast.holds == (low < tau < high)
        assert forecast.holds == np.allclose(x, forecast.x, rtol=0, atol=1e-8)
        if forecast.holds:
            assert list(np.flatnonzero(x)) == list(forecast.certificate.extended_support)


def test_large_noise_leaves_no_interval():
    forecast = ss.predict(PHI, X0, 1e4 * W, 0.25, 1)
    assert forecast.tau_interval[0] > forecast.tau_interval[1]
    assert not forecast.holds


@pytest.mark.parametrize(
    ("Phi", "x0", "w", "alpha", "x"),
    [
        ([[1], [1]], [1], [0.01, -0.01], math.inf, [0.91]),
        ([[1, 1], [0, 1]], [1, 0], [0, -0.01], 2, [0.9005012563, 0]),
    ],
)
def test_injective_instances_where_the_printed_formula_fails(Phi, x0, w, alpha, x):
    with pytest.raises(ss.NotRegularError, match="not regular"):
        ss.predict(Phi, x0, w, 0.1, alpha)
    assert ss.recover(Phi, np.dot(Phi, x0) + w, 0.1, alpha).x == pytest.approx(x, abs=1e-9)


@pytest.mark.parametrize(
    ("x0", "alpha", "cause"),
    [([1, 0], 2, "not identifiable"), ([0, 0], 2, "zero"), ([0, 1], 3, "only for")],
)
def test_refusals(x0, alpha, cause):
    with pytest.raises(ValueError, match=cause):
        ss.predict([[1, 2]], x0, [0], 0.1, alpha)
