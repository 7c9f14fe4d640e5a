"""The mean of an output, with its interval."""

from __future__ import annotations

import warnings

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from sparsesweep.analysis.results import Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.categories import categorical_outputs
from sparsesweep.analysis.statistics.outcomes import (
    availability,
    described,
    finished_output,
    tail_probability,
    tally,
    without_clashes,
)
from sparsesweep.analysis.statistics.wording import meaning


class Means(xr.Dataset):  # type: ignore[no-untyped-call]
    """A dataset in which `.mean` is the variable of that name, and not xarray's method."""

    __slots__ = ()

    @property
    def mean(self) -> xr.DataArray:  # type: ignore[override]
        return self["mean"]


def mean_output(results: Results, output: str, *, confidence: float = 0.95) -> Means:
    """The `mean` of an output over the `trials` in which it has a value, for each setting.

    `lower` and `upper` are Student's interval, NaN with fewer than two values. An unknown number
    has no bound, so it cannot be widened for the trials that are left out: `errors`, `pending`,
    and those among the errors that are `undecided` because they never computed the output.

    >>> ss.mean_output(results, "identifiable").mean.sel(alpha=2).values
    array([1., 1., 0.])
    """
    results = as_dataset(results)
    tail = tail_probability(confidence, results)
    values = without_clashes(numeric_output(results, output), "mean")
    counts = tally(without_clashes(availability(results, output), "mean"))
    mean, lower, upper, trials = student_interval(values, tail)
    estimates = {"mean": mean, "lower": lower, "upper": upper, "trials": trials}
    table = xr.Dataset(estimates).assign(counts[["errors", "undecided", "pending"]].data_vars)
    table = described(table, results, confidence)
    labels = {"output": output, "meaning": meaning(results, output)}
    if output in results and "symbol" in results[output].attrs:
        labels["symbol"] = results[output].attrs["symbol"]
    return Means(table.data_vars, table.coords, table.attrs | labels)


def numeric_output(results: xr.Dataset, name: str) -> xr.DataArray:
    """`finished_output`, if its mean has a meaning and an interval."""
    values = finished_output(results, name)
    if name in categorical_outputs(results):
        raise ValueError(
            f"{name} is a word, which has no mean; for the share of one word, use "
            f'success_probability with `lambda r: r.{name} == "word"`'
        )
    return values


def student_interval(values: xr.DataArray, tail: float) -> tuple[xr.DataArray, ...]:
    """The mean over the trials that have a value, the ends of its interval, and their number."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # too few give NaN
        moments = {
            "_mean": values.mean("trial"),
            "_variance": values.var("trial", ddof=1),
            "_count": values.count("trial"),
        }
        mean, variance, count = evaluated(xr.Dataset(moments)).values()
    margin = stdtrit((count - 1).where(count > 1), 1 - tail) * np.sqrt(variance / count)
    return mean, mean - margin, mean + margin, count
