"""NumPy's .npy and .npz files, and SciPy's sparse .npz."""

import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse

from sparsesweep.files.checks import check_size, check_sparse_size, choose

_WIDEST_NUMBER = 32  # bytes, of a long complex


def read_npy(file: Path) -> Any:
    with file.open("rb") as stream:
        _check_header(stream)
    return np.load(file, allow_pickle=False)


def read_npz(file: Path, name: str | None) -> Any:
    with zipfile.ZipFile(file) as archive:
        names = [entry[:-4] for entry in archive.namelist() if entry.endswith(".npy")]
        sparse = {"format", "shape", "data"} <= set(names) and name is None
        wanted = names if sparse else [choose(file, names, name)]
        for entry in wanted:
            with archive.open(f"{entry}.npy") as stream:
                _check_header(stream)
    with np.load(file, allow_pickle=False) as contents:
        if not sparse:
            return contents[wanted[0]]
        check_sparse_size(contents["shape"])
    return scipy.sparse.load_npz(file)


def _check_header(stream: IO[bytes]) -> None:
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are never unpickled; save plain numbers")
    if dtype.itemsize > _WIDEST_NUMBER:
        raise ValueError(f"it holds {dtype!s:.60}; save plain numbers")
    check_size(shape)
