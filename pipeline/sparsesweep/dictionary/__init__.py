"""Dictionary learning with noise and outliers, after Gribonval, Jenatton and Bach."""

from sparsesweep.dictionary.coding import (
    cost,
    fixed_sign_code,
    fixed_sign_costs,
    signal_costs,
    sparse_code,
)
from sparsesweep.dictionary.guarantees.coherence import (
    Isometry,
    cumulative_coherence,
    frame_bound,
    rip_constants,
)
from sparsesweep.dictionary.guarantees.landscape import (
    ExpectedRise,
    SphereSearch,
    expected_rise,
    search_sphere,
    sphere_point,
)
from sparsesweep.dictionary.guarantees.theorems import (
    Guarantees,
    Hypothesis,
    OutlierBudget,
    guarantees,
)
from sparsesweep.dictionary.learning.fit import DictionaryFit, learn_dictionary
from sparsesweep.dictionary.metrics import (
    align,
    dictionary_distance,
    recovered_share,
    sign_recovery,
    support_recovery,
)
from sparsesweep.models.dictionaries import normalise, reference_dictionary
from sparsesweep.models.dictionary_signals import SignalModel, draw_outliers

__all__ = [
    "DictionaryFit",
    "ExpectedRise",
    "Guarantees",
    "Hypothesis",
    "Isometry",
    "OutlierBudget",
    "SignalModel",
    "SphereSearch",
    "align",
    "cost",
    "cumulative_coherence",
    "dictionary_distance",
    "draw_outliers",
    "expected_rise",
    "fixed_sign_code",
    "fixed_sign_costs",
    "frame_bound",
    "guarantees",
    "learn_dictionary",
    "normalise",
    "recovered_share",
    "reference_dictionary",
    "rip_constants",
    "search_sphere",
    "sign_recovery",
    "signal_costs",
    "sparse_code",
    "sphere_point",
    "support_recovery",
]
