"""How often, and how closely, does dictionary learning find the reference dictionary?"""

from typing import Annotated, Any, Literal, get_args

import numpy as np
import xarray as xr
from pydantic import Field

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary import GREEDY_ITERATIONS, MAX_ITERATIONS, Stop
from sparsesweep.experiments import dictionary_instances as shared
from sparsesweep.experiments import dictionary_methods as methods
from sparsesweep.experiments.dictionary_instances import Count, Level, Positive
from sparsesweep.experiments.dictionary_recovery.figures import figures
from sparsesweep.models import Family, Law, Outliers

Start = Literal["reference", "perturbed", "random", "search"]

OUTPUTS = {
    "error": "‖D − D°‖_F, up to the order and signs of the atoms",
    "recovered": "share of the reference atoms found to within min_cosine",
    "converged": "whether learning came to rest; empty where K-SVD or MOD did all its iterations",
    "signs_recovered": "share of the inliers whose code on D has the true signs",
    "supports_recovered": "share of the inliers whose code on D has the true support",
    "cost": "F_X(D)",
    "cost_above_reference": "F_X(D) − F_X(D°)",
    "gradient_norm": "‖grad F_X(D)‖_F",
    "iterations": "steps, or passes of the online method",
    "unused_atoms": "number of atoms that no signal uses",
    "guaranteed_radius": "Theorem 1's bound on the error with unlimited inliers, if it applies",
    "stop_reason": ss.Output("why learning stopped", categories=get_args(Stop)),
}


def outputs(
    dictionary: Family | Floats, m: int | None, p: int | None, keep_dictionary: bool
) -> dict[str, Any]:
    m, p = shared.dictionary_shape(dictionary, m, p)
    learned = ss.Output("the learned dictionary, aligned with D°", shape={"row": m, "atom": p})
    return OUTPUTS | ({"learned": learned} if keep_dictionary else {})


def check(
    dictionary: Family | Floats,
    m: int | None,
    p: int | None,
    k: int,
    low: float,
    high: float,
    noise_level: float,
    snr: float | None,
    outliers: int | None,
    outlier_energy: float | None,
    start: Start,
    start_radius: float,
    learning_method: methods.Learner,
    lam: float | None,
) -> str | None:
    methods.require_settings(learning_method, lam, k)
    rows, atoms = shared.dictionary_shape(dictionary, m, p)
    if outliers == 0 and outlier_energy:
        return "no outliers can carry outlier_energy"
    if start == "perturbed" and (rows == 1 or start_radius > 2 * atoms**0.5):
        return "no dictionary is start_radius away from D°"
    if learning_method in methods.GREEDY and k > rows:
        return "k exceeds m"
    return shared.check_instance(dictionary, m, p, k, low, high, noise_level, snr)


def memory(
    dictionary: Family | Floats,
    m: int | None,
    p: int | None,
    k: int,
    law: Law,
    samples: int,
    outliers: int | None,
    outlier_energy: float | None,
) -> float:
    signals = samples + (outliers or samples * (outlier_energy or 0))
    return shared.instance_memory(dictionary, m, p, k, law, signals)


def success(results: xr.Dataset, max_error: float | xr.DataArray | None = None) -> xr.DataArray:
    """Every atom is found. With `max_error`, only a distance from D° of at most that counts.

    A run that did not converge is undecided (NaN): it neither succeeds nor fails.
    """
    found = results.recovered == 1 if max_error is None else results.error <= max_error
    decided: xr.DataArray = found.where((results.converged != 0) & results.error.notnull())
    return decided


