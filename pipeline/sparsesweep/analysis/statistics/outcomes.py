"""From a sweep's results to the outcome of each trial. Large stores stay lazy throughout."""

import inspect
import json
import os
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from sparsesweep.analysis.statistics.categories import categorical_outputs, comparable_with_words
from sparsesweep.core.errors import unknown
from sparsesweep.core.infinity import with_infinity
from sparsesweep.experiment.catalogue import find_experiment
from sparsesweep.experiment.definition import Experiment, arguments
from sweepstore.output import Status

Results = xr.Dataset | str | os.PathLike[str]
Criterion = str | xr.DataArray | Callable[..., xr.DataArray]
Data = TypeVar("Data", xr.Dataset, xr.DataArray)

FAILURE, SUCCESS, ERROR, ABSENT = map(np.int8, range(4))
_TABLE_VARIABLES = {
    *("probability", "successes", "trials", "errors"),
    *("lower", "upper", "crossing", "difference", "pairs"),
}


def as_dataset(results: Results) -> xr.Dataset:
    """Accept a dataset, a store, or an exported netCDF file."""
    if isinstance(results, xr.Dataset):
        return results
    if not isinstance(results, str | os.PathLike):
        raise TypeError(f"expected a dataset or a store, not {type(results).__name__}")
    if os.fspath(results).lower().endswith(".nc") and Path(results).is_file():
        return xr.open_dataset(results, engine="h5netcdf", chunks="auto")
    from sparsesweep.sweep.status import open_results

    return open_results(results)


def evaluated(data: Data) -> Data:
    """Compute here, chunk by chunk, and not on whichever Dask cluster is connected."""
    return data.compute(scheduler="threads")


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
    return table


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


def built_in_name(results: xr.Dataset) -> str | None:
    """The name of the experiment, unless it is a user's own."""
    return results.attrs.get("experiment") if results.attrs.get("built_in") else None


def with_columns(data: xr.Dataset) -> xr.Dataset:
    """Add the coordinate n where the workflow left it to its matrix files."""
    if "n" in data.coords or "matrix" not in data.coords or "input_shapes" not in data.attrs:
        return data
    shapes = json.loads(data.attrs["input_shapes"])
    columns = [shapes[label][1] for label in data.matrix.values.ravel()]
    return data.assign_coords(n=(data.matrix.dims, np.reshape(columns, data.matrix.shape)))


def _own_criterion(results: xr.Dataset) -> Criterion | None:
    """A store holds no code, so for a user's experiment this is its output named success."""
    experiment = find_experiment(built_in_name(results) or "")
    if experiment is not None and experiment.success is not None:
        return experiment.success
    return "success" if "success" in results and is_yes_no(results["success"]) else None


def has_criterion(results: xr.Dataset) -> bool:
    return _own_criterion(results) is not None


def success_meaning(results: xr.Dataset) -> str:
    """The experiment's own criterion in words, with the defaults of its keywords."""
    criterion = _own_criterion(results)
    if not callable(criterion):
        return "The output named success is true." if criterion else ""
    keywords = list(inspect.signature(criterion).parameters.values())[1:]
    defaults = ", ".join(f"{p.name} = {p.default}" for p in keywords if p.default is not None)
    words = " ".join((inspect.getdoc(criterion) or "").split("\n\n")[0].replace("`", "").split())
    return f"{words} Here {defaults}." if defaults else words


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
    if isinstance(success, Experiment):
        success = success.success
    if success is None:
        success = _own_criterion(results)
    elif callable(success):
        results = comparable_with_words(results)
    elif isinstance(success, xr.DataArray) and success.name in categorical_outputs(results):
        _refuse_word_comparison(success)
    if success is None:
        raise ValueError(
            "say what success means: the name of a yes/no output, or a condition such as "
            f"`lambda r: r.error < 0.1`; the outputs are {', '.join(output_names(results))}"
        )
    _check_names(success, criteria)
    if isinstance(success, str):
        success = finished_output(results, success)
    elif callable(success):
        success = success(results, **{k: _as_axis(results, k, v) for k, v in criteria.items()})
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
