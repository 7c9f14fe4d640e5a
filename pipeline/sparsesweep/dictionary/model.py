"""The paper's dictionaries and signals, which `sparsesweep.models` defines."""

from sparsesweep.models.dictionaries import normalise, reference_dictionary
from sparsesweep.models.dictionary_signals import SignalModel, draw_outliers

__all__ = ["SignalModel", "draw_outliers", "normalise", "reference_dictionary"]
