"""Adaptive trials: a point stops at the first checkpoint at which its interval is narrow enough.

That depends only on the outcomes of its first trials: not on workers, order or interruptions.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.analysis.results import evaluated
from sparsesweep.analysis.statistics.intervals import ADAPTIVE_TAIL_SHARE, clopper_pearson
from sparsesweep.analysis.statistics.outcomes import outcomes, own_criterion, tally
from sparsesweep.experiment.definition import Experiment
from sparsesweep.sweep.scope import Scope
from sweepstore.backend import Backend
from sweepstore.output import Status
from sweepstore.views.dataset import read_dataset

FIRST_CHECKPOINT, GROWTH = 10, 1.25
TAIL = 0.025 * ADAPTIVE_TAIL_SHARE
NO_CRITERION = (
    "precision needs to know what success means: return an output named success, or pass success= "
    "to @ss.experiment."
)


def checkpoints(most: int) -> Iterator[int]:
    count = FIRST_CHECKPOINT
    while count < most:
        yield count
        count = int(np.ceil(count * GROWTH))
    yield most


def is_narrow(successes: Any, failures: Any, unknown: Any, precision: float) -> Any:
    lower, upper = clopper_pearson(successes, failures, unknown, TAIL)
    return upper - lower <= 2 * precision


def first_round(most: int, precision: float) -> int:
    return next(n for n in checkpoints(most) if n == most or is_narrow(n, 0, 0, precision))


def next_round(
    backend: Backend, scope: Scope, experiment: Experiment, most: int, precision: float
) -> tuple[int, NDArray[np.int64]]:
    """How many trials are at stake next, and how many of them each point of the workflow gets."""
    places = [np.argsort(at)[np.count_nonzero(at < 0) :] for at in scope.positions]
    results = read_dataset(backend, scope.layout).isel(
        dict(zip(scope.layout.dims, places, strict=True))
    )
    shape, stored = results.status.shape[:-1], results.sizes["trial"]
    missing = results.status.isin([Status.PENDING.value, Status.NOT_NEEDED.value])
    if not evaluated((results.status == Status.DONE.value).any()):
        outcome = outcomes(results, missing, {})  # there is nothing to judge yet
    elif own_criterion(results, experiment):
        outcome = outcomes(results, experiment, {})
    else:
        raise ValueError(NO_CRITERION)
    if outcome.ndim > results.status.ndim:
        raise ValueError("precision needs one verdict for each trial, but success gives several.")

    needed = np.zeros(shape, np.int64)  # 0 while a point is not settled
    counts, judged = np.zeros((3, *shape), np.int64), np.zeros(shape, np.int64)
    for start, end in itertools.pairwise([0, *(n for n in checkpoints(most) if n <= stored)]):
        part = {"trial": slice(start, end)}
        whole = (
            (judged == start) & (needed == 0) & ~evaluated(missing.isel(part).any("trial")).values
        )
        seen = tally(outcome.isel(part))
        counts += whole * np.array([seen.successes, seen.trials - seen.successes, seen.errors])
        judged = np.where(whole, end, judged)
        stops = is_narrow(counts[0], counts[1], counts[2], precision) | ~scope.applicable[..., 0]
        needed = np.where(whole & (stops | (end == most)), end, needed)
    if needed.all():
        return max(stored, int(needed.max())), needed[..., None]

    # Checkpoints at which no open point could stop, however its trials went, need no round.
    (won, lost, unknown), done = counts[:, needed == 0], judged[needed == 0]
    for trials in checkpoints(most):
        more = np.maximum(trials - done, 0)
        at_best = is_narrow(won + more, lost, unknown, precision) | is_narrow(
            won, lost + more, unknown, precision
        )
        if (at_best & (more > 0)).any():
            break
    return trials, np.where(needed > 0, needed, trials)[..., None]
