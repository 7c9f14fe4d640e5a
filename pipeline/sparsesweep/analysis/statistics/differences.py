"""Differences between two settings, trial by trial."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from sparsesweep.analysis.results import Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.outcomes import (
    ABSENT,
    ERROR,
    SUCCESS,
    Criterion,
    described,
    finished_output,
    outcomes,
    require_dimension,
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
    going either way, or Student's interval for an output.

    >>> ss.paired_difference(results, "k", 1, 12, "identifiable").difference.values
    array([1., 1.])
    """
    results, tail = as_dataset(results), tail_probability(confidence)
    if output is None:
        table = _of_proportions(
            *_pair(outcomes(results, success, criteria), along, first, second), tail
        )
    elif success is not None or criteria:
        raise ValueError("give either an output or a criterion of success, not both")
    else:
        a, b = _pair(without_clashes(finished_output(results, output)), along, first, second)
        table = _of_means(a - b, tail)
    return described(table, results, confidence)


def _pair(
    values: xr.DataArray, along: str, first: Any, second: Any
) -> tuple[xr.DataArray, xr.DataArray]:
    require_dimension(values, along)
    swept = values[along].values.tolist()
    first, second = (value if value in swept else with_infinity(value) for value in (first, second))
    for value in (first, second):
        if value not in swept:
            raise ValueError(f"{along} = {value!r} was not swept; the values are {swept}")
    a, b = (values.isel({along: swept.index(value)}, drop=True) for value in (first, second))
    return a, b


def _of_proportions(a: xr.DataArray, b: xr.DataArray, tail: float) -> xr.Dataset:
    attempted = (a != ABSENT) & (b != ABSENT)
    paired = attempted & (a != ERROR) & (b != ERROR)
    did_a, did_b = a == SUCCESS, b == SUCCESS
    may_a, may_b = did_a | (a == ERROR), did_b | (b == ERROR)
    cases = {
        "pairs": paired,
        "attempted": attempted,
        "only_a": attempted & did_a & ~may_b,
        "only_b": attempted & did_b & ~may_a,
        "maybe_only_a": attempted & may_a & ~did_b,
        "maybe_only_b": attempted & may_b & ~did_a,
    }
    n = evaluated(xr.Dataset(cases).sum("trial"))
    total = n.attempted.where(n.attempted > 0)
    return xr.Dataset(
        {
            "difference": (n.only_a - n.only_b) / n.pairs.where(n.pairs > 0),
            "lower": _bonett_price(n.only_a, n.maybe_only_b, total, ndtri(tail)),
            "upper": _bonett_price(n.maybe_only_a, n.only_b, total, ndtri(1 - tail)),
            "pairs": n.pairs,
            "errors": n.attempted - n.pairs,
        }
    )


def _bonett_price(only_a: Any, only_b: Any, total: Any, z: float) -> Any:
    p, q = (only_a + 1) / (total + 2), (only_b + 1) / (total + 2)
    return (p - q + z * np.sqrt((p + q - (p - q) ** 2) / (total + 2))).clip(-1, 1)


def _of_means(difference: xr.DataArray, tail: float) -> xr.Dataset:
    sums = {"pairs": difference.notnull(), "_total": difference, "_squares": difference**2}
    s = evaluated(xr.Dataset(sums).sum("trial"))
    mean, freedom = s["_total"] / s.pairs.where(s.pairs > 0), (s.pairs - 1).where(s.pairs > 1)
    variance = (s["_squares"] - s["_total"] * mean).clip(min=0) / freedom
    margin = stdtrit(freedom, 1 - tail) * np.sqrt(variance / s.pairs)
    return xr.Dataset(
        {"difference": mean, "lower": mean - margin, "upper": mean + margin, "pairs": s.pairs}
    )
