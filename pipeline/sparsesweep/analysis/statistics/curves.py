"""Curves of success along one parameter, and their resampling by whole trials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtr, stdtrit

from sparsesweep.analysis.axes import values_of
from sparsesweep.analysis.results import evaluated
from sparsesweep.analysis.statistics.interruptions import interrupted_as_errors
from sparsesweep.analysis.statistics.outcomes import (
    FAILURE,
    PENDING,
    SUCCESS,
    along_parameter,
    is_open,
    tally,
    without_clashes,
)
from sparsesweep.core.arrays import Floats

_DRAWS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Curve:
    """One curve that passes a level, turned so that it falls: if it rises, a win is a failure."""

    x: Floats  # the points with a decided trial
    wins: Floats
    decided: Floats
    level: float  # of the probability of success
    falls: bool
    x_tried: Floats  # the points at which a trial may have begun
    counted: Any  # whether each trial wins, may win and was tried: (3, trials, points tried)

    @property
    def trials(self) -> int:
        return int(self.counted.shape[1])

    def heights(self, wins: Floats, trials: Floats) -> Floats:
        """How far the share of wins lies above the level; exactly 0 where they are equal."""
        return wins / trials - self.level if self.falls else self.level - (trials - wins) / trials

    def resampled(self, resamples: int, seed: int) -> Floats:
        """The sums of `counted` over resampled trials, of shape (3, resamples, points tried)."""
        rng, n = np.random.default_rng(seed), self.trials
        counted, at_once = self.counted.astype(float), max(1, _DRAWS_AT_ONCE // n)
        parts = []
        for start in range(0, resamples, at_once):
            drawn = rng.integers(n, size=(min(at_once, resamples - start), n))
            copies = np.array([np.bincount(trials, minlength=n) for trials in drawn], float)
            parts.append(copies @ counted)
        sums = np.concatenate(parts, axis=1)
        # A resample that misses all the trials of a point takes that point as it is.
        return np.where(sums[-1] > 0, sums, counted.sum(axis=1, keepdims=True))

    def interval(self, lowest: Floats, highest: Floats, tail: float) -> tuple[float, float]:
        """Percentiles of the least and the greatest value that each resample allows.

        They are moved out as Student's interval is from the normal one, since trials may be few.
        """
        n = self.trials
        tail = ndtr(np.sqrt(n / (n - 1)) * stdtrit(n - 1, tail))
        lower = np.quantile(lowest, tail, method="lower")
        return float(lower), float(np.quantile(highest, 1 - tail, method="higher"))


def for_each_curve(
    estimate: Callable[[Curve], tuple[float, ...]],
    names: Sequence[str],
    outcome: xr.DataArray,
    results: xr.Dataset,
    along: str,
    level: float,
) -> xr.Dataset:
    """A table of the estimates `names` and the counts. They are NaN if the level is not passed."""
    outcome = along_parameter(outcome, along)
    counts = tally(_on_a_line(outcome, along), along).drop_vars("successes")
    sure = outcome
    if counts.pending.any():
        sure = interrupted_as_errors(outcome, results)
    outcome, sure = _on_a_line(outcome, along), _on_a_line(sure, along)
    x = outcome[along].values

    def of_one(outcome: Any, sure: Any) -> tuple[float, ...]:
        curve = _falling(outcome, sure, x, level)
        return estimate(curve) if curve else (np.nan,) * len(names)

    found = xr.apply_ufunc(
        of_one,
        outcome,
        sure,
        input_core_dims=[["trial", along]] * 2,
        output_core_dims=[[]] * len(names),
        output_dtypes=[float] * len(names),
        vectorize=True,
        dask="parallelized",
    )
    estimates = {n: without_clashes(v, *names) for n, v in zip(names, found, strict=True)}
    table = evaluated(xr.Dataset(estimates))
    return table.assign({name: without_clashes(v, *names) for name, v in counts.items()})


def require_resamples(resamples: int) -> None:
    if resamples < 2:
        raise ValueError(f"resamples must be at least 2, not {resamples}")


def passes(probability: Floats, level: float) -> bool:
    """Whether the known part of a curve starts on one side of the level and ends on the other."""
    known = probability[~np.isnan(probability)] - level
    return bool(len(known) > 1 and known[0] * known[-1] <= 0 and known[0] != known[-1])


def zero_of_falling(x: Floats, heights: Floats) -> Floats:
    """x[0] plus the length over which each interpolated curve is positive; ±inf off the grid."""
    left, right = heights[..., :-1], heights[..., 1:]
    span = np.abs(left) + np.abs(right)
    above = np.maximum(left, 0) + np.maximum(right, 0)
    share = np.divide(above, span, out=np.full_like(span, 0.5), where=span > 0)
    zero = np.clip(x[0] + share @ np.diff(x), x[0], x[-1])
    return np.where(heights[..., 0] < 0, -np.inf, np.where(heights[..., -1] > 0, np.inf, zero))


def _on_a_line(outcome: xr.DataArray, along: str) -> xr.DataArray:
    """The points at which `along` is a number, in ascending order, with each curve in one chunk."""
    values = values_of(outcome[along])
    numbers = {i: value for i, value in enumerate(values) if type(value) in (int, float)}
    x = np.array(list(numbers.values()))
    if not numbers or not np.isfinite(x).all():
        raise ValueError(f"a crossing needs finite numbers along {along}, not {values}")
    outcome = outcome.isel({along: list(numbers)}).assign_coords({along: x}).sortby(along)
    if outcome.chunks:
        return outcome.chunk({d: -1 if d in (along, "trial") else "auto" for d in outcome.dims})
    return outcome


def _falling(outcome: Any, sure: Any, x: Floats, level: float) -> Curve | None:
    """From outcomes of shape (trials, points). In `sure`, interrupted trials are errors."""
    decided = (outcome <= SUCCESS).sum(axis=0)
    known = decided > 0
    successes, decided = (outcome == SUCCESS).sum(axis=0)[known], decided[known]
    probability = successes / decided
    if not passes(probability, level):
        return None
    falls = probability[0] > probability[-1]

    reached = x[(outcome < PENDING).any(axis=0)]  # beyond these, the sweep has yet to start
    tried = (sure < PENDING).any(axis=0) & (reached[0] <= x) & (x <= reached[-1])
    sure = sure[(sure < PENDING).any(axis=1)][:, tried]
    won = sure == (SUCCESS if falls else FAILURE)
    return Curve(
        x=x[known].astype(float),
        wins=successes if falls else decided - successes,
        decided=decided,
        level=level,
        falls=falls,
        x_tried=x[tried].astype(float),
        counted=np.stack([won, won | is_open(sure), sure < PENDING]),
    )
