"""What theory says about one point of the grid, from its parameters. NaN where it says nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from typing import Any

import xarray as xr

import sparsesweep as ss
from sparsesweep import analysis
from sparsesweep.experiments import recovery_instances as instances

# Their entries have variance 1, so that a column has length about √m.
_INDEPENDENT_ENTRIES = ("gaussian", "rademacher")


@dataclass(frozen=True)
class Point:
    """The parameters that predictions read. Those that the workflow left out are NaN or ""."""

    algorithm: str = ""
    matrix: str = "gaussian"
    signal: str = ""
    regulariser: str = "l1"
    noise: str = "gaussian"
    n: float = math.nan
    m: float = math.nan
    delta: float = math.nan
    k: float = math.nan
    rho: float = math.nan
    group_size: float = 1
    noise_level: float = 0
    snr: float = math.inf
    lam: float = math.nan

    @property
    def rows(self) -> float:
        return self.delta * self.n if math.isnan(self.m) else self.m

    @property
    def entries(self) -> float:
        return self.rho * self.rows if math.isnan(self.k) else self.k * self.group_size


def each(function: Callable[[Point], Any], table: xr.Dataset) -> xr.DataArray:
    """Evaluate `function` at each point of a table, less the dimensions that change nothing."""
    names = [field.name for field in fields(Point) if field.name in table.coords]

    def at(*values: Any) -> float:
        given = zip(names, values, strict=True)
        return float(function(Point(**{name: v for name, v in given if _is_set(v)})))

    found = xr.apply_ufunc(at, *(table[name] for name in names), vectorize=True)
    if "algorithm" in found.dims and found.equals(found.roll(algorithm=1)):
        found = found.isel(algorithm=0, drop=True)
    return xr.DataArray(found)


def _is_set(value: Any) -> bool:
    return value not in (None, "", "None") and value == value


def zero_along(margin: xr.DataArray, x: Hashable) -> xr.DataArray:
    """The x at which `margin` first changes sign, by linear interpolation."""
    if x not in margin.dims or not analysis.is_numeric(margin[x]):
        return xr.DataArray(math.nan)
    margin = margin.sortby(margin[x])
    following, at = margin.shift({x: -1}), margin[x].astype(float)
    share = margin / (margin - following).where((margin <= 0) != (following <= 0))
    return (at + share * (at.shift({x: -1}) - at)).fillna(math.inf).min([x])


def is_noiseless(point: Point) -> bool:
    return not point.noise_level and point.snr == math.inf and point.signal != "compressible"


def transition(sparsity: str, point: Point) -> float:
    """The k or ρ of the phase transition of basis pursuit."""
    if not is_noiseless(point) or not 0 < point.rows <= point.n:
        return math.nan
    R = instances.make_regulariser(point.regulariser, int(point.group_size))
    is_complex = instances.is_complex(point.matrix)
    if point.signal == "random-phase" and not is_complex:
        return math.nan
    rho = float(ss.donoho_tanner(point.rows / point.n, R, complex_data=is_complex))
    return rho if sparsity == "rho" else rho * point.rows / point.group_size


def below_transition(point: Point) -> float:
    return transition("rho", point) * point.rows - point.entries


def above_wainwright(point: Point) -> float:
    if point.algorithm != "lasso" or not point.entries < point.n:
        return math.nan
    return point.rows - float(ss.theory.wainwright_threshold(int(point.n), point.entries))


def state_evolution(output: str, point: Point) -> float:
    predicted = _state_evolution(point)
    return float(getattr(predicted, output)) if predicted else math.nan


@functools.lru_cache(maxsize=4096)
def _state_evolution(point: Point) -> ss.theory.LassoPrediction | None:
    """It holds for noise that does not depend on Φ, through the variance alone."""
    variances = {"gaussian": 1, "uniform": 1 / 3}
    signal: Any = point.signal or "signs"
    if (
        point.algorithm != "lasso"
        or point.matrix not in (*_INDEPENDENT_ENTRIES, "unit-norm")
        or signal not in ("signs", "gaussian", "positive")
        or point.noise not in variances
        or not (point.rows > 0 and point.entries <= point.n and point.lam > 0)
    ):
        return None
    # Divide Φ and y by the length of a column, and so λ by its square.
    square = point.rows if point.matrix in _INDEPENDENT_ENTRIES else 1
    variance = variances[point.noise] * point.noise_level**2 / square
    variance += point.entries / point.rows * 10 ** (-point.snr / 10)
    delta, density = point.rows / point.n, point.entries / point.n
    return ss.theory.state_evolution(delta, density, variance**0.5, point.lam / square, signal)
