"""The values of a parameter, which may mix numbers with words and None."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import Data

CASE = "case"  # the dimension whose labels name their own parameters
COUNTS_TRIALS = "counts_trials"  # the attribute of a coordinate that is no parameter


def values_of(parameter: xr.DataArray) -> list[Any]:
    """The values as the workflow gave them: among numbers, the dataset holds None as NaN."""
    values = parameter.values.ravel().tolist()
    if parameter.dtype.kind != "f" or not np.isnan(values).any():
        return list(values)
    return [None if v != v else int(v) if v.is_integer() else v for v in values]


def is_numeric(values: xr.DataArray) -> bool:
    """Whether the values can be placed on a numeric axis."""
    return values.dtype.kind in "iuf" and bool(np.isfinite(values).all())


def is_categorical(values: xr.DataArray) -> bool:
    """Whether some value is no number, so that its neighbours say nothing about it."""
    return values.dtype.kind not in "iuf" or bool(values.isnull().any())


def derived_parameters(data: xr.Dataset | xr.DataArray) -> list[Hashable]:
    """The parameters that a formula or the cases vary along other dimensions."""
    return [
        name
        for name, values in data.coords.items()
        if values.ndim and name not in data.dims and "trial" not in values.dims
        if not values.attrs.get(COUNTS_TRIALS)
    ]


def as_axes(data: Data, names: Iterable[Hashable]) -> Data | None:
    """Make each derived parameter among `names` fixed, or a dimension in place of its source.

    Return None if one cannot be: it has several sources, repeats a value, or follows another name.
    """
    names = list(names)
    for name in (name for name in names if name in derived_parameters(data)):
        values = data[name].variable
        values = values.isel({d: 0 for d in values.dims if (values == values.isel({d: 0})).all()})
        data = data.assign_coords({name: values})
        if not values.ndim:
            continue
        if values.ndim > 1 or values.dims[0] in names or len(set(values.values)) < values.size:
            return None
        data = in_order(data.swap_dims({values.dims[0]: name}), name)
    return data


def in_order(data: Data, *dims: Hashable) -> Data:
    """Sort along each dimension, unless its values are of kinds that have no common order.

    Cases stay as the workflow listed them.
    """
    sortable = [dim for dim in dims if dim != CASE and len(set(map(type, data[dim].values))) == 1]
    return data.sortby(sortable) if sortable else data
