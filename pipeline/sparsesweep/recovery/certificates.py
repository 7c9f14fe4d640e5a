"""Minimum-norm certificates and extended supports (Degraux et al., Section 2)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, Mask
from sparsesweep.core.errors import UnprovedError
from sparsesweep.recovery.arguments import Solver, checked_instance, checked_solver
from sparsesweep.recovery.norms import checked_alpha, largest
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.solvers import strategy
from sparsesweep.recovery.solvers.linear_algebra import column_span, gram_factor
from sparsesweep.recovery.tolerances import ROUNDING, TOLERANCE


@dataclass(frozen=True)
class Certificate:
    """The minimum-norm certificate of x⁰ for one α, or the proof that there is none."""

    alpha: float
    identifiable: bool
    p: Floats | None  # m entries; None if x⁰ is not identifiable
    v: Floats  # n entries: the multiplier of Lemma 1, or a witness with Φv = 0
    norm: float  # ‖p‖_β; inf if x⁰ is not identifiable
    extended_support: Indices | None  # J, sorted
    support_excess: int | None  # |J∖I|
    regular: bool  # p and v are unique and not degenerate; for α = 1, 2, ∞, Theorem 1 applies
    gap: float  # relative duality gap; 0 for a witness
    solver: str  # which one answered


def certificate(
    Phi: ArrayLike, x0: ArrayLike, alpha: float | str, solver: Solver = "fast"
) -> Certificate:
    """Solve min ‖p‖_β subject to Φ_Iᵀp = sign(x0_I) and ‖Φᵀp‖_∞ ≤ 1, with 1/α + 1/β = 1.

    Phi is m×n, x0 has n entries and support I, and α lies in [1, ∞]. The extended support holds
    the j with |φ_jᵀp| = 1 for every solution p. Raises `UnprovedError` if no solver proves an
    answer to 1e-9.

    >>> ss.certificate([[1, 1, 0], [0, 1, 2]], [1, 0, 0], alpha=2).extended_support
    array([0, 1])
    """
    return certificate_path(Phi, x0, [alpha], solver)[0]


def certificate_path(
    Phi: ArrayLike,
    x0: ArrayLike,
    alphas: Iterable[float | str],
    solver: Solver = "fast",
    *,
    return_errors: bool = False,
) -> list[Certificate]:
    """Return `certificate` for each of `alphas`, in their order; neighbours share the work.

    With `return_errors`, an α that cannot be proved has its `UnprovedError` in the list.

    >>> [c.norm for c in ss.certificate_path(np.eye(2), [1, -1], [1, "inf"])]
    [1.0, 2.0]
    """
    if isinstance(alphas, str) or not isinstance(alphas, Iterable):
        raise ValueError(f"alphas must be a list of values, not {alphas!r}")
    checked = [checked_alpha(alpha) for alpha in alphas]
    answers = certificates_or_errors(*checked_instance(Phi, x0), checked, checked_solver(solver))
    for answer in answers:
        if isinstance(answer, UnprovedError) and not return_errors:
            raise answer
    return cast(list[Certificate], answers)


def certificates_or_errors(
    Phi: Floats, x0: Floats, alphas: Sequence[float], solver: Solver
) -> list[Certificate | UnprovedError]:
    """Solve for checked arguments. An α that cannot be proved does not spoil the others."""
    (m, n), k = Phi.shape, int(np.count_nonzero(x0))
    if k == 0:
        p, v, J = np.zeros(m), np.zeros(n), np.empty(0, np.intp)
        return [Certificate(alpha, True, p, v, 0.0, J, 0, False, 0.0, solver) for alpha in alphas]
    problem = Problem.of_certificate(Phi, x0)
    try:
        with np.errstate(all="ignore"):
            found = strategy.certificates(problem, alphas, solver)
    except UnprovedError as error:
        return [error] * len(alphas)
    if isinstance(found, Identifiability):
        assert found.v is not None
        return [
            Certificate(alpha, False, None, found.v, math.inf, None, None, False, 0.0, found.solver)
            for alpha in alphas
        ]
    proved = {alpha: s for alpha, s in found.items() if s}
    supports = {alpha: _saturated(problem.with_alpha(alpha), s) for alpha, s in proved.items()}
    injective = {alpha: s.injective for alpha, s in proved.items()}
    unknown = sorted(alpha for alpha in proved if 1 < alpha < math.inf and not injective[alpha])
    injective.update(zip(unknown, _injective(Phi, [supports[a] for a in unknown]), strict=True))

    def answer(alpha: float) -> Certificate | UnprovedError:
        if isinstance(s := found[alpha], Stop):
            return UnprovedError(f"could not prove a certificate for {alpha = :g} ({s.reason})")
        J = np.flatnonzero(supports[alpha])
        excess = np.abs(s.x[supports[alpha] & ~problem.fixed])
        regular = injective[alpha] and bool((excess > ROUNDING * largest(s.x)).all())
        if 2 < alpha < math.inf:
            # Rows where p is lost in rounding say nothing about Φv, and the others must fix v.
            regular &= len(J) <= int(np.count_nonzero(np.abs(s.p) > ROUNDING * largest(s.p)))
        v = 0 - s.x
        return Certificate(alpha, True, s.p, v, s.p_norm, J, len(J) - k, regular, s.gap, s.solver)

    return [answer(alpha) for alpha in alphas]


def _saturated(problem: Problem, solution: Solution) -> Mask:
    active: Mask = problem.fixed | (solution.x != 0)
    if problem.linear:
        return active
    # p is unique, and a constraint can hold with equality although its multiplier is zero.
    return active | (np.abs(solution.eta) >= 1 - TOLERANCE)


def _injective(Phi: Floats, supports: list[Mask]) -> list[bool]:
    """Tell for each support whether its columns are independent; one test often settles many."""
    if not supports:
        return []
    union = np.logical_or.reduce(supports)
    if np.count_nonzero(union) <= len(Phi) and _independent(Phi.compress(union, axis=1)):
        return [True] * len(supports)
    half = len(supports) // 2
    return _injective(Phi, supports[:half]) + _injective(Phi, supports[half:]) if half else [False]


def _independent(A: Floats) -> bool:
    return gram_factor(A) is not None or column_span(A)[0].shape[1] == A.shape[1]
