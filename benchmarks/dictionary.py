"""Sparse coding and dictionary learning against SPAMS and scikit-learn, on one thread.

Every contender gets signals in Fortran order, which SPAMS requires. A peer is stopped at the first
iteration that is accurate enough, and testing that is not counted in its time.
"""

import functools
import statistics
import warnings

import numpy as np
import spams
from sklearn.datasets import load_sample_image
from sklearn.decomposition import dict_learning, sparse_encode
from sklearn.feature_extraction.image import extract_patches_2d

import sparsesweep as ss
from benchmarks.timing import heading, row, timed
from sparsesweep import dictionary as dl

GRADIENT = 1e-6
PEER_SECONDS = 6
SYNTHETIC = [
    ("dirac-hadamard", 32, 64, 3, 20_000),
    ("spherical", 64, 128, 5, 20_000),
    ("spherical", 37, 101, 4, 7_001),
    ("dirac-dct", 21, 42, 2, 9_973),
]
SMALL = [("spherical", 8, 12, 2, 100), ("dirac-hadamard", 16, 32, 2, 200)]


def synthetic(family, m, p, k, n, lam=0.1):
    D0 = np.asfortranarray(dl.reference_dictionary(family, m, p))
    model = dl.SignalModel(k, "uniform", 0.5, 1.5, noise="gaussian", noise_level=0.01)
    return f"{family} {m}×{p}, k = {k}, λ = {lam}", D0, model.draw(D0, n, seed=1)[0], lam


@functools.cache
def patches():
    """Centred 8×8 patches of norm 1. In place of D° stands a dictionary that SPAMS learned."""
    image = load_sample_image("china.jpg").mean(axis=2)
    X = extract_patches_2d(image, (8, 8), max_patches=30_000, random_state=0).reshape(-1, 64).T
    X = X - X.mean(axis=0)
    X = np.asfortranarray(dl.normalise(X[:, np.linalg.norm(X, axis=0) > 1][:, :20_000]))
    D = spams_learn(X, random_signals(X, 256, 0), 0.15, 100, batch=False)
    return "image patches 64×256, λ = 0.15", D, X, 0.15


def random_signals(X, p, seed):
    return dl.normalise(X[:, np.random.default_rng(seed).choice(X.shape[1], p, replace=False)])


def spams_learn(X, D, lam, iterations, batch=True):
    options = {"iter": iterations, "batch": batch, "numThreads": 1, "verbose": False}
    learned = spams.trainDL(X, D=np.asfortranarray(D), K=D.shape[1], lambda1=lam, **options)
    return np.asfortranarray(dl.normalise(learned))


def sklearn_learn(X, D, lam, iterations):
    # Without code_init it would ignore dict_init.
    start = {"dict_init": D.T.copy(), "code_init": np.zeros((X.shape[1], D.shape[1]))}
    options = {"alpha": lam, "max_iter": iterations, "tol": 0, "method": "cd", "random_state": 0}
    return dl.normalise(dict_learning(X.T, D.shape[1], **start, **options)[1].T)


def measure(D, X, lam):
    return ss.learn_dictionary(X, D.shape[1], lam, init=D, max_iterations=0)


def kkt_residual(D, X, A, lam):
    slopes = D.T @ (X - D @ A)
    errors = np.where(A == 0, np.abs(slopes) - lam, np.abs(slopes - lam * np.sign(A)))
    return (errors.max(axis=0) / np.maximum(lam, np.abs(D.T @ X).max(axis=0))).max()


def coding(name, D, X, lam, repeats=4):
    per_signal, few = 1e6 / X.shape[1], X[:, :500]
    lasso = functools.partial(spams.lasso, X, D=D, lambda1=lam, numThreads=1)
    A, ours = timed(lambda: ss.sparse_code(D, X, lam, sparse=True), repeats)
    B, theirs = timed(lasso, repeats)
    _, ours_dense = timed(lambda: ss.sparse_code(D, X, lam), repeats)
    _, theirs_dense = timed(lambda: lasso().toarray(), repeats)
    encode = functools.partial(sparse_encode, few.T, D.T, alpha=lam)
    sklearn = min(timed(lambda a=a: encode(algorithm=a))[1] for a in ("lasso_cd", "lasso_lars"))
    errors = (f"{kkt_residual(D, X, codes.toarray(), lam):.0e}" for codes in (A, B))
    times = ours * per_signal, theirs * per_signal, sklearn * 1e6 / few.shape[1]
    row(name, *times, theirs / ours, theirs_dense / ours_dense, " / ".join(errors))


def run_peer(learn, X, D, lam, seconds=PEER_SECONDS):
    """Iterate to GRADIENT or until `seconds` are spent; return the fit, steps and seconds."""
    spent, steps, fit = 0.0, 0, measure(D, X, lam)
    while fit.gradient_norm > GRADIENT and spent < seconds:
        D, more = timed(functools.partial(learn, X, fit.dictionary, lam, 1))
        spent, steps, fit = spent + more, steps + 1, measure(D, X, lam)
    return fit, steps, spent


