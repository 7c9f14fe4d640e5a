"""A short table of any experiment's results."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.outcomes import (
    applicable,
    output_means,
    output_names,
    own_criterion,
    status_counts,
)
from sparsesweep.analysis.statistics.probability import success_probability
from sparsesweep.experiment.definition import Experiment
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
    results: Results,
    max_rows: int = 27,
    max_outputs: int | None = 4,
    *,
    experiment: Experiment | None = None,
) -> pd.DataFrame:
    """One row for each setting: finished trials, errors, P(success) and the outputs' means.

    A larger grid is thinned evenly to `max_rows`. `attrs["settings"]` says how many it has in all,
    and `attrs["success"]` what success means. A store holds no code, so give your own `experiment`
    to have its `success` used.

    >>> ss.analysis.summary_table(results, max_outputs=1).columns.tolist()
    ['k', 'alpha', 'trials', 'P(success)', 'mean identifiable']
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
    if criterion := own_criterion(shown, experiment):
        judged = success_probability(shown, criterion)
        if (undecided := judged.errors - errors.values).any():
            columns.append(("undecided", undecided))
        columns.append(("P(success)", judged.probability))
        names = [name for name in names if name != "success"]
    means = output_means(shown[["status", *names[:max_outputs]]])
    columns += [(f"mean {name}", mean.transpose(*sizes)) for name, mean in means.items()]
    table = pd.concat([pd.Series(v.values.ravel(), name=name) for name, v in columns], axis=1)
    applies = counts[Status.NOT_APPLICABLE].values.ravel() < shown.sizes["trial"]
    table = table[applies].reset_index(drop=True)
    table.attrs = {"settings": math.prod(sizes.values()), "success": _in_words(criterion)}
    return table


def _in_words(criterion: Callable[..., Any] | str | None) -> str:
    """The first paragraph of a criterion's docstring, with the defaults of its keywords."""
    if not callable(criterion):
        return "The output named success is true." if criterion else ""
    keywords = list(inspect.signature(criterion).parameters.values())[1:]
    defaults = ", ".join(f"{p.name} = {p.default}" for p in keywords if p.default is not None)
    words = " ".join((inspect.getdoc(criterion) or "").split("\n\n")[0].replace("`", "").split())
    return f"{words} Here {defaults}.".strip() if defaults else words
