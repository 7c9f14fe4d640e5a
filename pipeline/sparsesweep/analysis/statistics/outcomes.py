"""From a sweep's results to the outcome of each trial. Large stores stay lazy throughout."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import evaluated, with_symbols
from sparsesweep.analysis.statistics.categories import categorical_outputs, comparable_with_words
from sparsesweep.core.errors import unknown
from sparsesweep.core.infinity import with_infinity
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment, Function, arguments
from sweepstore.output import Status

Criterion = Experiment | str | xr.DataArray | Callable[..., xr.DataArray]


FAILURE, SUCCESS, ERROR, ABSENT = map(np.int8, range(4))
_TABLE_VARIABLES = {
    *("probability", "successes", "trials", "errors"),
    *("lower", "upper", "crossing", "difference", "pairs"),
}


def tail_probability(confidence: float) -> float:
    """The probability that a two-sided interval leaves out at each end."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence}")
    return (1 - confidence) / 2


def described(table: xr.Dataset, results: xr.Dataset, confidence: float) -> xr.Dataset:
    """Label a derived table with where it came from, so that it can be drawn on its own."""
    for variable in table.data_vars.values():
        variable.attrs = {}
    kept = {key: value for key, value in results.attrs.items() if key != "errors"}
    table.attrs = kept | {"confidence": confidence}
    return with_symbols(table)


def without_clashes(values: xr.DataArray) -> xr.DataArray:
    """Add an underscore to parameters that have the name of a derived table's variable."""
    return values.rename({name: f"{name}_" for name in values.coords if name in _TABLE_VARIABLES})


def status_counts(results: xr.Dataset, over: str | None = None) -> dict[Status, xr.DataArray]:
    """How many cells have each status, along one dimension or in all."""
    cells = xr.Dataset({state.name: results["status"] == state.value for state in Status})
    counts = evaluated(cells.sum(over))
    return {state: counts[state.name] for state in Status}


def applicable(results: xr.Dataset) -> xr.Dataset:
    """Leave out the values of a parameter at which no cell applies, such as k > n."""
    if "status" not in results:
        return results
    applies = evaluated((results["status"] != Status.NOT_APPLICABLE.value).any("trial"))
    kept = {dim: applies.any(set(applies.dims) - {dim}).values for dim in applies.dims}
    return results.isel({dim: mask for dim, mask in kept.items() if mask.any() and not mask.all()})


def require_dimension(data: xr.DataArray, name: str) -> None:
    swept = [str(dim) for dim in data.dims if dim != "trial"]
    if name not in swept:
        raise unknown("swept parameter", name, swept)


def own_criterion(
    results: xr.Dataset, experiment: Experiment | None = None
) -> Function | str | None:
    """The experiment's `success`, or else the yes/no output of that name."""
    experiment = experiment or recorded_experiment(results.attrs)
    if experiment and experiment.success:
        return experiment.success
    return "success" if "success" in results and is_yes_no(results["success"]) else None


def output_names(results: xr.Dataset) -> list[str]:
    """The outputs that are one number a cell."""
    return [
        str(name)
        for name, values in results.items()
        if name not in ("status", "seconds")
        and set(values.dims) <= set(results.status.dims)
        and "flag_meanings" not in values.attrs
    ]


def _finished(results: xr.Dataset) -> xr.DataArray:
    if "status" not in results or "trial" not in results.dims:
        raise ValueError("expected the results of a sweep, with their status and trial dimension")
    return results["status"] == Status.DONE.value


def finished_output(results: xr.Dataset, name: str) -> xr.DataArray:
    """An output, NaN wherever the trial has not finished."""
    finished = _finished(results)
    if name not in results.data_vars:
        raise unknown("output", name, output_names(results))
    return results[name].where(finished)


def output_means(results: xr.Dataset) -> xr.Dataset:
    """The mean of each output over the finished trials in which it has a value."""
    outputs = xr.Dataset({name: finished_output(results, name) for name in output_names(results)})
    if not outputs:
        return outputs
    totals, counts = evaluated(outputs.sum("trial")), evaluated(outputs.count("trial"))
    return totals / counts.where(counts > 0)


