"""From a sweep's results to the outcome of each trial. Large stores stay lazy throughout."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.axes import COUNTS_TRIALS, as_axes
from sparsesweep.analysis.complex_values import in_real_parts, is_complex, require_real
from sparsesweep.analysis.results import evaluated, with_symbols
from sparsesweep.analysis.statistics.categories import categorical_outputs, comparable_with_words
from sparsesweep.analysis.statistics.gaps import judged, lacking, where_computed, without_gaps
from sparsesweep.analysis.statistics.intervals import ADAPTIVE_TAIL_SHARE
from sparsesweep.core.errors import unknown
from sparsesweep.core.infinity import with_infinity
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment, Function, arguments
from sweepstore.layout import RESERVED_NAMES
from sweepstore.output import Status

Criterion = Experiment | str | xr.DataArray | Callable[..., xr.DataArray]

# The order makes each question one comparison: up to SUCCESS a trial is decided, and so on.
FAILURE, SUCCESS, UNDECIDED, ERROR, PENDING, NOT_APPLICABLE = map(np.int8, range(6))
IN_MEMORY_OUTCOMES = 2**24
_TABLE_VARIABLES = {
    *("probability", "successes", "trials", "errors", "undecided", "pending"),
    *("lower", "upper", "crossing", "difference", "pairs"),
}


def tail_probability(confidence: float, results: xr.Dataset) -> float:
    """The probability that a two-sided interval leaves out at each end."""
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie strictly between 0 and 1, not {confidence}")
    return (1 - confidence) / 2 * (ADAPTIVE_TAIL_SHARE if "precision" in results.attrs else 1)


def described(table: xr.Dataset, results: xr.Dataset, confidence: float) -> xr.Dataset:
    """Label a derived table with where it came from, so that it can be drawn on its own."""
    for variable in table.data_vars.values():
        variable.attrs = {}
    kept = {key: value for key, value in results.attrs.items() if key != "errors"}
    table.attrs = kept | {"confidence": confidence}
    return with_symbols(table)


def without_clashes(values: xr.DataArray, *also: str) -> xr.DataArray:
    """Add an underscore to parameters that have the name of a derived table's variable."""
    taken = _TABLE_VARIABLES.union(also)
    return values.rename({name: f"{name}_" for name in values.coords if name in taken})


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
    """Raise ValueError unless `name` is a swept parameter."""
    swept = [str(dim) for dim in data.dims if dim != "trial"]
    if name not in swept:
        raise unknown("swept parameter", name, swept)


def along_parameter(data: xr.DataArray, name: str) -> xr.DataArray:
    """`data` with the dimension `name`, which may be derived from one swept parameter or case."""
    if name in data.coords and data[name].ndim and name not in data.dims:
        swapped = as_axes(data, [name])
        if swapped is None or name not in swapped.dims:
            swept = " and ".join(map(str, data[name].dims))
            raise ValueError(
                f"{name} is derived from {swept}, and does not tell their values apart; "
                "name a swept parameter, or first choose values with .sel()"
            )
        data = swapped
    require_dimension(data, name)
    return data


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
        if name not in RESERVED_NAMES
        and set(values.dims) <= set(results.status.dims)
        and "flag_meanings" not in values.attrs
    ]


def _require_trials(results: xr.Dataset) -> None:
    if "status" not in results or "trial" not in results.dims:
        raise ValueError("expected the results of a sweep, with their status and trial dimension")
    if "trial" in results.indexes and not results.indexes["trial"].is_unique:
        raise ValueError(
            "a trial appears more than once, and its copies would count as new evidence; use "
            '.drop_duplicates("trial"), or renumber the trials if their seeds differ'
        )


def _finished(results: xr.Dataset) -> xr.DataArray:
    _require_trials(results)
    return without_gaps(results["status"]) == Status.DONE.value


def finished_output(results: xr.Dataset, name: str) -> xr.DataArray:
    """An output, NaN wherever the trial has not finished. Of a complex z, name z.real or z.imag."""
    finished = _finished(results)
    if name in results.data_vars and is_complex(results[name]):
        raise ValueError(
            f'the output {name} is complex; name "{name}.real" or "{name}.imag", or add a real '
            f"one with results.assign(size=abs(results[{name!r}]))"
        )
    results = in_real_parts(results)
    if name not in results.data_vars:
        raise unknown("output", name, output_names(results))
    return without_gaps(results[name]).where(finished)


def output_means(results: xr.Dataset) -> xr.Dataset:
    """The mean of each output over the finished trials in which it has a value.

    Coordinates count the trials left out: `errors`, `pending`, and those `undecided` because a
    change of code left them without one of the outputs. A complex z gives `z.real` and `z.imag`.
    """
    results = in_real_parts(results)
    outputs = xr.Dataset({name: finished_output(results, name) for name in output_names(results)})
    if not outputs:
        return outputs
    totals, counts = evaluated(outputs.sum("trial")), evaluated(outputs.count("trial"))
    means = totals / counts.where(counts > 0)
    cells = without_gaps(results[["status"]])
    left_out = {
        "errors": cells["status"] == Status.ERROR.value,
        "undecided": lacking(results, *outputs).broadcast_like(cells["status"]),
        "pending": cells["status"] == Status.PENDING.value,
    }
    named = {name + "_" * (name in means.variables): mask for name, mask in left_out.items()}
    marked = {name: n.assign_attrs({COUNTS_TRIALS: 1}) for name, n in counted(named).items()}
    return means.assign_coords(marked)


