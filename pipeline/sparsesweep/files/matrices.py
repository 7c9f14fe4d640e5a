"""Read the user's matrices and vectors from files."""

import io
import math
import os
import re
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import scipy.io
import scipy.sparse

from sparsesweep.core import arrays
from sparsesweep.core.arrays import Floats
from sparsesweep.files.text_tables import parse_table

MAX_TEXT_BYTES = 2**30
_MATLAB_NUMBERS = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# What the format libraries raise on a damaged file.
_DAMAGE = (
    ValueError,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    scipy.io.matlab.MatReadError,
)


def load_matrix(path: str | os.PathLike[str], name: str | None = None) -> Floats:
    """Read a matrix from a .npy, .npz, .mat, Matrix Market or text (CSV, TSV) file.

    `name`, or a path of the form "file.mat:A", picks one of several arrays. The result is a
    dense, finite, two-dimensional float64 array; a flat array becomes one row. A file that is
    damaged, ambiguous or too large for memory raises a ValueError that names the cause.
    """
    return arrays.matrix(np.atleast_2d(_load(path, name)), os.fspath(path))


def load_vector(path: str | os.PathLike[str], name: str | None = None) -> Floats:
    """Read one row or one column, in any format of `load_matrix`, as a flat array."""
    array = load_matrix(path, name)
    if min(array.shape) != 1:
        rows, columns = array.shape
        raise ValueError(f"{path} must hold one row or one column, but it is {rows}×{columns}")
    return array.ravel()


def split_array_name(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split "file.mat:A" into the file and the name of the array, which is None if absent."""
    file, _, name = os.fspath(path).rpartition(":")
    if Path(file).suffix.lower() in (".mat", ".npz"):
        return Path(file).expanduser(), name
    return Path(path).expanduser(), None


def _load(path: str | os.PathLike[str], name: str | None) -> Floats:
    file, named_in_path = split_array_name(path)
    name = name or named_in_path
    if not file.is_file():
        raise FileNotFoundError(f"{file}: there is no such file")
    suffix = file.suffix.lower()
    try:
        if suffix in _ARCHIVES:
            array = _ARCHIVES[suffix](file, name)
        elif name is not None:
            raise ValueError(f"only .mat and .npz files have named arrays, so {name!r} is not one")
        else:
            array = _read_npy(file) if suffix == ".npy" else _read_text(file)
        if getattr(array, "format", None) in ("csr", "csc", "bsr"):
            array.check_format()  # toarray trusts the indices, and would write out of bounds
    except _DAMAGE as error:
        raise ValueError(f"cannot read {file}: {error}") from None
    return np.array(arrays.real_array(array, os.fspath(path)), order="C")


def _check_size(shape: Sequence[int]) -> None:
    # Reading holds up to three float64 copies.
    limit = min(arrays.MAX_ENTRIES, psutil.virtual_memory().total // 24)
    if math.prod(map(int, shape)) > limit:
        raise ValueError(
            f"an array of shape {'×'.join(map(str, shape))} is too large; "
            f"the limit with this machine's memory is {limit:,} entries"
        )


def _choose(file: Path, names: Sequence[str], name: str | None) -> str:
    if name is not None and name in names:
        return name
    if not names:
        raise ValueError("it holds no numeric array")
    if name is None and len(names) == 1:
        return names[0]
    problem = "it holds several arrays" if name is None else f"it has no numeric array {name!r}"
    raise ValueError(
        f"{problem}; say which of {', '.join(names)} to use, as in {file.name}:{names[0]}"
    )


def _npy_shape(stream: Any) -> tuple[int, ...]:
    """Read only the header, and refuse what must not be loaded."""
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise ValueError("it holds Python objects, which are never unpickled; save plain numbers")
    _check_size(shape)
    return shape


def _read_npy(file: Path) -> Any:
    with file.open("rb") as stream:
        _npy_shape(stream)
    return np.load(file, allow_pickle=False)


def _read_npz(file: Path, name: str | None) -> Any:
    with zipfile.ZipFile(file) as archive:
        names = [entry[:-4] for entry in archive.namelist() if entry.endswith(".npy")]
        sparse = {"format", "shape", "data"} <= set(names) and name is None
        wanted = names if sparse else [_choose(file, names, name)]
        for entry in wanted:
            with archive.open(f"{entry}.npy") as stream:
                _npy_shape(stream)
    with np.load(file, allow_pickle=False) as contents:
        if not sparse:
            return contents[wanted[0]]
        _check_size(contents["shape"])
    return scipy.sparse.load_npz(file)


def _read_mat(file: Path, name: str | None) -> Any:
    import h5py

    if h5py.is_hdf5(file):
        with h5py.File(file, "r") as contents:
            return _read_hdf5_mat(file, contents, name)
    try:
        listed = scipy.io.whosmat(file)
    except _DAMAGE as error:
        raise ValueError(f"it is not a binary MATLAB file ({error}); save it with -v7") from None
    shapes = {key: shape for key, shape, kind in listed if kind in _MATLAB_NUMBERS}
    name = _choose(file, list(shapes), name)
    _check_size(shapes[name])
    return scipy.io.loadmat(file, variable_names=[name])[name]


def _read_hdf5_mat(file: Path, contents: Any, name: str | None) -> Any:
    """Read MATLAB's v7.3 format, which stores a dense array transposed."""
    kinds = {key: item.attrs.get("MATLAB_class", b"") for key, item in contents.items()}
    names = [key for key, kind in kinds.items() if np.bytes_(kind).decode() in _MATLAB_NUMBERS]
    if not names:
        raise ValueError("it holds no numeric MATLAB array; save it with -v7")
    item = contents[_choose(file, names, name)]
    if "MATLAB_empty" in item.attrs:
        raise ValueError("the array is empty")
    sparse = "MATLAB_sparse" in item.attrs
    if (item["data"] if sparse else item).dtype.names:
        raise ValueError("the array is complex; only real values are supported")
    shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1) if sparse else item.shape[::-1]
    _check_size(shape)
    if sparse:
        return scipy.sparse.csc_array((item["data"][()], item["ir"][()], item["jc"][()]), shape)
    return item[()].T


