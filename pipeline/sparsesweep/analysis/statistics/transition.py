"""The midpoint and the width of a transition, from a logistic fit."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import expit, log_expit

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
from sparsesweep.core.arrays import Floats

_NAMES = ("crossing", "lower", "upper", "width", "width_lower", "width_upper")
_LOGITS_IN_WIDTH = 2 * math.log(9)  # logit(0.9) − logit(0.1)
_MAX_STEPS = 200
_CONVERGED = 1e-14  # Newton's decrement, as a share of the log-likelihood
_MAX_LOGIT_CHANGE = 2.0  # root mean square in one step, where the curve is not yet flat


def fit_transition(
    results: Results,
    along: str,
    success: Criterion | None = None,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    **criteria: Any,
) -> xr.Dataset:
    """Fit P(success) = 1 / (1 + 81^(±(x − crossing) / width)), where x is the parameter `along`.

    The fit maximises the likelihood of the decided trials. Success is chosen as in
    `success_probability`. `crossing` is the midpoint, and `width` the distance from 90% to 10%.
    Both are NaN unless the curve passes ½ within the grid, rising or falling. A transition too
    steep for the grid has width 0, and the grid values around it are its interval.

    `lower`, `upper`, `width_lower` and `width_upper` come from resampling whole trials, and allow
    for errors and interrupted trials going either way. `trials`, `errors`, `undecided` and
    `pending` count the cells of the whole curve.

    >>> fit = ss.fit_transition(results, "k", "identifiable").sel(alpha=2)
    >>> float(fit.lower), float(fit.crossing), float(fit.upper)
    (2.0, 7.0, 12.0)
    """
    results = as_dataset(results)
    tail = tail_probability(confidence, results)
    require_resamples(resamples)
    estimate = partial(_estimate, tail=tail, resamples=resamples, seed=seed)
    outcome = outcomes(results, success, criteria)
    table = for_each_curve(estimate, _NAMES, outcome, results, along, level=0.5)
    return described(table, results, confidence).assign_attrs(along=along)


class _Fits(NamedTuple):
    """For each of many curves, the fit and the range that its grid cannot resolve."""

    crossing: Floats
    earliest: Floats
    latest: Floats
    width: Floats
    widest: Floats


def _estimate(curve: Curve, tail: float, resamples: int, seed: int) -> tuple[float, ...]:
    best = _fit(curve.x, curve.wins[None], curve.decided[None], tail)
    crossing, width = best.crossing.item(), best.width.item()
    if not math.isfinite(crossing):
        return (math.nan,) * len(_NAMES)
    if curve.trials < 2:
        return crossing, -math.inf, math.inf, width, 0, math.inf

    x, (fewest, most, tried) = curve.x_tried, curve.resampled(resamples, seed)
    scenarios = [fewest]
    if (fewest < most).any():  # the open trials make it earliest, latest, steepest or flattest
        early = x < crossing
        scenarios += [most, np.where(early, most, fewest), np.where(early, fewest, most)]
    fits = _Fits(*np.stack([_fit(x, wins, tried, tail) for wins in scenarios], axis=1))
    midpoints = curve.interval(fits.earliest.min(axis=0), fits.latest.max(axis=0), tail)
    narrowest, widest = curve.interval(fits.width.min(axis=0), fits.widest.max(axis=0), tail)
    # A sample that lacks outliers looks both steep and sure. So allow the same factor either way.
    resolved = narrowest or fits.width[fits.width > 0].min(initial=math.inf)
    return crossing, *midpoints, width, narrowest, max(widest, width**2 / resolved)


def _fit(x: Floats, wins: Floats, trials: Floats, tail: float) -> _Fits:
    """Fit falling curves, given as counts of shape (curves, points). Off the grid is ±inf."""
    first_loss = np.where(wins < trials, x, np.inf).min(axis=1)
    last_win = np.where(wins > 0, x, -np.inf).max(axis=1)
    first_win = np.where(wins > 0, x, np.inf).min(axis=1)
    last_loss = np.where(wins < trials, x, -np.inf).max(axis=1)
    # The likelihood has a maximum only if no value of x parts the wins from the losses.
    step = last_win <= first_loss
    smooth = ~step & (first_win < last_loss)

    fits = np.full((len(_Fits._fields), len(wins)), np.inf)
    fits[1] = -np.inf  # a curve that rises says nothing of where one falls
    fits[:, step] = _steps(x, wins[step], trials[step], tail)
    midpoint, slope = _logistic(x, wins[smooth], trials[smooth])
    midpoint = np.where(midpoint < x[0], -np.inf, np.where(midpoint > x[-1], np.inf, midpoint))
    falls = slope < 0
    midpoint, width = midpoint[falls], _LOGITS_IN_WIDTH / -slope[falls]
    fits[:, np.flatnonzero(smooth)[falls]] = midpoint, midpoint, midpoint, width, width
    return _Fits(*fits)


def _steps(x: Floats, wins: Floats, trials: Floats, tail: float) -> _Fits:
    """Curves that go from 1 to 0 with at most one point in between."""

    def around(before: Any, after: Any) -> tuple[Floats, Floats]:
        return np.where(before, x, -np.inf).max(axis=1), np.where(after, x, np.inf).min(axis=1)

    share = wins / trials
    start, end = around(share == 1, share == 0)
    # All n trials flip within a gap with probability tanh(gap·|slope| / 4)ⁿ at most.
    n = np.where((x >= start[:, None]) & (x <= end[:, None]), trials, np.inf).min(axis=1)
    widest = _LOGITS_IN_WIDTH * (end - start) / (4 * np.arctanh(tail ** (1 / n)))
    crossing = zero_of_falling(x, share - 0.5)
    return _Fits(crossing, *around(share > 0.5, share < 0.5), np.zeros(len(wins)), widest)


def _logistic(x: Floats, wins: Floats, trials: Floats) -> tuple[Floats, Floats]:
    """The likeliest logit P = slope·(x − midpoint) of each curve, by damped Newton steps.

    The logit is kept as height + slope·(x − centre). With the centre at the mean of x under the
    binomial variances, the Hessian is diagonal, however x is scaled.
    """
    losses = trials - wins

    def likelihood(logit: Floats) -> Floats:
        return _sum(wins * log_expit(logit) + losses * log_expit(-logit))

    height, slope, centre = np.zeros((3, len(wins), 1))
    best, length = likelihood(np.zeros_like(x)), np.ones_like(height)
    for _ in range(_MAX_STEPS):
        logit = height + slope * (x - centre)
        p, q = expit(logit), expit(-logit)
        variance, residual = trials * p * q, wins * q - losses * p
        total = _sum(variance)
        shift = _sum(variance * (x - centre)) / total
        height, centre = height + slope * shift, centre + shift
        spread = _sum(variance * (x - centre) ** 2)
        rise, turn = _sum(residual) / total, _sum(residual * (x - centre)) / spread
        decrement = total * rise**2 + spread * turn**2
        if (length * decrement < _CONVERGED * -best).all():
            with np.errstate(divide="ignore", invalid="ignore"):  # a flat curve has no midpoint
                return (centre - height / slope).ravel(), slope.ravel()
        step = length / np.maximum(1, np.sqrt(decrement / total) / _MAX_LOGIT_CHANGE)
        reached = likelihood(logit + step * (rise + turn * (x - centre)))
        better = reached > best
        height, slope = height + better * step * rise, slope + better * step * turn
        best, length = np.maximum(best, reached), np.where(better, 1, length / 4)
    raise RuntimeError("the logistic fit did not converge; `crossing` needs no model")


def _sum(terms: Floats) -> Floats:
    sums: Floats = terms.sum(axis=1, keepdims=True)
    return sums
