"""Datasets for the tests of the analysis, made without running a sweep."""

import numpy as np
import xarray as xr


def results(success, status=1, **coords):
    """Results in the form that open_results gives, with trials along the last axis."""
    success = np.asarray(success, dtype=float)
    status = np.broadcast_to(np.uint8(status), success.shape)
    dims = [*coords, "trial"]
    variables = {
        "success": (dims, np.where(status == 1, success, np.nan)),
        "status": (dims, status),
    }
    return xr.Dataset(variables, coords | {"trial": np.arange(success.shape[-1])})
