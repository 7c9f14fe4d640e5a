"""Minimum-norm certificates and extended supports (Degraux et al., Section 2)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, Mask, Numbers
from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import Array, MatrixLike
from sparsesweep.recovery.arguments import Solver, checked_instance, checked_solver
from sparsesweep.recovery.extended_support import Support, certain_and_possible
from sparsesweep.recovery.identifiability import no_verdict
from sparsesweep.recovery.numerics.linear_algebra import independent
from sparsesweep.recovery.numerics.norms import checked_alpha, largest
from sparsesweep.recovery.numerics.tolerances import ROUNDING
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.regularisers import Regulariser
from sparsesweep.recovery.solvers import dispatch
from sparsesweep.recovery.solvers.groups.support import group_support
from sparsesweep.recovery.stated import Setting


@dataclass(frozen=True)
class Certificate:
    """The minimum-norm certificate of x⁰ for one α, or the proof that there is none."""

    alpha: float
    identifiable: bool
    p: Numbers | None  # m entries or rows; None if x⁰ is not identifiable
    v: Numbers  # shaped like x⁰: the multiplier of Lemma 1, or a witness with Φv = 0
    norm: float  # ‖p‖_β; inf if x⁰ is not identifiable
    extended_support: (
        Indices | None
    )  # J, sorted: every index or group that rounding cannot rule out
    support_excess: int | None  # |J∖I|
    regular: bool  # p and v are unique and not degenerate; for α = 1, 2, ∞, Theorem 1 applies
    gap: float  # relative duality gap; 0 for a witness
    solver: str  # which one answered
    certain_support: Indices | None = None  # the indices proved to be in J; nearly always all
    least_excess: int | None = None  # how many of them are outside I


def certificate(
    Phi: MatrixLike,
    x0: ArrayLike,
    alpha: float | str,
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
) -> Certificate:
    """Solve min ‖p‖_β subject to Φ_Iᵀp = sign(x0_I) and ‖Φᵀp‖_∞ ≤ 1, with 1/α + 1/β = 1.

    Phi is m×n, x0 has n entries and support I, and α lies in [1, ∞]. The extended support holds
    the j with |φ_jᵀp| = 1 for every solution p. Where rounding leaves that open, it lies between
    `certain_support` and `extended_support`. Raises `UnprovedError` if no solver proves an answer.

    In general Φᴴp must be a subgradient at x0 of the `regulariser`, and the supports list its
    groups. The columns of a matrix x0 share one support.

    >>> ss.certificate([[1, 1, 0], [0, 1, 2]], [1, 0, 0], alpha=2).extended_support
    array([0, 1])
    """
    return certificate_path(Phi, x0, [alpha], solver, regulariser=regulariser)[0]


def certificate_path(
    Phi: MatrixLike,
    x0: ArrayLike,
    alphas: Iterable[float | str],
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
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
    (Phi, signal), solver = checked_instance(Phi, x0), checked_solver(solver)
    found: dict[float, Certificate | UnprovedError] = {}
    for setting in Setting.of(Phi, signal, regulariser).forms(
        solver == "fast" and {*checked} == {2}
    ):
        unproved = [alpha for alpha in checked if not isinstance(found.get(alpha), Certificate)]
        with np.errstate(all="ignore"):
            found |= _answers(setting, signal, unproved, solver) if unproved else {}
        if not (errors := [e for e in found.values() if isinstance(e, UnprovedError)]):
            break
    if errors and not return_errors:
        raise errors[0]
    return cast(list[Certificate], [found[alpha] for alpha in checked])


def _answers(
    setting: Setting, x0: Array, alphas: Sequence[float], solver: Solver
) -> dict[float, Certificate | UnprovedError]:
    """Solve for checked arguments. An α that cannot be proved does not spoil the others."""
    problem, penalty = setting.of_certificate(x0, {*alphas} == {2}), setting.penalty
    k = int(np.count_nonzero(penalty.on_groups(setting.Phi.by_entry(_rows_in_use(x0)))))

    def certified(alpha: float, s: Solution, support: Support) -> Certificate:
        certain, J = setting.users_groups(support.certain), setting.users_groups(support.possible)
        p, v = setting.users_rows(s.p), setting.users_signal(0 - s.x)
        return Certificate(
            alpha,
            True,
            p,
            v,
            s.p_norm,
            J,
            len(J) - k,
            support.regular,
            s.gap,
            s.solver,
            certain,
            len(certain) - k,
        )

    if not problem.s.any():
        zero = Solution(problem.s, problem.y, problem.s, 0.0, 0.0, solver=solver)
        costless = Support(penalty.weights == 0, penalty.weights == 0, False)
        return {alpha: certified(alpha, zero, costless) for alpha in alphas}
    found = dispatch.certificates(problem, alphas, solver)
    if isinstance(found, Stop):
        return dict.fromkeys(alphas, no_verdict(setting, found))
    if isinstance(found, Identifiability):
        assert found.v is not None
        v = setting.users_signal(found.v)
        return {
            alpha: Certificate(
                alpha, False, None, v, math.inf, None, None, False, 0.0, found.solver
            )
            for alpha in alphas
        }
    sets = _supports(problem, {alpha: s for alpha, s in found.items() if s})
    return {
        alpha: certified(alpha, s, sets[alpha]) if s else _unproved(setting, alpha, s)
        for alpha, s in found.items()
    }


def _rows_in_use(x0: Array) -> Mask:
    return np.asarray(x0 != 0 if x0.ndim == 1 else x0.any(axis=1))


def _unproved(setting: Setting, alpha: float, stop: Stop) -> UnprovedError:
    hint = setting.advice("Use `recover` with tau > 0")
    return UnprovedError(f"could not prove a certificate for {alpha = :g} ({stop.reason}){hint}")


def _supports(
    problem: Problem | GroupProblem, found: dict[float, Solution]
) -> dict[float, Support]:
    """Return J for the solution of each α."""
    if isinstance(problem, GroupProblem):
        return {alpha: group_support(problem.with_alpha(alpha), s) for alpha, s in found.items()}
    sets = {a: certain_and_possible(problem.with_alpha(a), s) for a, s in found.items()}
    injective = {alpha: s.injective for alpha, s in found.items()}
    closed = {alpha for alpha, (certain, J) in sets.items() if certain is J or (certain == J).all()}
    unknown = sorted(alpha for alpha in closed if 1 < alpha < math.inf and not injective[alpha])
    verdicts = _injective(problem.Phi, [sets[alpha][1] for alpha in unknown])
    injective.update(zip(unknown, verdicts, strict=True))

    def regular(alpha: float, s: Solution) -> bool:
        J = sets[alpha][1]
        return (
            alpha in closed
            and injective[alpha]
            and (s.sharp or _strict(problem.with_alpha(alpha), s, J))
        )

    return {alpha: Support(*sets[alpha], regular(alpha, s)) for alpha, s in found.items()}


def _strict(problem: Problem, solution: Solution, J: Mask) -> bool:
    """Whether v is determined, and has no zero on J∖I."""
    # Rows where p is lost in rounding say nothing about Φv, and the others must fix v.
    visible = np.abs(solution.p) > ROUNDING * largest(solution.p)
    if problem.alpha > 2 and np.count_nonzero(visible) < np.count_nonzero(J):
        return False
    terms = np.abs(solution.x[J]) * np.abs(problem.Phi[:, J]).max(axis=0)
    return bool((terms[~problem.fixed[J]] > ROUNDING * largest(terms)).all())


def _injective(Phi: Floats, supports: list[Mask]) -> list[bool]:
    """Tell for each support whether its columns are independent; one test often settles many."""
    if not supports:
        return []
    union = np.logical_or.reduce(supports)
    if np.count_nonzero(union) <= len(Phi) and independent(Phi.compress(union, axis=1)):
        return [True] * len(supports)
    half = len(supports) // 2
    return _injective(Phi, supports[:half]) + _injective(Phi, supports[half:]) if half else [False]
