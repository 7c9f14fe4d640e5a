"""The plan of a store: its axes, its chunks and what it is a sweep of."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from sweepstore.output import Output, merge_outputs

FORMAT_VERSION = 2
RESERVED_NAMES = ("trial", "status", "seconds", "commit")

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
class Layout:
    """One plan. Axes only ever grow at their end, so a cell never moves."""

    axes: Mapping[str, Sequence[Value]]
    trials: int
    schema: Schema
    fixed: Mapping[str, Value]
    record: Mapping[str, Any]  # the caller's description of the sweep
    number: int = 0

    @property
    def format_version(self) -> int:
        return FORMAT_VERSION if self.schema.store_id else 1

    @property
    def dims(self) -> tuple[str, ...]:
        return (*self.axes, "trial")

    @property
    def shape(self) -> Index:
        return (*map(len, self.axes.values()), self.trials)

    def cell(self, position: Sequence[int]) -> dict[str, Value]:
        """The coordinates of the cell at `position`."""
        axes = (*self.axes.values(), range(self.trials))
        return {dim: axis[i] for dim, axis, i in zip(self.dims, axes, position, strict=True)}

    def extended(
        self, axes: Mapping[str, Sequence[Value]], trials: int, outputs: Mapping[str, Output]
    ) -> "Layout":
        grown = {dim: tuple(dict.fromkeys((*old, *axes[dim]))) for dim, old in self.axes.items()}
        schema = self.schema.including(outputs)
        return replace(self, axes=grown, trials=max(self.trials, trials), schema=schema)

    def to_json(self) -> bytes:
        plan = {"format_version": self.format_version, **asdict(self)}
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
        return cls(axes, schema=Schema(**schema), **plan)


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
