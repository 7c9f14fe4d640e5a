"""The recovery algorithms against scikit-learn, SPAMS, pylops and cr-sparse, on one thread.

Φ has unit Gaussian columns, as the peers need, and x⁰ Gaussian values. Every contender must return
x⁰ to 1e-5 on each instance. We get Φ in NumPy's usual C order, and check and normalise it. A peer
gets it in the form that suits it, and cr-sparse is compiled beforehand. No peer has AMP.
"""

import importlib
import os
import statistics

import numpy as np
import pylops
import sklearn.linear_model
import spams

import sparsesweep as ss
from benchmarks.timing import heading, row, timed

TOLERANCE, SAME_RESULT = 1e-9, 1e-5  # pylops refits by LSQR, to a fixed 1e-6
SIZES = [(100, 200, 20), (200, 1000, 30), (500, 2000, 80), (1000, 5000, 100)]  # m, n, k
INSTANCES = 3
_STOP = {"res_norm_rtol": TOLERANCE}
CR_SPARSE = {  # its module, and the options that make it the same algorithm
    "omp": ("omp", {}),
    "niht": ("iht", _STOP | {"normalized": True, "max_iters": 1000}),
    "htp": ("htp", _STOP | {"step_size": 1.0}),
    "cosamp": ("cosamp", _STOP),
    "subspace_pursuit": ("sp", _STOP),
}
MOST_UNROLLED = 20  # cr-sparse compiles each of OMP's steps apart, which takes minutes for more


def single_threaded_jax():
    os.environ.update(XLA_FLAGS="--xla_cpu_multi_thread_eigen=false", PJRT_NPROC="1")
    jax = importlib.import_module("jax")  # it reads those settings when it is imported
    jax.config.update("jax_enable_x64", True)
    return jax


def instance(seed, m, n, k):
    rng = np.random.default_rng(seed)
    Phi, x0 = rng.standard_normal((m, n)), np.zeros(n)
    x0[rng.choice(n, k, replace=False)] = rng.standard_normal(k)
    return Phi / np.linalg.norm(Phi, axis=0), x0


def contenders(name, Phi, y, k):
    """Functions that return x."""
    ours, sparsity = getattr(ss.algorithms, name), () if name == "amp" else (k,)
    calls = {"sparsesweep": lambda: ours(Phi, y, *sparsity, tolerance=TOLERANCE).x}
    if name == "omp":
        D, Y, operator = np.asfortranarray(Phi), y.reshape(-1, 1), pylops.MatrixMult(Phi)
        calls["scikit-learn"] = lambda: sklearn.linear_model.orthogonal_mp(D, y, n_nonzero_coefs=k)
        calls["SPAMS"] = lambda: spams.omp(Y, D, L=k, numThreads=1).toarray()[:, 0]
        calls["pylops"] = lambda: pylops.optimization.sparsity.omp(
            operator, y, niter_outer=k, sigma=0
        )[0]
    if name in CR_SPARSE and (name != "omp" or k <= MOST_UNROLLED):
        jax, (module, options) = single_threaded_jax(), CR_SPARSE[name]
        solve = importlib.import_module(f"cr.sparse.pursuit.{module}").matrix_solve_jit
        arrays = jax.numpy.asarray(Phi), jax.numpy.asarray(y)

        def cr_sparse():
            found, x = solve(*arrays, k, **options), np.zeros(Phi.shape[1])
            x[np.asarray(found.I)] = np.asarray(found.x_I)
            return x

        calls["cr-sparse"] = cr_sparse
    return calls


def milliseconds(name, m, n, k):
    """Each contender's mean over the instances; inf if it missed x⁰ in one."""
    times = {}
    for seed in range(INSTANCES):
        Phi, x0 = instance(seed, m, n, k)
        for contender, call in contenders(name, Phi, Phi @ x0, k).items():
            x, seconds = timed(call, repeats=2 + 4 * 10**5 // (m * n))
            is_same = np.linalg.norm(x - x0) <= SAME_RESULT * np.linalg.norm(x0)
            times.setdefault(contender, []).append(1e3 * seconds if is_same else np.inf)
    return {contender: statistics.mean(values) for contender, values in times.items()}


def main():
    peers = ["scikit-learn", "SPAMS", "pylops", "cr-sparse"]
    heading("Recovery algorithms, ms", "Algorithm", "m×n, k", "sparsesweep", *peers, "Ratio")
    for name in [*CR_SPARSE, "amp"]:
        for m, n, k in SIZES:
            times = milliseconds(name, m, n, k)
            ours = times.pop("sparsesweep")
            ratio = min(times.values()) / ours if times else ""
            row(name, f"{m}×{n}, {k}", ours, *(times.get(peer, "") for peer in peers), ratio)
