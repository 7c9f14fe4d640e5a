"""How near an algorithm came to x⁰."""

from __future__ import annotations

import math
from typing import Any, get_args

import numpy as np
import xarray as xr

import sparsesweep as ss
from sparsesweep.core.arrays import Indices
from sparsesweep.core.operators import Array
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.compare_algorithms.methods import INFEASIBLE, SOLVED, Answer

_ZERO = 1e-6  # of the largest entry of x⁰; an iteration that has converged leaves less than this
_FARTHEST = 1e6  # an entry that has overflowed counts as so many times that largest one


def outputs() -> dict[str, ss.Output | str]:
    reasons = (*get_args(ss.algorithms.StopReason), SOLVED, INFEASIBLE)
    return {
        "relative_error": "‖x − x⁰‖₂/‖x⁰‖₂",
        "result_snr": "‖x⁰‖₂/‖x − x⁰‖₂ in dB",
        "mse": "‖x − x⁰‖₂²/n",
        "support_found": "the share of the support of x⁰ on which x is not 0",
        "false_discoveries": "the share of the support of x that is outside that of x⁰",
        "exact_signs": "x has the support and the signs of x⁰",
        "iterations": "steps taken; NaN for basis pursuit and the lasso",
        "stop_reason": ss.Output("why the algorithm stopped", categories=reasons),
    }


def success(results: xr.Dataset, max_error: Any = 0.01) -> xr.DataArray:
    """‖x − x⁰‖₂ ≤ `max_error`·‖x⁰‖₂."""
    return results["relative_error"] <= xr.DataArray(max_error)


def scores(answer: Answer, x0: Array, support: Indices) -> dict[str, Any]:
    """`support` is that of x⁰, less the tail of a compressible one."""
    peak = float(np.abs(x0).max()) or 1.0
    x = np.where(np.abs(answer.x) <= _FARTHEST * peak, answer.x, _FARTHEST * peak)
    error, size = float(np.linalg.norm(x - x0)), float(np.linalg.norm(x0))
    is_chosen = np.abs(x) > _ZERO * peak
    chosen, found = np.count_nonzero(is_chosen), np.count_nonzero(is_chosen[support])
    has_signs = ((x * x0.conj())[support].real > 0).all()
    return {
        "relative_error": error / size if size else math.inf if error else 0.0,
        "result_snr": instances.result_snr(x, x0),
        "mse": error**2 / len(x0),
        "support_found": found / len(support) if len(support) else None,
        "false_discoveries": 1 - found / chosen if chosen else 0.0,
        "exact_signs": chosen == found == len(support) and has_signs,
        "iterations": answer.iterations,
        "stop_reason": answer.stop_reason,
    }
