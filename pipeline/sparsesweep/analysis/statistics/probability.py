"""Probabilities of success, with exact binomial intervals."""

from __future__ import annotations

from typing import Any

import xarray as xr

from sparsesweep.analysis.results import Results, as_dataset, with_symbols
from sparsesweep.analysis.statistics.interruptions import interrupted_as_errors
from sparsesweep.analysis.statistics.intervals import clopper_pearson
from sparsesweep.analysis.statistics.outcomes import (
    Criterion,
    described,
    outcomes,
    own_criterion,
    tail_probability,
    tally,
)
from sparsesweep.analysis.statistics.wording import in_words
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

    The dataset holds `probability`, `successes`, `trials` (finished), `errors` and `pending`. A
    trial is `undecided`, and counts among the errors, if the criterion is NaN or reads an output
    that the trial never computed. `lower` and `upper` are the Clopper-Pearson interval, widened to
    hold whichever way the errors, and the pending trials that may have begun, would have gone.
    `attrs["success"]` says what success means. A large store is read one chunk at a time.

    >>> ss.success_probability(results, "identifiable").probability.sel(alpha=2).values
    array([1., 1., 0.])
    """
    results = as_dataset(results)
    tail = tail_probability(confidence, results)
    outcome = outcomes(results, success, criteria)
    table = tally(outcome)
    sure = tally(interrupted_as_errors(outcome, results)) if table.pending.any() else table
    successes, failures = sure.successes, sure.trials - sure.successes
    attempted = sure.trials + sure.errors > 0
    lower, upper = clopper_pearson(successes, failures, sure.errors, tail)
    estimates = {
        "probability": table.successes / table.trials.where(table.trials > 0),
        "lower": lower.where(attempted),
        "upper": upper.where(attempted),
    }
    table = described(xr.Dataset(estimates).merge(table), results, confidence)
    if isinstance(success, Experiment):
        table = with_symbols(table, success)
    if is_own := isinstance(success, Experiment | None):
        success = own_criterion(results, success)
    return table.assign_attrs(
        own_criterion=int(is_own), success=in_words(success, results, criteria)
    )