def quartiles(values: xr.DataArray) -> xr.Dataset:
    """The `lower`, `middle` and `upper` quartile over the trials that have a value, if any has."""
    values = evaluated(values)
    known = values.notnull().any("trial")
    levels = {"lower": 0.25, "middle": 0.5, "upper": 0.75}
    found = values.where(known, 0).quantile(list(levels.values()), "trial").where(known)
    return found.assign_coords(quantile=list(levels)).to_dataset("quantile")


def is_yes_no(values: xr.DataArray) -> bool:
    """Whether every value is true, false or NaN."""
    if values.dtype == bool:
        return True
    return bool(evaluated(((values == 0) | (values == 1) | values.isnull()).all()))


def outcomes(
    results: xr.Dataset, success: Criterion | None, criteria: Mapping[str, Any]
) -> xr.DataArray:
    """SUCCESS, FAILURE, ERROR or ABSENT (pending or not applicable) for each cell.

    A finished trial that the criterion leaves undecided, by giving NaN, counts as an error.
    """
    finished = _finished(results)
    won = _judge(results, success, {name: with_infinity(v) for name, v in criteria.items()})
    unfinished = xr.full_like(finished, ABSENT, np.int8).where(
        results.status != Status.ERROR.value, ERROR
    )
    outcome: xr.DataArray = won.fillna(ERROR).astype(np.int8).where(finished, unfinished)
    return without_clashes(outcome.transpose(*results.status.dims, ...))


def _judge(
    results: xr.Dataset, success: Criterion | None, criteria: Mapping[str, Any]
) -> xr.DataArray:
    if isinstance(success, Experiment | None):
        success = own_criterion(results, success)
    elif isinstance(success, xr.DataArray) and success.name in categorical_outputs(results):
        _refuse_word_comparison(success)
    if success is None:
        own = "your experiment (a store holds no code), " * results.attrs.get("defines_success", 0)
        raise ValueError(
            f"say what success means: {own}the name of a yes/no output, or a condition such as "
            f"`lambda r: r.error < 0.1`; the outputs are {', '.join(output_names(results))}"
        )
    _check_names(success, criteria)
    if isinstance(success, str):
        success = finished_output(results, success)
    elif callable(success):
        keywords = {name: _as_axis(results, name, value) for name, value in criteria.items()}
        success = success(comparable_with_words(results), **keywords)
    if not isinstance(success, xr.DataArray) or not is_yes_no(success):
        raise ValueError(
            "the criterion must be yes or no for each trial: the name of a yes/no output, or a "
            "condition such as `lambda r: r.error < 0.1`"
        )
    return success.assign_coords({k: v for k, v in criteria.items() if np.isscalar(v)})


def _refuse_word_comparison(condition: xr.DataArray) -> None:
    """A code never equals a word, so such a condition is the same in every cell."""
    if not evaluated(condition.any()) or evaluated(condition.all()):
        raise ValueError(
            f"the dataset holds {condition.name} as numeric codes; to compare it with a word, "
            f'pass a function, such as `lambda r: r.{condition.name} == "word"`'
        )


def _check_names(success: Criterion, criteria: Mapping[str, Any]) -> None:
    if callable(success) and inspect.getfullargspec(success).varkw:
        return
    known = arguments(success)[1:] if callable(success) else []
    for name in criteria:
        if name not in known:
            raise unknown("criterion", name, known)


def _as_axis(results: xr.Dataset, name: Hashable, value: Any) -> Any:
    """A list of values of a criterion becomes a dimension of that name."""
    if name in results.variables:
        raise ValueError(f"the criterion {name} has the name of a parameter or an output")
    if isinstance(value, xr.DataArray):
        return value
    if np.asarray(value).dtype.kind == "f" and np.isnan(value).any():
        raise ValueError(f"{name} must not be NaN")
    return xr.DataArray(np.asarray(value), {name: np.asarray(value)}) if np.ndim(value) else value
