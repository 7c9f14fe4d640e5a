"""What the trials of an unfinished sweep say.

Slow trials are the ones that a stop catches, and they may well be the failures. So a pending trial
that may have begun must count as going either way, while one that never began says nothing.
"""

import json

import numpy as np
import xarray as xr

from sparsesweep.analysis.results import evaluated
from sparsesweep.analysis.statistics.outcomes import ERROR, NOT_APPLICABLE, PENDING, without_clashes


def interrupted_as_errors(outcome: xr.DataArray, results: xr.Dataset) -> xr.DataArray:
    """Turn into errors the trials that are pending, or finished, perhaps because of their outcome.

    Blocks start in the order of their trials, and a worker takes a point's trials in order. So a
    worker was stopped at the first pending trial of a gap. A finished trial right after a gap is
    where another worker began, which shows only because that trial was quick. Blocks after the last
    one with a finished trial are left out, but for the first of them.
    """
    if "trial" not in outcome.indexes:
        outcome = outcome.assign_coords(trial=range(outcome.sizes["trial"]))
    if not outcome.indexes["trial"].is_monotonic_increasing:
        return interrupted_as_errors(outcome.sortby("trial"), results).reindex_like(outcome)
    of_criteria = set(outcome.dims) - {"trial", *without_clashes(results["status"]).coords}
    of_criteria -= set(results["status"].dims)
    pending = outcome.isel(dict.fromkeys(of_criteria, 0), drop=True) == PENDING
    if "merged" in results.attrs:
        pending = _but_for_corners(pending)

    numbers = _positions(outcome["trial"].reset_coords(drop=True), results) // results.attrs.get(
        "trials_per_block", 1
    )
    opens_block = numbers != numbers.shift(trial=1)
    after_pending = pending.shift(trial=1, fill_value=False) & ~opens_block
    block = opens_block.cumsum("trial").astype("int32")
    if pending.chunks:
        block = block.chunk(trial=pending.chunksizes["trial"])
    last_with_result = evaluated((block * ~pending).max("trial"))
    in_doubt = (pending != after_pending) & (block <= last_with_result + 1)
    return outcome.where(~in_doubt | (outcome == NOT_APPLICABLE), ERROR)


def _positions(trials: xr.DataArray, results: xr.Dataset) -> xr.DataArray:
    """Where the trials lie in their store."""
    positions, start = trials, 0
    for first, length in json.loads(results.attrs.get("trial_ranges", "[]")):
        elsewhere = (trials < first) | (trials >= first + length)
        positions, start = positions.where(elsewhere, trials - first + start), start + length
    return positions


def _but_for_corners(pending: xr.DataArray) -> xr.DataArray:
    """Where all the trials of a seed are pending at a point, no merged store had that point."""
    seeds = pending.coords.get("trial_seed", xr.zeros_like(pending["trial"]))
    for seed in np.unique(seeds):
        own = seeds == seed
        pending = pending & ~(own & evaluated((pending | ~own).all("trial")))
    return pending
