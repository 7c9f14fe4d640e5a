"""One lasso against scikit-learn, celer and skglm, on one thread, to a relative gap of 1e-9.

Every contender gets Φ in Fortran order, which the peers would otherwise copy it to. scikit-learn
and celer stop on their own duality gap. skglm stops on the optimality conditions, so it gets the
loosest of a few tolerances that reaches the gap. A peer that is far behind is stopped.
"""

import functools
import math
import multiprocessing
import signal
import warnings

import celer
import numpy as np
import scipy.signal
import scipy.sparse
import skglm
import sklearn.linear_model

import sparsesweep as ss
from benchmarks.timing import heading, row, timed

GAP = 1e-9
PATIENCE, LEAST_SECONDS = 4, 0.3  # a peer gets so many times our time, and at least so long
SIZES = [(100, 300), (500, 5000), (1000, 16_000), (2000, 50_000)]
SPARSE_SIZES = [(1000, 8000, 8), (5000, 20_000, 5), (20_000, 5000, 20), (2000, 10_000, 100)]
SHARES_OF_LAM_MAX = [0.5, 0.1, 0.01, 0.001]


def gaussian(rng, m, n):
    return rng.standard_normal((n, m)).T


def correlated(rng, m, n):
    """Neighbouring columns have a correlation of 0.9."""
    return scipy.signal.lfilter([1], [1, -0.9], rng.standard_normal((m, n)))


def partial_dct(rng, m, n):
    return np.cos(np.outer(np.arange(n) + 0.5, np.pi / n * rng.choice(n, m, replace=False))).T


def blur(rng, m, n):
    """Lorentzian peaks that are four samples wide, on a grid finer than the samples."""
    return 1 / (4 + (np.linspace(0, m, n)[:, None] - np.arange(m)) ** 2).T


