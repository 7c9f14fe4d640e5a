"""Is x⁰ a solution of basis pursuit, and is it the only one?"""

from __future__ import annotations

from dataclasses import replace

from numpy.typing import ArrayLike

from sparsesweep.core.errors import UnprovedError
from sparsesweep.core.operators import MatrixLike
from sparsesweep.recovery.arguments import Solver, checked_instance, checked_solver
from sparsesweep.recovery.problem import Identifiability as Identifiability
from sparsesweep.recovery.problem import Stop
from sparsesweep.recovery.regularisers import Regulariser
from sparsesweep.recovery.solvers import dispatch
from sparsesweep.recovery.stated import Setting


def identifiability(
    Phi: MatrixLike,
    x0: ArrayLike,
    solver: Solver = "fast",
    *,
    regulariser: Regulariser | None = None,
) -> Identifiability:
    """Decide whether x0 solves min R(x) subject to Φx = Φx0, and whether it alone does.

    Phi is m×n, x0 has n entries or rows, and R is ‖x‖₁ unless `regulariser` gives another. The
    first certificate or witness ends the work.

    >>> ss.identifiability([[1, 2]], [0, 1]).unique
    True
    """
    (Phi, signal), solver = checked_instance(Phi, x0), checked_solver(solver)

    def decide(setting: Setting) -> Identifiability:
        problem = setting.of_certificate(signal, euclidean=True)
        if not problem.fixed.any() and problem.penalty.weights.all():
            return Identifiability(True, True, setting.users_rows(problem.y), None)
        if not (found := dispatch.verdict(problem, solver)):
            raise no_verdict(setting, found)
        p = None if found.p is None else setting.users_rows(found.p)
        return replace(found, p=p, v=None if found.v is None else setting.users_signal(found.v))

    return Setting.of(Phi, signal, regulariser).first_answer(decide, solver == "fast")


def no_verdict(setting: Setting, stop: Stop) -> UnprovedError:
    hint = setting.advice("Use `recover` with tau > 0")
    return UnprovedError(f"could not prove whether x0 is identifiable ({stop.reason}){hint}")