def from_reference(name, D0, X, lam):
    """If SPAMS runs out of time, the gradient that it reached becomes the goal."""
    peer, steps, theirs = run_peer(spams_learn, X, D0, lam)
    if theirs < 1:  # one call saves it the overhead of many
        theirs = min(theirs, timed(lambda: spams_learn(X, D0, lam, steps), 3)[1])
    goal = max(GRADIENT, peer.gradient_norm)
    learn = functools.partial(ss.learn_dictionary, X, D0.shape[1], lam, D0)
    fit, ours = timed(lambda: learn(tolerance=goal / peer.cost), 5 if theirs < 1 else 1)
    assert fit.converged
    other, _, sklearn = run_peer(sklearn_learn, X, D0, lam, min(2 * theirs, 2))
    finished = other.gradient_norm <= goal
    best = min(theirs, sklearn) if finished else theirs
    row(
        name,
        f"{goal:.0e}",
        ours,
        theirs,
        sklearn if finished else f"over {sklearn:.2g}",
        best / ours,
    )


def spams_from_random(X, p, lam, seed, online_steps):
    """Online steps at the large λ of our own search, then batch steps at λ."""
    start, large = random_signals(X, p, seed), 0.15 * np.linalg.norm(X) / X.shape[1] ** 0.5
    D, online = timed(lambda: spams_learn(X, start, large, online_steps, batch=False))
    fit, _, batch = run_peer(spams_learn, X, D, lam, seconds=2.5)
    return fit, online + batch


def from_random(name, D0, X, lam):
    p, tolerance = D0.shape[1], GRADIENT / dl.cost(D0, X, lam)

    def summary(runs):
        recovered = sum(dl.recovered_share(fit.dictionary, D0) == 1 for fit, _ in runs)
        median = statistics.median(seconds for _, seconds in runs)
        return median, f"{recovered} of {len(runs)}"

    learn = functools.partial(ss.learn_dictionary, X, p, lam, tolerance=tolerance)
    runs = [timed(functools.partial(learn, seed=seed)) for seed in range(40)]
    assert all(fit.converged for fit, _ in runs)
    ours = summary(runs)
    theirs = min(
        summary([spams_from_random(X, p, lam, seed, steps) for seed in range(3)])
        for steps in (30, 120, 480)
    )
    row(name, *ours, *theirs, theirs[0] / ours[0])


def patches_from_random(online_steps):
    """Patches have no D° to recover, so the goal is the cost that SPAMS's online method reaches."""
    name, D, X, lam = patches()
    start = random_signals(X, D.shape[1], 0)
    D, theirs = timed(lambda: spams_learn(X, start, lam, online_steps, batch=False))
    goal = dl.cost(D, X, lam)
    learn = functools.partial(ss.learn_dictionary, X, D.shape[1], lam)
    for iterations in (0, 1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 128, 180, 256):
        fit, ours = timed(functools.partial(learn, max_iterations=iterations))
        if fit.cost <= goal:
            break
    row(
        f"{name}, {online_steps} steps",
        ours,
        f"{fit.cost:.5f}",
        theirs,
        f"{goal:.5f}",
        theirs / ours,
    )


def main():
    warnings.filterwarnings("ignore", module="sklearn")
    _, seconds = timed(lambda: dl.cost(np.eye(2), np.eye(2), 0.1))
    print(f"\nCompiling or loading the dictionary kernels took {seconds:.1f} s, not counted below.")
    planted = [synthetic(*case) for case in SYNTHETIC]
    cases = [*planted, synthetic(*SYNTHETIC[0], lam=0.01), patches()]

    contenders = "sparsesweep", "SPAMS", "scikit-learn"
    ratios = "× SPAMS, sparse codes", "× SPAMS, dense codes", "KKT residual, ours / SPAMS"
    heading("Sparse coding, µs per signal", "data", *contenders, *ratios)
    for case in [*cases, synthetic("spherical", 100, 333, 12, 3_001, lam=0.05)]:
        coding(*case)
    for case in SMALL:
        name, *problem = synthetic(*case)
        coding(f"{name}, {case[-1]} signals", *problem, repeats=100)

    heading("Learning from D°, seconds", "data", "gradient", *contenders, "× best peer")
    for case in cases:
        from_reference(*case)

    columns = "sparsesweep", "recovered", "SPAMS (batch steps capped at 2.5 s)", "recovered"
    heading("Learning from random starts to gradient 1e-6, median seconds", "data", *columns, "×")
    for case in planted:
        from_random(*case)

    columns = "sparsesweep", "its cost", "SPAMS online", "its cost"
    heading("Learning from a random start to SPAMS's cost, seconds", "data", *columns, "×")
    for online_steps in (200, 1000):
        patches_from_random(online_steps)
