"""Choosing a sweep's figures, and writing them to files."""

from __future__ import annotations

import inspect
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
import xarray as xr

from sparsesweep.analysis.output_folder import OutputFolder
from sparsesweep.analysis.plots.default import Figures, default_figures, probability_figures
from sparsesweep.analysis.plots.style import style
from sparsesweep.analysis.results import Results, as_dataset, with_symbols
from sparsesweep.analysis.statistics.outcomes import applicable
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.definition import Experiment


def save_figures(
    results: Results, folder: str | os.PathLike[str], *, experiment: Experiment | str | None = None
) -> list[Path]:
    """Write the experiment's figures into `folder`, each as PNG and PDF, and return their paths.

    `results` is a store, its dataset, or a result of `success_probability`. A store holds no code,
    so give your own `experiment` to have its `figures` and `success` used. Only files that
    sparsesweep wrote are replaced: beside another `figure3.png`, ours becomes `figure3.2.png`.
    Your Matplotlib style is followed, and its `savefig.format` is written too.

    >>> [path.name for path in ss.analysis.save_figures(results, "figures")]
    ['figure3.png', 'figure3.pdf', 'figure4.png', 'figure4.pdf']
    """
    results, target = applicable(as_dataset(results)), OutputFolder(folder)
    if "status" not in results and "probability" not in results:
        raise ValueError("save_figures draws the results of a sweep, or their success_probability")
    experiment = recorded_experiment(results.attrs, experiment)
    paths = []
    with mpl.rc_context(style()):
        for name, figure in _figures(with_symbols(results, experiment), experiment):
            stem = re.sub(r"[^\w-]", "_", name)  # a name must not act as a path
            for suffix in dict.fromkeys(["png", "pdf", mpl.rcParams["savefig.format"]]):
                figure.savefig(image := io.BytesIO(), format=suffix)
                paths.append(target.write(f"{stem}.{suffix}", image.getvalue()))
                figure.set_layout_engine("none")  # the layout is slow, and is now known
    return paths


def _figures(data: xr.Dataset, experiment: Experiment | None) -> Figures:
    hook = experiment and experiment.figures
    if "status" in data:
        drawn = hook(data) if hook else default_figures(data, experiment)
    # A hook's figures are labelled for the experiment's own criterion.
    elif (
        hook
        and data.attrs.get("own_criterion", 1)
        and "probabilities" in inspect.signature(hook).parameters
    ):
        drawn = hook(None, probabilities=data)
    else:
        drawn = probability_figures(data, "probability")
    yield from drawn.items() if isinstance(drawn, Mapping) else drawn
