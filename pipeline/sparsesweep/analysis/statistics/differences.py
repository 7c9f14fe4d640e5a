"""Differences between two settings, trial by trial."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from sparsesweep.analysis.axes import values_of
from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.interruptions import interrupted_as_errors
from sparsesweep.analysis.statistics.means import numeric_output, student_interval
from sparsesweep.analysis.statistics.outcomes import (
    PENDING,
    SUCCESS,
    UNDECIDED,
    Criterion,
    along_parameter,
    availability,
    counted,
    described,
    is_open,
    outcomes,
    tail_probability,
    without_clashes,
)
from sparsesweep.core.infinity import with_infinity


def paired_difference(
    results: Results,
    along: str,
    first: Any,
    second: Any,
    success: Criterion | None = None,
    *,
    output: str | None = None,
    confidence: float = 0.95,
    **criteria: Any,
) -> xr.Dataset:
    """The probability of success at `along` = `first`, minus that at `along` = `second`.

    Success is chosen as in `success_probability`. With `output`, the difference is that of the
    output's mean instead. Only the `pairs` of trials that have a value at both settings count, and
    pairing removes the variation that their shared draws cause.

    `lower` and `upper` are Bonett and Price's interval for paired proportions, widened for errors
    and interrupted trials going either way, or Student's interval over the pairs for an output.
    `errors`, `undecided` and `pending` count the pairs that are left out for each reason.

    >>> ss.paired_difference(results, "k", 1, 12, "identifiable").difference.values
    array([1., 1.])
    """
    results = as_dataset(results)
    tail = tail_probability(confidence, results)
    if output is not None and (success is not None or criteria):
        raise ValueError("give either an output or a criterion of success, not both")
    outcome = availability(results, output) if output else outcomes(results, success, criteria)
    a, b = _pair(outcome, along, first, second)
    table = _tally_pairs(a, b)
    if output:
        a, b = _pair(without_clashes(numeric_output(results, output)), along, first, second)
        names = ("difference", "lower", "upper", "pairs")
        estimates = xr.Dataset(dict(zip(names, student_interval(a - b, tail), strict=True)))
    else:
        sure = table
        if table.pending.any():
            sure = _tally_pairs(*(interrupted_as_errors(side, results) for side in (a, b)))
        estimates = _of_proportions(table, sure, tail)
    table = estimates.assign(table[["errors", "undecided", "pending"]].data_vars)
    return described(table, results, confidence)


def _pair(
    values: xr.DataArray, along: str, first: Any, second: Any
) -> tuple[xr.DataArray, xr.DataArray]:
    values = along_parameter(values, along)
    # What is derived from it differs between the two settings.
    values = values.drop_vars([k for k in values.coords if k != along and along in values[k].dims])
    swept = values_of(values[along])
    first, second = (value if value in swept else with_infinity(value) for value in (first, second))
    for value in (first, second):
        if value not in swept:
            raise ValueError(f"{along} = {value!r} was not swept; the values are {swept}")
    a, b = (values.isel({along: swept.index(value)}, drop=True) for value in (first, second))
    return a, b


def _tally_pairs(a: xr.DataArray, b: xr.DataArray) -> xr.Dataset:
    pair = xr.ufuncs.maximum(a, b)  # it is as far from decided as the further of its trials
    attempted = pair < PENDING
    did_a, did_b = a == SUCCESS, b == SUCCESS
    may_a, may_b = did_a | is_open(a), did_b | is_open(b)
    cases = {
        "pairs": pair <= SUCCESS,
        "errors": is_open(pair),
        "undecided": pair == UNDECIDED,
        "pending": pair == PENDING,
        "only_a": attempted & did_a & ~may_b,
        "only_b": attempted & did_b & ~may_a,
        "maybe_only_a": attempted & may_a & ~did_b,
        "maybe_only_b": attempted & may_b & ~did_a,
    }
    return counted(cases)


def _of_proportions(seen: xr.Dataset, sure: xr.Dataset, tail: float) -> xr.Dataset:
    total = (sure.pairs + sure.errors).where(lambda attempted: attempted > 0)
    return xr.Dataset(
        {
            "difference": (seen.only_a - seen.only_b) / seen.pairs.where(seen.pairs > 0),
            "lower": _bonett_price(sure.only_a, sure.maybe_only_b, total, ndtri(tail)),
            "upper": _bonett_price(sure.maybe_only_a, sure.only_b, total, ndtri(1 - tail)),
            "pairs": seen.pairs,
        }
    )


def _bonett_price(only_a: Any, only_b: Any, total: Any, z: float) -> Any:
    p, q = (only_a + 1) / (total + 2), (only_b + 1) / (total + 2)
    return (p - q + z * np.sqrt((p + q - (p - q) ** 2) / (total + 2))).clip(-1, 1)
