"""A sweep's input matrices, which reach the workers through the store."""

import io
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.seeds import array_digest
from sweepstore.backend import Backend
from sweepstore.errors import StoreError


def save_inputs(backend: Backend, arrays: Mapping[str, NDArray[np.float64]]) -> None:
    for digest, array in arrays.items():
        if _stored_input(backend, digest) is None:
            np.save(file := io.BytesIO(), array)
            backend.put(f"_inputs/{digest}.npy", file.getvalue())


def load_input(backend: Backend, digest: str) -> NDArray[np.float64]:
    if (array := _stored_input(backend, digest)) is None:
        raise StoreError(
            f"The copy of an input matrix in {backend.url} is missing or damaged; "
            "running the workflow again restores it."
        )
    return array


def _stored_input(backend: Backend, digest: str) -> NDArray[np.float64] | None:
    try:
        data = io.BytesIO(backend.get(f"_inputs/{digest}.npy") or b"")
        array: NDArray[np.float64] = np.load(data, allow_pickle=False)
    except (ValueError, EOFError):
        return None
    return array if array_digest(array) == digest else None
