"""A sweep's input matrices, which reach the workers through the store."""

import io
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import scipy  # its `sparse` is slow to import, and loads on first use

from sparsesweep.experiment.matrices import Matrix, has_digest
from sweepstore.backend import Backend
from sweepstore.errors import StoreError

_DAMAGE = (
    ValueError,
    EOFError,
    LookupError,
    RuntimeError,
    OSError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def save_inputs(backend: Backend, matrices: Mapping[str, Matrix]) -> None:
    for digest, matrix in matrices.items():
        if _stored_input(backend, digest) is not None:
            continue
        if isinstance(matrix, np.ndarray):
            np.save(file := io.BytesIO(), matrix)
            backend.put(f"_inputs/{digest}.npy", file.getvalue())
        else:
            scipy.sparse.save_npz(file := io.BytesIO(), matrix, compressed=False)
            backend.put(f"_inputs/{digest}.npz", file.getvalue())


def load_input(backend: Backend, digest: str) -> Matrix:
    if (matrix := _stored_input(backend, digest)) is None:
        raise StoreError(
            f"The copy of an input matrix in {backend.url} is missing or damaged; "
            "running the workflow again restores it."
        )
    return matrix


def _stored_input(backend: Backend, digest: str) -> Matrix | None:
    for suffix, read in {"npy": _read_dense, "npz": _read_sparse}.items():
        if data := backend.get(f"_inputs/{digest}.{suffix}"):
            with suppress(*_DAMAGE):
                if has_digest(matrix := read(io.BytesIO(data)), digest):
                    return matrix
    return None


def _read_dense(file: io.BytesIO) -> Matrix:
    return np.load(file, allow_pickle=False)


def _read_sparse(file: io.BytesIO) -> Matrix:
    matrix = scipy.sparse.load_npz(file)
    matrix.check_format()  # SciPy's routines trust the indices
    return matrix
