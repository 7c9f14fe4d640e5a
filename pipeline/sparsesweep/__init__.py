"""With what probability does sparse recovery succeed? Proved answers, swept on Dask."""

import sys
from types import ModuleType

import lazy_loader

# The decorator shares its name with a folder, which would hide it if that were imported later.
from sparsesweep.experiment.definition import experiment as experiment

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and load on first use, so start-up is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
# lazy_loader guards against the same clash with a module class that cloudpickle cannot send.
sys.modules[__name__].__class__ = ModuleType
