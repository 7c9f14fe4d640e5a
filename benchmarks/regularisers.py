"""Groups, complex data, joint sparsity, weights, signs and operators against cvxpy and spgl1."""

import itertools
import logging
import math
import tracemalloc
from collections import Counter
from functools import partial

import cvxpy as cp
import numpy as np
import spgl1
from tests import recovery_zoo
from tests import regularised_cases as cases

import sparsesweep as ss
from benchmarks import peers
from benchmarks.timing import heading, row, timed
from benchmarks.zoo import outcome
from sparsesweep.recovery import norm, warm_up

SIZES = ((100, 200), (400, 800), (900, 1000))
SHARE_OF_THRESHOLD = 0.6
GROUP = 4  # entries of a group, and columns of a joint signal
SPGL1 = {"iter_lim": 3000} | dict.fromkeys(("bp_tol", "ls_tol", "opt_tol"), 1e-8)


def normal(rng, shape, is_complex):
    return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)


def instance(kind, m, n, seed=0, Phi=None, share=SHARE_OF_THRESHOLD):
    """Return Φ, x⁰ with a group in each row, noise of 1%, and the regulariser."""
    rng, is_complex = np.random.default_rng([seed, m, n]), kind == "complex"
    size = {"groups": GROUP, "joint": GROUP, "complex": 2}.get(kind, 1)
    rows, columns = n // (GROUP if kind == "groups" else 1), 1 if is_complex else size
    k = round(share * m * ss.donoho_tanner(m / n, ss.GroupL1(size)) * rows / n)
    # Columns of about unit length suit SCS best.
    Phi = normal(rng, (m, n), is_complex) / math.sqrt(m) if Phi is None else Phi
    X = np.zeros((rows, columns), complex if is_complex else float)
    X[rng.permutation(rows)[:k]] = normal(rng, (k, columns), is_complex)
    y = Phi @ (x0 := X if kind == "joint" else X.ravel())
    w = normal(rng, y.shape, is_complex)
    regulariser = ss.GroupL1(GROUP) if kind == "groups" else None
    return Phi, x0, 0.01 * w * norm(y, 2) / norm(w, 2), regulariser


def group_norms(x, kind):
    if kind in ("groups", "joint"):
        x = x.reshape((-1, GROUP), order="C")
        return cp.norm(x, 2, axis=1) if isinstance(x, cp.Expression) else np.linalg.norm(x, axis=1)
    return cp.abs(x) if isinstance(x, cp.Expression) else np.abs(x)


def cvxpy_certificate(kind, Phi, x0, solver):
    """Each solver gets the statement that it solves faster: Clarabel's names η."""
    shape, is_complex = (len(Phi), *x0.shape[1:]), kind == "complex"
    p, sizes, named = cp.Variable(shape, complex=is_complex), group_norms(x0, kind), []
    eta = Phi.conj().T @ p
    if solver == "CLARABEL":
        eta, image = cp.Variable(x0.shape, complex=is_complex), eta
        named = [image == eta]
    rows = eta.reshape((len(sizes), -1), order="C")
    s = x0.reshape(len(sizes), -1)[sizes > 0] / sizes[sizes > 0, None]
    off = rows[sizes == 0]
    bounded = (cp.abs(off) if is_complex else cp.norm(off, 2, axis=1)) <= 1
    peers.solve(squares(p), [*named, rows[sizes > 0] == s, bounded], solver)
    return math.inf if p.value is None else norm(p.value, 2)


def cvxpy_recovery(kind, Phi, y, tau, solver):
    x = cp.Variable((Phi.shape[1], *y.shape[1:]), complex=kind == "complex")
    fit = cp.norm(parts(Phi @ x - y), 2) <= tau if tau else Phi @ x == y
    peers.solve(cp.sum(group_norms(x, kind)), [fit], solver)
    return math.inf if x.value is None else group_norms(x.value, kind).sum()


def parts(u):
    return cp.hstack([cp.real(u), cp.imag(u)]) if u.is_complex() else cp.vec(u, order="F")


def squares(u):
    return cp.sum_squares(parts(u))


def spgl1_recovery(kind, Phi, y, tau):
    if kind == "joint":
        return group_norms(spgl1.spg_mmv(Phi, y, tau, **SPGL1)[0], kind).sum()
    return norm(spgl1.spgl1(Phi, y, sigma=tau, iscomplex=kind == "complex", **SPGL1)[0], 1)


def ratio(contenders, exact, seconds, repeats=1):
    name, theirs = peers.fastest(contenders, exact, repeats)
    return f"{theirs / seconds:.1f}× {name}"


def groups():
    heading(
        "Groups, complex data and joint sparsity", "data", "m×n", "problem", "ms", "cvxpy", "spgl1"
    )
    for kind in ("groups", "complex", "joint"):
        for m, n in SIZES:
            Phi, x0, w, regulariser = instance(kind, m, n)
            # Clarabel is far behind on the larger ones.
            solvers, repeats = (["SCS", "CLARABEL"], 3) if m == 100 else (["SCS"], 1)
            found, seconds = timed(partial(ss.certificate, Phi, x0, 2, regulariser=regulariser), 5)
            cvxpy = {s: partial(cvxpy_certificate, kind, Phi, x0, s) for s in solvers}
            row(
                kind,
                f"{m}×{n}",
                "certificate",
                1e3 * seconds,
                ratio(cvxpy, found.norm, seconds, repeats),
                "",
            )
            for y, tau in (Phi @ x0 + w, norm(w, 2)), (Phi @ x0, 0):
                found, seconds = timed(partial(ss.recover, Phi, y, tau, regulariser=regulariser), 5)
                exact = group_norms(found.x, kind).sum()
                cvxpy = {s: partial(cvxpy_recovery, kind, Phi, y, tau, s) for s in solvers}
                other = {"spgl1": partial(spgl1_recovery, kind, Phi, y, tau)}
                ratios = (
                    ratio(cvxpy, exact, seconds, repeats),
                    "" if kind == "groups" else ratio(other, exact, seconds, 3),
                )
                row(kind, f"{m}×{n}", "α = 2" if tau else "τ = 0", 1e3 * seconds, *ratios)


