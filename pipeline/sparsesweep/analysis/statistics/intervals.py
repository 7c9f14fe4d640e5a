"""Exact binomial intervals, for a fixed number of trials and for one that the data decide."""

from typing import Any

import xarray as xr
from scipy.special import betaincinv

# Stopping once an interval is narrow favours lucky runs: a 95% interval then covers as little as
# 93%. With each tail cut to this share it covers over 95% again, at every probability.
ADAPTIVE_TAIL_SHARE = 0.6


def clopper_pearson(successes: Any, failures: Any, unknown: Any, tail: float) -> tuple[Any, Any]:
    """The interval that holds whichever way the unknown trials would have gone."""
    where: Any = xr.where
    lower = where(successes > 0, betaincinv(successes, failures + unknown + 1, tail), 0)
    upper = where(failures > 0, betaincinv(successes + unknown + 1, failures, 1 - tail), 1)
    return lower, upper
