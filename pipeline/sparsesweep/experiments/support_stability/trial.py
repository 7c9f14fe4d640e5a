"""How far does the support grow under small noise? (Degraux et al., Section 3)"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, get_args

import xarray as xr

import sparsesweep as ss
from sparsesweep.core.arrays import Floats
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.support_stability.figures import figures

OUTPUTS: dict[str, ss.Output | str] = {
    "identifiable": "x⁰ solves basis pursuit",
    "support_excess": "|J| − |I|, if x⁰ is identifiable; the most, if rounding leaves J open",
    "least_excess": "the least that |J| − |I| can be; nearly always the same",
    "regular": "p and v are unique and not degenerate",
    "norm": "‖p‖_β of the minimum-norm certificate",
    "gap": "the proved relative duality gap",
    "answered_by": ss.Output("the solver that answered", categories=get_args(ss.recovery.Solver)),
}


def check(
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    degree: int,
    taps: int | None,
    k: int,
    regulariser: str,
    group_size: int | None,
    weights: Floats | None,
    signal: str | None,
) -> str | None:
    return instances.check_sparse(signal) or instances.check(
        matrix, m, n, degree, taps, k, regulariser, group_size, weights, signal
    )


def success(results: xr.Dataset, max_excess: Any = 0) -> xr.DataArray:
    """x⁰ is identifiable, and its extended support has at most `max_excess` further entries."""
    most, limit = results["support_excess"], xr.DataArray(max_excess)
    # Older stores, and their older cells, have one excess.
    least = results.get("least_excess", most).fillna(most)
    won = (results["identifiable"] == 1) & (most <= limit)
    undecided = (least <= limit) & (limit < most)
    return won.where(~undecided)


@ss.experiment(
    batch=("k", "alpha", "inv_alpha"),
    one_of=[("alpha", "inv_alpha")],
    outputs=OUTPUTS,
    varying=instances.SOLVER_DETAILS,
    success=success,
    check=check,
    memory=instances.memory_by_loss,
    warm_up=lambda: ss.recovery.warm_up(),
    figures=figures,
    symbols=instances.SYMBOLS,
)
def support_stability(
    draws: ss.Draws,
    *,
    matrix: instances.Matrix = "gaussian",
    n: instances.Columns | None = None,
    m: instances.Rows | None = None,
    correlation: instances.Correlation = 0.5,
    degree: instances.Degree = 8,
    taps: instances.Taps | None = None,
    regulariser: instances.Regulariser = "l1",
    group_size: instances.GroupSize | None = None,
    weights: instances.Weights | None = None,
    signal: instances.Signal | None = None,
    k: list[instances.Sparsity],
    alpha: list[instances.Alpha] | None = None,
    inv_alpha: list[instances.InverseAlpha] | None = None,
    solver: ss.recovery.Solver = "fast",
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Find the minimum-norm certificate of a k-sparse x⁰, and the size of its extended support."""
    Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
    R = instances.make_regulariser(regulariser, group_size, weights)
    signals = instances.draw_x0(draws, Phi, regulariser, group_size, signal)
    losses = instances.alphas(alpha, inv_alpha)
    Phi = Phi if set(losses) == {2} else instances.dense(Phi)  # products suffice only for α = 2
    witness: ss.Certificate | None = None
    for sparsity, group in itertools.groupby(range(len(k)), key=k.__getitem__):
        cells = list(group)
        # Supports are nested and k ascends, so a witness also refutes every later k.
        if witness is not None:
            yield from ((cell, _outputs(witness)) for cell in cells)
            continue
        x0 = signals(sparsity)
        ss.for_replay(Phi=Phi, x0=x0)
        answers = ss.certificate_path(
            Phi, x0, [losses[c] for c in cells], solver, regulariser=R, return_errors=True
        )
        for cell, answer in zip(cells, answers, strict=True):
            if isinstance(answer, ss.Certificate):
                ss.for_replay(p=answer.p, v=answer.v, extended_support=answer.extended_support)
                ss.for_replay(certain_support=answer.certain_support)
                witness = None if answer.identifiable else answer
            yield cell, _outputs(answer) if isinstance(answer, ss.Certificate) else answer


def _outputs(found: ss.Certificate) -> dict[str, Any]:
    return {
        "identifiable": found.identifiable,
        "support_excess": found.support_excess,
        "least_excess": found.least_excess,
        "regular": found.regular,
        "norm": found.norm if found.identifiable else None,
        "gap": found.gap,
        "answered_by": found.solver,
    }
