"""Taking objects apart, to hash them or to send them, without the caches that use has filled."""

import copyreg
import functools
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType
from typing import Any


def recipe(item: Any) -> Any:
    """The parts from which pickle would rebuild `item`, or the name by which it would find it."""
    try:
        reducer = copyreg.dispatch_table.get(type(item))
        parts = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:  # then it cannot be sent to a worker either
        return None
    if isinstance(parts, str):
        return parts
    return [list(part) if isinstance(part, Iterator) else part for part in parts]


def lean_recipe(item: Any) -> Any:
    """A recipe for objects that pickle fails on as they are; None for others."""
    if type(item) is functools.cached_property:  # it holds a lock
        return type(item), (item.func,), {"attrname": item.attrname}
    if _is_of("cvxpy", "Problem", item):  # once solved, it holds its solver
        return type(item), (item.objective, item.constraints)
    return None


def content(item: Any) -> Any:
    """What decides an object's behaviour."""
    if isinstance(item, logging.Logger):
        return None
    if isinstance(item, functools.partial):
        return item.func, item.args, item.keywords
    if _is_of("scipy.sparse", "sparray", item) or _is_of("scipy.sparse", "spmatrix", item):
        (entries := item.tocoo(copy=True)).sum_duplicates()
        return entries.shape, entries.coords, entries.data
    parts = lean_recipe(item) or recipe(item)
    if isinstance(parts, list) and len(parts) > 2 and type(parts[2]) is dict:
        cached = (
            k
            for k in parts[2]
            if isinstance(getattr(type(item), str(k), 0), functools.cached_property)
        )
        parts[2] = {key: parts[2][key] for key in sorted(parts[2].keys() - cached, key=str)}
    if isinstance(parts, list) and len(parts) > 2:
        parts[2] = parts[2] or None
    return parts


def enclosed(function: FunctionType) -> dict[int, Any]:
    """The values in a function's closure, by position."""
    values = {}
    for position, cell in enumerate(function.__closure__ or ()):
        with suppress(ValueError):  # not yet assigned
            values[position] = cell.cell_contents
    return values


def function_state(function: FunctionType) -> dict[str, Any]:
    """What a function took from its surroundings when it was defined, or was given since."""
    if hasattr(function, "registry") and hasattr(function, "dispatch"):  # singledispatch
        return {"registry": dict(function.registry)}
    names = ("__defaults__", "__kwdefaults__", "__dict__")
    return {name: getattr(function, name) for name in names} | {"closure": enclosed(function)}


def set_function_state(function: Any, state: dict[str, Any]) -> None:
    for kind, implementation in state.pop("registry", {}).items():
        function.register(kind, implementation)
    for position, value in state.pop("closure", {}).items():
        function.__closure__[position].cell_contents = value
    for name, value in state.items():
        setattr(function, name, value)


def _is_of(module: str, kind: str, item: object) -> bool:
    return isinstance(item, getattr(sys.modules.get(module), kind, ()))
