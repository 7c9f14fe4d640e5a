"""When is x⁰ the unique solution of basis pursuit? (Donoho and Tanner)"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any, get_args

import xarray as xr
from pydantic import Field

import sparsesweep as ss
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.phase_transition.figures import figures

Delta = Annotated[float, Field(gt=0, allow_inf_nan=False, description="m/n, in place of m")]
Rho = Annotated[float, Field(ge=0, allow_inf_nan=False, description="k/m, in place of k")]

OUTPUTS: dict[str, ss.Output | str] = {
    "success": "x⁰ is the unique solution of basis pursuit",
    "answered_by": ss.Output("the solver that answered", categories=get_args(ss.recovery.Solver)),
}


def nearest(value: float) -> int:
    """Round halves up, whichever way the product's last bit fell."""
    return math.floor(round(value, 9) + 0.5)


def shape(
    matrix: instances.MatrixOrName, m: int | None, n: int | None, delta: float | None
) -> tuple[int, int]:
    if delta is not None:
        m = nearest(delta * instances.matrix_shape(matrix, 1, n, fewer_rows=True)[1])
    return instances.matrix_shape(matrix, m, n, fewer_rows=True)


def sparsity(m: int, k: int | None, rho: float | None) -> int:
    return (k or 0) if rho is None else nearest(rho * m)


@functools.cache
def gaussian_threshold(m: int, n: int) -> float:
    return m * float(ss.donoho_tanner(min(m / n, 1.0)))


def check(
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    delta: float | None,
    k: int | None,
    rho: float | None,
) -> str | None:
    if m is not None and delta is not None:
        raise ValueError("give either m or delta, not both")
    m, n = shape(matrix, m, n, delta)
    return instances.check_x0(n, sparsity(m, k, rho)) or instances.check_phi(matrix, m, n)


def memory(
    matrix: instances.MatrixOrName, m: int | None, n: int | None, delta: float | None
) -> int:
    return 64 * math.prod(shape(matrix, m, n, delta))


def success(results: xr.Dataset) -> xr.DataArray:
    """x⁰ is the unique solution of basis pursuit."""
    return results["success"] == 1


@ss.experiment(
    batch=("k", "rho"),
    one_of=[("k", "rho")],
    outputs=OUTPUTS,
    varying=instances.SOLVER_DETAILS,
    success=success,
    check=check,
    memory=memory,
    warm_up=lambda: ss.recovery.warm_up(),
    figures=figures,
    symbols=instances.SYMBOLS,
)
def phase_transition(
    draws: ss.Draws,
    *,
    matrix: instances.Matrix = "gaussian",
    n: instances.Columns | None = None,
    m: instances.Rows | None = None,
    delta: Delta | None = None,
    correlation: instances.Correlation = 0.5,
    degree: instances.Degree = 8,
    taps: instances.Taps | None = None,
    k: list[instances.Sparsity] | None = None,
    rho: list[Rho] | None = None,
    solver: ss.recovery.Solver = "fast",
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Decide whether a k-sparse x⁰ is the unique solution of basis pursuit."""
    m, n = shape(matrix, m, n, delta)
    Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
    signals = instances.draw_x0(draws, Phi)
    ks = k or [sparsity(m, None, share) for share in rho or []]

    # Two cells beside the Gaussian threshold mostly settle all; if not, the steps double.
    threshold = gaussian_threshold(m, n)

    def settle(cells: range, step: int) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
        """Search: with nested supports, success carries down in k and failure carries up."""
        if not cells:
            return
        closest = min(range(len(cells)), key=lambda i: abs(ks[cells[i]] - threshold))
        reach = min(max(step - 2, 0), len(cells) // 2)
        middle = min(max(closest, reach), len(cells) - 1 - reach)
        below, cell, above = cells[:middle], cells[middle], cells[middle + 1 :]
        x0 = signals(ks[cell])
        ss.for_replay(Phi=Phi, x0=x0)
        try:
            verdict = ss.identifiability(Phi, x0, solver)
        except ss.UnprovedError as error:
            yield cell, error
            yield from settle(below, 2 * step)
            yield from settle(above, 2 * step)
            return
        ss.for_replay(p=verdict.p, v=verdict.v)
        implied, open_cells = (below, above) if verdict.unique else (above, below)
        for index in (cell, *implied):
            yield index, {"success": verdict.unique, "answered_by": verdict.solver}
        yield from settle(open_cells, 2 * step)

    return settle(range(len(ks)), 1)
