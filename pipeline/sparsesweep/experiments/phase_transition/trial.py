"""When is x⁰ the unique solution of basis pursuit? (Donoho and Tanner)"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, get_args

import xarray as xr

import sparsesweep as ss
from sparsesweep.core.arrays import Floats
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.phase_transition.figures import figures
from sparsesweep.experiments.recovery_ratios import Delta, Rho, shape, sparsity

OUTPUTS: dict[str, ss.Output | str] = {
    "success": "x⁰ is the unique solution of basis pursuit",
    "answered_by": ss.Output("the solver that answered", categories=get_args(ss.recovery.Solver)),
}


@functools.cache
def gaussian_threshold(
    m: int, n: int, regulariser: str, group_size: int | None, complex_data: bool
) -> float:
    R = instances.make_regulariser(regulariser, group_size)
    rho = ss.donoho_tanner(min(m / n, 1.0), R, complex_data=complex_data)
    return m * float(rho) / (group_size or 1)


def next_try(ks: list[int], threshold: float, step: int) -> int:
    """Two cells beside the Gaussian threshold mostly settle all; if not, the steps double."""
    closest = min(range(len(ks)), key=lambda i: abs(ks[i] - threshold))
    reach = min(max(step - 2, 0), len(ks) // 2)
    return min(max(closest, reach), len(ks) - 1 - reach)


def check(
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    delta: float | None,
    degree: int,
    taps: int | None,
    k: int | None,
    rho: float | None,
    regulariser: str,
    group_size: int | None,
    weights: Floats | None,
    signal: str | None,
) -> str | None:
    m, n = shape(matrix, m, n, delta)
    k = sparsity(m, k, rho, group_size)
    return (
        instances.check_x0(n, k, regulariser, group_size, weights, signal)
        or instances.check_sparse(signal)
        or instances.check_phi(matrix, m, n, degree, taps)
    )


def memory(
    matrix: instances.MatrixOrName, m: int | None, n: int | None, delta: float | None
) -> int:
    m, n = shape(matrix, m, n, delta)
    if instances.is_dense(matrix, m, n):
        return 64 * m * n * (2 if instances.is_complex(matrix) else 1)
    return instances.memory(matrix, m, n)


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
    regulariser: instances.Regulariser = "l1",
    group_size: instances.GroupSize | None = None,
    weights: instances.Weights | None = None,
    signal: instances.Signal | None = None,
    k: list[instances.Sparsity] | None = None,
    rho: list[Rho] | None = None,
    solver: ss.recovery.Solver = "fast",
) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
    """Decide whether a k-sparse x⁰ is the unique solution of basis pursuit."""
    m, n = shape(matrix, m, n, delta)
    Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
    R = instances.make_regulariser(regulariser, group_size, weights)
    signals = instances.draw_x0(draws, Phi, regulariser, group_size, signal)
    ks = k or [sparsity(m, None, share, group_size) for share in rho or []]
    is_complex = instances.is_complex(Phi) or instances.is_complex(signals.values)
    threshold = gaussian_threshold(m, n, regulariser, group_size, is_complex)

    # With nested supports, success carries down in k and failure carries up.
    open_cells, unproved, step = range(len(ks)), {}, 1
    while untried := [cell for cell in open_cells if cell not in unproved]:
        cell, step = untried[next_try([ks[cell] for cell in untried], threshold, step)], 2 * step
        x0 = signals(ks[cell])
        ss.for_replay(Phi=Phi, x0=x0)
        try:
            verdict = ss.identifiability(Phi, x0, solver, regulariser=R)
        except ss.UnprovedError as error:
            unproved[cell] = error
            continue
        ss.for_replay(p=verdict.p, v=verdict.v)
        below, above = range(open_cells.start, cell), range(cell + 1, open_cells.stop)
        implied, open_cells = (below, above) if verdict.unique else (above, below)
        for index in (cell, *implied):
            yield index, {"success": verdict.unique, "answered_by": verdict.solver}
    yield from ((cell, unproved[cell]) for cell in open_cells)
