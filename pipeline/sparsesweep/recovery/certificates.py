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
from sparsesweep.recovery.conditioning import advice
from sparsesweep.recovery.extended_support import certain_and_possible
from sparsesweep.recovery.norms import checked_alpha, largest
from sparsesweep.recovery.problem import Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.solvers import strategy
from sparsesweep.recovery.solvers.linear_algebra import column_span, gram_factor
from sparsesweep.recovery.tolerances import ROUNDING


@dataclass(frozen=True)
class Certificate:
    """The minimum-norm certificate of x⁰ for one α, or the proof that there is none."""

    alpha: float
    identifiable: bool
    p: Floats | None  # m entries; None if x⁰ is not identifiable
    v: Floats  # n entries: the multiplier of Lemma 1, or a witness with Φv = 0
    norm: float  # ‖p‖_β; inf if x⁰ is not identifiable
    extended_support: Indices | None  # J, sorted: every index that rounding cannot rule out
    support_excess: int | None  # |J∖I|
    regular: bool  # p and v are unique and not degenerate; for α = 1, 2, ∞, Theorem 1 applies
    gap: float  # relative duality gap; 0 for a witness
    solver: str  # which one answered
    certain_support: Indices | None = None  # the indices proved to be in J; nearly always all
    least_excess: int | None = None  # how many of them are outside I


def certificate(
    Phi: ArrayLike, x0: ArrayLike, alpha: float | str, solver: Solver = "fast"
) -> Certificate:
    """Solve min ‖p‖_β subject to Φ_Iᵀp = sign(x0_I) and ‖Φᵀp‖_∞ ≤ 1, with 1/α + 1/β = 1.

    Phi is m×n, x0 has n entries and support I, and α lies in [1, ∞]. The extended support holds
    the j with |φ_jᵀp| = 1 for every solution p. Where rounding leaves that open, it lies between
    `certain_support` and `extended_support`. Raises `UnprovedError` if no solver proves an answer.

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
    answers = _answers(*checked_instance(Phi, x0), checked, checked_solver(solver))
    for answer in answers:
        if isinstance(answer, UnprovedError) and not return_errors:
            raise answer
    return cast(list[Certificate], answers)


def _answers(
    Phi: Floats, x0: Floats, alphas: Sequence[float], solver: Solver
) -> list[Certificate | UnprovedError]:
    """Solve for checked arguments. An α that cannot be proved does not spoil the others."""
    (m, n), k = Phi.shape, int(np.count_nonzero(x0))
    if k == 0:
        p, v, J = np.zeros(m), np.zeros(n), np.empty(0, np.intp)
        return [
            Certificate(alpha, True, p, v, 0.0, J, 0, False, 0.0, solver, J, 0) for alpha in alphas
        ]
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
    with np.errstate(all="ignore"):
        sets = {a: certain_and_possible(problem.with_alpha(a), s) for a, s in proved.items()}
    supports = {alpha: possible for alpha, (_, possible) in sets.items()}
    injective = {alpha: s.injective for alpha, s in proved.items()}
    closed = {alpha for alpha, (certain, J) in sets.items() if certain is J or (certain == J).all()}
    unknown = sorted(alpha for alpha in closed if 1 < alpha < math.inf and not injective[alpha])
    injective.update(zip(unknown, _injective(Phi, [supports[a] for a in unknown]), strict=True))

    def answer(alpha: float) -> Certificate | UnprovedError:
        if isinstance(s := found[alpha], Stop):
            hint = advice(Phi, "Use `recover` with tau > 0")
            return UnprovedError(
                f"could not prove a certificate for {alpha = :g} ({s.reason}){hint}"
            )
        certain, J = map(np.flatnonzero, sets[alpha])
        regular = (
            alpha in closed
            and injective[alpha]
            and (s.sharp or _strict(s, J, problem.with_alpha(alpha)))
        )
        v = 0 - s.x
        return Certificate(
            alpha,
            True,
            s.p,
            v,
            s.p_norm,
            J,
            len(J) - k,
            regular,
            s.gap,
            s.solver,
            certain,
            len(certain) - k,
        )

    return [answer(alpha) for alpha in alphas]


def _strict(solution: Solution, J: Indices, problem: Problem) -> bool:
    """Whether v is determined, and has no zero on J∖I."""
    # Rows where p is lost in rounding say nothing about Φv, and the others must fix v.
    visible = np.abs(solution.p) > ROUNDING * largest(solution.p)
    if problem.alpha > 2 and np.count_nonzero(visible) < len(J):
        return False
    terms = np.abs(solution.x[J]) * np.abs(problem.Phi[:, J]).max(axis=0)
    return bool((terms[~problem.fixed[J]] > ROUNDING * largest(terms)).all())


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
