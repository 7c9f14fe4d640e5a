"""Results as every function here takes them: a dataset, a store or an exported file."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment
from sweepstore.views.dataset import open_results

__all__ = ["Results", "as_dataset", "evaluated", "open_results", "with_symbols"]

Results = xr.Dataset | str | os.PathLike[str]
Data = TypeVar("Data", xr.Dataset, xr.DataArray)
# The attribute in which a netCDF export keeps values that it had to turn into text.
EXACT_VALUES = "exact_values"


def as_dataset(results: Results) -> xr.Dataset:
    """Accept a dataset, a store, or an exported netCDF file."""
    if isinstance(results, xr.Dataset):
        return with_symbols(results)
    if not isinstance(results, str | os.PathLike):
        raise TypeError(f"expected a dataset or a store, not {type(results).__name__}")
    if os.fspath(results).lower().endswith(".nc") and Path(results).is_file():
        return _open_netcdf(results)
    return with_symbols(open_results(results))


def _open_netcdf(path: str | os.PathLike[str]) -> xr.Dataset:
    dataset = xr.open_dataset(path, engine="h5netcdf", chunks="auto")
    for name, texts in dict(dataset.variables).items():
        if EXACT_VALUES in texts.attrs:
            values = np.array(json.loads(texts.attrs.pop(EXACT_VALUES)), object)
            exact = (
                pd.Index(values, object) if name in dataset.dims else values.reshape(texts.shape)
            )
            dataset[name] = xr.Variable(texts.dims, exact, texts.attrs)
    return dataset


def evaluated(data: Data) -> Data:
    """Compute here, chunk by chunk, and not on whichever Dask cluster is connected."""
    return data.compute(scheduler="threads")


def with_symbols(data: xr.Dataset, experiment: Experiment | None = None) -> xr.Dataset:
    """Attach the experiment's symbols to its parameters and outputs, for the plots."""
    experiment = experiment or recorded_experiment(data.attrs)
    symbols = experiment.symbols if experiment else {}
    data = data.copy()
    for name in symbols.keys() & data.variables.keys():
        data.variables[name].attrs["symbol"] = symbols[name]
    return data
