"""Finished cells that never had an output, because a change of code added or removed it."""

import functools
import json
import operator
from collections.abc import Callable, Hashable, Iterator

import numpy as np
import xarray as xr

from sparsesweep.analysis.complex_values import whole_name
from sparsesweep.analysis.results import Data, evaluated


def gaps(results: xr.Dataset | xr.DataArray) -> dict[Hashable, xr.DataArray]:
    """The coordinates with which `open_results` marks such cells."""
    marks = results.coords.variables
    return {name: results[name] for name, mark in marks.items() if "lacks" in mark.attrs}


def without_gaps(data: Data) -> Data:
    return data.drop_vars(gaps(data))


def lacking(results: xr.Dataset, *names: Hashable) -> xr.DataArray:
    """The cells in which one of these variables was never computed.

    A variable that the store does not hold may have been derived from any output.
    """
    cells = xr.DataArray(False)
    for gap in gaps(results).values():
        if any(_reaches(gap, name) for name in names):
            cells = cells | without_gaps(gap)
    return cells


def where_computed(results: xr.Dataset, condition: xr.DataArray) -> xr.DataArray:
    """A ready-made condition, NaN where it may have read an output that is lacking.

    It is taken to read them all, unless it is a threshold on the variable whose name it bears.
    """
    condition, name = without_gaps(condition), condition.name
    if not gaps(results):
        return condition
    simple = name in results.data_vars and _is_threshold(condition, without_gaps(results[name]))
    return condition.where(~lacking(results, name if simple else None))


def judged(results: xr.Dataset, criterion: Callable[[xr.Dataset], xr.DataArray]) -> xr.DataArray:
    """Judge each cell on the outputs that it has; NaN if the criterion cannot do without others."""
    whole = without_gaps(results)
    verdict = criterion(whole)
    for absent, cells in _groups(results):
        try:
            instead = criterion(whole.drop_vars(absent))
        except Exception:  # it has just worked with them
            instead = xr.DataArray(np.nan)
        # A function that ignores its argument still has the output.
        verdict = verdict.where(~cells, np.nan if instead.name in absent else instead)
    return verdict


def _is_threshold(condition: xr.DataArray, values: xr.DataArray) -> bool:
    """Whether the values at which the condition holds all lie to one side of the others."""
    condition, values = xr.align(condition, values)
    yes, no = ((condition == verdict) & values.notnull() for verdict in (1, 0))
    apart = {
        "below": values.where(yes, -np.inf).max() < values.where(no, np.inf).min(),
        "above": values.where(yes, np.inf).min() > values.where(no, -np.inf).max(),
    }
    return any(evaluated(xr.Dataset(apart)).values())


def _reaches(gap: xr.DataArray, name: Hashable) -> bool:
    stored = ("status", "seconds", *json.loads(gap.attrs["outputs"]))
    return whole_name(name) == gap.attrs["lacks"] or whole_name(name) not in stored


def _groups(results: xr.Dataset) -> Iterator[tuple[list[Hashable], xr.DataArray]]:
    """The variables that each period of the code lacks, and the cells that lack all of them.

    Larger sets come later, as their cells also lack the smaller ones.
    """
    by_period: dict[int, list[xr.DataArray]] = {}
    for gap in gaps(results).values():
        for period in json.loads(gap.attrs["periods"]):
            by_period.setdefault(period, []).append(gap)
    for group in sorted(by_period.values(), key=len):
        absent = [name for name in results if any(_reaches(gap, name) for gap in group)]
        yield absent, functools.reduce(operator.and_, map(without_gaps, group))
