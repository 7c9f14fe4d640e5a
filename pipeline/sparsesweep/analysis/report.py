"""Figures and one self-contained HTML page for a sweep."""

from __future__ import annotations

import base64
import json
import os
import re
from pathlib import Path
from typing import Any

import jinja2
import tomli_w
import xarray as xr

from sparsesweep.analysis.output_folder import OutputFolder
from sparsesweep.analysis.plots.saving import save_figures
from sparsesweep.analysis.results import Results, as_dataset
from sparsesweep.analysis.statistics.outcomes import status_counts
from sparsesweep.analysis.statistics.summary import crossing_table, summary_table
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment
from sweepstore.layout import RESERVED_NAMES
from sweepstore.output import as_text

MAX_ROWS = 300
MAX_ERRORS = 100


def report(
    results: Results, folder: str | os.PathLike[str], *, experiment: Experiment | str | None = None
) -> list[Path]:
    """Write the figures as PNG and PDF, and report.html, into `folder`; the page's path is last.

    The page needs no other file. It holds the figures, the crossings and results, the errors, the
    workflow and the versions of the libraries. `results` is a store or its dataset. A store holds
    no code, so give your own `experiment` to have its `success` and `figures` used. Only files that
    sparsesweep wrote are replaced.

    >>> ss.report("small.zarr", "report")[-1].name
    'report.html'
    """
    results = as_dataset(results)
    if "status" not in results:
        raise ValueError("a report needs the results of a sweep; save_figures draws probabilities")
    experiment = recorded_experiment(results.attrs, experiment)
    paths = save_figures(results, folder, experiment=experiment)
    counts = status_counts(results)
    cells = {state.name.lower().replace("_", " "): int(count) for state, count in counts.items()}
    table = summary_table(results, MAX_ROWS, max_outputs=None, experiment=experiment)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("sparsesweep.analysis", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters["cell"] = _cell
    page = pages.get_template("report.html.jinja").render(
        name=results.attrs.get("experiment", "sweep"),
        cells=cells,
        figures={
            p.stem: base64.b64encode(p.read_bytes()).decode() for p in paths if p.suffix == ".png"
        },
        table=table,
        crossings=crossing_table(results, MAX_ROWS, experiment=experiment),
        outputs={
            name: v.attrs["long_name"]
            for name, v in results.items()
            if v.attrs.get("long_name", name) != name and name not in RESERVED_NAMES
        },
        errors=_recorded(results, "errors", [])[:MAX_ERRORS],
        workflow=_as_toml(_recorded(results, "workflow", {})),
        inputs=_recorded(results, "inputs", {}),
        versions=_recorded(results, "versions", {}),
    )
    return [*paths, OutputFolder(folder).write("report.html", as_text(page).encode())]


def _recorded(results: xr.Dataset, key: str, default: Any) -> Any:
    return json.loads(results.attrs[key]) if key in results.attrs else default


def _as_toml(workflow: dict[str, Any]) -> str:
    """With each list on one line."""
    return re.sub(r"(?<=\[)\n +|,\n(?=\])|(?<=,)\n   ", "", tomli_w.dumps(_without_none(workflow)))


def _without_none(item: Any) -> Any:
    """TOML has no null."""
    if isinstance(item, dict):
        return {key: _without_none(value) for key, value in item.items() if value is not None}
    return ["None" if value is None else value for value in item] if type(item) is list else item


def _cell(value: Any) -> str:
    return (
        {"nan": "–", "inf": "∞"}.get(str(value), f"{value:.4g}")
        if isinstance(value, float)
        else str(value)
    )