def counted(masks: Mapping[str, xr.DataArray], *also_over: str) -> xr.Dataset:
    """In how many trials each mask is true. A large store is read once for all of them."""
    sums = {
        name: mask.sum(["trial", *also_over], dtype=np.int32)  # far quicker than 64 bits
        for name, mask in masks.items()
    }
    return evaluated(xr.Dataset(sums)).astype(np.int64)


def quartiles(values: xr.DataArray) -> xr.Dataset:
    """The `lower`, `middle` and `upper` quartile over the trials that have a value, if any has."""
    require_real(values)
    values = evaluated(values)
    known = values.notnull().any("trial")
    levels = {"lower": 0.25, "middle": 0.5, "upper": 0.75}
    found = values.where(known, 0).quantile(list(levels.values()), "trial").where(known)
    return found.assign_coords(quantile=list(levels)).to_dataset("quantile")


def is_yes_no(values: xr.DataArray) -> bool:
    """Whether every value is true, false or NaN."""
    if values.dtype == bool:
        return True
    if is_complex(values):
        return False
    return bool(evaluated(((values == 0) | (values == 1) | values.isnull()).all()))


def outcomes(
    results: xr.Dataset, success: Criterion | None, criteria: Mapping[str, Any]
) -> xr.DataArray:
    """The outcome of each cell. It is UNDECIDED if the cell is done but the criterion is NaN."""
    _require_trials(results)
    won = _judge(results, success, {name: with_infinity(v) for name, v in criteria.items()})
    verdict = won if won.dtype == bool else won.fillna(UNDECIDED)
    return _with_unfinished(results, verdict.astype(np.int8))


def availability(results: xr.Dataset, name: str) -> xr.DataArray:
    """Outcomes in which SUCCESS is a value of the output, and FAILURE a NaN that is meant."""
    has_value = finished_output(results, name).notnull().astype(np.int8)
    return _with_unfinished(results, has_value.where(~lacking(results, name), UNDECIDED))


def _with_unfinished(results: xr.Dataset, verdict: xr.DataArray) -> xr.DataArray:
    finished, status = _finished(results), without_gaps(results["status"])
    unfinished = ~finished * NOT_APPLICABLE
    for state, kind in ((Status.PENDING, PENDING), (Status.ERROR, ERROR)):
        unfinished = unfinished.where(status != state.value, kind)
    outcome: xr.DataArray = xr.apply_ufunc(
        functools.partial(np.maximum, order="C"),  # a point's trials lie together, to be counted
        verdict.transpose(..., *status.dims, missing_dims="ignore"),
        unfinished,
        join="inner",
        dask="parallelized",
        output_dtypes=[np.int8],
    )
    outcome = without_clashes(outcome.transpose(*status.dims, ...))
    return evaluated(outcome) if outcome.size <= IN_MEMORY_OUTCOMES else outcome


def is_open(outcome: Any) -> Any:
    """Whether a trial has ended and yet might be a success or a failure."""
    return (outcome == UNDECIDED) | (outcome == ERROR)


def tally(outcome: xr.DataArray, *also_over: str) -> xr.Dataset:
    """The counts that every table gives. `errors` includes the `undecided`."""
    masks = {
        "successes": outcome == SUCCESS,
        "trials": outcome <= SUCCESS,
        "errors": is_open(outcome),
        "undecided": outcome == UNDECIDED,
        "pending": outcome == PENDING,
    }
    return counted(masks, *also_over)


def _judge(
    results: xr.Dataset, success: Criterion | None, criteria: Mapping[str, Any]
) -> xr.DataArray:
    if isinstance(success, Experiment | None):
        success = own_criterion(results, success)
    elif isinstance(success, xr.DataArray) and success.name in categorical_outputs(results):
        _refuse_word_comparison(success)
    if success is None:
        own = "your experiment (a store holds no code; in a shell, --experiment FILE.py), "
        own *= results.attrs.get("defines_success", 0)
        raise ValueError(
            f"say what success means: {own}the name of a yes/no output, or a condition such as "
            f"`lambda r: r.error < 0.1`; the outputs are {', '.join(output_names(results))}"
        )
    _check_names(success, criteria)
    if isinstance(success, str):
        verdict = where_computed(results, _yes_or_no(finished_output(results, success)))
    elif callable(success):
        keywords = {name: _as_axis(results, name, value) for name, value in criteria.items()}
        verdict = judged(
            comparable_with_words(results), lambda r: _yes_or_no(success(r, **keywords))
        )
    else:
        verdict = where_computed(results, _yes_or_no(success))
    return verdict.assign_coords({k: v for k, v in criteria.items() if np.isscalar(v)})


def _yes_or_no(verdict: object) -> xr.DataArray:
    if not isinstance(verdict, xr.DataArray) or not is_yes_no(verdict):
        raise ValueError(
            "the criterion must be yes or no for each trial: the name of a yes/no output, or a "
            "condition such as `lambda r: r.error < 0.1`"
        )
    return verdict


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
