"""When is x⁰ the unique solution of basis pursuit? (Donoho and Tanner)"""

import math
from collections.abc import Iterator
from typing import Annotated, Any, get_args

import xarray as xr
from pydantic import Field

from sparsesweep.core.arrays import Floats
from sparsesweep.core.errors import UnprovedError
from sparsesweep.experiment.definition import experiment
from sparsesweep.experiment.seeds import Draws
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.models.sparse_signals import sparse_signal
from sparsesweep.recovery.arguments import Solver
from sparsesweep.recovery.identifiability import identifiability
from sparsesweep.recovery.precompile import warm_up
from sweepstore.output import Output

Delta = Annotated[float, Field(gt=0, allow_inf_nan=False, description="m/n, in place of m")]
Rho = Annotated[float, Field(ge=0, allow_inf_nan=False, description="k/m, in place of k")]

OUTPUTS: dict[str, Output | str] = {
    "success": "x⁰ is the unique solution of basis pursuit",
    "answered_by": Output("the solver that answered", categories=get_args(Solver)),
}


def nearest(value: float) -> int:
    """Round halves up, whichever way the product's last bit fell."""
    return math.floor(round(value, 9) + 0.5)


def shape(
    matrix: str | Floats, m: int | None, n: int | None, delta: float | None
) -> tuple[int, int]:
    if delta is not None:
        m = nearest(delta * instances.matrix_shape(matrix, 1, n, fewer_rows=True)[1])
    return instances.matrix_shape(matrix, m, n, fewer_rows=True)


def sparsity(m: int, k: int | None, rho: float | None) -> int:
    return (k or 0) if rho is None else nearest(rho * m)


def check(
    matrix: str | Floats,
    m: int | None,
    n: int | None,
    delta: float | None,
    k: int | None,
    rho: float | None,
) -> str | None:
    if m is not None and delta is not None:
        raise ValueError("give either m or delta, not both")
    m, n = shape(matrix, m, n, delta)
    return instances.check_instance(matrix, m, n, sparsity(m, k, rho), fewer_rows=True)


def memory(matrix: str | Floats, m: int | None, n: int | None, delta: float | None) -> int:
    return 64 * math.prod(shape(matrix, m, n, delta))


def success(results: xr.Dataset) -> xr.DataArray:
    """x⁰ is the unique solution of basis pursuit."""
    return results["success"] == 1


def replay(
    draws: Draws,
    matrix: str | Floats,
    m: int | None,
    n: int | None,
    delta: float | None,
    correlation: float,
    k: int | None,
    rho: float | None,
    solver: Solver,
) -> dict[str, Any]:
    m, n = shape(matrix, m, n, delta)
    Phi, order, signs = instances.draw_instance(draws, matrix, m, n, correlation)
    x0 = sparse_signal(order, signs, sparsity(m, k, rho))
    verdict = identifiability(Phi, x0, solver)
    proof = {"p": verdict.p, "v": verdict.v}
    return {"Phi": Phi, "x0": x0} | {name: a for name, a in proof.items() if a is not None}


@experiment(
    batch=("k", "rho"),
    one_of=[("k", "rho")],
    outputs=OUTPUTS,
    success=success,
    check=check,
    memory=memory,
    warm_up=warm_up,
    replay=replay,
)
def phase_transition(
    draws: Draws,
    *,
    matrix: instances.Matrix = "gaussian",
    n: instances.Columns | None = None,
    m: instances.Rows | None = None,
    delta: Delta | None = None,
    correlation: instances.Correlation = 0.5,
    k: list[instances.Sparsity] | None = None,
    rho: list[Rho] | None = None,
    solver: Solver = "fast",
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Decide whether a k-sparse x⁰ is the unique solution of basis pursuit."""
    m, n = shape(matrix, m, n, delta)
    Phi, order, signs = instances.draw_instance(draws, matrix, m, n, correlation)
    ks = k or [sparsity(m, None, share) for share in rho or []]

    def settle(cells: range) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
        """Bisect: with nested supports, success carries down in k and failure carries up."""
        if not cells:
            return
        middle = len(cells) // 2
        below, cell, above = cells[:middle], cells[middle], cells[middle + 1 :]
        try:
            verdict = identifiability(Phi, sparse_signal(order, signs, ks[cell]), solver)
        except UnprovedError as error:
            yield cell, error
            yield from settle(below)
            yield from settle(above)
            return
        implied, open_cells = (below, above) if verdict.unique else (above, below)
        for index in (cell, *implied):
            yield index, {"success": verdict.unique, "answered_by": verdict.solver}
        yield from settle(open_cells)

    return settle(range(len(ks)))
