"""The closed form of Theorem 1 (Degraux et al.), its constants, and where exactly it holds.

On the extended support J, x_J = x⁰_J + Rw − t·v_J, and the residual is Qw + t·u with u = Φv and
Q = Id − Φ_J R. For α = 1 and ∞, t = τ; for α = 2, t = √(τ² − ‖Qw‖²).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Numbers, nonnegative, vector
from sparsesweep.core.errors import NotRegularError
from sparsesweep.core.operators import MatrixLike
from sparsesweep.recovery.arguments import Solver, checked_instance
from sparsesweep.recovery.certificates import Certificate, certificate
from sparsesweep.recovery.numerics.norms import checked_alpha, conjugate
from sparsesweep.recovery.regularisers import L1, Regulariser, checked_regulariser
from sparsesweep.recovery.solvers.active_sets import LossFace


@dataclass(frozen=True)
class NoiseConstants:
    """The support is J whenever ‖w‖_α < c1·τ and τ ≤ c2·min|x⁰_I|."""

    c1: float
    c2: float
    max_tau: float  # c2·min|x⁰_I|
    max_noise: float  # c1·max_tau
    noiseless_tau: float  # Lemma 1: without noise, x⁰ − τv is the solution up to this τ


@dataclass(frozen=True)
class Prediction:
    """What Theorem 1 says about one noise vector."""

    x: Floats  # the closed form, n entries; NaN on J if α = 2 and τ ≤ ‖Qw‖₂
    tau_interval: tuple[float, float]  # x is the only solution inside it; empty if low > high
    holds: bool  # whether τ lies inside
    c1: float
    c2: float
    certificate: Certificate


def predict(
    Phi: MatrixLike,
    x0: ArrayLike,
    w: ArrayLike,
    tau: float,
    alpha: float | str,
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
) -> Prediction:
    """Return the solution of min R(x) subject to ‖Φx − Φx0 − w‖_α ≤ τ in closed form.

    Phi is m×n, x0 has n entries, w has m, and α is 1, 2 or ∞. All are real, and R is ‖x‖₁ or a
    weighted or nonnegative `ss.L1`. Raises `NotRegularError` if x0 is not identifiable or not
    regular.

    >>> ss.predict(np.eye(2), [1, 0], w=[0, 0.1], tau=0.25, alpha="inf").x
    array([0.75, 0.  ])
    """
    Phi, x0 = _polyhedral_instance(Phi, x0, regulariser)
    w, tau = vector(w, "w", len(Phi), "row of Phi"), nonnegative(tau, "tau")
    found = certificate(Phi, x0, _closed_form_alpha(alpha), solver, regulariser=regulariser)
    return ClosedForm(Phi, x0, found, regulariser).at(w, tau)


def noise_constants(
    Phi: MatrixLike,
    x0: ArrayLike,
    alpha: float | str,
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
) -> NoiseConstants:
    """Return the constants of Theorem 1 for α = 1, 2 or ∞; c1 is the largest that is valid.

    >>> ss.noise_constants(np.eye(2), [1, 0], alpha="inf").max_tau
    0.5
    """
    Phi, x0 = _polyhedral_instance(Phi, x0, regulariser)
    found = certificate(Phi, x0, _closed_form_alpha(alpha), solver, regulariser=regulariser)
    return ClosedForm(Phi, x0, found, regulariser).constants


class ClosedForm:
    """The operators of Table 1 for one regular instance; `at` applies them to any noise."""

    def __init__(
        self,
        Phi: MatrixLike,
        x0: ArrayLike,
        found: Certificate,
        regulariser: Regulariser | None = None,
    ) -> None:
        Phi, x0 = _polyhedral_instance(Phi, x0, regulariser)
        _, _, weights, self.nonnegative = checked_regulariser(regulariser).grouping(len(x0))
        self.alpha = _closed_form_alpha(found.alpha)
        if found.p is None or found.extended_support is None:
            raise NotRegularError("there is no closed form: x0 is not identifiable")
        if not found.regular:
            raise NotRegularError(
                f"there is no closed form: x0 is zero{' where it has weight' * bool(x0.any())}"
                if not (weights * x0).any()
                else f"there is no closed form: the instance is not regular for alpha = "
                f"{self.alpha:g} (its system on the extended support is singular or not square, "
                "or a multiplier vanishes), so the support depends on the direction of the noise"
            )
        self.Phi, self.x0, self.certificate, self.J = Phi, x0, found, found.extended_support
        p, v, Phi_J = found.p.real, found.v.real, Phi[:, self.J]
        self.eta, self.u, self.v_J = p @ Phi, Phi @ v, v[self.J]
        self.outside = np.ones(len(x0), dtype=bool)
        self.outside[self.J] = False
        self.bounds = weights[self.outside]
        # The sign that each entry on J must keep; 0 if it may change.
        self.signs = (
            np.ones(len(self.J)) if self.nonnegative else np.sign(weights * self.eta)[self.J]
        )
        if self.alpha == 2:
            basis, triangle = scipy.linalg.qr(Phi_J, mode="economic")
            self.R = scipy.linalg.solve_triangular(triangle, basis.T)
        else:
            # The solver sets p exactly to 0 off S, and exactly to ±‖p‖_∞ on Z.
            self.row_signs = np.sign(p) * (np.abs(p) == found.norm if self.alpha == 1 else 1)
            face = LossFace.of(self.alpha, self.row_signs)
            self.R = np.linalg.solve(face.apply(Phi_J), face.apply(np.eye(len(p))))
        self.Q = np.eye(len(p)) - Phi_J @ self.R
        self.constants = self._constants()

    def at(self, w: Floats, tau: float) -> Prediction:
        at_zero, w_perp = self.x0[self.J] + self.R @ w, self.Q @ w
        # Each optimality condition reads A + B·t ≥ 0.
        A, B = self._loss_conditions(w_perp)
        A, B = np.append(A, self.signs * at_zero), np.append(B, -self.signs * self.v_J)
        low = float(np.max(-A[B > 0] / B[B > 0], initial=0.0))
        high = float(np.min(-A[B < 0] / B[B < 0], initial=math.inf))
        if low > high or (A[B == 0] < 0).any():
            low, high = math.inf, 0.0
        t = tau
        if self.alpha == 2:
            floor = float(np.linalg.norm(w_perp))
            t = math.sqrt((tau - floor) * (tau + floor)) if tau >= floor else math.nan
            low, high = math.hypot(low, floor), math.hypot(high, floor)
        x = np.zeros(len(self.x0))
        x[self.J] = at_zero - t * self.v_J
        c1, c2 = self.constants.c1, self.constants.c2
        return Prediction(x, (low, high), low < tau < high, c1, c2, self.certificate)

    def _loss_conditions(self, w_perp: Floats) -> tuple[Floats, Floats]:
        if self.alpha == 1:
            Z = self.row_signs != 0
            return (self.row_signs * w_perp)[Z], (self.row_signs * self.u)[Z]
        if self.alpha == 2:
            offset = self.certificate.norm * (w_perp @ self.Phi)[self.outside]
            rate, bound = self.eta[self.outside], self.bounds
            if self.nonnegative:
                return -offset, bound - rate
        else:
            offset, rate = w_perp[self.row_signs == 0], self.u[self.row_signs == 0]
            bound = np.ones(len(rate))
        # |offset + t·rate| ≤ t·bound
        return np.append(-offset, offset), np.append(bound - rate, bound + rate)

    def _constants(self) -> NoiseConstants:
        """Apply Hölder's inequality to each condition."""
        x0_J, v_J = self.x0[self.J], self.v_J
        on_I, R_norms = x0_J != 0, np.linalg.norm(self.R, conjugate(self.alpha), axis=1)
        if self.alpha == 1:
            Z = self.row_signs != 0
            room, push = np.abs(self.u[Z]), np.abs(self.Q[Z]).max(axis=1)
        elif self.alpha == 2:
            room = self.bounds - (self.eta if self.nonnegative else np.abs(self.eta))[self.outside]
            # QΦ from the factors of Q, which are thin: |J|·mn operations in place of m²n.
            lengths = np.linalg.norm(self.Phi - self.Phi[:, self.J] @ (self.R @ self.Phi), axis=0)
            push = np.hypot(room, self.certificate.norm * lengths[self.outside])
        else:
            off_S = self.row_signs == 0
            room, push = 1 - np.abs(self.u[off_S]), np.abs(self.Q[off_S]).sum(axis=1)
        new, signed = ~on_I & (self.signs != 0), on_I & (self.signs != 0)
        room, push = np.append(room, np.abs(v_J[new])), np.append(push, R_norms[new])
        c1 = 1 / float(np.max(push / room, initial=1.0))
        c2 = 1 / float(np.max(c1 * R_norms[on_I] + np.abs(v_J[on_I])))
        max_tau = c2 * float(np.abs(x0_J[on_I]).min())
        noiseless_tau = 1 / float(np.max(v_J[signed] / x0_J[signed]))
        return NoiseConstants(c1, c2, max_tau, c1 * max_tau, noiseless_tau)


def lacks_closed_form(complex_matrix: bool, x0: Numbers, regulariser: Regulariser) -> str | None:
    """Name what makes the signs directions. These turn, so x⁰ − τv is right to first order only."""
    if not isinstance(regulariser, L1):
        return "groups"
    if complex_matrix or np.iscomplexobj(x0):
        return "complex data"
    return "joint sparsity" if x0.ndim > 1 else None


def _polyhedral_instance(
    Phi: MatrixLike, x0: ArrayLike, regulariser: Regulariser | None
) -> tuple[Floats, Floats]:
    Phi, signal = checked_instance(Phi, x0)
    if reason := lacks_closed_form(Phi.is_complex, signal, checked_regulariser(regulariser)):
        raise ValueError(
            f"there is no closed form for {reason}: it needs real data and an ss.L1. "
            "`certificate` gives the extended support, and `recover` the solution"
        )
    return Phi.dense(), signal


def _closed_form_alpha(value: float | str) -> float:
    alpha = checked_alpha(value)
    if alpha not in (1, 2, math.inf):
        raise ValueError(f"the closed form exists only for alpha = 1, 2 or inf, not {alpha:g}")
    return alpha
