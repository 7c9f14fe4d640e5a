"""Read the user's matrices and vectors from files."""

from __future__ import annotations

import csv
import gzip
import os
import re
import struct
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from sparsesweep.core import arrays
from sparsesweep.files.checks import check_size, memory_limit
from sparsesweep.files.images import read_image
from sparsesweep.files.matlab import read_mat
from sparsesweep.files.matrix_market import parse_matrix_market
from sparsesweep.files.numpy_files import read_npy, read_npz
from sparsesweep.files.text_tables import parse_table

MAX_TEXT_BYTES = 2**30
_MEMORY_PER_BYTE, _MEMORY_PER_LINE = 16, 512  # what parsing text takes at worst, in bytes
_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
ARCHIVES = (".npz", ".mat", ".h5", ".hdf5")
_MATRIX_MARKET_NAME = re.compile(r"(?i)\.(mtx|mm)(\.gz)?$")
_OCTAVE_TYPE = re.compile(r"# name: .*\n# type: (?:global )?(.*)")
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
    csv.Error,
    struct.error,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    scipy.io.matlab.MatReadError,
)


def load_matrix(path: str | os.PathLike[str], name: str | None = None) -> NDArray[Any]:
    """Read a matrix from a .npy, .npz, .mat, HDF5, Matrix Market or text (CSV, TSV) file.

    `name`, or a path of the form "file.mat:A", picks one of several arrays. The result is a
    dense, finite, two-dimensional array, complex128 if the file is complex and else float64; a
    flat array becomes one row. A file that is damaged, ambiguous or too large for memory raises a
    ValueError that names the cause. A PNG, JPEG or TIFF image gives its grey levels, from 0 to 1.

    >>> np.savetxt("Phi.csv", np.eye(2, 3), delimiter=",")
    >>> ss.load_matrix("Phi.csv").shape
    (2, 3)
    """
    array = read_matrix(path, name)
    try:
        check_size(array.shape)
    except ValueError as error:
        raise ValueError(f"cannot read {split_array_name(path)[0]}: {error}") from None
    values = arrays.numeric_array(array, os.fspath(path), allow_complex=True)
    return np.require(values, requirements=["C", "W"])


def read_matrix(path: str | os.PathLike[str], name: str | None = None) -> Any:
    """A file's matrix as it is there: dense or sparse, of any dtype, its values unchecked."""
    file, named_in_path = split_array_name(path)
    if not file.is_file():
        raise FileNotFoundError(_why_missing(file))
    try:
        array = _read(file, name or named_in_path)
        if getattr(array, "format", None) in ("csr", "csc", "bsr"):
            array.check_format()  # toarray trusts the indices, and would write out of bounds
    except _DAMAGE as error:
        raise ValueError(f"cannot read {file}: {error}") from None
    rows = array.reshape(1, -1) if array.ndim < 2 else array
    arrays.check_matrix_shape(rows.shape, os.fspath(path))
    return rows


def load_vector(path: str | os.PathLike[str], name: str | None = None) -> NDArray[Any]:
    """Read one row or one column, in any format of `load_matrix`, as a flat array.

    >>> np.savetxt("x0.txt", [0.5, 0, -1])
    >>> ss.load_vector("x0.txt").tolist()
    [0.5, 0.0, -1.0]
    """
    array = load_matrix(path, name)
    if min(array.shape) != 1:
        rows, columns = array.shape
        raise ValueError(f"{path} must hold one row or one column, but it is {rows}×{columns}")
    return array.ravel()


def split_array_name(path: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split "file.mat:A" into the file and the name of the array, which is None if absent."""
    file, _, name = os.fspath(path).rpartition(":")
    if Path(file).suffix.lower() in ARCHIVES:
        return Path(file).expanduser(), name or None
    return Path(path).expanduser(), None


def _why_missing(file: Path) -> str:
    if file.is_dir():
        return f"{file.absolute()} is a folder, not a matrix file"
    if re.search(r"[\b\t\n\f\r]", str(file)):
        return (
            f"{str(file)!r}: there is no such file. Between double quotes a backslash starts "
            "an escape, such as \\n for a line break; write / between folders"
        )
    return f"{file}: there is no such file"


def _read(file: Path, name: str | None) -> Any:
    suffix = file.suffix.lower()
    if suffix == ".npz":
        return read_npz(file, name)
    if suffix in ARCHIVES:
        import h5py  # slow to import, and most files do not need it

        from sparsesweep.files.hdf5 import read_hdf5

        if suffix != ".mat" or h5py.is_hdf5(file):
            return read_hdf5(file, name)
        if _is_binary(file):
            return read_mat(file, name)
    if name is not None:
        raise ValueError(
            f"only binary .mat, .npz and HDF5 files have named arrays; leave out {name!r}"
        )
    if suffix == ".npy":
        return read_npy(file)
    if suffix in _IMAGES:
        return read_image(file)
    text = read_text(file)
    if _MATRIX_MARKET_NAME.search(file.name) or re.match(r"(?i)\s*%+ *MatrixMarket", text):
        return parse_matrix_market(text)
    return parse_table(_from_octave(text))


def _from_octave(text: str) -> str:
    """Octave's other types list triplets, a diagonal or one long column, which look like tables."""
    kinds = [kind.strip() for kind in _OCTAVE_TYPE.findall(text)]
    if not kinds or not re.search(r"# (Created by Octave|columns: \d|ndims: \d)", text):
        return text
    if not re.fullmatch("(float )?(complex )?matrix", ",".join(kinds)) or "\n# ndims:" in text:
        raise ValueError("it is Octave's text, but not one dense matrix; save it with -v7")
    return re.sub(r"\((\S+),(\S+)\)", r"\1+\2i", text)


def _is_binary(file: Path) -> bool:
    """Octave's `save` and MATLAB's `save -ascii` write text, whatever the file is called."""
    with file.open("rb") as stream:
        start = stream.read(128)
    return b"\0" in start or start.startswith(b"MATLAB")


def read_text(file: Path) -> str:
    memory = memory_limit()
    limit, most_lines = min(MAX_TEXT_BYTES, memory // _MEMORY_PER_BYTE), memory // _MEMORY_PER_LINE
    rule = f"the limit for text is {limit:,} bytes, unpacked, in {most_lines:,} lines; save as .npy"
    packed = file.suffix.lower() == ".gz"
    if file.stat().st_size > limit:
        raise ValueError(rule)
    if packed and _recorded_size(file) > limit:
        raise ValueError(f"it is damaged, or too large: {rule}")
    opener: Any = gzip.open if packed else open
    # Only labels can hold other characters than ASCII, and labels are dropped.
    with opener(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
        text: str = stream.read(limit + 1 if packed else -1)
    if "\0" in text:
        raise ValueError(
            "it is not UTF-8 text; unpack it, or save it as CSV (UTF-8), .npy, .npz, .mat or .mtx"
        )
    if len(text) > limit or text.count("\n") > most_lines:
        raise ValueError(rule)
    return text


def _recorded_size(file: Path) -> int:
    """A gzip file ends with the size of its last part, modulo 4 GiB: at most the true size."""
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - 4, 0))
        return int.from_bytes(stream.read(), "little")
