"""Recovery from y = Φx⁰ + w, beside what Theorem 1 of Degraux et al. predicts."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any

import xarray as xr
from pydantic import Field

import sparsesweep as ss
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.noisy_recovery import outputs
from sparsesweep.experiments.noisy_recovery.figures import figures

_SIZE = Field(ge=0, allow_inf_nan=False)
Tau = Annotated[float, _SIZE, Field(description="τ, the bound on ‖Φx − y‖_α")]
TauRatio = Annotated[float, _SIZE, Field(description="τ/‖w‖_α, in place of tau")]
Keep = Annotated[bool, Field(description="also store the vectors x, x⁰ and η")]


def memory(
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    alpha: float | None,
    inv_alpha: float | None,
) -> int:
    if math.prod(instances.matrix_shape(matrix, m, n)) <= outputs.MAX_CLOSED_FORM_ENTRIES:
        return instances.dense_memory(matrix, m, n)
    return instances.memory_by_loss(matrix, m, n, alpha, inv_alpha)


def success(results: xr.Dataset, max_error: Any = None) -> xr.DataArray:
    """The support is J, with the right signs on I. With `max_error`, only error ≤ that counts."""
    if max_error is not None:
        return results["error"] <= xr.DataArray(max_error)
    return results["predicted_support"].where(results["signs_recovered"] != 0, 0)


@ss.experiment(
    batch=("k", "alpha", "inv_alpha", "noise_level", "snr", "tau", "tau_ratio"),
    one_of=[("noise_level", "snr"), ("alpha", "inv_alpha"), ("tau", "tau_ratio")],
    outputs=outputs.declared,
    varying=instances.SOLVER_DETAILS,
    success=success,
    check=instances.check,
    memory=memory,
    warm_up=lambda: ss.recovery.warm_up(),
    figures=figures,
    symbols=instances.SYMBOLS,
)
def noisy_recovery(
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
    decay: instances.Decay = 2.0,
    k: list[instances.Sparsity],
    noise: ss.models.Noise = "uniform",
    impulses: instances.Impulses = 0.05,
    noise_level: list[instances.Level] | None = None,
    snr: list[instances.SNR] | None = None,
    alpha: list[instances.Alpha] | None = None,
    inv_alpha: list[instances.InverseAlpha] | None = None,
    tau: list[Tau] | None = None,
    tau_ratio: list[TauRatio] | None = None,
    solver: ss.recovery.Solver = "fast",
    keep: Keep = False,
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Solve min R(x) subject to ‖Φx − y‖_α ≤ τ for noisy y, and compare x with the prediction."""
    Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
    R = instances.make_regulariser(regulariser, group_size, weights)
    signals = instances.draw_x0(draws, Phi, regulariser, group_size, signal, decay)
    Phi_for = instances.by_loss(Phi)

    # Cells come sorted, so one certificate and closed form serve all noise levels and τ.
    @functools.lru_cache(1)
    def expectation(k: int, alpha: float) -> outputs.Expectation | None:
        if signal == "compressible":
            return None
        found = ss.certificate(Phi_for(alpha), signals(k), alpha, solver, regulariser=R)
        return outputs.Expectation(Phi_for(alpha), signals(k), R, found)

    losses, sizes = instances.alphas(alpha, inv_alpha), tau or tau_ratio or []
    start, previous = None, None
    for i, (loss, size) in enumerate(zip(losses, sizes, strict=True)):
        start, previous = start if previous == (k[i], loss) else None, (k[i], loss)
        x0 = signals(k[i])
        clean, level = Phi @ x0, noise_level[i] if noise_level else None
        w = instances.draw_w(draws, clean, noise, level, snr[i] if snr else None, impulses)
        y, noise_norm = clean + w, ss.recovery.norm(w, loss)
        bound = size if tau else size * noise_norm
        ss.for_replay(Phi=Phi, x0=x0, w=w, y=y)
        try:
            expected = expectation(k[i], loss)
            start = ss.recover(Phi_for(loss), y, bound, loss, solver, regulariser=R, start=start)
            ss.for_replay(x=start.x)
            cell, x = outputs.of_solution(start, x0, R), start.x
        except ss.InfeasibleError:
            cell, x = {"feasible": False}, None
        except ss.UnprovedError as error:
            yield i, error
            continue
        cell |= {"x0": x0, "noise_norm": noise_norm, "tau_used": bound}
        yield i, cell | (expected.compare(x, w, bound) if expected else {})
