"""Input matrices: kept dense or sparse as they were given, and received as a parameter asks.

A digest is that of the form in which a matrix is received, and it says which form that is.
"""

import importlib
from typing import Any

import numpy as np

from sparsesweep.experiment.seeds import SPARSE_MARK, array_digest, sparse_digest

Matrix = Any  # a NumPy array or SciPy's csr_array, of float64 or complex128


def has_digest(matrix: Matrix, digest: str) -> bool:
    found = sparse_digest(matrix) if digest.endswith(SPARSE_MARK) else array_digest(_dense(matrix))
    return found == digest


class Matrices(dict[str, Matrix]):
    """The matrices as they are kept, by their digests."""

    def __init__(self, *items: Any) -> None:
        super().__init__(*items)
        self._received: dict[tuple[str, str | None], Any] = {}

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for matrix in self.values() for array in _arrays_of(matrix))

    def received(self, digest: str, sparse_type: str | None) -> Any:
        """A matrix as an experiment's function sees it: read-only, and converted only once."""
        form = (sparse_type or "csr_array") if digest.endswith(SPARSE_MARK) else None
        if (digest, form) not in self._received:
            convert = getattr(importlib.import_module("scipy.sparse"), form) if form else _dense
            self._received[digest, form] = matrix = convert(self[digest])
            for array in _arrays_of(matrix):
                array.flags.writeable = False
        return self._received[digest, form]


def _dense(matrix: Matrix) -> Any:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _arrays_of(matrix: Any) -> list[Any]:
    if isinstance(matrix, np.ndarray):
        return [matrix]
    parts = *vars(matrix).values(), *getattr(matrix, "coords", ())
    return [part for part in parts if isinstance(part, np.ndarray)]
