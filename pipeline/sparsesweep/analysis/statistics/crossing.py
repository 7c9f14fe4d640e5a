"""Where a probability of success passes a level."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.outcomes import (
    ERROR,
    FAILURE,
    SUCCESS,
    Criterion,
    described,
    outcomes,
    require_dimension,
    tail_probability,
)
from sparsesweep.core.arrays import Floats


def crossing(
    results: Results,
    along: str,
    level: float = 0.5,
    success: Criterion | None = None,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    **criteria: Any,
) -> xr.Dataset:
    """The value of the parameter `along` at which the probability of success passes `level`.

    Success is chosen as in `success_probability`, and the curve is interpolated linearly. Where
    noise makes it pass several times, the stretches on each side are put together. `crossing` is
    NaN unless the curve starts on one side of the level and ends on the other.

    `lower` and `upper` come from resampling whole trials, as a trial's cells share their draws.
    They allow for errors going either way, and are infinite where they leave the grid.

    >>> float(ss.crossing(results, "k", success="identifiable").crossing.sel(alpha=2))
    7.0
    """
    results, tail = as_dataset(results), tail_probability(confidence)
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, not {level}")
    if resamples < 2:
        raise ValueError(f"resamples must be at least 2, not {resamples}")
    outcome = outcomes(results, success, criteria)
    require_dimension(outcome, along)
    outcome = outcome.sortby(along)
    x = outcome[along].values
    if x.dtype.kind not in "iuf" or not np.isfinite(x).all():
        raise ValueError(f"a crossing needs finite numbers along {along}, not {x.tolist()}")
    if outcome.chunks:
        whole = (along, "trial")
        outcome = outcome.chunk({dim: -1 if dim in whole else "auto" for dim in outcome.dims})
    found = xr.apply_ufunc(
        _estimate,
        outcome,
        kwargs={"x": x, "level": level, "tail": tail, "resamples": resamples, "seed": seed},
        input_core_dims=[["trial", along]],
        output_core_dims=[[]] * 3,
        output_dtypes=[float] * 3,
        vectorize=True,
        dask="parallelized",
    )
    table = evaluated(xr.Dataset(dict(zip(("crossing", "lower", "upper"), found, strict=True))))
    return described(table, results, confidence).assign_attrs(along=along, level=level)


def _estimate(
    outcome: Any, x: Floats, level: float, tail: float, resamples: int, seed: int
) -> tuple[float, float, float]:
    """The crossing and its interval for one curve, from outcomes of shape (trials, points)."""
    finished = (outcome == SUCCESS) | (outcome == FAILURE)
    known = finished.any(axis=0)
    if known.sum() < 2:
        return np.nan, np.nan, np.nan
    x, outcome = x[known], outcome[finished.any(axis=1) | (outcome == ERROR).any(axis=1)][:, known]
    won, lost, unknown = (outcome == kind for kind in (SUCCESS, FAILURE, ERROR))
    curve = won.sum(axis=0) / (won | lost).sum(axis=0)
    if (curve[0] - level) * (curve[-1] - level) > 0 or curve[0] == curve[-1]:
        return np.nan, np.nan, np.nan
    falls = 1 if curve[0] > curve[-1] else -1
    estimate = float(_zero_of_falling(x, falls * (curve - level)))
    if len(outcome) < 2:
        return estimate, -np.inf, np.inf

    rng, trials = np.random.default_rng(seed), len(outcome)
    counted = np.stack([won, won | unknown, won | lost | unknown]).astype(float)
    resampled = []
    for _ in range(resamples):
        resampled.append(np.bincount(rng.integers(trials, size=trials), minlength=trials) @ counted)
    fewest, most, attempted = np.stack(resampled, axis=1)
    curves = np.where(attempted > 0, np.stack([fewest, most]) / np.maximum(attempted, 1), curve)
    zeros = _zero_of_falling(x, falls * (curves - level))
    lower = np.quantile(zeros.min(axis=0), tail, method="lower")
    upper = np.quantile(zeros.max(axis=0), 1 - tail, method="higher")
    if lower == upper:  # every trial steps between the same two points, and no more is known
        lower, upper = x[x <= estimate].max(), x[x >= estimate].min()
    return estimate, float(lower), float(upper)


def _zero_of_falling(x: Floats, heights: Floats) -> Floats:
    """x[0] plus the length over which each interpolated curve is positive; ±inf off the grid."""
    left, right = heights[..., :-1], heights[..., 1:]
    span = np.abs(left) + np.abs(right)
    above = np.maximum(left, 0) + np.maximum(right, 0)
    share = np.divide(above, span, out=np.full_like(span, 0.5), where=span > 0)
    zero = np.clip(x[0] + share @ np.diff(x), x[0], x[-1])
    return np.where(heights[..., 0] < 0, -np.inf, np.where(heights[..., -1] > 0, np.inf, zero))
