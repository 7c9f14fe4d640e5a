"""What a noisy recovery stores: how x compares with x⁰, its certificate and Theorem 1."""

from __future__ import annotations

import math
from typing import Any, get_args

import numpy as np

import sparsesweep as ss
from sparsesweep.core.arrays import Indices
from sparsesweep.core.operators import Array, MatrixLike, linear_map
from sparsesweep.experiments import recovery_instances as instances

MAX_CLOSED_FORM_ENTRIES = 2**24  # a larger operator is not written out for the closed form


def declared(
    matrix: instances.MatrixOrName, m: int | None, n: int | None, keep: bool
) -> dict[str, Any]:
    entries = {"entry": instances.matrix_shape(matrix, m, n)[1]}
    vectors = {
        "x": ss.Output("the solution", shape=entries),
        "x0": ss.Output("the signal", shape=entries),
        "eta": ss.Output("Φᴴp, for the minimum-norm certificate p", shape=entries),
        "extended": ss.Output("whether the entry is in the extended support J", shape=entries),
    }
    return {
        "error": "‖x − x⁰‖₂",
        "result_snr": f"‖x⁰‖₂/‖x − x⁰‖₂ in dB, at most {instances.MAX_SNR}",
        "signs_recovered": "x has the signs of x⁰ on its support I",
        "exact_support": "the support of x is I",
        "in_interval": "τ lies inside the predicted interval, so the closed form holds",
        "predicted_support": "the support of x is the extended support J; NaN if that is open",
        "guaranteed": "Theorem 1 applies: ‖w‖_α < c1·τ and τ ≤ c2·min|x⁰_I|",
        "identifiable": "x⁰ solves basis pursuit",
        "regular": "the instance meets the conditions of the closed form",
        "feasible": "some x fits y to within τ",
        "support_size": "non-zero entries of x, or groups",
        "support_excess": "|J| − |I|; the most, if rounding leaves J open",
        "least_excess": "the least that |J| − |I| can be; nearly always the same",
        "noise_norm": "‖w‖_α",
        "tau_used": "τ",
        "tau_low": "lower end of the predicted interval",
        "tau_high": "upper end of the predicted interval",
        "gap": "the proved relative duality gap of x",
        "answered_by": ss.Output("the solver that gave x", categories=get_args(ss.recovery.Solver)),
    } | (vectors if keep else {})


def of_solution(answer: ss.Recovery, x0: Array, R: ss.L1 | ss.GroupL1) -> dict[str, Any]:
    return {
        "x": answer.x,
        "feasible": True,
        "error": np.linalg.norm(answer.x - x0),
        "result_snr": instances.result_snr(answer.x, x0),
        "support_size": len(_support(answer.x, R.grouping(len(x0)).group_of)),
        "gap": answer.gap,
        "answered_by": answer.solver,
    }


class Expectation:
    """What the certificate of a sparse x⁰ says, for any noise and τ."""

    def __init__(
        self, Phi: MatrixLike, x0: Array, R: ss.L1 | ss.GroupL1, found: ss.Certificate
    ) -> None:
        self.x0, self.found, self.group_of = x0, found, R.grouping(len(x0)).group_of
        self.noiseless = self._certified(Phi)
        is_lacking = ss.recovery.lacks_closed_form(instances.is_complex(Phi), x0, R)
        self.form: ss.recovery.ClosedForm | None = None
        if is_lacking or not found.regular or found.alpha not in (1, 2, math.inf):
            self.noiseless |= {"in_interval": False, "guaranteed": False}
        elif isinstance(Phi, np.ndarray) or math.prod(Phi.shape) <= MAX_CLOSED_FORM_ENTRIES:
            self.form = ss.recovery.ClosedForm(instances.dense(Phi), x0, found, R)

    def compare(self, x: Array | None, w: Array, tau: float) -> dict[str, Any]:
        """The outputs for the solution x, which is None if nothing fits."""
        return self.noiseless | self._predicted(w, tau) | self._observed(x)

    def _certified(self, Phi: MatrixLike) -> dict[str, Any]:
        found = self.found
        verdicts = {"identifiable": found.identifiable, "regular": found.regular}
        if found.p is None or found.extended_support is None:
            return verdicts
        eta = linear_map(Phi, "Phi").adjoint_times(found.p)
        return verdicts | {
            "support_excess": found.support_excess,
            "least_excess": found.least_excess,
            "eta": eta if np.iscomplexobj(found.v) else eta.real,  # a real x sees only that part
            "extended": np.isin(self.group_of, found.extended_support),
        }

    def _predicted(self, w: Array, tau: float) -> dict[str, Any]:
        if self.form is None:
            return {}
        forecast, safe = self.form.at(w, tau), self.form.constants
        low, high = forecast.tau_interval
        is_small = ss.recovery.norm(w, self.form.alpha) < safe.c1 * tau and tau <= safe.max_tau
        ends = {"tau_low": low, "tau_high": high} if low <= high else {}
        return {"in_interval": forecast.holds, "guaranteed": is_small} | ends

    def _observed(self, x: Array | None) -> dict[str, Any]:
        """A group or a complex entry has the right sign if it is within 90° of that of x⁰."""
        if x is None:
            return dict.fromkeys(("signs_recovered", "exact_support", "predicted_support"), False)
        support, true_support = _support(x, self.group_of), _support(self.x0, self.group_of)
        alignment = np.bincount(self.group_of, (x.conj() * self.x0).real)
        return {
            "signs_recovered": (alignment[true_support] > 0).all(),
            "exact_support": np.array_equal(support, true_support),
            "predicted_support": _is_extended_support(support, self.found),
        }


def _support(x: Array, group_of: Indices) -> Indices:
    return np.unique(group_of[x != 0])


def _is_extended_support(support: Indices, found: ss.Certificate) -> bool | None:
    """None if the support is one of several that J may be."""
    if found.extended_support is None or found.certain_support is None:
        return False
    if not set(found.certain_support) <= set(support) <= set(found.extended_support):
        return False
    return True if found.least_excess == found.support_excess else None
