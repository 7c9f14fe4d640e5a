"""What the trials of an unfinished sweep say.

Slow trials are the ones that a stop catches, and they may well be the failures. So a pending trial
that may have begun must count as going either way, while one that never began says nothing.
"""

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
    of_criteria = set(outcome.dims) - set(without_clashes(results["status"]).dims)
    pending = outcome.isel(dict.fromkeys(of_criteria, 0), drop=True) == PENDING

    numbers = outcome["trial"].reset_coords(drop=True) // results.attrs.get("trials_per_block", 1)
    opens_block = numbers != numbers.shift(trial=1)
    after_pending = pending.shift(trial=1, fill_value=False) & ~opens_block
    block = opens_block.cumsum("trial").astype("int32")
    if pending.chunks:
        block = block.chunk(trial=pending.chunksizes["trial"])
    last_with_result = evaluated((block * ~pending).max("trial"))
    in_doubt = (pending != after_pending) & (block <= last_with_result + 1)
    return outcome.where(~in_doubt | (outcome == NOT_APPLICABLE), ERROR)
