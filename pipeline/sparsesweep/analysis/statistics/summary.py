"""A short table of any experiment's results."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sparsesweep.analysis.statistics.outcomes import (
    Results,
    applicable,
    as_dataset,
    has_criterion,
    output_means,
    output_names,
    status_counts,
    success_meaning,
)
from sparsesweep.analysis.statistics.probability import success_probability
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
    results: Results, max_rows: int = 27, max_outputs: int | None = 4
) -> pd.DataFrame:
    """One row for each setting: finished trials, errors, P(success) and the outputs' means.

    A larger grid is thinned evenly to `max_rows`. `attrs["settings"]` says how many it has in all,
    and `attrs["success"]` what success means.
    """
    results = applicable(as_dataset(results))
    sizes = {dim: size for dim, size in results.status.sizes.items() if dim != "trial"}
    shown = results.isel(thinned(sizes, max_rows))
    counts = status_counts(shown, "trial")
    finished, errors = counts[Status.DONE], counts[Status.ERROR]
    columns = [(str(dim), shown[dim].broadcast_like(finished).transpose(*sizes)) for dim in sizes]
    columns += (
        [("trials", finished), ("errors", errors)] if errors.any() else [("trials", finished)]
    )
    names = output_names(shown)
    if has_criterion(shown):
        judged = success_probability(shown)
        if (undecided := judged.errors - errors.values).any():
            columns.append(("undecided", undecided))
        columns.append(("P(success)", judged.probability))
        names = [name for name in names if name != "success"]
    means = output_means(shown[["status", *names[:max_outputs]]])
    columns += [(f"mean {name}", mean.transpose(*sizes)) for name, mean in means.items()]
    table = pd.concat([pd.Series(v.values.ravel(), name=name) for name, v in columns], axis=1)
    applies = counts[Status.NOT_APPLICABLE].values.ravel() < shown.sizes["trial"]
    table = table[applies].reset_index(drop=True)
    table.attrs = {"settings": math.prod(sizes.values()), "success": success_meaning(shown)}
    return table
