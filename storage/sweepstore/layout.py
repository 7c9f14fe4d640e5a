"""The plan of a store: its axes, its chunks and what it is a sweep of."""

import functools
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweepstore.output import Output, merge_outputs
from sweepstore.trials import Series, Trials

FORMAT_VERSION = 2
RESERVED_NAMES = (
    "trial",
    "status",
    "seconds",
    "commit",
    "code_version",
    "trial_seed",
    "trial_number",
)

Value = bool | int | float | str | None
Index = tuple[int, ...]


@dataclass(frozen=True)
class Schema:
    """All that reading or writing one block needs. It does not depend on the axes' lengths."""

    chunks: Index  # cells of a block along each dimension, trial last
    outputs: Mapping[str, Output]
    tiles: Mapping[str, int]  # chunk length of each dimension of the array outputs
    store_id: int = 0  # salts the checksums; a store of format 1 has none

    @property
    def bytes_per_cell(self) -> int:
        return 13 + 8 * sum(math.prod(output.shape.values()) for output in self.outputs.values())

    def including(self, outputs: Mapping[str, Output]) -> "Schema":
        """Make room for `outputs`. Array dimensions of one name share one length."""
        merged = merge_outputs(self.outputs, outputs)
        sizes: dict[str, int] = {}
        for output in merged.values():
            sizes |= {dim: max(size, sizes.get(dim, 1)) for dim, size in output.shape.items()}
        padded = {
            name: replace(output, shape={dim: sizes[dim] for dim in output.shape})
            for name, output in merged.items()
        }
        return replace(self, outputs=padded, tiles={**sizes, **self.tiles})

    def region(self, block: Index, shape: Sequence[int]) -> tuple[slice, ...]:
        """The cells of `block` in a grid of this shape."""
        return tuple(
            slice(i * chunk, min((i + 1) * chunk, length))
            for i, chunk, length in zip(block, self.chunks, shape, strict=True)
        )


@dataclass(frozen=True)
class Derived:
    """A parameter that others decide, with its value at each point of their grid."""

    reads: tuple[str, ...]  # those others, swept or fixed
    shape: Index  # along every axis of the grid; 1 where it does not vary
    values: tuple[Value, ...]  # None at a point that no workflow has asked for

    @classmethod
    def of(cls, reads: Sequence[str], table: NDArray[Any]) -> "Derived":
        return cls(tuple(reads), table.shape, tuple(table.flat))

    @functools.cached_property
    def table(self) -> NDArray[Any]:
        return np.array(self.values, object).reshape(self.shape)

    def part(self, positions: Sequence[Any]) -> "Derived":
        return Derived.of(self.reads, taken(self.table, positions))


def taken(table: NDArray[Any], positions: Sequence[Any]) -> NDArray[Any]:
    """The entries at these positions along each axis. An axis of length 1 stays, to broadcast."""
    for axis, along in enumerate(positions):
        table = table.take(along, axis) if table.shape[axis] > 1 else table
    return table


