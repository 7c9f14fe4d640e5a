"""MATLAB's binary files, v4 to v7."""

import io
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.io
import scipy.sparse

from sparsesweep.files.checks import check_size, check_sparse_size, choose, memory_limit

NUMERIC_CLASSES = {"double", "single", "logical", "sparse"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_OBJECT_DATA = "__function_workspace__"  # SciPy's name for the bytes behind tables and handles
_FILE_HEADER_BYTES = 128
_VARIABLE_HEADER_BYTES = 4096  # more than a name and a shape take, packed or not
_COMPRESSED = 15  # the tag of a variable that zlib packed


class _Variable(NamedTuple):
    name: str
    shape: tuple[int, ...]
    kind: str
    unpacked_bytes: int = 0


def read_mat(file: Path, name: str | None) -> Any:
    try:
        variables = [found for found in _variables(file) if found.name != _OBJECT_DATA]
    except (ValueError, TypeError, LookupError) as error:
        raise ValueError(f"it is no whole MATLAB file ({error}); save it with -v7") from None
    numeric = {found.name: found for found in variables if found.kind in NUMERIC_CLASSES}
    fields: dict[str, Any] = {}
    if not numeric or (name is not None and name not in numeric):
        owner = name.partition(".")[0] if name and "." in name else None
        structs = [v for v in variables if v.kind == "struct" and owner in (None, v.name)]
        fields = dict(_struct_fields(file, structs))
    name = choose_variable(file, [*numeric, *fields], name)
    if name in fields:
        return fields[name]
    if (found := numeric[name]).kind in ("sparse", "logical"):  # a logical one may be sparse
        check_sparse_size(found.shape)
        _check_unpacked("the array takes", [found])
    else:
        check_size(found.shape)
    return scipy.io.loadmat(file, variable_names=[name])[name]


def choose_variable(file: Path, names: Collection[str], name: str | None) -> str:
    """With no name, prefer a variable to a field, and know where SuiteSparse keeps its matrix."""
    if name is None:
        plain = [found for found in names if "." not in found]
        names = plain or (["Problem.A"] if "Problem.A" in names else names)
    return choose(file, names, name)


def _variables(file: Path) -> Iterator[_Variable]:
    """List the variables one at a time, because `whosmat` raises on a string or a table."""
    if scipy.io.matlab.matfile_version(file)[0] == 0:  # v4 has neither
        yield from (_Variable(*listed) for listed in scipy.io.whosmat(file))
        return
    with file.open("rb") as stream:
        header = stream.read(_FILE_HEADER_BYTES)
        tags = struct.Struct("<II" if header.endswith(b"IM") else ">II")
        while tag := stream.read(tags.size):
            packing, length = tags.unpack(tag)
            start = stream.read(min(length, _VARIABLE_HEADER_BYTES))
            if stream.seek(length - len(start), io.SEEK_CUR) > file.stat().st_size:
                raise ValueError("it is cut off")
            if packing == _COMPRESSED:
                _, length = tags.unpack(zlib.decompressobj().decompress(start, tags.size))
            with suppress(TypeError):
                [(name, shape, kind)] = scipy.io.whosmat(io.BytesIO(header + tag + start))
                yield _Variable(name, shape, kind, length)


def _check_unpacked(subject: str, variables: list[_Variable]) -> None:
    size, limit = sum(found.unpacked_bytes for found in variables), memory_limit() // 3
    if size > limit:
        raise ValueError(f"{subject} {size:,} bytes; the limit here is {limit:,}")


def _struct_fields(file: Path, structs: list[_Variable]) -> Iterator[tuple[str, Any]]:
    _check_unpacked("its structs take", structs)  # SciPy reads a struct whole
    contents = scipy.io.loadmat(file, variable_names=[found.name for found in structs])
    for found in structs:
        yield from _numeric_fields(found.name, contents[found.name])


def _numeric_fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    is_array = type(value) is np.ndarray  # objects and function handles are subclasses
    if scipy.sparse.issparse(value) or (is_array and value.dtype.kind in "biufc"):
        yield name, value
    elif is_array and value.size == 1:
        for field in value.dtype.names or ():
            yield from _numeric_fields(f"{name}.{field}", value[field].item())
