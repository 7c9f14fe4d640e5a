"""Hands each problem to the solvers for its kind."""

from collections.abc import Sequence

from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.problem import GroupProblem, Identifiability, Problem, Solution, Stop
from sparsesweep.recovery.solvers import strategy
from sparsesweep.recovery.solvers.active_sets import Pair
from sparsesweep.recovery.solvers.groups import strategy as groups


def recovery(problem: Problem | GroupProblem, solver: Solver, near: Pair | None) -> Solution | Stop:
    if isinstance(problem, Problem):
        return strategy.recovery(problem, solver, near)
    return groups.recovery(problem, solver, near)


def verdict(problem: Problem | GroupProblem, solver: Solver) -> Identifiability | Stop:
    if isinstance(problem, Problem):
        return strategy.verdict(problem, solver)
    return groups.verdict(problem, solver)


def certificates(
    problem: Problem | GroupProblem, alphas: Sequence[float], solver: Solver
) -> dict[float, Solution | Stop] | Identifiability | Stop:
    """Return an answer for each α, or else the verdict or why there is none."""
    if isinstance(problem, Problem):
        return strategy.certificates(problem, alphas, solver)
    return groups.certificates(problem, alphas, solver)
