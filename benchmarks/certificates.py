"""Minimum-norm certificates against cvxpy and DAQP."""

import math
from functools import partial

import numpy as np

import sparsesweep as ss
from benchmarks import peers
from benchmarks.timing import command_line_seconds, heading, row, timed
from sparsesweep.recovery.precompile import warm_up

ENSEMBLES = ["gaussian", "rademacher", "unit-norm", "correlated", "partial-dct", "partial-hadamard"]
PAPER_ALPHAS = [math.inf, *(40 / i for i in range(1, 41))]


def cvxpy_time(Phi, x0, found, repeats=1):
    solvers = peers.cvxpy_solvers(found.alpha, large=Phi.size > 10**5)
    solvers = ["DAQP"] if found.alpha == 2 else solvers
    solve = partial(peers.cvxpy_certificate, Phi, x0, found.alpha)
    return peers.fastest({s: partial(solve, s) for s in solvers}, found.norm, repeats)


def path():
    """cvxpy solves one cell for each k: α = 1, 2 and ∞, and eight that stand for the other 38."""
    heading("The paper's 41 α, 900×1000", "k", "ms per certificate", "α for cvxpy", "cvxpy, s")
    ours, theirs, weights = [], [], []
    for k, cell in zip(range(50, 551, 50), (20, 0, 32, 12, 40, 4, 24, 16, 36, 8, 28), strict=True):
        Phi, x0 = peers.instance(900, 1000, k)
        found, seconds = timed(partial(ss.certificate_path, Phi, x0, PAPER_ALPHAS))
        name, peer_seconds = cvxpy_time(Phi, x0, found[cell])
        ours.append(seconds / len(found))
        theirs.append(peer_seconds)
        weights.append(1 if found[cell].alpha in (1, 2, math.inf) else 38 / 8)
        row(k, 1e3 * ours[-1], found[cell].alpha, f"{peer_seconds:.2f} ({name})")
    peer = np.average(theirs, weights=weights)
    trials = 8
    cells = trials * 60 * len(PAPER_ALPHAS)
    command_line = command_line_seconds("stability-figure4", {"trials": trials}, workers=2) / cells
    for name, seconds in (("mean", np.mean(ours)), ("command line", command_line)):
        row(name, 1e3 * seconds, "all 41", f"{peer:.2f}, **{peer / seconds:.0f}×**")


def cold(m, n, sparsities, alphas, repeats):
    heading(f"One certificate, {m}×{n}: ms (ratio to cvxpy)", "k", *(f"α = {a:g}" for a in alphas))
    for k in sparsities:
        (Phi, x0), cells = peers.instance(m, n, k), []
        for alpha in alphas:
            found, seconds = timed(partial(ss.certificate, Phi, x0, alpha), max(repeats, 2))
            name, peer_seconds = cvxpy_time(Phi, x0, found, repeats)
            ratios = f"{peer_seconds / seconds:.0f}×{'*' * ('*' in name)}"
            if repeats > 1 and not name.startswith("CLARABEL"):
                clarabel = partial(peers.cvxpy_certificate, Phi, x0, alpha, "CLARABEL")
                ratios += f" {name}; {timed(clarabel, repeats)[1] / seconds:.0f}×"
            cells.append(f"{1e3 * seconds:.3g} ({ratios})")
        row(k, *cells)


def against_daqp():
    heading("α = 2, 900×1000, against DAQP called directly", "k", "ms", "DAQP, ms", "ratio")
    for k in (10, 50, 100, 200, 300, 400, 500, 550, 600):
        Phi, x0 = peers.instance(900, 1000, k)
        found, seconds = timed(partial(ss.certificate, Phi, x0, 2), 3)
        _, peer_seconds = peers.fastest({"DAQP": peers.daqp_certificate(Phi, x0)}, found.norm, 3)
        row(k, 1e3 * seconds, 1e3 * peer_seconds, peer_seconds / seconds)


def shapes():
    heading("41 α on other matrices", "matrix", "k", "ms per certificate", "answered by cvxpy")
    cases = [(e, 900, 1024, 300) for e in ENSEMBLES]
    for ensemble, m, n, k in [*cases, ("gaussian", 200, 4000, 20), ("gaussian", 2000, 2500, 600)]:
        Phi, x0 = peers.instance(m, n, k, ensemble=ensemble)
        found, seconds = timed(partial(ss.certificate_path, Phi, x0, PAPER_ALPHAS))
        fallbacks = sum(c.solver == "cvxpy" for c in found)
        row(f"{ensemble} {m}×{n}", k, 1e3 * seconds / len(found), fallbacks)


def main():
    warm_up()
    path()
    cold(900, 1000, (10, 150, 600), (1, 1.1, 2, 10, math.inf), 1)
    against_daqp()
    cold(50, 100, (3, 8, 13), (1, 1.1, 1.5, 2, 3, 10, math.inf), 5)
    shapes()
