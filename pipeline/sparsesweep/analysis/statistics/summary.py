"""A short table of any experiment's results."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.analysis.axes import values_of
from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.gaps import lacking
from sparsesweep.analysis.statistics.outcomes import (
    applicable,
    counted,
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
    """One row for each setting: finished trials, P(success) and the outputs' means.

    If any trials are errors, undecided or pending, columns count them and give the 95% interval of
    P(success). A column `without x` counts the finished trials that never computed the output x.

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
    left_out = {"errors": counts[Status.ERROR], "pending": counts[Status.PENDING]}
    names, estimates = output_names(shown), {}
    if criterion := own_criterion(shown, experiment):
        judged = success_probability(shown, criterion)
        left_out["undecided"] = judged.undecided
        estimates["P(success)"] = judged.probability
        if any(count.any() for count in left_out.values()):
            estimates |= {"P lower": judged.lower, "P upper": judged.upper}
        names = [name for name in names if name != "success"]
    for name, mean in output_means(shown[["status", *names[:max_outputs]]]).items():
        estimates[f"mean {name}"] = mean.transpose(*sizes)
        if (cells := lacking(shown, name)).ndim:
            left_out[f"without {name}"] = counted({"_": cells})["_"].transpose(*sizes)
    columns = [("trials", counts[Status.DONE])]
    columns += [(name, count) for name, count in left_out.items() if count.any()]
    columns += estimates.items()
    series = [pd.Series(values.values.ravel(), name=name) for name, values in columns]
    table = pd.concat([*_settings(shown, list(sizes)), *series], axis=1)
    applies = counts[Status.NOT_APPLICABLE].values.ravel() < shown.sizes["trial"]
    table = table[applies].reset_index(drop=True)
    table.attrs = {"settings": math.prod(sizes.values()), "success": _in_words(criterion)}
    return table


def _settings(results: xr.Dataset, dims: list[Hashable]) -> Iterator[pd.Series]:
    """A column for each swept parameter, in the order of the grid's points."""
    positions = np.indices([results.sizes[dim] for dim in dims])
    for dim, position in zip(dims, positions, strict=True):
        values = values_of(results[dim])
        column = pd.Series(values, dtype=object if None in values else None, name=str(dim))
        yield column.take(position.ravel()).reset_index(drop=True)


def _in_words(criterion: Callable[..., Any] | str | None) -> str:
    """The first paragraph of a criterion's docstring, with the defaults of its keywords."""
    if not callable(criterion):
        return "The output named success is true." if criterion else ""
    keywords = list(inspect.signature(criterion).parameters.values())[1:]
    defaults = ", ".join(f"{p.name} = {p.default}" for p in keywords if p.default is not None)
    words = " ".join((inspect.getdoc(criterion) or "").split("\n\n")[0].replace("`", "").split())
    return f"{words} Here {defaults}.".strip() if defaults else words
