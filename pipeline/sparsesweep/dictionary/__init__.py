"""Dictionary learning with noise and outliers, after Gribonval, Jenatton and Bach."""

from .checks import normalise
from .coding import cost, fixed_sign_code, fixed_sign_costs, signal_costs, sparse_code
from .coherence import Isometry, cumulative_coherence, frame_bound, rip_constants
from .distance import align, dictionary_distance, recovered_share, sign_recovery, support_recovery
from .guarantees import Guarantees, Hypothesis, OutlierBudget, guarantees
from .landscape import ExpectedRise, SphereSearch, expected_rise, search_sphere, sphere_point
from .learning import DictionaryFit, learn_dictionary
from .model import SignalModel, draw_outliers, reference_dictionary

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
