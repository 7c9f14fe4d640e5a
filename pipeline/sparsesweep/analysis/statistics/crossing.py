"""Where a probability of success passes a level."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.axes import values_of
from sparsesweep.analysis.results import Results, as_dataset, evaluated
from sparsesweep.analysis.statistics.interruptions import interrupted_as_errors
from sparsesweep.analysis.statistics.outcomes import (
    PENDING,
    SUCCESS,
    Criterion,
    described,
    is_open,
    outcomes,
    require_dimension,
    tail_probability,
    tally,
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
    NaN unless the curve starts on one side of the level and ends on the other, and also if it
    passes where no trial is decided. Values of `along` that are None or words are left out.

    `lower` and `upper` come from resampling whole trials, as a trial's cells share their draws.
    They allow for errors and interrupted trials going either way, and are infinite where they leave
    the grid. `trials`, `errors`, `undecided` and `pending` count the cells of the whole curve.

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
    outcome = _on_a_line(outcome, along)
    counts = tally(outcome, along).drop_vars("successes")
    if outcome.chunks:
        whole = (along, "trial")
        outcome = outcome.chunk({dim: -1 if dim in whole else "auto" for dim in outcome.dims})
    x = outcome[along].values
    found = xr.apply_ufunc(
        _estimate,
        outcome,
        interrupted_as_errors(outcome, results) if counts.pending.any() else outcome,
        kwargs={"x": x, "level": level, "tail": tail, "resamples": resamples, "seed": seed},
        input_core_dims=[["trial", along]] * 2,
        output_core_dims=[[]] * 3,
        output_dtypes=[float] * 3,
        vectorize=True,
        dask="parallelized",
    )
    table = evaluated(xr.Dataset(dict(zip(("crossing", "lower", "upper"), found, strict=True))))
    table = described(table.assign(counts.data_vars), results, confidence)
    return table.assign_attrs(along=along, level=level)


def _on_a_line(outcome: xr.DataArray, along: str) -> xr.DataArray:
    """The points at which `along` is a number, in ascending order."""
    values = values_of(outcome[along])
    numbers = {i: value for i, value in enumerate(values) if type(value) in (int, float)}
    x = np.array(list(numbers.values()))
    if not numbers or not np.isfinite(x).all():
        raise ValueError(f"a crossing needs finite numbers along {along}, not {values}")
    return outcome.isel({along: list(numbers)}).assign_coords({along: x}).sortby(along)


def _estimate(
    outcome: Any, sure: Any, x: Floats, level: float, tail: float, resamples: int, seed: int
) -> tuple[float, float, float]:
    """The crossing and its interval for one curve, from outcomes of shape (trials, points).

    In `sure`, the trials that an interruption leaves in doubt are errors.
    """
    decided = (outcome <= SUCCESS).sum(axis=0)
    known = decided > 0
    if known.sum() < 2:
        return np.nan, np.nan, np.nan
    x_known, curve = x[known], (outcome == SUCCESS).sum(axis=0)[known] / decided[known]
    if (curve[0] - level) * (curve[-1] - level) > 0 or curve[0] == curve[-1]:
        return np.nan, np.nan, np.nan
    falls = 1 if curve[0] > curve[-1] else -1
    estimate = float(_zero_of_falling(x_known, falls * (curve - level)))
    before, after = x_known[x_known <= estimate].max(), x_known[x_known >= estimate].min()

    reached = x[(outcome < PENDING).any(axis=0)]  # beyond these, the sweep has yet to start
    tried = (sure < PENDING).any(axis=0) & (reached[0] <= x) & (x <= reached[-1])
    x, sure = x[tried], sure[(sure < PENDING).any(axis=1)][:, tried]
    if ((before < x) & (x < after)).any():  # a line over unknown points would be a guess
        estimate = np.nan
    if len(sure) < 2:
        return estimate, -np.inf, np.inf

    zeros = _zero_of_falling(x, falls * (_extreme_curves(sure, resamples, seed) - level))
    lower = np.quantile(zeros.min(axis=0), tail, method="lower")
    upper = np.quantile(zeros.max(axis=0), 1 - tail, method="higher")
    if lower == upper or np.isin(curve, (0, 1)).all():
        # Every trial steps between the same two points, and no more is known.
        lower, upper = min(lower, before), max(upper, after)
    return estimate, float(lower), float(upper)


def _extreme_curves(outcome: Any, resamples: int, seed: int) -> Floats:
    """The probabilities if all errors fail and if all succeed, of shape (2, resamples, points)."""
    rng, trials, won = np.random.default_rng(seed), len(outcome), outcome == SUCCESS
    counted = np.stack([won, won | is_open(outcome), outcome < PENDING]).astype(float)
    resampled = []
    for _ in range(resamples):
        resampled.append(np.bincount(rng.integers(trials, size=trials), minlength=trials) @ counted)
    sums = np.stack(resampled, axis=1)
    # A resample that misses all the trials of a point takes that point as it is.
    fewest, most, attempted = np.where(sums[-1] > 0, sums, counted.sum(axis=1, keepdims=True))
    curves: Floats = np.stack([fewest, most]) / attempted
    return curves


def _zero_of_falling(x: Floats, heights: Floats) -> Floats:
    """x[0] plus the length over which each interpolated curve is positive; ±inf off the grid."""
    left, right = heights[..., :-1], heights[..., 1:]
    span = np.abs(left) + np.abs(right)
    above = np.maximum(left, 0) + np.maximum(right, 0)
    share = np.divide(above, span, out=np.full_like(span, 0.5), where=span > 0)
    zero = np.clip(x[0] + share @ np.diff(x), x[0], x[-1])
    return np.where(heights[..., 0] < 0, -np.inf, np.where(heights[..., -1] > 0, np.inf, zero))
