"""Noisy recovery and phase transitions against cvxpy, HiGHS and spgl1."""

import math
from functools import partial

import numpy as np

import sparsesweep as ss
from benchmarks import peers
from benchmarks.timing import command_line_seconds, heading, row, timed
from sparsesweep.experiments.phase_transition import trial as transition
from sparsesweep.experiments.recovery_instances import draw_phi, draw_x0
from sparsesweep.experiments.recovery_ratios import shape, sparsity
from sparsesweep.recovery.numerics.norms import norm
from sparsesweep.recovery.precompile import warm_up

RHOS = [i / 20 for i in range(1, 20)]


def contenders(Phi, y, tau, alpha):
    """Return cvxpy's solvers, and the other peers, as functions that give ‖x‖₁."""
    large = Phi.size > 10**5
    names = peers.cvxpy_solvers(alpha if tau or large else 1, large)
    cvxpy = {name: partial(peers.cvxpy_recovery, Phi, y, tau, alpha, name) for name in names}
    others = {"spgl1": partial(peers.spgl1_recovery, Phi, y, tau)} if alpha == 2 else {}
    if not large and (tau == 0 or alpha in (1, math.inf)):
        others["HiGHS"] = partial(peers.highs_recovery, Phi, y, tau, alpha)
    return cvxpy, others


def recovery():
    heading("recover", "m×n, k", "loss", "ms", "ratio to cvxpy", "ratio to other peers")
    for m, n, k in ((100, 200, 10), (100, 200, 33), (200, 500, 40), (900, 1000, 200)):
        Phi, x0 = peers.instance(m, n, k)
        w, repeats = 0.1 * np.random.default_rng(1).standard_normal(m), 3 if m == 100 else 1
        for alpha in (None, 1, 1.5, 2, 4, math.inf):
            y, tau = (Phi @ x0 + w, norm(w, alpha)) if alpha else (Phi @ x0, 0)
            found, seconds = timed(partial(ss.recover, Phi, y, tau, alpha or 2), 3)
            groups, exact = contenders(Phi, y, tau, alpha or 2), norm(found.x, 1)
            best = [peers.fastest(group, exact, repeats) if group else None for group in groups]
            ratios = [f"{peer[1] / seconds:.1f}× {peer[0]}" if peer else "" for peer in best]
            row(f"{m}×{n}, {k}", f"α = {alpha:g}" if alpha else "τ = 0", 1e3 * seconds, *ratios)


def identifiability():
    heading("identifiability against recover", "m×n, k", "unique", "ms", "recover, ms", "ratio")
    small = [(100, 200, k) for k in (3, 36, 50, 120)] + [(600, 300, 200)]
    for m, n, k in (
        *small,
        (1000, 8000, 100),
        (2000, 4000, 400),
        (1000, 4000, 250),
        (1000, 4000, 300),
    ):
        Phi, x0 = peers.instance(m, n, k)
        verdict, seconds = timed(partial(ss.identifiability, Phi, x0), 3)
        _, recovering = timed(partial(ss.recover, Phi, Phi @ x0), 3)
        row(f"{m}×{n}, {k}", verdict.unique, 1e3 * seconds, 1e3 * recovering, recovering / seconds)


def large_phase_transition():
    heading("Phase transition at n = 4,000, 19 ρ for each δ", "δ", "seconds for one trial")
    for delta in (0.25, 0.5, 0.75):
        sweep = partial(transition.phase_transition, ss.Draws(0, 0), n=4000, delta=delta, rho=RHOS)
        row(delta, timed(lambda sweep=sweep: dict(sweep()))[1])


def noisy_sweep():
    """The loop only solves for x, on a sample of the cells. Ours also certifies and stores."""
    columns = "cells", "ms per cell", "cvxpy loop, ms", "ratio"
    heading("`noisy-prediction` through the command line, one worker", "m×n, k", *columns)
    rng, levels, taus = (
        np.random.default_rng(0),
        np.geomspace(1e-5, 1, 11),
        np.geomspace(1e-4, 100, 13),
    )
    for m, n, k, trials in ((30, 50, 4, 40), (120, 200, 15, 10)):
        settings = {"m": m, "n": n, "k": k, "trials": trials}
        cells, loop = trials * len(levels) * len(taus) * 3, []
        ours = command_line_seconds("noisy-prediction", settings, workers=1) / cells
        for seed, alpha in enumerate([1, 2, math.inf] * 40):
            Phi, x0 = peers.instance(m, n, k, seed)
            y = Phi @ x0 + rng.choice(levels) * rng.uniform(-1, 1, m)
            solve = partial(peers.cvxpy_recovery, Phi, y, rng.choice(taus), alpha, "CLARABEL")
            loop.append(timed(solve)[1])
        row(f"{m}×{n}, {k}", cells, 1e3 * ours, 1e3 * np.mean(loop), np.mean(loop) / ours)


def phase_transition():
    """One trial of each sweep; the loop takes the fastest accurate peer for every single cell."""
    heading("Phase transition, 19 ρ for each δ", "n", "δ", "ms", "loop over peers, ms", "ratio")
    draws, rhos = ss.Draws(0, 0), RHOS
    for n, delta in ((200, 0.25), (200, 0.5), (200, 0.75), (400, 0.5)):
        sweep = partial(transition.phase_transition, draws, n=n, delta=delta, rho=rhos)
        verdicts, seconds = timed(lambda sweep=sweep: dict(sweep()), 3)
        peer_seconds = 0.0
        m, _ = shape("gaussian", None, n, delta)
        Phi = draw_phi(draws, "gaussian", m, n)
        for cell, rho in enumerate(rhos):
            x0 = draw_x0(draws, Phi)(sparsity(m, None, rho))
            y = Phi @ x0
            x = ss.recover(Phi, y).x
            assert verdicts[cell]["success"] == np.allclose(x, x0)
            cvxpy, others = contenders(Phi, y, 0, 2)
            peer_seconds += peers.fastest({"CLARABEL": cvxpy["CLARABEL"]} | others, norm(x, 1))[1]
        row(n, delta, 1e3 * seconds, 1e3 * peer_seconds, peer_seconds / seconds)


def main():
    warm_up()
    recovery()
    identifiability()
    phase_transition()
    large_phase_transition()
    noisy_sweep()
