"""Does the cost rise in every direction from the reference dictionary, as the theory says?"""

import contextlib
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import Field

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.core.arrays import Floats
from sparsesweep.experiments import dictionary_instances as shared
from sparsesweep.experiments.dictionary_instances import Positive
from sparsesweep.experiments.dictionary_landscape.figures import figures
from sparsesweep.models import Family, Law

OUTPUTS = {
    "rise_upper_bound": "least F_X(D) − F_X(D°) found on the sphere: an upper bound on ΔF_X(r)",
    "expected_rise": "Proposition 1: the expected Δφ at that D",
    "expected_rise_bound": "Proposition 2: its lower bound, if that applies",
    "signs_recovered": "share of the signals whose code on that D has the true signs",
    "random_rise": "F_X(D) − F_X(D°) in one random direction",
    "expectation_exact": "whether expected_rise averages all supports, and not a sample",
    "signs_guaranteed": "whether Proposition 3 applies at r",
    "minimum_guaranteed": "whether Theorem 1 applies at r",
}


def check(
    dictionary: Family | Floats,
    m: int | None,
    p: int | None,
    k: int,
    low: float,
    high: float,
    noise_level: float,
    snr: float | None,
    r: float,
) -> str | None:
    rows, atoms = shared.dictionary_shape(dictionary, m, p)
    if rows == 1 or r > 2 * atoms**0.5:
        return "no dictionary is r away from D°"
    return shared.check_instance(dictionary, m, p, k, low, high, noise_level, snr)


def memory(
    dictionary: Family | Floats, m: int | None, p: int | None, k: int, law: Law, samples: int
) -> float:
    return shared.instance_memory(dictionary, m, p, k, law, samples)


def success(results: xr.Dataset) -> xr.DataArray:
    """The search found no point of the sphere below D°, which does not prove that there is none."""
    return results["rise_upper_bound"] > 0


def warm_up() -> None:
    dl.cost(np.eye(2), np.eye(2), 0.1)
    dl.sparse_code(np.eye(2), np.eye(2), 0.1)


@ss.experiment(
    outputs=OUTPUTS,
    check=check,
    memory=memory,
    success=success,
    warm_up=warm_up,
    figures=figures,
    symbols=shared.SYMBOLS,
)
def dictionary_landscape(
    draws: ss.Draws,
    *,
    dictionary: shared.Reference = "orthonormal",
    m: shared.Rows | None = None,
    p: shared.Atoms | None = None,
    k: shared.Sparsity,
    samples: shared.Samples,
    lam: shared.Penalty,
    r: Annotated[Positive, Field(description="radius ‖D − D°‖_F of the sphere")],
    law: shared.Magnitudes = "constant",
    low: Positive = 0.5,
    high: Positive = 1.5,
    share_high: shared.Share = 0.5,
    decay: shared.Decay = 2.0,
    noise: shared.NoiseLaw = "sphere",
    noise_level: shared.NoiseLevel = 0.0,
    snr: shared.SNR | None = None,
    steps: Annotated[int, Field(ge=0, description="of descent from each of four starts")] = 20,
) -> dict[str, Any]:
    """Search the sphere of radius r around D° for its lowest cost, beside Propositions 1 to 3."""
    D0 = shared.draw_reference(draws, dictionary, m, p)
    model = shared.signal_model(k, law, low, high, share_high, decay, noise, noise_level, snr)
    X, A0 = model.draw(D0, samples, draws.rng("signals", D0.shape[1], k))
    ss.for_replay(D0=D0, X=X, coefficients=A0)
    lowest = dl.search_sphere(D0, X, lam, r, steps, draws.rng("direction", *D0.shape))
    ss.for_replay(lowest=lowest.dictionary)
    D, theory, expected = lowest.dictionary, dl.guarantees(D0, model, lam), None
    if model.is_k_sparse:
        with contextlib.suppress(np.linalg.LinAlgError):  # φ does not exist on dependent atoms
            expected = dl.expected_rise(D, D0, model, lam, seed=draws.rng("supports"))
    signs = dl.sign_recovery(dl.sparse_code(D, X, lam, sparse=True), A0).mean()
    return {
        "rise_upper_bound": lowest.upper_bound,
        "expected_rise": expected and expected.value,
        "expected_rise_bound": theory.expectation_bound(r),
        "signs_recovered": None if law == "compressible" else signs,
        "random_rise": lowest.random_rise,
        "expectation_exact": expected and expected.exact,
        "signs_guaranteed": r < (theory.sign_radius or 0),
        "minimum_guaranteed": theory.gap(r) is not None,
    }
