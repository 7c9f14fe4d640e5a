"""Certificates against exact values on which independent solvers agree."""

import math

import numpy as np
import pytest

import sparsesweep as ss

ALPHAS = [math.inf, 40, 4, 2, 4 / 3, 40 / 39, 1]
# (seed, m, n, k): for each α, the norm, the excess, and the sum of the indices in the excess.
EXACT = {
    (1, 10, 20, 2): (
        [
            0.8246759454,
            0.8045163776,
            0.6367050189,
            0.4852026444,
            0.348558978,
            0.2442417667,
            0.2341750213,
        ],
        [1, 1, 1, 0, 0, 0, 0],
        [4, 4, 4, 0, 0, 0, 0],
    ),
    (2, 60, 200, 8): (
        [
            1.800682281,
            1.686864104,
            0.9319201409,
            0.4531189746,
            0.1999569566,
            0.09400022788,
            0.08667866973,
        ],
        [14, 14, 10, 7, 9, 16, 19],
        [1389, 1477, 949, 618, 757, 1250, 1384],
    ),
    (3, 180, 200, 60): (
        [
            6.651037943,
            5.973883094,
            2.216295714,
            0.7214131137,
            0.2347478801,
            0.08816171942,
            0.07944267578,
        ],
        [39, 34, 29, 24, 27, 35, 36],
        [3768, 3159, 2540, 2033, 2875, 3630, 3808],
    ),
    (4, 900, 1000, 10): (
        [
            1.059276813,
            0.9977397669,
            0.4305811514,
            0.1031348326,
            0.02166560365,
            0.005092121257,
            0.004328569444,
        ],
        [5, 4, 0, 0, 0, 0, 0],
        [2489, 2340, 0, 0, 0, 0, 0],
    ),
    (5, 900, 1000, 150): (
        [
            7.702756769,
            6.76325055,
            1.983261143,
            0.4547660787,
            0.09697856776,
            0.02370051073,
            0.02027460229,
        ],
        [101, 90, 43, 18, 33, 62, 65],
        [51688, 46303, 21422, 7101, 16133, 32757, 33838],
    ),
    (6, 900, 1000, 450): (
        [
            25.97117402,
            22.21523833,
            5.434472926,
            1.161954122,
            0.2645474836,
            0.07750708419,
            0.0683308972,
        ],
        [248, 248, 236, 232, 230, 242, 248],
        [122887, 122851, 117799, 119007, 114897, 125009, 128558],
    ),
}


def check(case, solve):
    seed, m, n, k = case
    state = np.random.RandomState(seed)
    Phi, x0, support = state.standard_normal((m, n)), np.zeros(n), state.permutation(n)[:k]
    x0[support] = state.choice([-1.0, 1.0], k)
    found = solve(Phi, x0)
    norms, excesses, index_sums = EXACT[case]
    assert [c.norm for c in found] == pytest.approx(norms, rel=1e-9)
    assert [c.support_excess for c in found] == excesses
    assert [c.extended_support.sum() - support.sum() for c in found] == index_sums
    assert all(c.regular and c.gap <= 1e-9 for c in found)
    return {c.solver for c in found}


@pytest.mark.parametrize("case", EXACT)
def test_path(case):
    assert check(case, lambda Phi, x0: ss.certificate_path(Phi, x0, ALPHAS)) == {"fast"}


@pytest.mark.parametrize("case", list(EXACT)[:4])
def test_each_alpha_alone(case):
    assert check(case, lambda Phi, x0: [ss.certificate(Phi, x0, a) for a in ALPHAS]) == {"fast"}


@pytest.mark.parametrize("case", list(EXACT)[:3])
def test_cvxpy(case):
    assert check(case, lambda Phi, x0: ss.certificate_path(Phi, x0, ALPHAS, "cvxpy")) == {"cvxpy"}


@pytest.mark.parametrize("case", [list(EXACT)[2], list(EXACT)[4]])
def test_the_papers_41_losses_pass_through_the_same_values(case):
    def solve(Phi, x0):
        path = ss.certificate_path(Phi, x0, [math.inf, *(40 / i for i in range(1, 41))])
        return [path[i] for i in (0, 1, 10, 20, 30, 39, 40)]

    assert check(case, solve) == {"fast"}
