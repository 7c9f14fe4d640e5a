"""From a dataset to probabilities, crossings, comparisons, figures and reports."""

from typing import Any

import lazy_loader

from sparsesweep.experiment.catalogue import built_in_plots

# The public names are listed in __init__.pyi; Matplotlib loads only when something is drawn.
_load, _names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """The plots that built-in experiments keep beside their trials are offered here too."""
    plots = {} if name in __all__ or name.startswith("_") else built_in_plots()
    return plots[name] if name in plots else _load(name)


def __dir__() -> list[str]:
    return [*_names(), *built_in_plots()]
