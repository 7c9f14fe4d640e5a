"""Datasets as CSV, LaTeX and netCDF files."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.analysis.axes import COUNTS_TRIALS, values_of
from sparsesweep.analysis.complex_values import in_real_parts
from sparsesweep.analysis.latex import require_printable, tabular
from sparsesweep.analysis.output_folder import replacing
from sparsesweep.analysis.results import EXACT_VALUES, Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.categories import with_words
from sparsesweep.analysis.statistics.gaps import without_gaps
from sparsesweep.analysis.statistics.outcomes import output_means, own_criterion
from sparsesweep.analysis.statistics.probability import success_probability
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment
from sweepstore.output import as_text

_ROWS_AT_ONCE = 200_000
_ENTRIES_AT_ONCE = 4_000_000


def export(
    dataset: Results | xr.DataArray,
    path: str | os.PathLike[str],
    *,
    experiment: Experiment | str | None = None,
) -> Path:
    """Write results, or a table derived from them, as CSV (.csv), LaTeX (.tex) or netCDF (.nc).

    The CSV has a row for each cell and a column for each parameter and variable, or two for a
    complex one. In LaTeX, a sweep's results become its probabilities of success, or else its
    means; give your own `experiment` to have its `success` used. A file is replaced only once the
    new one is complete.

    >>> ss.export(ss.success_probability(results), "table.csv").name
    'table.csv'
    """
    path = Path(path)
    writers = {".csv": _write_csv, ".tex": _write_latex, ".nc": _write_netcdf}
    write = writers.get(path.suffix.lower())
    if write is None:
        raise ValueError(
            f"cannot tell the format of {path}: its name must end in .csv or .nc, or .tex"
        )
    if isinstance(dataset, xr.DataArray):
        dataset = dataset.to_dataset(name=dataset.name or "value")
    dataset = as_dataset(dataset)
    inputs = json.loads(dataset.attrs.get("inputs", "{}"))
    if path.exists() and path.name in {Path(label).name for label in inputs}:
        raise ValueError(f"{path} has the name of this sweep's input matrix; choose another name")
    if write is _write_latex and "status" in dataset and "trial" in dataset.dims:
        dataset = _findings(dataset, recorded_experiment(dataset.attrs, experiment))
    elif experiment:
        raise ValueError("an experiment is needed only to put a sweep's results into a .tex file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        write(dataset, draft)
    return path


def _findings(results: xr.Dataset, experiment: Experiment | None) -> xr.Dataset:
    if own_criterion(results, experiment) or results.attrs.get("defines_success"):
        return success_probability(results, experiment)
    if not (means := output_means(results)):
        raise ValueError("this experiment has no single-number output to tabulate; use .csv")
    counts = [name for name in means.coords if means[name].attrs.get(COUNTS_TRIALS)]
    return means.rename({name: f"mean {name}" for name in means}).reset_coords(counts)


def _write_latex(dataset: xr.Dataset, path: Path) -> None:
    """Fixed parameters, and counts of unknown trials that are all 0, get no column."""
    dims = list(dict.fromkeys(dim for values in dataset.values() for dim in values.dims))
    fixed = {str(name): values.item() for name, values in dataset.coords.items() if not values.ndim}
    counts = {"errors", "undecided", "pending"} & set(dataset) if len(dataset) > 3 else ()
    dataset = without_gaps(dataset).drop_vars(
        [*fixed, *(k for k in counts if not dataset[k].any())]
    )
    require_printable(math.prod(dataset.sizes[dim] for dim in dims), len(dataset.variables))
    table = _as_table(with_words(evaluated(dataset)), dims, text=lambda value: value)
    path.write_text(tabular(table, fixed), encoding="utf-8")


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    dataset = dataset.drop_encoding().copy()
    holders: list[Any] = [dataset, *dataset.variables.values()]
    for holder in holders:
        holder.attrs = {key: _attribute(value) for key, value in holder.attrs.items()}
    for name, variable in dict(dataset.variables).items():
        if variable.dtype.kind in "OTU":
            dataset[name] = _as_netcdf_text(variable)
    packed = {
        name: {"zlib": True} for name, v in dataset.items() if v.ndim and v.dtype.kind in "fiuc"
    }
    writing: Any = dataset.to_netcdf(path, engine="h5netcdf", encoding=packed, compute=False)
    writing.compute(scheduler="synchronous")


def _as_netcdf_text(variable: xr.Variable) -> xr.Variable:
    """Values that text cannot stand for, such as None among words, are also kept as JSON."""
    values = variable.values.ravel().tolist()
    texts = [as_text(value) for value in values]
    exact = {} if texts == values else {EXACT_VALUES: json.dumps(values, default=str)}
    return xr.Variable(
        variable.dims, np.array(texts, object).reshape(variable.shape), variable.attrs | exact
    )


def _attribute(value: Any) -> Any:
    """netCDF attributes are text or numbers; anything else becomes JSON."""
    if isinstance(value, list | tuple) and value and all(type(v) in (int, float) for v in value):
        return np.array(value)
    if isinstance(value, bool | dict | list | tuple | None):
        return json.dumps(value, default=str)
    return as_text(value) if isinstance(value, str) else value


def _write_csv(dataset: xr.Dataset, path: Path) -> None:
    cells = [dataset["status"]] if "status" in dataset else dataset.values()
    dims = list(dict.fromkeys(dim for values in cells for dim in values.dims))
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for number, piece in enumerate(_pieces(dataset, dims)):
            table = _as_table(in_real_parts(with_words(evaluated(piece))), dims, text=_no_formula)
            table.to_csv(file, header=number == 0, index=False)


def _as_table(
    dataset: xr.Dataset, dims: list[Hashable], text: Callable[[Any], Any]
) -> pd.DataFrame:
    """One row for each cell: the swept parameters, the fixed ones, then the variables.

    An array output x is spread over columns x[0], x[1], ..., so that a row stays one cell.
    """
    sizes = {dim: dataset.sizes[dim] for dim in dims}
    coords = [name for name, values in dataset.coords.items() if set(values.dims) <= set(dims)]
    parts = []
    for name in dict.fromkeys([*dims, *coords, *dataset.data_vars]):
        values = _as_cells(dataset[name], text, is_parameter=name not in dataset.data_vars)
        own = {dim: size for dim, size in values.sizes.items() if dim not in sizes}
        labels = [f"{name}{list(index)}" for index in np.ndindex(*own.values())] if own else [name]
        spread = values.set_dims({**sizes, **own})  # type: ignore[no-untyped-call]
        rows = spread.values.reshape(math.prod(sizes.values()), len(labels))
        parts.append(pd.DataFrame(rows, columns=map(text, labels), dtype=rows.dtype))
    return pd.concat(parts, axis=1)


def _as_cells(data: xr.DataArray, text: Callable[[Any], Any], is_parameter: bool) -> xr.Variable:
    """Numbers as they are, and anything else as `text` makes it safe to show."""
    if is_parameter and data.isnull().any():
        entries = ["None" if value is None else value for value in values_of(data)]
    elif data.dtype.kind in "OTU":
        entries = data.values.ravel().tolist()
    else:
        return data.variable.to_base_variable()
    cells = np.array([*map(text, entries)], object).reshape(data.shape)
    return xr.Variable(data.dims, cells, fastpath=True)


def _pieces(dataset: xr.Dataset, dims: list[Hashable]) -> Iterator[xr.Dataset]:
    """Cut the dataset, in row order, into pieces that fit in memory."""
    rows = math.prod(dataset.sizes[dim] for dim in dims)
    entries = sum(values.size for values in dataset.values())
    most = max(1, min(_ROWS_AT_ONCE, rows * _ENTRIES_AT_ONCE // max(entries, 1)))
    if rows <= most:
        yield dataset
        return
    dim, size = next((dim, dataset.sizes[dim]) for dim in dims if dataset.sizes[dim] > 1)
    if dim not in dataset.coords:
        dataset = dataset.assign_coords({dim: range(size)})
    step = max(1, most * size // rows)
    for start in range(0, size, step):
        yield from _pieces(dataset.isel({dim: slice(start, start + step)}), dims)


def _no_formula(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
