"""The values of a parameter, which may mix numbers with words and None."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import Data


def values_of(parameter: xr.DataArray) -> list[Any]:
    """The values as the workflow gave them: among numbers, the dataset holds None as NaN."""
    values = parameter.values.ravel().tolist()
    if parameter.dtype.kind != "f" or not np.isnan(values).any():
        return list(values)
    return [None if v != v else int(v) if v.is_integer() else v for v in values]


def in_order(data: Data, *dims: Hashable) -> Data:
    """Sort along each dimension, unless its values are of kinds that have no common order."""
    sortable = [dim for dim in dims if len(set(map(type, data[dim].values))) == 1]
    return data.sortby(sortable) if sortable else data
