"""From a file or an array, given for a parameter, to the matrix that a sweep keeps."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from sparsesweep import files
from sparsesweep.core.arrays import check_matrix_shape, is_sparse_type, numeric_array
from sparsesweep.core.errors import unknown
from sparsesweep.experiment.matrices import Matrix, has_digest
from sparsesweep.experiment.parameters import Parameter
from sparsesweep.experiment.seeds import array_digest, sparse_digest
from sparsesweep.files.checks import check_size, check_sparse_size


def input_matrix(parameter: Parameter, given: Any, folder: Path) -> tuple[str, Matrix]:
    """The digest and a checked copy, which is sparse if it is given or received so."""
    name = parameter.name
    if isinstance(given, str | os.PathLike):
        file, array_name = _locate(parameter, given, folder)
        name, given = str(file), files.read_matrix(file, array_name)
    is_sparse = is_sparse_type(type(given))
    if is_sparse and parameter.sparse_type:
        rows = _compressed(given, name)
        rows.data = numeric_array(rows.data, name, parameter.takes_complex)
        return sparse_digest(rows), rows
    if is_sparse:
        _check_dense_size(given.shape, name)
    dense = numeric_array(given, name, parameter.takes_complex)
    if not parameter.takes_dense:
        rows = _compressed(dense, name)
        return sparse_digest(rows), rows
    digest = array_digest(dense)
    # A negative zero, which the digest sees, would not come back from the sparse form.
    is_matrix = dense.ndim == 2 and dense.size
    if is_sparse and is_matrix and has_digest(rows := _compressed(dense, name), digest):
        return digest, rows
    return digest, np.array(dense, order="C")


def _locate(
    parameter: Parameter, path: str | os.PathLike[str], folder: Path
) -> tuple[Path, str | None]:
    if not str(path).strip():
        raise ValueError("the name is empty; give a matrix file, or leave the parameter out")
    file, array_name = files.split_array_name(folder / Path(path).expanduser())
    if parameter.choices and not file.suffix and not file.exists() and str(path).isprintable():
        raise unknown("name or file", str(path), map(str, parameter.choices))
    return file, array_name


def _check_dense_size(shape: tuple[int, ...], name: str) -> None:
    try:
        check_size(shape)
    except ValueError as error:
        raise ValueError(
            f"{name} cannot be made dense: {error}. Only a parameter that is annotated with a type "
            "of scipy.sparse, such as csr_array, receives it sparse"
        ) from None


def _compressed(matrix: Any, name: str) -> Matrix:
    """A CSR copy that depends on the values alone: sorted, with no zeros and the least indices."""
    import scipy.sparse  # slow to import, and most sweeps do not need it

    check_matrix_shape(matrix.shape, name)
    check_sparse_size(matrix.shape)
    rows = scipy.sparse.csr_array(matrix, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    rows.data += rows.dtype.type(0)  # no negative zero in a part of a complex entry
    index = scipy.sparse.get_index_dtype(maxval=max(rows.nnz, *rows.shape))
    rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
    return rows
