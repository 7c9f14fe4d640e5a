"""Probabilities of success, with exact binomial intervals."""

from __future__ import annotations

from typing import Any

import xarray as xr
from scipy.special import betaincinv

from sparsesweep.analysis.results import Results, as_dataset, evaluated, with_symbols
from sparsesweep.analysis.statistics.outcomes import (
    ERROR,
    FAILURE,
    SUCCESS,
    Criterion,
    described,
    outcomes,
    tail_probability,
)
from sparsesweep.experiment.definition import Experiment


def success_probability(
    results: Results,
    success: Criterion | None = None,
    *,
    confidence: float = 0.95,
    **criteria: Any,
) -> xr.Dataset:
    """The share of finished trials that succeed, for each setting of the parameters.

    Success is the experiment's own, tuned by its keywords (a list becomes a dimension), or else
    `success`: the name of a yes/no output, or a condition such as `lambda r: r.error < 0.1`.

    The dataset holds `probability`, `successes`, `trials` (finished) and `errors`. `lower` and
    `upper` are the Clopper-Pearson interval, widened to hold whether the trials that ended in an
    error would all have failed or all have succeeded. A trial for which the criterion is NaN
    is undecided, and counts as an error. A large store is read one chunk at a time.

    >>> ss.success_probability(results, "identifiable").probability.sel(alpha=2).values
    array([1., 1., 0.])
    """
    results, tail = as_dataset(results), tail_probability(confidence)
    outcome = outcomes(results, success, criteria)
    counts = {
        "successes": outcome == SUCCESS,
        "trials": (outcome == SUCCESS) | (outcome == FAILURE),
        "errors": outcome == ERROR,
    }
    table = evaluated(xr.Dataset(counts).sum("trial"))
    successes, failures = table.successes, table.trials - table.successes
    attempted = table.trials + table.errors > 0
    lower = betaincinv(successes, failures + table.errors + 1, tail)
    upper = betaincinv(successes + table.errors + 1, failures, 1 - tail)
    estimates = {
        "probability": successes / table.trials.where(table.trials > 0),
        "lower": lower.where(successes > 0, 0).where(attempted),
        "upper": upper.where(failures > 0, 1).where(attempted),
    }
    table = described(xr.Dataset(estimates).merge(table), results, confidence)
    if isinstance(success, Experiment):
        table = with_symbols(table, success)
    return table.assign_attrs(own_criterion=int(isinstance(success, Experiment | None)))