def instance(family, m, n):
    """Unit columns, m/10 Gaussian coefficients, and noise of a tenth of the signal's norm."""
    rng = np.random.default_rng(0)
    Phi = np.asfortranarray(family(rng, m, n))
    Phi /= np.sqrt(np.einsum("ij,ij->j", Phi, Phi))
    y = Phi[:, rng.choice(n, m // 10, replace=False)] @ rng.standard_normal(m // 10)
    return Phi, y + 0.1 * np.linalg.norm(y) / m**0.5 * rng.standard_normal(m)


def sparse_instance(m, n, per_column):
    """The same with a few Gaussian entries in each column, whose lengths are left as they are."""
    rng, k = np.random.default_rng(0), min(m, n) // 10
    Phi = scipy.sparse.random_array((m, n), density=per_column / m, format="csc", rng=rng)
    Phi.data = rng.standard_normal(Phi.nnz)
    y = Phi[:, :k] @ rng.standard_normal(k)
    return scipy.sparse.csc_matrix(Phi), y + 0.1 * y.std() * rng.standard_normal(m)


def relative_gap(Phi, y, lam, x):
    residual = y - Phi @ x
    theta = residual * min(1, lam / np.abs(residual @ Phi).max())
    return 1 - (y @ theta - theta @ theta / 2) / (residual @ residual / 2 + lam * np.abs(x).sum())


def peers(y, lam, cost):
    """The estimators to try for each peer. They divide the cost by m, and the gap by ‖y‖²."""
    alpha, tol = lam / len(y), GAP * cost / (y @ y)
    common = {"alpha": alpha, "fit_intercept": False, "max_iter": 100_000}
    return {
        "scikit-learn": [sklearn.linear_model.Lasso(**common, tol=tol, copy_X=False)],
        "celer": [celer.Lasso(**common | {"max_iter": 1000}, tol=tol)],
        "skglm": [skglm.Lasso(**common, tol=GAP * alpha * slack) for slack in (10, 1, 0.1, 0.01)],
    }


def time_peer(estimators, Phi, y, lam, limit, repeats):
    """Seconds, or inf if a fit takes more CPU time than `limit`. The timer ends a fork."""
    context = multiprocessing.get_context("fork")
    result = context.Value("d", math.inf, lock=False)

    def fit(estimator):
        signal.setitimer(signal.ITIMER_PROF, limit)
        x = estimator.fit(Phi, y).coef_
        signal.setitimer(signal.ITIMER_PROF, 0)
        return x

    def measure():
        for estimator in estimators:
            x, seconds = timed(functools.partial(fit, estimator))
            if estimator is estimators[-1] or relative_gap(Phi, y, lam, x) <= GAP:
                result.value = seconds
                result.value = min(seconds, timed(functools.partial(fit, estimator), repeats)[1])
                return

    process = context.Process(target=measure)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGPROF)
    return result.value


def compare(name, Phi, y, share):
    lam, repeats = (
        share * np.abs(y @ Phi).max(),
        9 if Phi.size < 10**5 else 3 if Phi.size < 10**7 else 1,
    )
    solution, ours = timed(lambda: ss.lasso(Phi, y, lam), repeats + 1)
    limit = max(LEAST_SECONDS, PATIENCE * ours)
    theirs = [
        time_peer(estimators, Phi, y, lam, limit, repeats)
        for estimators in peers(y, lam, solution.cost).values()
    ]
    times = [
        1e3 * seconds if seconds < math.inf else f"over {1e3 * limit:.0f}" for seconds in theirs
    ]
    ratio = min(theirs) / ours if min(theirs) < math.inf else f"over {limit / ours:.2g}"
    row(name, share, np.count_nonzero(solution.x), f"{solution.gap:.0e}", 1e3 * ours, *times, ratio)


def compare_regularisers():
    """Columns are scaled by their weights, and turned, so that all four have the same solution."""
    columns = "Φ", "λ/λ_max", "weighted", "nonnegative", "both"
    heading("Other regularisers, time in units of plain ℓ1's", *columns)
    for m, n in SIZES[:3]:
        Phi, y = instance(gaussian, m, n)
        weights = 10 ** np.random.default_rng(1).uniform(-3, 3, n)
        for share in SHARES_OF_LAM_MAX[:3]:
            lam = share * np.abs(y @ Phi).max()
            turned = Phi * np.sign(ss.lasso(Phi, y, lam).dual @ Phi)
            cases = [(turned, None), (turned * weights, ss.L1(weights))]
            cases += [(A, ss.L1(R and R.weights, nonnegative=True)) for A, R in cases]
            plain, *others = (
                timed(functools.partial(ss.lasso, A, y, lam, R), 5)[1] for A, R in cases
            )
            row(f"gaussian {m}×{n}", share, *(seconds / plain for seconds in others))


def main():
    warnings.filterwarnings("ignore", module="sklearn")
    Phi, y = instance(gaussian, 300, 600)
    _, seconds = timed(lambda: ss.lasso(Phi, y, 0.001))
    for estimators in peers(y, 0.1, 1.0).values():
        estimators[0].fit(Phi, y)
        estimators[0].fit(scipy.sparse.csc_matrix(Phi), y)
    print(f"\nCompiling or loading the lasso's kernels took {seconds:.1f} s, not counted below.")
    columns = "λ/λ_max", "non-zeros", "our gap", "sparsesweep", *peers(y, 0.1, 1.0), "× best peer"
    heading("One lasso, milliseconds", "Φ", *columns)
    for m, n in SIZES:
        for family in gaussian, correlated, partial_dct, blur:
            Phi, y = instance(family, m, n)
            # At the largest size the smallest λ would keep the peers busy for many minutes.
            for share in SHARES_OF_LAM_MAX[: -1 if (m, n) == SIZES[-1] else None]:
                compare(f"{family.__name__.replace('_dct', ' DCT')} {m}×{n}", Phi, y, share)
    for m, n, per_column in SPARSE_SIZES:
        Phi, y = sparse_instance(m, n, per_column)
        for share in SHARES_OF_LAM_MAX[:3]:
            compare(f"sparse {m}×{n}, {per_column} a column", Phi, y, share)
    compare_regularisers()
