"""How well does a dictionary learned from your signals or image code those that were held out?"""

from typing import Annotated, Any, get_args

import numpy as np
from pydantic import Field

import sparsesweep as ss
from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary import Stop
from sparsesweep.experiments import dictionary_methods as methods
from sparsesweep.experiments.dictionary_fit.data import (
    HELD_OUT_PATCHES,
    TRAINING_PATCHES,
    Image,
    Layout,
    prepared,
    source,
)
from sparsesweep.experiments.dictionary_fit.figures import figures
from sparsesweep.experiments.dictionary_instances import SYMBOLS, Count, Level, Penalty
from sparsesweep.models.dictionaries import MAX_ATOMS

OUTPUTS = {
    "held_out_cost": "mean of ½‖x − Da‖₂² + λ‖a‖₁ over the held-out signals; without λ, by OMP",
    "training_cost": "the same mean over the training signals",
    "held_out_error": "‖X − DA‖_F / ‖X‖_F of the held-out signals, for those codes",
    "held_out_atoms": "mean number of atoms in those codes",
    "omp_error": "‖X − DA‖_F / ‖X‖_F of the held-out signals, for codes of k atoms by OMP",
    "unused_atoms": "number of atoms that no training signal uses",
    "iterations": "steps, or passes of the online method",
    "stop_reason": ss.Output("why learning stopped", categories=get_args(Stop)),
}
LABELS = {
    "p": "atoms $p$",
    "held_out_cost": "held-out cost $F(D)$",
    "omp_error": r"held-out error $\|X - DA\|_F\,/\,\|X\|_F$",
}


def outputs(
    signals: Floats | None,
    signals_in: Layout | None,
    image: Image | None,
    patch_size: int,
    p: int,
    keep_dictionary: bool,
) -> dict[str, Any]:
    m = source(signals, signals_in, image, patch_size).m
    learned = ss.Output("the learned atoms, the most used first", shape={"row": m, "atom": p})
    return OUTPUTS | ({"learned": learned} if keep_dictionary else {})


def check(
    signals: Floats | None,
    signals_in: Layout | None,
    image: Image | None,
    patch_size: int,
    held_out: float,
    samples: int | None,
    p: int,
    learning_method: methods.Learner,
    lam: float | None,
    k: int | None,
) -> str | None:
    methods.require_settings(learning_method, lam, k)
    data = source(signals, signals_in, image, patch_size)
    if data.parts < 2:
        return "there are not two signals, or two patches that do not overlap"
    if samples and samples > (most := data.training_signals(held_out)):
        return f"samples exceeds the {most:,} signals that are left for training"
    return "k exceeds m or p" if k and k > min(data.m, p) else None


def memory(
    signals: Floats | None,
    signals_in: Layout | None,
    image: Image | None,
    patch_size: int,
    samples: int | None,
    p: int,
) -> float:
    data = source(signals, signals_in, image, patch_size)
    n = (samples or TRAINING_PATCHES) + HELD_OUT_PATCHES if data.tiling else data.parts
    return 8 * (2 * data.values.size + 6 * n * data.m + 8 * p**2 + 30 * data.m * p)


@ss.experiment(
    one_of=[("signals", "image")],
    outputs=outputs,
    check=check,
    memory=memory,
    warm_up=methods.warm_up,
    figures=figures,
    symbols=SYMBOLS | LABELS,
)
def dictionary_fit(
    draws: ss.Draws,
    *,
    signals: Annotated[Floats, Field(description="a matrix of signals")] | None = None,
    signals_in: Annotated[Layout, Field(description="columns, if there are more of those")]
    | None = None,
    image: Annotated[Image, Field(description="PNG, JPEG, TIFF or a matrix")] | None = None,
    patch_size: Annotated[int, Field(ge=2, description="the side of a patch, in pixels")] = 8,
    centre: Annotated[bool, Field(description="subtract each mean; true for an image")]
    | None = None,
    unit_norm: Annotated[bool, Field(description="scale each signal to norm 1")] = False,
    held_out: Annotated[float, Field(gt=0, lt=1, description="share of the data")] = 0.25,
    samples: Annotated[Count, Field(description="to train on; all, or 20,000 patches")]
    | None = None,
    p: Annotated[Count, Field(le=MAX_ATOMS, description="atoms to learn")],
    lam: Penalty | None = None,
    k: Annotated[Count, Field(description="atoms in a code by OMP")] | None = None,
    learning_method: methods.Learner = "batch",
    gradient_tolerance: Annotated[Level, Field(description="on ‖grad F‖_F / F")] = 1e-4,
    max_iterations: Annotated[int, Field(ge=0)] = 80,
    keep_dictionary: Annotated[bool, Field(description="store the atoms, for the figures")] = True,
) -> dict[str, Any]:
    """Learn a dictionary from part of your signals or image, and judge it on the rest."""
    centre = image is not None if centre is None else centre
    sets = source(signals, signals_in, image, patch_size).split(draws, held_out, samples)
    X, X_held = (prepared(signals, centre, unit_norm) for signals in sets)
    ss.for_replay(X=X, held_out_signals=X_held)
    rng = draws.rng("learning")
    fit = methods.learn(
        learning_method, X, p, lam, k, None, rng, max_iterations, gradient_tolerance
    )

    D = fit.dictionary
    A, A_held = methods.code(D, X, lam, k), methods.code(D, X_held, lam, k)
    by_use = D[:, np.argsort(-A.power(2).sum(axis=1), kind="stable")]
    ss.for_replay(learned=by_use)
    return {
        "held_out_cost": _cost(D, X_held, A_held, lam),
        "training_cost": _cost(D, X, A, lam),
        "held_out_error": _relative_error(D, X_held, A_held),
        "held_out_atoms": A_held.nnz / X_held.shape[1],
        "omp_error": k and _relative_error(D, X_held, methods.code(D, X_held, None, k)),
        "unused_atoms": len(fit.unused_atoms),
        "iterations": fit.iterations,
        "stop_reason": fit.stop_reason,
        "learned": by_use,
    }


def _cost(D: Floats, X: Floats, A: Any, lam: float | None) -> float:
    return float((((X - D @ A) ** 2).sum() / 2 + (lam or 0) * abs(A).sum()) / X.shape[1])


def _relative_error(D: Floats, X: Floats, A: Any) -> float | None:
    return float(np.linalg.norm(X - D @ A) / np.linalg.norm(X)) if X.any() else None