def weights_and_signs():
    """Each k is the same share of its own threshold, and times are summed over a few instances."""
    alphas = (1, 1.5, 2, 4, math.inf)
    title = "Weighted and nonnegative: time over that of plain ℓ1"
    heading(title, "m×n", "problem", *(f"α = {alpha:g}" for alpha in alphas), "τ = 0")
    for (m, n), seeds in (SIZES[0], 12), (SIZES[-1], 2):
        seconds = np.zeros((2, 3, len(alphas) + 1))
        for seed in range(seeds):
            Phi, x0, w, _ = instance("plain", m, n, seed)
            weights, x0 = np.random.default_rng(seed).uniform(0.8, 1.25, n), np.abs(x0)
            for i, regulariser in enumerate((None, ss.L1(weights), ss.L1(nonnegative=True))):
                for j, alpha in enumerate((*alphas, 2)):
                    noisy = j < len(alphas)
                    y, tau = Phi @ x0 + noisy * w, noisy * norm(w, alpha)
                    certify = partial(ss.certificate, alpha=alpha) if noisy else ss.identifiability
                    seconds[0, i, j] += timed(
                        partial(certify, Phi, x0, regulariser=regulariser), 3
                    )[1]
                    recover = partial(ss.recover, Phi, y, tau, alpha, regulariser=regulariser)
                    seconds[1, i, j] += timed(recover, 2)[1]
        for problem, (plain, *others) in zip(("certificate", "recover"), seconds, strict=True):
            for name, times in zip(("weighted", "nonnegative"), others, strict=True):
                row(f"{m}×{n}", f"{problem}, {name}", *(f"{share:.2f}" for share in times / plain))


def operators(m=16384, n=65536):
    heading(f"Operators, {m:,}×{n:,}", "operator", "k", "problem", "s", "MB", "spgl1")
    for ensemble, kind in ("partial-dct", "plain"), ("partial-fourier", "complex"):
        Phi = ss.models.draw_operator(np.random.default_rng(0), ensemble, m, n)
        for share in 0.2, SHARE_OF_THRESHOLD:
            _, x0, w, _ = instance(kind, m, n, Phi=Phi, share=share)
            for y, tau in (Phi @ x0 + w, norm(w, 2)), (Phi @ x0, 0):
                found, seconds = timed(partial(ss.recover, Phi, y, tau), 2)
                tracemalloc.start()
                ss.recover(Phi, y, tau)
                peak = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
                other = ratio(
                    {"spgl1": partial(spgl1_recovery, kind, Phi, y, tau)}, norm(found.x, 1), seconds
                )
                row(
                    ensemble,
                    np.count_nonzero(x0),
                    "α = 2" if tau else "τ = 0",
                    seconds,
                    peak,
                    other,
                )


def zoo_answers(n=30, seeds=2):
    """The zoo's matrices, with random phases where the data are complex."""
    columns = "fast", "J open", "cvxpy", "unanswered"
    heading("Other regularisers on the zoo", "R", "condition", "problems", *columns)
    families = {"weights and signs": cases.KINDS[1:4], "groups": ("groups", "complex", "joint")}
    for title, kinds in families.items():
        counts = {"below 1e6": Counter(), "above": Counter()}
        for name, kind, seed in itertools.product(recovery_zoo.FAMILIES, kinds, range(seeds)):
            Phi, signal, _ = recovery_zoo.instance(name, n, seed)
            case = cases.draw(kind, *Phi.shape, np.count_nonzero(signal), seed, Phi)
            y, values = case.Phi @ case.x0, np.linalg.svdvals(case.Phi)
            w = 0.01 * case.noise * norm(y, 2) / norm(case.noise, 2)
            calls = [
                partial(ss.identifiability, case.Phi, case.x0),
                partial(ss.recover, case.Phi, y),
            ]
            for alpha in 1, 2, 3:
                calls.append(partial(ss.certificate, case.Phi, case.x0, alpha))
                calls.append(partial(ss.recover, case.Phi, y + w, 1.1 * norm(w, alpha), alpha))
            ill = values[0] > 1e6 * values[values > 1e-14 * values[0]][-1]
            counts["above" if ill else "below 1e6"].update(
                timed(partial(outcome, partial(call, regulariser=case.regulariser)))[0]
                for call in calls
            )
        for condition, count in counts.items():
            row(title, condition, count.total(), *(count[column] for column in columns))


@np.errstate(invalid="ignore")  # in spgl1
def main():
    logging.getLogger("spgl1").setLevel(logging.ERROR)
    warm_up()
    groups()
    weights_and_signs()
    operators()
    zoo_answers()
