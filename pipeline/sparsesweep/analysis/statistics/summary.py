"""Short tables of any experiment's results."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sparsesweep.analysis.axes import derived_parameters, is_categorical, is_numeric, values_of
from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.crossing import crossing
from sparsesweep.analysis.statistics.curves import passes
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
from sparsesweep.analysis.statistics.wording import in_words
from sparsesweep.experiment.definition import Experiment
from sweepstore.output import Status

_MAX_CATEGORIES = 1000  # combinations of words, past which they too are thinned
_FEWEST_POINTS = 3  # of a curve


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

    The numbers of a larger grid are thinned evenly to `max_rows`, but every word and case is kept.
    Derived parameters stand beside the swept ones. `attrs["settings"]` counts the whole grid,
    and `attrs["success"]` says what success means. A store holds no code, so give your own
    `experiment` to have its `success` used.

    >>> ss.analysis.summary_table(results, max_outputs=1).columns.tolist()
    ['k', 'alpha', 'trials', 'P(success)', 'mean identifiable']
    """
    results = applicable(as_dataset(results))
    sizes = {dim: size for dim, size in results.status.sizes.items() if dim != "trial"}
    shown = results.isel(_rows(results, list(sizes), max_rows))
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
    absent = counts[Status.NOT_APPLICABLE]
    if "merged" in results.attrs:  # its corners are pending, though no one asked for them
        absent = absent + counts[Status.PENDING]
    table = table[absent.values.ravel() < shown.sizes["trial"]].reset_index(drop=True)
    table.attrs = {"settings": math.prod(sizes.values()), "success": in_words(criterion, results)}
    return table


def crossing_table(
    results: Results, max_rows: int = 60, *, experiment: Experiment | None = None
) -> pd.DataFrame:
    """One row for each curve of P(success): where it passes ½, and its first and last value.

    The curves run along `attrs["along"]`, the parameter that shows the transition best. The table
    is empty if there is none. `attrs["curves"]` counts them all; the rest is as in `summary_table`.

    >>> ss.analysis.crossing_table(results).columns.tolist()[:4]
    ['alpha', 'crossing', 'lower', 'upper']
    """
    results = applicable(as_dataset(results))
    criterion = own_criterion(results, experiment)
    judged = success_probability(results, criterion) if criterion else None
    if judged is None or (along := transition_axis(judged.probability)) is None:
        return pd.DataFrame()
    dims = [dim for dim in judged.probability.dims if dim != along]
    rows = _rows(judged, dims, max_rows)
    # A parameter that has the name of a table's variable has an underscore only in the table.
    own_names = dict(
        zip(judged.probability.dims, (d for d in results.status.dims if d != "trial"), strict=False)
    )
    shown = results.isel({own_names[dim]: at for dim, at in rows.items() if dim in own_names})
    found = crossing(shown, str(along), success=criterion).isel(
        {dim: at for dim, at in rows.items() if dim not in own_names}
    )
    curves = judged.probability.isel(rows).sortby(along)
    known = curves.notnull()
    ends = {
        "P first": curves.where(known.cumsum(along) == 1).max(along),
        "P last": curves.where(known.cumsum(along) == known.sum(along)).max(along),
    }
    counts = {"errors": found.errors - found.undecided}
    counts |= {"pending": found.pending, "undecided": found.undecided}
    columns = {name: found[name] for name in ("crossing", "lower", "upper")} | ends
    columns["trials"] = found.trials
    columns |= {name: count for name, count in counts.items() if count.any()}
    series = [pd.Series(v.transpose(*dims).values.ravel(), name=k) for k, v in columns.items()]
    table = pd.concat([*_settings(found, dims), *series], axis=1)
    table = table[(found.trials + found.errors).transpose(*dims).values.ravel() > 0]
    table = table.reset_index(drop=True)
    in_all = int((judged.trials + judged.errors > 0).any(along).sum())
    table.attrs = {"along": along, "curves": in_all, "success": in_words(criterion, results)}
    return table


def transition_axis(probability: xr.DataArray) -> Hashable | None:
    """The dimension with the most values, discounted by the share of curves that miss ½."""
    scores = {}
    for dim, size in probability.sizes.items():
        if size >= _FEWEST_POINTS and is_numeric(probability[dim]):
            curves = probability.sortby(dim).transpose(..., dim).values.reshape(-1, size)
            scores[dim] = size * sum(passes(curve, 0.5) for curve in curves) / len(curves)
    return max(filter(scores.__getitem__, scores), key=scores.__getitem__, default=None)


def _rows(data: xr.Dataset, dims: list[Hashable], most: int) -> dict[Hashable, Any]:
    """The positions to show: all the words, and as many numbers as leave about `most` rows."""
    words = thinned({d: data.sizes[d] for d in dims if is_categorical(data[d])}, _MAX_CATEGORIES)
    room = max(most // math.prod(map(len, words.values())), min(most, _FEWEST_POINTS))
    return words | thinned({d: data.sizes[d] for d in dims if d not in words}, room)


def _settings(results: xr.Dataset, dims: list[Hashable]) -> Iterator[pd.Series]:
    """A column for each swept and each derived parameter, in the order of the grid's points."""
    sizes = {dim: results.sizes[dim] for dim in dims}
    derived = [name for name in derived_parameters(results) if set(results[name].dims) <= set(dims)]
    for name in [*dims, *derived]:
        spread = results[name].variable.set_dims(sizes)  # type: ignore[no-untyped-call]
        values = values_of(xr.DataArray(spread))
        yield pd.Series(values, dtype=object if None in values else None, name=str(name))
