"""Reading, verifying and committing one block: the same chunk of every array.

Chunks are encoded here rather than through zarr's array interface, which costs some 2 ms a chunk
and would tie a writer to the axes' lengths at the moment it opened the store.
"""

import json
import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numcodecs import Zstd
from numpy.typing import NDArray

from sweepstore.backend import Backend
from sweepstore.layout import Index, Schema, chunk_indices
from sweepstore.output import Status

CODEC = Zstd(level=1, checksum=True)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Block:
    """Arrays of a whole chunk's shape, cells past the end of an axis included."""

    arrays: dict[str, NDArray[Any]]
    damaged: bool = False

    @classmethod
    def empty(cls, schema: Schema, shape: Index | None = None) -> "Block":
        return cls(
            {
                name: np.full((*(shape or schema.chunks), *extra.values()), fill, dtype)
                for name, (dtype, fill, extra) in variables(schema).items()
            }
        )

    @property
    def status(self) -> NDArray[np.uint8]:
        return self.arrays["status"]


def variables(schema: Schema) -> dict[str, tuple[str, float, Mapping[str, int]]]:
    """(dtype, fill value, extra dimensions) of each array, in the order in which they are written.

    `status` comes last, so that even a reader who checks nothing sees outputs before their status.
    """
    return {
        **{name: ("<f8", math.nan, output.shape) for name, output in schema.outputs.items()},
        "seconds": ("<f8", math.nan, {}),
        "commit": ("<u4", 0, {}),
        "status": ("u1", 0, {}),
    }


def read_block(backend: Backend, schema: Schema, index: Index) -> Block:
    """Read a block. A cell that fails its checksum comes back pending, with no values."""
    block = _read_unchecked(backend, schema, index)
    if (invalid := ~_valid(block, schema, index)).any():
        block.damaged |= bool(block.status[invalid].any())
        for name, (_, fill, _) in variables(schema).items():
            block.arrays[name][invalid] = fill
    return block


def commit_block(
    backend: Backend, schema: Schema, index: Index, new: Block, messages: Mapping[int, str]
) -> None:
    """Add the cells of `new` that are not pending, but never replace a finished cell.

    The block is read again first, so a writer that has slept keeps what others wrote meanwhile.
    Two writers at the same instant can still cross; the checksums then expose the cells hit.
    """
    block = _read_unchecked(backend, schema, index)
    finished = _valid(block, schema, index) & (block.status == Status.DONE)
    fresh = (new.status != Status.PENDING) & ~finished
    if not fresh.any():
        return
    if messages:
        merged = read_messages(backend, index) | dict(messages)
        backend.put(_messages_key(index), json.dumps(merged).encode())
    new.arrays["commit"] = checksums(new, schema, index)
    for name, array in block.arrays.items():
        array[fresh] = new.arrays[name][fresh]
    for name, key, shape, part in _chunks(schema, index):
        padded = np.full(shape, variables(schema)[name][1], block.arrays[name].dtype)
        values = block.arrays[name][part]
        padded[tuple(map(slice, values.shape))] = values
        backend.put(key, CODEC.encode(padded))


def reopen_cells(backend: Backend, schema: Schema, index: Index, cells: NDArray[np.bool_]) -> None:
    """Make these cells pending again."""
    status = _read_unchecked(backend, schema, index).status
    status[cells] = Status.PENDING
    backend.put(_chunk_key("status", index), CODEC.encode(status))


def read_messages(backend: Backend, index: Index) -> dict[int, str]:
    """The last error of each cell, by its flat position in the block."""
    try:
        messages = json.loads(backend.get(_messages_key(index)) or b"{}")
    except ValueError:  # damaged; the cells are still errors, and a rerun explains them again
        return {}
    return {int(cell): message for cell, message in messages.items()}


def written_blocks(backend: Backend, folder: str = "status/c") -> list[Index]:
    names = (key.split("/") for key in backend.keys(folder))
    return sorted(tuple(map(int, parts)) for parts in names if all(map(str.isdecimal, parts)))


def checksums(block: Block, schema: Schema, index: Index) -> NDArray[np.uint32]:
    """A non-zero hash of each cell's store, position, status and outputs. Timings are left out.

    NaN adds nothing, so a new output or a longer array dimension leaves old cells valid.
    """
    corner = [i * chunk for i, chunk in zip(index, schema.chunks, strict=True)]
    total = _mix(_positions(schema.store_id, corner, schema.chunks) + block.status)
    for name, output in schema.outputs.items():
        values, shape = block.arrays[name], tuple(output.shape.values())
        salt = _positions(zlib.crc32(name.encode()), [0] * len(shape), shape)
        terms = np.where(np.isnan(values), np.uint64(0), _mix(values.view("<u8") ^ salt))
        total += terms.reshape(*schema.chunks, -1).sum(axis=-1)
    return np.asarray(np.maximum(total >> np.uint64(32), 1), "<u4")


def _positions(salt: int, corner: Sequence[int], shape: Index) -> NDArray[np.uint64]:
    """A hash of each index of an array that starts at `corner`."""
    hashes = _mix(np.array([salt], np.uint64))
    for start, length in zip(corner, shape, strict=True):
        hashes = _mix(np.add.outer(hashes, np.arange(start, start + length, dtype=np.uint64)))
    return hashes.reshape(shape)


def _mix(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of SplitMix64."""
    x = x + _GOLDEN
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _valid(block: Block, schema: Schema, index: Index) -> NDArray[np.bool_]:
    if not block.status.any():
        return np.zeros(schema.chunks, bool)
    valid: NDArray[np.bool_] = block.arrays["commit"] == checksums(block, schema, index)
    return valid


def _read_unchecked(backend: Backend, schema: Schema, index: Index) -> Block:
    block = Block.empty(schema)
    # Against the order of writing, so that a commit under way cannot look like damage.
    for name, key, shape, part in reversed(list(_chunks(schema, index))):
        if (data := backend.get(key)) is None:
            if name == "status":
                break
            continue
        target = block.arrays[name][part]
        try:
            values = np.frombuffer(CODEC.decode(data), target.dtype).reshape(shape)
        except (RuntimeError, ValueError, MemoryError, OverflowError):
            return Block(Block.empty(schema).arrays, damaged=True)
        target[...] = values[tuple(map(slice, target.shape))]
    return block


def _chunks(schema: Schema, index: Index) -> Iterator[tuple[str, str, Index, tuple[Any, ...]]]:
    """(array, key, chunk shape, part of the block) for each chunk of a block."""
    for name, (_, _, extra) in variables(schema).items():
        tiles = [schema.tiles[dim] for dim in extra]
        for tile in chunk_indices(list(extra.values()), tiles):
            key = _chunk_key(name, (*index, *tile))
            part = (slice(i * size, (i + 1) * size) for i, size in zip(tile, tiles, strict=True))
            yield name, key, (*schema.chunks, *tiles), (..., *part)


def _chunk_key(array: str, index: Index) -> str:
    return "/".join(map(str, (array, "c", *index)))


def _messages_key(index: Index) -> str:
    return "/".join(map(str, ("_messages", *index)))
