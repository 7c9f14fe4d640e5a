"""Parameters that others decide: those with a formula, and those of `cases`."""

import functools
import graphlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparsesweep.core.errors import unknown
from sparsesweep.experiment.parameters import REQUIRED, Parameter
from sparsesweep.experiment.seeds import spelling
from sparsesweep.sweep.workflow.formulas import Formula
from sweepstore.layout import Derived, Layout, Value

CASE = "case"
MAX_POINTS = 10**6  # at which one formula is evaluated


def is_formula(given: Any) -> bool:
    return isinstance(given, Mapping) and "formula" in given


def case_columns(
    cases: Sequence[Mapping[str, Any]],
    given: Mapping[str, Any],
    parameters: Mapping[str, Parameter],
) -> dict[str, list[Any]]:
    """Each parameter that the cases name, with its value in each of them."""
    named = {name for case in cases for name in case}
    for name in named - parameters.keys():
        raise unknown("parameter in cases", name, parameters)
    if CASE in parameters or not named:
        raise ValueError(f"cases must name parameters, none of which is called {CASE}.")
    columns = {}
    for name in (name for name in parameters if name in named):
        otherwise = given.get(name, parameters[name].default)
        if name in given and all(name in case for case in cases):
            raise ValueError(f"{name} is set by every case, so it cannot also be set on its own.")
        columns[name] = [case.get(name, otherwise) for case in cases]
        for value in columns[name]:
            if value is REQUIRED or isinstance(value, list | tuple | Mapping):
                raise ValueError(f"Give each case one value of {name}.")
    return columns


def case_label(case: Mapping[str, Value]) -> str:
    """Such as "m=20, n=50". It identifies the case, as a value does on another axis."""
    spelled = (f"{k}={v if isinstance(v, str) else spelling(v)}" for k, v in sorted(case.items()))
    return ", ".join(spelled)


def derive(
    grid: Layout,
    cases: Mapping[str, Mapping[str, Value]],
    formulas: Mapping[str, Formula],
    parameters: Mapping[str, Parameter],
) -> dict[str, Derived]:
    """The tables of all derived parameters over the grid's axes."""
    derived = {}
    for name in next(iter(cases.values()), ()):
        column = np.array([case[name] for case in cases.values()], object)
        derived[name] = Derived.of([CASE], column.reshape(grid.values(CASE).shape))
    try:
        order = list(
            graphlib.TopologicalSorter({k: f.reads for k, f in formulas.items()}).static_order()
        )
    except graphlib.CycleError as cycle:
        raise ValueError(f"The formulas form a cycle: {' -> '.join(cycle.args[1])}.") from None
    for name in (name for name in order if name in formulas):
        reads = formulas[name].reads
        tables = [derived[read].table if read in derived else grid.values(read) for read in reads]
        shape = np.broadcast_shapes((1,) * len(grid.axes), *(table.shape for table in tables))
        if math.prod(shape) > MAX_POINTS:
            raise ValueError(f"The formula of {name} varies over more than {MAX_POINTS:,} points.")
        value = functools.partial(_value, parameters[name], formulas[name])
        points = zip(*(np.broadcast_to(table, shape).flat for table in tables), strict=True)
        values = [value(*point) for point in (points if tables else [()])]
        roots = {
            root for read in reads for root in (derived[read].reads if read in derived else [read])
        }
        derived[name] = Derived(tuple(sorted(roots)), shape, tuple(values))
    return derived


def _value(parameter: Parameter, formula: Formula, *values: Value) -> Value:
    try:
        return parameter.validate(formula(*values))
    except ValueError as error:
        where = ", ".join(f"{k} = {v}" for k, v in zip(formula.reads, values, strict=True))
        hint = " Use round(...)." * ("fractional part" in str(error))
        raise ValueError(
            f"Parameter {parameter.name}: {formula.text} fails{where and ' at '}{where}: "
            f"{error}.{hint}"
        ) from None
