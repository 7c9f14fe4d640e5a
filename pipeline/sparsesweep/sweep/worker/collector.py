"""Turning what a trial returns into columns that can be stored."""

import dataclasses
import math
import re
import sys
import traceback
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.definition import NotApplicable
from sparsesweep.sweep.worker.calls import Outcome
from sweepstore.complex_parts import imaginary_name, is_imaginary, joined, split
from sweepstore.layout import RESERVED_NAMES
from sweepstore.output import Output, Status, as_text, merge_outputs

MAX_CATEGORIES = 256
MAX_OUTPUT_ENTRIES = 2**24
MAX_OUTPUTS = 1000
EXACT_INTEGERS = 2**53
_EXACT = frozenset({float, bool, np.float64, np.bool_})
_INTEGERS = frozenset({int, np.int64})


@dataclass
class Rows:
    """Some computed cells."""

    cells: NDArray[np.intp]
    seconds: NDArray[np.float64]
    failures: dict[int, tuple[Status, str]] = field(default_factory=dict)
    # One value a cell: a float array for numbers, else a list with None for what is missing.
    columns: dict[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Output] = field(default_factory=dict)
    streams: frozenset[tuple[str, str]] = frozenset()  # key and last state, for a traced request

    def values(self, row: int) -> dict[str, Any]:
        """The outputs of one cell, with complex ones whole again."""
        return joined({name: column[row] for name, column in self.columns.items()})


def check_output_name(name: object, parameters: Collection[str]) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w -]*", name):
        raise ValueError(f"{name!r} cannot name an output: use letters, digits and underscores")
    if name in RESERVED_NAMES or name in parameters:
        raise ValueError(f"{name!r} cannot name an output: the dataset already uses that name")


def named_outputs(result: Any) -> Mapping[str, Any]:
    """Accept a dict, a named tuple, a dataclass or one bare value."""
    if isinstance(result, Mapping):
        return {_plain_text(name): value for name, value in result.items()}
    if hasattr(result, "_asdict"):
        return dict(result._asdict())
    if dataclasses.is_dataclass(result):
        return {entry.name: getattr(result, entry.name) for entry in dataclasses.fields(result)}
    if result is None or isinstance(result, tuple):
        raise TypeError(f"a trial returns a dict of named outputs, not {type(result).__name__}")
    return {"success" if isinstance(result, bool | np.bool_) else "value": result}


def _plain_text(value: Any) -> Any:
    """A worker cannot unpickle a user's own kind of string, such as a StrEnum."""
    return str.__str__(value) if isinstance(value, str) else value


def describe_error(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        f" (in {frame.name}, line {frame.lineno})"
        for frame in frames
        if Path(frame.filename).parent != Path(__file__).parent
    ]
    text = f"{type(error).__name__}: {str(error)[:2000]}{places[-1] if places else ''}"
    return as_text(text)


