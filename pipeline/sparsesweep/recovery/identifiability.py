"""Is x⁰ a solution of basis pursuit, and is it the only one?"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.recovery.arguments import Solver, checked_instance, checked_solver
from sparsesweep.recovery.problem import Identifiability as Identifiability
from sparsesweep.recovery.problem import Problem
from sparsesweep.recovery.solvers import strategy


def identifiability(Phi: ArrayLike, x0: ArrayLike, solver: Solver = "fast") -> Identifiability:
    """Decide whether x0 solves min ‖x‖₁ subject to Φx = Φx0, and whether it alone does.

    Phi is m×n and x0 has n entries. The first certificate or witness ends the work.

    >>> ss.identifiability([[1, 2]], [0, 1]).unique
    True
    """
    problem, solver = Problem.of_certificate(*checked_instance(Phi, x0)), checked_solver(solver)
    if not problem.fixed.any():
        return Identifiability(True, True, np.zeros(len(problem.y)), None)
    with np.errstate(all="ignore"):
        return strategy.verdict(problem, solver)
