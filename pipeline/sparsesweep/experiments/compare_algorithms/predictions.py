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
from sparsesweep.experiments.recovery_theory import Model, model_of

_VARIANCES = {"gaussian": 1, "uniform": 1 / 3}  # of noise at level 1
_WELL_APART = 3  # the ratio of the values to λ, and of λ to σ/√k, for Wainwright's threshold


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
    degree: float = math.nan
    taps: float = math.nan
    noise_level: float = 0
    snr: float = math.inf
    lam: float = math.nan

    @property
    def rows(self) -> float:
        return self.delta * self.n if math.isnan(self.m) else self.m

    @property
    def entries(self) -> float:
        return self.rho * self.rows if math.isnan(self.k) else self.k * self.group_size

    @property
    def column_square(self) -> float:
        """Theory has unit columns: it divides Φ and y by their length, and λ by its square."""
        return 1 if self.matrix == "unit-norm" else self.rows

    @property
    def noise_variance(self) -> float:
        """In that scale; NaN unless the noise is independent of Φ, and has light tails."""
        of_level = _VARIANCES.get(self.noise, math.nan) * self.noise_level**2 / self.column_square
        return of_level + self.entries / self.rows * 10 ** (-self.snr / 10)

    @property
    def model(self) -> Model | None:
        """None if the curves for Gaussian matrices do not apply."""
        names = "matrix", "regulariser", "group_size", "signal", "degree", "taps"
        settings = {name: getattr(self, name) for name in names}
        return _model(**{name: value for name, value in settings.items() if _is_set(value)})


@functools.cache
def _model(**settings: Any) -> Model | None:
    return model_of(xr.Dataset(coords=settings))


def each(function: Callable[[Point], Any], table: xr.Dataset) -> xr.DataArray:
    """Evaluate `function` at each point of a table; just once for algorithms that all agree."""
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
    if not ((model := point.model) and is_noiseless(point) and 0 < point.rows <= point.n):
        return math.nan
    delta = point.rows / point.n
    rho = float(ss.donoho_tanner(delta, model.regulariser, complex_data=model.complex_data))
    return rho if sparsity == "rho" else rho * point.rows / point.group_size


def below_transition(point: Point) -> float:
    return transition("rho", point) * point.rows - point.entries


def _is_gaussian_lasso(point: Point) -> bool:
    model, is_sized = point.model, point.rows > 0 and point.entries < point.n
    is_gaussian = model is not None and model.is_gaussian_like and not model.complex_data
    return point.algorithm == "lasso" and point.regulariser == "l1" and is_gaussian and is_sized


def above_wainwright(point: Point) -> float:
    """The threshold holds if λ is well below every value, and well above the noise."""
    if not _is_gaussian_lasso(point) or point.signal not in ("", "signs", "positive"):
        return math.nan
    lam, sigma = point.lam / point.column_square, math.sqrt(point.noise_variance * point.rows)
    if not (_WELL_APART * lam <= 1 and _WELL_APART * sigma <= lam * math.sqrt(point.entries)):
        return math.nan
    return point.rows - float(ss.theory.wainwright_threshold(int(point.n), point.entries))


def state_evolution(output: str, point: Point) -> float:
    predicted = _state_evolution(point)
    return float(getattr(predicted, output)) if predicted else math.nan


@functools.lru_cache(maxsize=4096)
def _state_evolution(point: Point) -> ss.theory.LassoPrediction | None:
    """It holds for noise that does not depend on Φ, through the variance alone."""
    if not _is_gaussian_lasso(point) or math.isnan(point.noise_variance):
        return None
    sigma, lam = math.sqrt(point.noise_variance), point.lam / point.column_square
    delta, density = point.rows / point.n, point.entries / point.n
    signal: Any = point.signal or "signs"
    return ss.theory.state_evolution(delta, density, sigma, lam, signal)
