"""How far does the support grow under small noise? (Degraux et al., Section 3)"""

import itertools
from collections.abc import Iterator
from typing import Any, get_args

import xarray as xr

from sparsesweep.core.arrays import Floats
from sparsesweep.experiment.definition import experiment
from sparsesweep.experiment.seeds import Draws
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.models.sparse_signals import sparse_signal
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.certificates import Certificate, certificate, certificates_or_errors
from sparsesweep.recovery.precompile import warm_up
from sweepstore.output import Output

OUTPUTS: dict[str, Output | str] = {
    "identifiable": "x⁰ solves basis pursuit",
    "support_excess": "|J| − |I|, if x⁰ is identifiable",
    "regular": "p and v are unique and not degenerate",
    "norm": "‖p‖_β of the minimum-norm certificate",
    "gap": "the proved relative duality gap",
    "answered_by": Output("the solver that answered", categories=get_args(Solver)),
}


def success(results: xr.Dataset, max_excess: Any = 0) -> xr.DataArray:
    """x⁰ is identifiable, and its extended support has at most `max_excess` further entries."""
    return (results["identifiable"] == 1) & (results["support_excess"] <= xr.DataArray(max_excess))


def replay(
    draws: Draws,
    matrix: str | Floats,
    m: int | None,
    n: int | None,
    correlation: float,
    k: int,
    alpha: float | None,
    inv_alpha: float | None,
    solver: Solver,
) -> dict[str, Any]:
    Phi, order, signs = instances.draw_instance(draws, matrix, m, n, correlation)
    x0 = sparse_signal(order, signs, k)
    found = certificate(Phi, x0, instances.loss(alpha, inv_alpha), solver)
    answer = {"p": found.p, "v": found.v, "extended_support": found.extended_support}
    return {"Phi": Phi, "x0": x0} | {name: a for name, a in answer.items() if a is not None}


@experiment(
    batch=("k", "alpha", "inv_alpha"),
    one_of=[("alpha", "inv_alpha")],
    outputs=OUTPUTS,
    success=success,
    check=instances.check,
    memory=instances.memory,
    warm_up=warm_up,
    replay=replay,
)
def support_stability(
    draws: Draws,
    *,
    matrix: instances.Matrix = "gaussian",
    n: instances.Columns | None = None,
    m: instances.Rows | None = None,
    correlation: instances.Correlation = 0.5,
    k: list[instances.Sparsity],
    alpha: list[instances.Alpha] | None = None,
    inv_alpha: list[instances.InverseAlpha] | None = None,
    solver: Solver = "fast",
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Find the minimum-norm certificate of a k-sparse x⁰, and the size of its extended support."""
    Phi, order, signs = instances.draw_instance(draws, matrix, m, n, correlation)
    losses = instances.alphas(alpha, inv_alpha)
    witness: Certificate | None = None
    for sparsity, group in itertools.groupby(range(len(k)), key=k.__getitem__):
        cells = list(group)
        # Supports are nested and k ascends, so a witness also refutes every later k.
        if witness is not None:
            yield from ((cell, _outputs(witness)) for cell in cells)
            continue
        x0 = sparse_signal(order, signs, sparsity)
        answers = certificates_or_errors(Phi, x0, [losses[cell] for cell in cells], solver)
        for cell, answer in zip(cells, answers, strict=True):
            if isinstance(answer, Certificate):
                witness = None if answer.identifiable else answer
            yield cell, _outputs(answer) if isinstance(answer, Certificate) else answer


def _outputs(found: Certificate) -> dict[str, Any]:
    return {
        "identifiable": found.identifiable,
        "support_excess": found.support_excess,
        "regular": found.regular,
        "norm": found.norm if found.identifiable else None,
        "gap": found.gap,
        "answered_by": found.solver,
    }
