"""Recovery from y = Φx⁰ + w, beside what Theorem 1 of Degraux et al. predicts."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any, get_args

import numpy as np
import xarray as xr
from pydantic import Field

import sparsesweep as ss
from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.noisy_recovery.figures import figures

_SIZE = Field(ge=0, allow_inf_nan=False)
Level = Annotated[float, _SIZE, Field(description="the size of an entry of w")]
Tau = Annotated[float, _SIZE, Field(description="τ, the bound on ‖Φx − y‖_α")]
TauRatio = Annotated[float, _SIZE, Field(description="τ/‖w‖_α, in place of tau")]
Impulses = Annotated[float, Field(gt=0, le=1, description="share of entries with impulsive noise")]
Keep = Annotated[bool, Field(description="also store the vectors x, x⁰ and η")]


def outputs(matrix: str | Floats, m: int | None, n: int | None, keep: bool) -> dict[str, Any]:
    entries = {"entry": instances.matrix_shape(matrix, m, n)[1]}
    vectors = {
        "x": ss.Output("the solution", shape=entries),
        "x0": ss.Output("the signal", shape=entries),
        "eta": ss.Output("Φᵀp, for the minimum-norm certificate p", shape=entries),
        "extended": ss.Output("whether the entry is in the extended support J", shape=entries),
    }
    return {
        "error": "‖x − x⁰‖₂",
        "signs_recovered": "x has the signs of x⁰ on its support I",
        "exact_support": "the support of x is I",
        "in_interval": "τ lies inside the predicted interval, so the closed form holds",
        "predicted_support": "the support of x is the extended support J; NaN if that is open",
        "guaranteed": "Theorem 1 applies: ‖w‖_α < c1·τ and τ ≤ c2·min|x⁰_I|",
        "identifiable": "x⁰ solves basis pursuit",
        "regular": "the instance meets the conditions of the closed form",
        "feasible": "some x fits y to within τ",
        "support_size": "non-zero entries of x",
        "support_excess": "|J| − |I|; the most, if rounding leaves J open",
        "least_excess": "the least that |J| − |I| can be; nearly always the same",
        "noise_norm": "‖w‖_α",
        "tau_used": "τ",
        "tau_low": "lower end of the predicted interval",
        "tau_high": "upper end of the predicted interval",
        "gap": "the proved relative duality gap of x",
        "answered_by": ss.Output("the solver that gave x", categories=get_args(ss.recovery.Solver)),
    } | (vectors if keep else {})


def success(results: xr.Dataset, max_error: Any = None) -> xr.DataArray:
    """The support is J, with the right signs on I; or, if it is given, error ≤ `max_error`."""
    if max_error is not None:
        return results["error"] <= xr.DataArray(max_error)
    return results["predicted_support"].where(results["signs_recovered"] == 1, 0)


@ss.experiment(
    batch=("k", "alpha", "inv_alpha", "noise_level", "tau", "tau_ratio"),
    one_of=[("alpha", "inv_alpha"), ("tau", "tau_ratio")],
    outputs=outputs,
    varying=instances.SOLVER_DETAILS,
    success=success,
    check=lambda matrix, m, n, degree, taps, k: instances.check(matrix, m, n, degree, taps, k),
    memory=instances.memory,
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
    k: list[instances.Sparsity],
    noise: ss.models.Noise = "uniform",
    impulses: Impulses = 0.05,
    noise_level: list[Level],
    alpha: list[instances.Alpha] | None = None,
    inv_alpha: list[instances.InverseAlpha] | None = None,
    tau: list[Tau] | None = None,
    tau_ratio: list[TauRatio] | None = None,
    solver: ss.recovery.Solver = "fast",
    keep: Keep = False,
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Solve min ‖x‖₁ subject to ‖Φx − y‖_α ≤ τ for noisy y, and compare x with the prediction."""
    Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
    signals = instances.draw_x0(draws, Phi)

    # Cells come sorted, so one certificate and closed form serve all noise levels and τ.
    @functools.lru_cache(1)
    def noiseless(
        k: int, alpha: float
    ) -> tuple[Floats, ss.Certificate, ss.recovery.ClosedForm | None]:
        x0 = signals(k)
        ss.for_replay(Phi=Phi, x0=x0)
        found = ss.certificate(Phi, x0, alpha, solver)
        has_form = found.regular and alpha in (1, 2, math.inf)
        return x0, found, ss.recovery.ClosedForm(Phi, x0, found) if has_form else None

    losses, sizes = instances.alphas(alpha, inv_alpha), tau or tau_ratio or []
    start, previous = None, None
    for i, (loss, size) in enumerate(zip(losses, sizes, strict=True)):
        start, previous = start if previous == (k[i], loss) else None, (k[i], loss)
        try:
            x0, found, form = noiseless(k[i], loss)
            w = instances.draw_w(draws, Phi @ x0, noise, noise_level[i], None, impulses)
            y, bound = Phi @ x0 + w, size if tau else size * ss.recovery.norm(w, loss)
            ss.for_replay(Phi=Phi, x0=x0, w=w, y=y)
            start = ss.recover(Phi, y, bound, loss, solver, start=start)
            observed = _observed(start, x0, found)
        except ss.InfeasibleError:
            verdicts = ("feasible", "signs_recovered", "exact_support", "predicted_support")
            observed = dict.fromkeys(verdicts, False)
        except ss.UnprovedError as error:
            yield i, error
            continue
        drawn = {"x0": x0, "noise_norm": ss.recovery.norm(w, loss), "tau_used": bound}
        yield i, drawn | _certified(Phi, found) | _predicted(form, w, bound) | observed


def _certified(Phi: Floats, found: ss.Certificate) -> dict[str, Any]:
    verdicts = {"identifiable": found.identifiable, "regular": found.regular}
    if found.p is None or found.extended_support is None:
        return verdicts
    return verdicts | {
        "support_excess": found.support_excess,
        "least_excess": found.least_excess,
        "eta": Phi.T @ found.p,
        "extended": np.isin(np.arange(Phi.shape[1]), found.extended_support),
    }


def _predicted(form: ss.recovery.ClosedForm | None, w: Floats, tau: float) -> dict[str, Any]:
    if form is None:
        return {"in_interval": False, "guaranteed": False}
    forecast, safe = form.at(w, tau), form.constants
    low, high = forecast.tau_interval
    return {
        "in_interval": forecast.holds,
        "guaranteed": ss.recovery.norm(w, form.alpha) < safe.c1 * tau and tau <= safe.max_tau,
    } | ({"tau_low": low, "tau_high": high} if low <= high else {})


def _is_extended_support(support: Indices, found: ss.Certificate) -> bool | None:
    """None if the support is one of several that J may be."""
    if found.extended_support is None or found.certain_support is None:
        return False
    if not set(found.certain_support) <= set(support) <= set(found.extended_support):
        return False
    return True if found.least_excess == found.support_excess else None


def _observed(answer: ss.Recovery, x0: Floats, found: ss.Certificate) -> dict[str, Any]:
    ss.for_replay(x=answer.x)
    x, support = answer.x, np.flatnonzero(answer.x)
    return {
        "x": x,
        "feasible": True,
        "error": np.linalg.norm(x - x0),
        "signs_recovered": (x * x0)[x0 != 0].min(initial=1) > 0,
        "exact_support": np.array_equal(support, np.flatnonzero(x0)),
        "predicted_support": _is_extended_support(support, found),
        "support_size": len(support),
        "gap": answer.gap,
        "answered_by": answer.solver,
    }
