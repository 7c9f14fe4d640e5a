"""Random streams keyed on values, never on grid position, block shape or order."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import DTypeLike, NDArray

from sparsesweep.core.arrays import is_sparse_type

SPARSE_MARK = "-sparse"
_watchers: list[list[tuple[str, np.random.Generator]]] = []


def array_digest(array: NDArray[Any]) -> str:
    """SHA-256 of the shape and the entries, whatever file, precision or layout they came in."""
    digest = hashlib.sha256(repr(array.shape).encode())
    digest.update(np.ascontiguousarray(array, "<c16" if np.iscomplexobj(array) else "<f8").data)
    return digest.hexdigest()


def sparse_digest(matrix: Any) -> str:
    """The same for a sparse matrix of any format, from its non-zero entries alone."""
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    parts = np.array(rows.shape), rows.indptr, rows.indices, rows.data + 0.0  # no negative zero
    return hashlib.sha256("".join(map(array_digest, parts)).encode()).hexdigest() + SPARSE_MARK


def spelling(value: object) -> str:
    """One text for all the ways of writing a value, such as 1, 1.0 and np.int64(1)."""
    if isinstance(value, np.ndarray):
        return array_digest(value)
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is None or isinstance(value, int | float | str):
        return repr(value)
    if is_sparse_type(type(value)):
        return sparse_digest(value)
    raise TypeError(f"a draw can depend on numbers, strings and arrays, not on {value!r}")


class _HashedSeed(ISpawnableSeedSequence):
    """Expands a text with SHAKE-256, several times faster than NumPy's SeedSequence."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.children = 0

    def generate_state(self, n_words: int, dtype: DTypeLike = np.uint32) -> NDArray[Any]:
        return np.frombuffer(
            hashlib.shake_256(self.text.encode()).digest(8 * n_words), dtype, n_words
        )

    def spawn(self, n_children: int) -> list["_HashedSeed"]:
        first, self.children = self.children, self.children + n_children
        return [_HashedSeed(f"{self.text}/{child}") for child in range(first, self.children)]


def generator(seed: int, trial: int, key: str) -> np.random.Generator:
    rng = np.random.Generator(np.random.PCG64(_HashedSeed(f"{seed}|{trial}|{key}")))  # type: ignore[arg-type]
    if _watchers:
        _watchers[-1].append((key, rng))
    return rng


@contextmanager
def watching() -> Iterator[list[tuple[str, np.random.Generator]]]:
    """List the generators that are made meanwhile, with their keys."""
    _watchers.append([])
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()


@dataclass(frozen=True)
class Draws:
    """The random streams of one trial."""

    seed: int
    trial: int

    def rng(self, name: str, *values: object) -> np.random.Generator:
        """A fresh generator that depends only on the seed, the trial, `name` and `values`."""
        return generator(self.seed, self.trial, "|".join(map(spelling, (name, *values))))
