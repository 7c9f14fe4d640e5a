"""Which predicted curves apply to a recovery sweep, read from the coordinates of its table."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import xarray as xr

import sparsesweep as ss
from sparsesweep.analysis.axes import CASE, values_of
from sparsesweep.experiments import recovery_instances as instances

GAUSSIAN_LIKE = ("gaussian", "rademacher", "unit-norm", "complex-gaussian")
# These were measured to share the Gaussian transition, but not its excess, for these problems.
SAME_TRANSITION = {
    "partial-dct": ("l1", "complex l1", "nonnegative", "group"),
    "partial-hadamard": ("l1", "nonnegative"),
    "partial-fourier": ("complex l1",),
    "convolution": ("l1", "nonnegative", "group"),
    "sparse-binary": ("l1", "nonnegative", "group"),
    "dirac-dct": ("l1",),
}
_LEAST_DEGREE = 8  # of a sparse binary matrix for which that was seen
# Black dashes with white gaps show on every colour of a map.
ON_A_MAP: Any = {"color": "black", "gapcolor": "white", "linestyle": (0, (3, 2)), "linewidth": 1.5}
LEGEND_ON_A_MAP: Any = {"frameon": True, "framealpha": 0.92, "edgecolor": "none"}
_DEFAULTS = {
    "matrix": "gaussian",
    "regulariser": "l1",
    "group_size": 1,
    "signal": None,
    "weights": None,
    "degree": _LEAST_DEGREE,
    "taps": None,
}


class Model(NamedTuple):
    """The arguments with which `ss.theory` describes a sweep."""

    regulariser: ss.L1 | ss.GroupL1
    complex_data: bool
    group_size: int  # the entries that each unit of k adds to x⁰
    is_gaussian_like: bool  # else only the transition applies

    @property
    def groups_per_k(self) -> int:
        """ℓ1 on a signal with groups still counts entries."""
        return 1 if isinstance(self.regulariser, ss.GroupL1) else self.group_size


def sources(table: xr.Dataset, name: str) -> tuple[Hashable, ...]:
    """The dimensions along which a parameter varies."""
    if name not in table.coords:
        return ()
    values = table[name].astype(str)  # NaN, which stands for None, differs from itself
    return tuple(d for d in values.dims if (values != values.isel({d: 0})).any())


def fixed(table: xr.Dataset, name: str) -> Any:
    """A parameter's one value, which may be its default; None if it varies or has none."""
    if sources(table, name):
        return None
    value = values_of(table[name])[0] if name in table.coords else None
    # Among words, None becomes NaN, and in an exported table the word "nan".
    return _DEFAULTS.get(name) if str(value) in ("None", "nan") else value


def model_of(table: xr.Dataset) -> Model | None:
    """None if no curve applies, as for a file, or if the model changes within the table."""
    if any(sources(table, name) for name in _DEFAULTS):
        return None
    matrix, regulariser, size, signal, weights, degree, taps = (fixed(table, x) for x in _DEFAULTS)
    if matrix not in (*GAUSSIAN_LIKE, *SAME_TRANSITION) or weights or signal == "compressible":
        return None
    values = instances.signal_values(matrix, regulariser, signal)
    complex_data = instances.is_complex(matrix) or values == "random-phase"
    if matrix in SAME_TRANSITION:
        is_listed = f"{'complex ' * complex_data}{regulariser}" in SAME_TRANSITION[matrix]
        is_too_sparse = {"convolution": taps, "sparse-binary": degree < _LEAST_DEGREE}.get(matrix)
        # A constant row, or a pattern among neighbours, sees what the regulariser is not told.
        hides_signs = values == "positive" and regulariser != "nonnegative"
        hides_groups = size > 1 and regulariser != "group"
        if not is_listed or is_too_sparse or hides_signs or hides_groups:
            return None
    R = instances.make_regulariser(regulariser, int(size))
    return Model(R, complex_data, int(size), matrix in GAUSSIAN_LIKE)


def with_short_cases(table: xr.Dataset) -> xr.Dataset:
    """Call cases "nonnegative" or "groups of 4, gaussian", if such names say all that differs."""
    differing = {name for name in table.coords if CASE in sources(table, str(name))} - {CASE}
    if not differing or differing - {"matrix", "regulariser", "group_size", "signal"}:
        return table
    names = [_case_name(table.isel({CASE: i}), differing) for i in range(table.sizes[CASE])]
    if len(set(names)) < len(names):
        return table
    return table.assign_coords({CASE: (CASE, names, {"symbol": ""})})


def _case_name(case: xr.Dataset, differing: set[Hashable]) -> str:
    others = (fixed(case, other) for other in ("matrix", "signal") if other in differing)
    return ", ".join(filter(None, [_regulariser_name(case), *others]))


def _regulariser_name(table: xr.Dataset) -> str:
    name, size = str(fixed(table, "regulariser")), fixed(table, "group_size")
    name = name.replace("l1", "L1")  # many fonts have no ℓ, and their l looks like an I
    groups = f"groups of {size:.0f}" if size else "groups"
    return groups if name == "group" else name if size == 1 else f"{name} on {groups}"


def k_label(table: xr.Dataset) -> str:
    labels = {1: "sparsity $k$", None: "non-zero entries or groups $k$"}
    return labels.get(fixed(table, "group_size"), "non-zero groups $k$")


def describe_model(table: xr.Dataset) -> str:
    """For a caption, such as "Φ: gaussian, 90×100. Regulariser: L1." What varies is left out."""
    matrix, m, n = (fixed(table, name) for name in ("matrix", "m", "n"))
    size = f"{m:.0f}×{n:.0f}" if m and n else n and f"{n:.0f} columns"
    facts = {
        "Φ": ", ".join(filter(None, [matrix, size])),
        "Regulariser": fixed(table, "regulariser") and _regulariser_name(table),
    }
    return " ".join(f"{name}: {fact}." for name, fact in facts.items() if fact)