def _parse_matrix_market(text: str) -> Any:
    # SciPy drops the rest of a line that it cannot use: 1,5 or an integer 1.5 would become 1.
    if stray := re.search(r"^(?![ \t]*%).*?[^-+.\deE\s].*", text, re.MULTILINE):
        raise ValueError(f"the line {stray[0]!r:.60} holds something other than plain numbers")
    data = f"{text}\n".replace("integer", "real", 1).encode()
    rows, columns, entries, layout, field, _ = scipy.io.mminfo(io.BytesIO(data))
    _check_size((rows, columns))
    _check_size((entries,))
    width = (2 if layout == "coordinate" else 0) + (field != "pattern")
    lines = [
        line for line in text.split("\n") if not line.lstrip().startswith("%") and line.strip()
    ]
    if field != "complex" and any(len(line.split()) != width for line in lines[1:]):
        raise ValueError(f"each line of entries must hold {width} number(s), as its banner says")
    return scipy.io.mmread(io.BytesIO(data))


def _read_text(file: Path) -> Any:
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"the limit for a text file is {MAX_TEXT_BYTES:,} bytes; save it as .npy")
    # Only labels can hold other characters than ASCII, and labels are dropped.
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(
            "it is not UTF-8 text; unpack it, or save it as CSV (UTF-8), .npy, .npz, .mat or .mtx"
        )
    if file.suffix.lower() == ".mtx" or text[:200].lower().lstrip().startswith("%%matrixmarket"):
        return _parse_matrix_market(text.lstrip())
    return parse_table(text)


_ARCHIVES: dict[str, Callable[[Path, str | None], Any]] = {".npz": _read_npz, ".mat": _read_mat}