@dataclass(frozen=True)
class Layout:
    """One plan. Axes only ever grow at their end, so a cell never moves."""

    axes: Mapping[str, Sequence[Value]]
    trials: int
    schema: Schema
    fixed: Mapping[str, Value]
    record: Mapping[str, Any]  # the caller's description of the sweep
    number: int = 0
    derived: Mapping[str, Derived] = field(default_factory=dict)
    series: tuple[Series, ...] = ()  # unless the trials are 0, 1, ... of the record's seed

    @property
    def format_version(self) -> int:
        return FORMAT_VERSION if self.schema.store_id else 1

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.axes, "trial")

    @property
    def shape(self) -> Index:
        return (*map(len, self.axes.values()), self.trials)

    @property
    def draws(self) -> Trials:
        return Trials(self.series or (Series(0, self.record.get("seed", 0), 0, self.trials),))

    def with_draws(self, draws: Trials) -> "Layout":
        plain = replace(self, trials=len(draws), series=())
        return plain if plain.draws == draws else replace(plain, series=draws.series)

    def values(self, name: str) -> NDArray[Any]:
        """A parameter's values, as objects that broadcast over the axes."""
        if name in self.derived:
            return self.derived[name].table
        values = self.axes[name] if name in self.axes else [self.fixed[name]]
        return np.array(values, object).reshape([-1 if dim == name else 1 for dim in self.axes])

    def point(self, position: Sequence[int]) -> dict[str, Value]:
        """Every parameter's value at the cell at `position`."""
        at = [[i] for i in position[:-1]]
        return {
            n: taken(self.values(n), at).item() for n in (*self.axes, *self.fixed, *self.derived)
        }

    def cell(self, position: Sequence[int]) -> dict[str, Value]:
        """The coordinates of the cell at `position`."""
        point = {dim: axis[i] for (dim, axis), i in zip(self.axes.items(), position, strict=False)}
        return point | {"trial": int(self.draws.at(np.array(position[-1]))[0])}

    def including(self, other: "Layout") -> "Layout":
        """Make room for the cells of `other`, in which any of these axes may be a fixed value."""
        theirs = {dim: other.axes.get(dim) or (other.fixed[dim],) for dim in self.axes}
        axes = {dim: tuple(dict.fromkeys((*old, *theirs[dim]))) for dim, old in self.axes.items()}
        derived = {name: _joined(name, axes, [self, other]) for name in other.derived}
        schema = self.schema.including(other.schema.outputs)
        grown = replace(self, axes=axes, derived=derived, schema=schema)
        return grown.with_draws(self.draws.including(other.draws))

    def to_json(self) -> bytes:
        plan = {"format_version": self.format_version, **asdict(self)}
        plan = {
            key: value for key, value in plan.items() if value or key not in ("derived", "series")
        }
        if not self.schema.store_id:
            del plan["schema"]["store_id"]
        return json.dumps(_spell_infinities(plan), allow_nan=False).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Layout":
        plan = json.loads(data, object_hook=lambda d: float(d["$float"]) if "$float" in d else d)
        if (version := plan.pop("format_version")) not in (1, FORMAT_VERSION):
            raise ValueError(f"it has format {version}; upgrade sparsesweep to read that")
        schema = plan.pop("schema")
        outputs = {
            name: Output(**output | {"categories": tuple(output["categories"])})
            for name, output in schema["outputs"].items()
        }
        axes = {dim: tuple(values) for dim, values in plan.pop("axes").items()}
        schema |= {"chunks": tuple(schema["chunks"]), "outputs": outputs}
        plan["series"] = tuple(Series(*series) for series in plan.get("series", ()))
        plan["derived"] = {
            name: Derived(**{key: tuple(entries) for key, entries in derived.items()})
            for name, derived in plan.get("derived", {}).items()
        }
        return cls(axes, schema=Schema(**schema), **plan)


def _joined(name: str, axes: Mapping[str, Sequence[Value]], layouts: Sequence[Layout]) -> Derived:
    """One table of a derived parameter over `axes`, from those of the layouts that have it."""
    reads = layouts[-1].derived[name].reads
    table = np.full([len(axis) if dim in reads else 1 for dim, axis in axes.items()], None, object)
    for layout in (layout for layout in layouts if name in layout.derived):
        if (theirs := layout.derived[name].reads) != reads:
            raise ValueError(
                f"{name} follows from {list(theirs)} in one and from {list(reads)} in the other"
            )
        spans = []
        for dim, axis in axes.items():
            places = {value: i for i, value in enumerate(axis)}
            spans.append([places[v] for v in layout.values(dim).flat] if dim in reads else [0])
        order = [list(layout.axes).index(dim) for dim in axes if dim in layout.axes]
        new = layout.values(name).transpose(order).reshape([len(span) for span in spans])
        old = table[np.ix_(*spans)] if spans else table
        for at in np.ndindex(new.shape):
            a, b = np.asarray(old)[at], new[at]
            if a is not None and b is not None and a != b:
                where = zip(axes.items(), spans, at, strict=True)
                point = [f"{dim}={axis[span[i]]}" for (dim, axis), span, i in where if dim in reads]
                raise ValueError(
                    f"{name} is {a} in one and {b} in the other ({', '.join(point) or 'fixed'})"
                )
        table[np.ix_(*spans)] = np.where(np.equal(new, np.array(None)), old, new)[()]
    return Derived.of(reads, table)


def cell_name(cell: Mapping[str, Value]) -> str:
    """Such as "k=50 alpha=2 trial=3", which `replay` takes as it is."""
    return " ".join(f"{dim}={value}" for dim, value in cell.items())


def chunk_indices(shape: Sequence[int], chunks: Sequence[int]) -> Iterator[Index]:
    """The indices of all chunks of an array."""
    counts = (math.ceil(length / chunk) for length, chunk in zip(shape, chunks, strict=True))
    return itertools.product(*map(range, counts))


def _spell_infinities(item: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(item, dict):
        return {key: _spell_infinities(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_spell_infinities(value) for value in item]
    return {"$float": str(item)} if isinstance(item, float) and math.isinf(item) else item
