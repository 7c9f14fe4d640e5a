"""K-SVD and MOD against dictlearn, ksvd, and the OMP of SPAMS in a NumPy loop, on one thread.

All start from the same signals and do the same number of iterations. For K-SVD the peers take the
cheaper approximate update, one power step an atom, where ours converges to the rank-one fit. They
do not look for duplicate atoms. The cost of every dictionary is measured with the same OMP.
SPAMS's own is order-recursive: it adds the atom that lowers the error most. So the loop takes
another path, and while the cost still falls fast, either may be ahead by a tenth or more.
"""

import functools
import warnings

import dictlearn
import ksvd
import numpy as np
import scipy.linalg
import spams
from sklearn.datasets import load_sample_image
from sklearn.feature_extraction.image import extract_patches_2d

from benchmarks.timing import heading, row, timed
from sparsesweep import dictionary as dl

STARTS, SMALL = 10, 100_000  # the cost depends on the start, so small cases average several
# m, p, k, signals, iterations. The first is the standard test.
PLANTED = [
    (20, 50, 3, 1500, 80),
    (11, 23, 2, 500, 40),
    (37, 101, 4, 7001, 40),
    (20, 50, 3, 60_000, 20),
    (128, 512, 12, 5000, 20),
]


def planted(m, p, k, n, iterations):
    model = dl.SignalModel(k, "gaussian", noise="gaussian", snr=20)
    X = model.draw(dl.reference_dictionary("spherical", m, p), n, seed=1)[0]
    return f"{m}×{p}, k = {k}, {n:,} signals", X, p, k, iterations


def patches(side, p, k, n, iterations):
    image = load_sample_image("china.jpg").mean(axis=2) / 255
    rows = extract_patches_2d(image, (side, side), max_patches=n, random_state=0).reshape(n, -1)
    rows -= rows.mean(axis=1, keepdims=True)
    X = rows[np.linalg.norm(rows, axis=1) > 0.01].T
    return f"patches {side**2}×{p}, k = {k}, {X.shape[1]:,} signals", X, p, k, iterations


def spams_ksvd(X, D, k, iterations):
    D = D.copy(order="F")
    for _ in range(iterations):
        A = spams.omp(X, D, L=k, numThreads=1)
        residuals, A = X.T - A.T @ D.T, A.tocsr()
        for j in np.flatnonzero(np.diff(A.indptr)):
            entries = slice(A.indptr[j], A.indptr[j + 1])
            users, a = A.indices[entries], A.data[entries]
            E = scipy.linalg.blas.dger(1.0, D[:, j], a, a=residuals[users].T, overwrite_a=True)
            d = E @ a
            D[:, j] = d = d / np.sqrt(d @ d)
            residuals[users] = scipy.linalg.blas.dger(-1.0, d, d @ E, a=E, overwrite_a=True).T
    return D


def spams_mod(X, D, k, iterations):
    for _ in range(iterations):
        A = spams.omp(X, np.asfortranarray(D), L=k, numThreads=1)
        ridge = 1e-10 * np.eye(D.shape[1])  # keeps an unused atom
        D = np.linalg.solve((A @ A.T).toarray() + ridge, A @ X.T + ridge @ D.T).T
        D /= np.linalg.norm(D, axis=0)
    return D


def dictlearn_learn(algorithm, X, D, k, iterations):
    options = {"n_nonzero_coefs": k, "max_iter": iterations, "dict_init": D.T, "random_state": 0}
    learner = dictlearn.DictionaryLearning(D.shape[1], fit_algorithm=algorithm, **options)
    return learner.fit(X.T).components_.T


def ksvd_package(X, D, k, iterations):
    """It codes with scikit-learn's OMP, and has no argument for the start."""
    learner = ksvd.ApproximateKSVD(D.shape[1], iterations, tol=0, transform_n_nonzero_coefs=k)
    learner._initialize = lambda _: D.T.copy()
    return learner.fit(X.T).components_.T


def rate_of(learn, few):
    """The libraries are slow, so time a few iterations, and leave out their set-up."""
    return (timed(lambda: learn(1 + few))[1] - timed(lambda: learn(1))[1]) / few


def compare(ours, loop, libraries, name, X, p, k, iterations):
    X = np.asfortranarray(X)  # as SPAMS requires
    runs = []
    for seed in range(STARTS if X.size < SMALL else 1):
        start = ours(X, p, k, seed, max_iterations=0).dictionary
        learn = functools.partial(ours, X, p, k, init=start, max_iterations=iterations)
        fit, seconds = timed(learn, 2)
        D, theirs = timed(functools.partial(loop, X, start, k, iterations), 2)
        peer_cost = ours(X, p, k, init=D, max_iterations=0).cost
        runs.append([seconds / fit.iterations, theirs / iterations, fit.cost, peer_cost])
    *rates, cost, peer_cost = np.mean(runs, axis=0).tolist()
    for peer in libraries:
        rates.append(rate_of(functools.partial(peer, X, start, k), iterations // 10))
    row(name, *(1e3 * rate for rate in rates), cost / peer_cost, min(rates[1:]) / rates[0])


def main():
    warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended prematurely")
    cases = [*(planted(*case) for case in PLANTED), patches(8, 256, 8, 10_000, 20)]
    approximate, optimal = (functools.partial(dictlearn_learn, name) for name in ("aksvd", "mod"))
    for method, ours, loop, libraries in [
        ("K-SVD", dl.ksvd, spams_ksvd, {"dictlearn": approximate, "ksvd": ksvd_package}),
        ("MOD", dl.mod, spams_mod, {"dictlearn": optimal}),
    ]:
        ours(np.eye(2), 2, 1)  # compiles, as the next line does for dictlearn
        optimal(np.eye(2), np.eye(2), 1, 1)
        columns = "sparsesweep", "SPAMS in a loop", *libraries, "final cost / the loop's"
        heading(f"{method}, ms an iteration", "data", *columns, "× best peer")
        for case in cases:
            compare(ours, loop, libraries.values(), *case)
