"""Datasets as CSV and netCDF files."""

from __future__ import annotations

import json
import math
import os
import tempfile
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.analysis.results import Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.categories import with_words

_ROWS_AT_ONCE = 200_000


def export(dataset: Results | xr.DataArray, path: str | os.PathLike[str]) -> Path:
    """Write results, or a table derived from them, as CSV (.csv) or netCDF (.nc).

    The CSV has a row for each cell and a column for each parameter and variable. An existing file
    is replaced only once the new one is complete.

    >>> ss.export(ss.success_probability(results), "table.csv").name
    'table.csv'
    """
    path = Path(path)
    write = {".csv": _write_csv, ".nc": _write_netcdf}.get(path.suffix.lower())
    if write is None:
        raise ValueError(f"cannot tell the format of {path}: its name must end in .csv or .nc")
    if isinstance(dataset, xr.DataArray):
        dataset = dataset.to_dataset(name=dataset.name or "value")
    dataset = as_dataset(dataset)
    inputs = json.loads(dataset.attrs.get("inputs", "{}"))
    if path.exists() and path.name in {Path(label).name for label in inputs}:
        raise ValueError(f"{path} has the name of this sweep's input matrix; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        write(dataset, Path(scratch, path.name))
        Path(scratch, path.name).replace(path)
    return path


def _write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    dataset = dataset.drop_encoding().copy()
    holders: list[Any] = [dataset, *dataset.variables.values()]
    for holder in holders:
        holder.attrs = {key: _attribute(value) for key, value in holder.attrs.items()}
    for name, variable in dict(dataset.variables).items():
        if variable.dtype.kind == "T":
            dataset[name] = variable.astype(object)
    packed = {
        name: {"zlib": True} for name, v in dataset.items() if v.ndim and v.dtype.kind in "fiu"
    }
    writing: Any = dataset.to_netcdf(path, engine="h5netcdf", encoding=packed, compute=False)
    writing.compute(scheduler="synchronous")


def _attribute(value: Any) -> Any:
    """netCDF attributes are text or numbers; anything else becomes JSON."""
    if isinstance(value, list | tuple) and value and all(type(v) in (int, float) for v in value):
        return np.array(value)
    if isinstance(value, bool | dict | list | tuple | None):
        return json.dumps(value, default=str)
    return value


def _write_csv(dataset: xr.Dataset, path: Path) -> None:
    dataset = _arrays_as_columns(dataset)
    dims = list(dict.fromkeys(dim for values in dataset.values() for dim in values.dims))
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, piece in enumerate(_pieces(dataset, dims)):
            table = _as_table(with_words(evaluated(piece)), dims).rename(columns=_as_text)
            for name in table.select_dtypes(exclude=["number", "bool"]):
                table[name] = table[name].map(_as_text)
            table.to_csv(file, header=number == 0, index=False)


def _as_table(dataset: xr.Dataset, dims: list[Hashable]) -> pd.DataFrame:
    """One row for each cell: the swept parameters, the fixed ones, then the variables."""
    if not dataset.dims:
        return pd.DataFrame({name: [v.values.item()] for name, v in dataset.variables.items()})
    table = dataset.to_dataframe(dims).reset_index()
    return table[list(dict.fromkeys([*dims, *dataset.coords, *dataset.data_vars]))]


def _arrays_as_columns(dataset: xr.Dataset) -> xr.Dataset:
    """Spread an array output x over columns x[0], x[1], ..., so that a row stays one cell."""
    if "status" not in dataset:
        return dataset
    columns = {}
    for name, values in dataset.items():
        own = [dim for dim in values.dims if dim not in dataset.status.dims]
        for index in np.ndindex(*(values.sizes[dim] for dim in own)):
            label = f"{name}{list(index)}" if own else name
            columns[label] = values.isel(dict(zip(own, index, strict=True)), drop=True)
    return xr.Dataset(columns)


def _pieces(dataset: xr.Dataset, dims: list[Hashable]) -> Iterator[xr.Dataset]:
    """Cut the dataset, in row order, into pieces that fit in memory."""
    rows = math.prod(dataset.sizes.values())
    if rows <= _ROWS_AT_ONCE:
        yield dataset
        return
    dim, size = next((dim, dataset.sizes[dim]) for dim in dims if dataset.sizes[dim] > 1)
    dataset = dataset.assign_coords({dim: dataset[dim]})
    step = max(1, _ROWS_AT_ONCE * size // rows)
    for start in range(0, size, step):
        yield from _pieces(dataset.isel({dim: slice(start, start + step)}), dims)


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value