@ss.experiment(
    outputs=outputs,
    check=check,
    memory=memory,
    success=success,
    warm_up=methods.warm_up,
    figures=figures,
    symbols=shared.SYMBOLS,
)
def dictionary_recovery(
    draws: ss.Draws,
    *,
    dictionary: shared.Reference = "dirac-hadamard",
    m: shared.Rows | None = None,
    p: shared.Atoms | None = None,
    k: shared.Sparsity,
    samples: shared.Samples,
    lam: shared.Penalty | None = None,
    law: shared.Magnitudes = "uniform",
    low: Positive = 0.5,
    high: Positive = 1.5,
    share_high: shared.Share = 0.5,
    decay: shared.Decay = 2.0,
    noise: shared.NoiseLaw = "gaussian",
    noise_level: shared.NoiseLevel = 0.0,
    snr: shared.SNR | None = None,
    outlier_kind: Outliers = "isotropic",
    outliers: Annotated[int, Field(ge=0, description="number of outliers")] | None = None,
    outlier_energy: Annotated[Level, Field(description="‖X_out‖_F² / ‖X_in‖_F²")] | None = None,
    start: Annotated[Start, Field(description="search is the method's own start")] = "reference",
    start_radius: Annotated[Level, Field(description="‖D − D°‖_F of a perturbed start")] = 1.0,
    # Not "method" and "tolerance", which xarray's .sel() takes for its own options.
    learning_method: methods.Learner = "batch",
    batch_size: Annotated[Count, Field(description="of the online method")] = 256,
    gradient_tolerance: Annotated[Level, Field(description="on ‖grad F‖_F / F")] = 1e-6,
    max_iterations: Annotated[int, Field(ge=0)] = MAX_ITERATIONS,
    greedy_iterations: Annotated[Count, Field(description="of ksvd and mod")] = GREEDY_ITERATIONS,
    min_cosine: Annotated[float, Field(gt=0, le=1, description="of a recovered atom")] = 0.95,
    keep_dictionary: Annotated[bool, Field(description="store each learned dictionary")] = False,
) -> dict[str, Any]:
    """Learn a dictionary from sparse signals, noise and outliers, and compare it with D°."""
    D0 = shared.draw_reference(draws, dictionary, m, p)
    m, p = D0.shape
    model = shared.signal_model(k, law, low, high, share_high, decay, noise, noise_level, snr)
    inliers, A0 = model.draw(D0, samples, draws.rng("signals", p, k))
    X = inliers
    if outliers or outlier_energy:
        rng = draws.rng("outliers", m)
        extra = dl.draw_outliers(
            inliers, outlier_kind, number=outliers, energy_ratio=outlier_energy, seed=rng
        )
        X = np.hstack([inliers, extra])
    init = _initial(start, D0, start_radius, draws.rng("start", m, p))
    ss.for_replay(D0=D0, X=X, coefficients=A0, init=init)
    is_greedy = learning_method in methods.GREEDY
    limit = min(max_iterations, greedy_iterations) if is_greedy else max_iterations
    rng = draws.rng("learning")
    fit = methods.learn(
        learning_method, X, p, lam, k, init, rng, limit, gradient_tolerance, batch_size
    )
    D = dl.align(fit.dictionary, D0)
    ss.for_replay(learned=D)
    # K-SVD and MOD seldom come to rest, so for them the full count of iterations is a proper end.
    ran_its_course = is_greedy and fit.iterations == greedy_iterations
    found = {
        "error": np.linalg.norm(D - D0),
        "recovered": dl.recovered_share(D, D0, min_cosine),
        "converged": fit.converged or (None if ran_its_course else False),
        "iterations": fit.iterations,
        "unused_atoms": len(fit.unused_atoms),
        "stop_reason": fit.stop_reason,
        "learned": D,
    }
    if law != "compressible":  # which has no true support
        codes = methods.code(D, inliers, None if is_greedy else lam, k)
        found["signs_recovered"] = dl.sign_recovery(codes, A0).mean()
        found["supports_recovered"] = dl.support_recovery(codes, A0).mean()
    if lam is not None:
        found["cost"] = cost = dl.cost(D, X, lam) if is_greedy else fit.cost
        found["cost_above_reference"] = cost - dl.cost(D0, X, lam)
    if lam is not None and not isinstance(fit, dl.GreedyFit):
        radii = dl.guarantees(D0, model, lam).radius_interval if X is inliers else None
        found |= {"gradient_norm": fit.gradient_norm, "guaranteed_radius": radii and radii[0]}
    return dict.fromkeys(OUTPUTS) | found


def _initial(start: Start, D0: Floats, radius: float, rng: np.random.Generator) -> Floats | None:
    direction = rng.standard_normal(D0.shape)
    if start == "perturbed":
        return dl.sphere_point(D0, direction, radius)
    return {"reference": D0, "random": dl.normalise(direction), "search": None}[start]
