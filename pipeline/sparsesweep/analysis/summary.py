"""A short table of any experiment's results."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.analysis.outcomes import evaluated, has_criterion, output_means, output_names
from sparsesweep.analysis.probability import success_probability
from sweepstore.output import Status


def thinned(sizes: Mapping[Hashable, int], most: int) -> dict[Hashable, Any]:
    """Evenly spread positions along each dimension, with at most `most` combinations.

    The longest dimensions give way first, to odd counts, which keep both ends and the middle.
    """
    counts = {dim: min(size, most) for dim, size in sizes.items()}
    while math.prod(counts.values()) > most:
        longest = max(reversed(counts), key=counts.__getitem__)
        counts[longest] -= 2 if counts[longest] > 3 and counts[longest] % 2 else 1
    return {d: np.linspace(0, sizes[d] - 1, n).round().astype(int) for d, n in counts.items()}


def summary_table(
    results: xr.Dataset, max_rows: int = 24, max_outputs: int | None = 4
) -> pd.DataFrame:
    """One row for each setting: finished trials, errors, P(success) and the outputs' means.

    A larger grid is thinned evenly to `max_rows`; `attrs["settings"]` says how many it has in all.
    """
    sizes = {dim: size for dim, size in results.status.sizes.items() if dim != "trial"}
    shown = results.isel(thinned(sizes, max_rows))
    states = {"trials": Status.DONE, "errors": Status.ERROR, "skipped": Status.NOT_APPLICABLE}
    counts = xr.Dataset({name: shown.status == state.value for name, state in states.items()})
    counts = evaluated(counts.sum("trial"))
    columns = {"trials": counts.trials} | ({"errors": counts.errors} if counts.errors.any() else {})
    names = output_names(shown)
    if has_criterion(shown):
        judged = success_probability(shown)
        if (undecided := counts.trials - judged.trials).any():
            columns["undecided"] = undecided
        columns["P(success)"] = judged.probability
        names = [name for name in names if name != "success"]
    means = output_means(shown[["status", *names[:max_outputs]]])
    columns |= {f"mean {name}": mean for name, mean in means.items()}
    settings = {str(dim): shown[dim] for dim in sizes}
    table = pd.concat(
        [
            pd.Series(
                values.broadcast_like(counts.trials).transpose(*sizes).values.ravel(), name=name
            )
            for name, values in [*settings.items(), *columns.items()]
        ],
        axis=1,
    )
    table = table[counts.skipped.values.ravel() < shown.sizes["trial"]].reset_index(drop=True)
    table.attrs["settings"] = math.prod(sizes.values())
    return table