class Collector:
    """Gathers results. One that cannot be stored makes an error of its own cell only."""

    def __init__(self, outputs: Mapping[str, Output], declared: bool, parameters: list[str]):
        self._declared, self._parameters = declared, parameters
        self._failures: dict[int, tuple[Status, str]] = {}
        self._know(outputs)

    def take(self, outcomes: Iterator[Outcome], budget: float) -> Rows:
        """Draw outcomes until they have taken more than `budget` seconds, or there are no more."""
        cells, times, records = [], [], []
        for cell, result, seconds in outcomes:
            plain = type(result) is dict  # a dict of known numbers needs no conversion
            if plain:
                for name, value in result.items():
                    if name not in self._numbers or not (
                        type(value) in _EXACT
                        or (type(value) in _INTEGERS and -EXACT_INTEGERS <= value <= EXACT_INTEGERS)
                    ):
                        plain = False
            records.append(result.copy() if plain else self._record(cell, result))
            cells.append(cell)
            times.append(seconds)
            if (budget := budget - seconds) < 0:
                break
        columns = {}
        for name, output in self._outputs.items():
            column = [record.get(name) for record in records]
            columns[name] = column if output.categories or output.shape else np.array(column, float)
        failures, self._failures = self._failures, {}
        return Rows(np.array(cells, np.intp), np.array(times), failures, columns, self._outputs)

    def _record(self, cell: int, result: Any) -> dict[str, Any]:
        if not isinstance(result, BaseException):
            try:
                record = {}
                for name, value in named_outputs(result).items():
                    record[name] = value = self._convert(name, value)
                    if type(value) is np.ndarray and value.dtype.kind == "c":
                        record[name], record[imaginary_name(name)] = self._split(name, value)
                return record
            except (TypeError, ValueError) as error:
                result = error
        status = Status.NOT_APPLICABLE if isinstance(result, NotApplicable) else Status.ERROR
        self._failures[cell] = status, describe_error(result)
        return {}

    def _know(self, outputs: Mapping[str, Output]) -> None:
        self._outputs = outputs
        self._named = {name: output for name, output in outputs.items() if not is_imaginary(name)}
        self._numbers = {name for name, o in self._named.items() if not (o.categories or o.shape)}

    def _split(self, name: str, value: NDArray[np.complex128]) -> tuple[Any, Any]:
        """The first complex value of an output adds one for the imaginary parts."""
        shape, part = self._outputs[name].shape, self._outputs.get(imaginary_name(name))
        if part is None or part.shape != shape:
            part = Output(f"imaginary part of {name}", shape=shape)
            self._know(merge_outputs(self._outputs, {imaginary_name(name): part}))
        return split(value)

    def _convert(self, name: str, value: Any) -> Any:
        known, value = self._named.get(name), _plain_text(value)
        if name in self._numbers and type(value) in _EXACT:
            return value
        if known and isinstance(value, str) and value in known.categories:
            return value
        missing = (
            value is None
            or value is np.ma.masked
            or (known and isinstance(value, float) and math.isnan(value))
        )
        if missing or (self._declared and not known):
            return None
        if not known:
            dimensions = [dim for output in self._outputs.values() for dim in output.shape]
            check_output_name(name, [*self._parameters, *dimensions])
            if len(self._named) >= MAX_OUTPUTS:
                raise ValueError(f"there are more than {MAX_OUTPUTS} outputs; return an array")
        elif isinstance(value, str) != bool(known.categories):
            raise ValueError(f"output {name!r} is text in some cells and a number in others")
        if isinstance(value, str):
            categories = known.categories if known else ()
            if value not in categories and len(categories) >= MAX_CATEGORIES:
                raise ValueError(f"output {name!r} takes more than {MAX_CATEGORIES} texts")
            found = Output(categories=(value,), ordered=False)
        else:
            value = _numeric_array(name, value)
            dims = [f"{name}_dim_{axis}" for axis in range(value.ndim)]
            if known and len(known.shape) == value.ndim:
                dims = list(known.shape)
            for dim in set(dims) & {*self._parameters, *self._outputs}:
                raise ValueError(f"the array {name!r} needs the name {dim!r} for its dimension")
            found = Output(shape=dict(zip(dims, value.shape, strict=True)))
        self._know(merge_outputs(self._outputs, {name: found}))
        return value


def _numeric_array(name: str, value: Any) -> Any:
    masked = np.ma.asanyarray(value) if _may_be_masked(value) else None
    array = np.asarray(value) if masked is None else masked.filled(0)
    if array.size > MAX_OUTPUT_ENTRIES:
        raise ValueError(f"output {name!r} has more than {MAX_OUTPUT_ENTRIES:,} entries")
    if array.dtype.kind in "iuO" and not all(map(_is_exact, _large_entries(array))):
        raise ValueError(
            f"output {name!r} holds an integer that a float64 would round; "
            "return it as a float if that does no harm"
        )
    if array.dtype.kind not in "biufc" and not isinstance(value, int):
        raise TypeError(f"output {name!r} must be numbers or one text, not {array.dtype}")
    # A copy, since the trial may use its array again.
    copy = array.astype(complex if array.dtype.kind == "c" else float)
    return copy if masked is None else np.where(np.ma.getmaskarray(masked), np.nan, copy)


def _may_be_masked(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, np.ma.MaskedArray) for item in items)


def _large_entries(array: NDArray[Any]) -> list[Any]:
    if array.dtype == object:
        return [entry for entry in array.flat if isinstance(entry, int)]
    return list(array[np.abs(array.astype(float)) >= EXACT_INTEGERS].tolist())


def _is_exact(integer: int) -> bool:
    return abs(integer) <= sys.float_info.max and float(integer) == integer
