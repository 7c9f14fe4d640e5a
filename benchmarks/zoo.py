"""Matrices that are not random: how many problems go unanswered, and the time against cvxpy."""

import math
from collections import Counter
from functools import partial

import numpy as np
from tests import recovery_zoo as zoo

import sparsesweep as ss
from benchmarks import peers
from benchmarks.timing import heading, row, timed

TIMED_ALPHAS = (1, 1.5, 2, 3, math.inf)
LARGE = 200  # from here on ill-conditioned instances are left out: cvxpy takes minutes to give up


def problems(Phi, x0, w, alphas):
    """Yield our call and cvxpy's, for a certificate and a noisy recovery at each α."""
    y = Phi @ x0 + w
    for alpha in alphas:
        tau = 1.1 * ss.recovery.norm(w, alpha)
        yield (
            partial(ss.certificate, Phi, x0, alpha),
            partial(peers.cvxpy_certificate, Phi, x0, alpha),
        )
        yield (
            partial(ss.recover, Phi, y, tau, alpha),
            partial(peers.cvxpy_recovery, Phi, y, tau, alpha),
        )


def outcome(call):
    try:
        found = call()
    except ss.UnprovedError:
        return "unanswered"
    if isinstance(found, ss.Certificate) and found.least_excess != found.support_excess:
        return "J open"
    return found.solver


def answers(seeds_by_size):
    columns = ("fast", "J open", "cvxpy", "unanswered")
    heading("The zoo: who answers", "columns", "condition after scaling", "problems", *columns)
    for n, seeds in seeds_by_size.items():
        counts = {"below 1e8": Counter(), "above": Counter()}
        for name in zoo.FAMILIES:
            for seed in range(seeds):
                Phi, x0, w = zoo.instance(name, n, seed)
                calls = [partial(ss.identifiability, Phi, x0), partial(ss.recover, Phi, Phi @ x0)]
                alphas = zoo.ALPHAS if n < 1000 else (1, 2, 3)
                calls += [ours for ours, _ in problems(Phi, x0, w, alphas)]
                ill = zoo.condition_after_scaling(Phi) > zoo.WELL_CONDITIONED
                if ill and n >= LARGE:
                    continue
                counts["above" if ill else "below 1e8"].update(
                    timed(partial(outcome, call))[0] for call in calls
                )
        for condition, count in counts.items():
            if count:
                row(n, condition, count.total(), *(count[name] for name in columns))


def speed(n, seeds):
    """Clarabel's time counts whether or not its answer is right."""
    heading(f"The zoo at {n} columns: medians", "family", "ms", "cvxpy + Clarabel, ms", "ratio")
    for name in zoo.FAMILIES:
        seconds = np.array(
            [
                (timed(partial(outcome, ours), 2)[1], timed(partial(theirs, "CLARABEL"))[1])
                for seed in range(seeds)
                for ours, theirs in problems(*zoo.instance(name, n, seed), TIMED_ALPHAS)
            ]
        )
        ratio = np.median(seconds[:, 1] / seconds[:, 0])
        row(name, *1e3 * np.median(seconds, axis=0), f"{ratio:.1f}×")


def main():
    ss.recovery.warm_up()
    answers({12: 10, 30: 10, 60: 10, 200: 3, 1000: 1})
    speed(200, 3)
