"""Figures of a sweep.

The figures of experiment "some-name" come from `figures(results)` in the module some_name.py of
this package, or from default.py if there is none.
"""

import importlib
import os
import pkgutil
from pathlib import Path

import matplotlib as mpl

from sparsesweep.analysis.plots.style import STYLE
from sparsesweep.analysis.statistics.outcomes import Results, applicable, as_dataset, built_in_name

_DRAWN_FROM_PROBABILITIES = {"support_stability", "phase_transition"}


def save_figures(results: Results, folder: str | os.PathLike[str]) -> list[Path]:
    """Write the experiment's figures into `folder`, each as PNG and PDF, and return their paths.

    `results` is a store, its dataset, or a result of `success_probability`.
    """
    results, folder = applicable(as_dataset(results)), Path(folder)
    if "status" not in results and "probability" not in results:
        raise ValueError("save_figures draws the results of a sweep, or their success_probability")
    name = (built_in_name(results) or "").replace("-", "_")
    known = {
        module.name
        for module in pkgutil.iter_modules(
            importlib.import_module("sparsesweep.experiments").__path__
        )
    }
    if "status" not in results:  # an experiment's figures are labelled for its own criterion
        known = _DRAWN_FROM_PROBABILITIES if results.attrs.get("own_criterion", 1) else set()
    module = importlib.import_module(
        f"sparsesweep.experiments.{name}.figures"
        if name in known
        else "sparsesweep.analysis.plots.default"
    )
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    with mpl.rc_context(STYLE):
        for stem, figure in module.figures(results):
            for suffix in ("png", "pdf"):
                paths.append(folder / f"{stem}.{suffix}")
                figure.savefig(paths[-1])
                figure.set_layout_engine("none")  # the layout is slow, and is now known
    return paths
