"""What the experiments with a reference dictionary share: parameters and random instances.

A trial's D° depends on its family and shape alone, and its signals on p and k alone. So its sample
counts are nested, and all λ, noise levels, outliers, starts and methods see the same draws.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sparsesweep import Draws
from sparsesweep.core.arrays import Floats
from sparsesweep.models import (
    Family,
    Law,
    SignalModel,
    SignalNoise,
    atom_count,
    normalise,
    reference_dictionary,
)
from sparsesweep.models.dictionary_signals import INEXACT_LAWS, LEAST_SNR

SYMBOLS = {
    "lam": "λ",
    "k": "sparsity $k$",
    "samples": "samples $n$",
    "r": "radius $r$",
    "snr": "SNR (dB)",
    "outlier_energy": r"outlier energy $\|X_\mathrm{out}\|_F^2\,/\,\|X_\mathrm{in}\|_F^2$",
    "recovered": "share of the atoms found",
}

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Level = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]

Reference = Annotated[Family | Floats, Field(description="a family, or a file that holds D°")]
Rows = Annotated[Count, Field(description="length of a signal; a file gives its own")]
Atoms = Annotated[Count, Field(description="atoms; m if orthonormal, else 2m, or the file's")]
Sparsity = Annotated[Count, Field(description="atoms in each signal")]
Samples = Annotated[Count, Field(description="number of inliers")]
Penalty = Annotated[Positive, Field(description="λ, the weight of the ℓ1 norm")]
Magnitudes = Annotated[
    Law, Field(description="of the coefficients; the first four use low and high")
]
Share = Annotated[float, Field(gt=0, lt=1, description="probability of high, if two-level")]
Decay = Annotated[Positive, Field(description="if compressible, the j-th largest is (k/j)^decay")]
NoiseLaw = Annotated[
    SignalNoise, Field(description="Gaussian, or uniform on a sphere or in a ball")
]
NoiseLevel = Annotated[Level, Field(description="deviation of an entry if Gaussian, else radius")]
SNR = Annotated[float, Field(ge=LEAST_SNR, description="in dB, in place of noise_level")]


def dictionary_shape(dictionary: Family | Floats, m: int | None, p: int | None) -> tuple[int, int]:
    """Return (m, p), which a file supplies and a family needs at least m for."""
    if isinstance(dictionary, str):
        if m is None:
            raise ValueError(f"the dictionary {dictionary} needs the parameter m")
        return m, p or (m if dictionary == "orthonormal" else 2 * m)
    rows, atoms = dictionary.shape
    if m not in (None, rows) or p not in (None, atoms):
        raise ValueError(
            f"the given dictionary has m = {rows} rows and p = {atoms} atoms (columns); "
            "correct m and p in the workflow, or leave them out"
        )
    return rows, atoms


def check_instance(
    dictionary: Family | Floats,
    m: int | None,
    p: int | None,
    k: int,
    low: float,
    high: float,
    noise_level: float,
    snr: float | None,
) -> str | None:
    """Say why there is no such instance, or return None if there is."""
    if noise_level and snr is not None:
        raise ValueError("Give noise_level or snr, not both; noise_level = 0 leaves it to snr.")
    m, p = dictionary_shape(dictionary, m, p)
    if isinstance(dictionary, str):
        try:
            atom_count(dictionary, m, p)
        except ValueError as reason:
            return str(reason)
    else:
        normalise(dictionary, "the given dictionary")
    if k > p:
        return "k exceeds p"
    return "low exceeds high" if low > high else None


def instance_memory(
    dictionary: Family | Floats, m: int | None, p: int | None, k: int, law: Law, signals: float
) -> float:
    m, p = dictionary_shape(dictionary, m, p)
    return 8 * (signals * (3 * m + 10 * (p if law in INEXACT_LAWS else k)) + 8 * p**2 + 30 * m * p)


def signal_model(
    k: int,
    law: Law,
    low: float,
    high: float,
    share_high: float,
    decay: float,
    noise: SignalNoise,
    noise_level: float,
    snr: float | None,
) -> SignalModel:
    """A constant magnitude is midway between low and high; a profile steps evenly between them."""
    settings: dict[Law, dict[str, Any]] = {
        "constant": {"low": (low + high) / 2},
        "two-level": {"low": low, "high": high, "share_high": share_high},
        "uniform": {"low": low, "high": high},
        "profile": {"profile": tuple(np.linspace(low, high, k))},
        "compressible": {"decay": decay},
    }
    own = settings.get(law, {})
    return SignalModel(k, law, **own, noise=noise, noise_level=noise_level, snr=snr)


def draw_reference(
    draws: Draws, dictionary: Family | Floats, m: int | None, p: int | None
) -> Floats:
    """Return the trial's D°; the atoms of a file are scaled to norm 1."""
    m, p = dictionary_shape(dictionary, m, p)
    if isinstance(dictionary, str):
        return reference_dictionary(dictionary, m, p, draws.rng("D0", dictionary, m, p))
    return normalise(dictionary)
