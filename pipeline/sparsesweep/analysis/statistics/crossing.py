"""Where a probability of success passes a level."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.curves import (
    Curve,
    for_each_curve,
    require_resamples,
    zero_of_falling,
)
from sparsesweep.analysis.statistics.outcomes import (
    Criterion,
    described,
    outcomes,
    tail_probability,
)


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
    results = as_dataset(results)
    tail = tail_probability(confidence, results)
    if not 0 < level < 1:
        raise ValueError(f"level must lie strictly between 0 and 1, not {level}")
    require_resamples(resamples)
    estimate = partial(_estimate, tail=tail, resamples=resamples, seed=seed)
    outcome = outcomes(results, success, criteria)
    table = for_each_curve(estimate, ("crossing", "lower", "upper"), outcome, results, along, level)
    return described(table, results, confidence).assign_attrs(along=along, level=level)


def _estimate(curve: Curve, tail: float, resamples: int, seed: int) -> tuple[float, float, float]:
    """The crossing and its interval."""
    x, share = curve.x, curve.wins / curve.decided
    estimate = float(zero_of_falling(x, curve.heights(curve.wins, curve.decided)))
    before, after = x[x <= estimate].max(), x[x >= estimate].min()
    if ((before < curve.x_tried) & (curve.x_tried < after)).any():
        estimate = np.nan  # a line over unknown points would be a guess
    if curve.trials < 2:
        return estimate, -np.inf, np.inf

    fewest, most, tried = curve.resampled(resamples, seed)
    earliest, latest = zero_of_falling(
        curve.x_tried, curve.heights(np.stack([fewest, most]), tried)
    )
    lower, upper = curve.interval(earliest, latest, tail)
    if lower == upper or np.isin(share, (0, 1)).all():
        # Every trial steps between the same two points, and no more is known.
        lower, upper = min(lower, before), max(upper, after)
    return estimate, lower, upper
