"""Matrix Market text. SciPy's reader pads a cut-off symmetric array, and reads 1,5 as 1."""

import io
import re
import warnings
from typing import Any

import numpy as np
import scipy.sparse

from sparsesweep.core.arrays import Floats, Numbers
from sparsesweep.files.checks import check_size, check_sparse_size

_HEAD = re.compile(
    r"\s*%+ *MatrixMarket\s+matrix\s+(?P<layout>coordinate|array)"
    r"\s+(?P<field>real|double|(unsigned-)?integer|pattern|complex)"
    r"\s+(?P<symmetry>general|symmetric|skew-symmetric|hermitian)\b.*+(\s*+%.*+)*+"
    r"\s+(?P<rows>\d+)[ \t]+(?P<columns>\d+)([ \t]+(?P<entries>\d+))?[ \t]*(\n|$)",
    re.IGNORECASE,
)


def parse_matrix_market(text: str) -> Any:
    """A sparse array for the layout `coordinate`, and a dense one for `array`."""
    head = _HEAD.match(text)
    if head is None or (head["layout"].lower() == "coordinate") != bool(head["entries"]):
        raise ValueError(
            "it must start with a banner such as '%%MatrixMarket matrix coordinate real general', "
            "then the numbers of rows, columns and, for 'coordinate', entries"
        )
    m, n = int(head["rows"]), int(head["columns"])
    (check_sparse_size if head["entries"] else check_size)((m, n))
    field, symmetry = head["field"].lower(), head["symmetry"].lower()
    width = {"pattern": 0, "complex": 2}.get(field, 1)  # the numbers that make one value
    if symmetry != "general" and m != n:
        raise ValueError(f"it is marked {symmetry}, but is {m}×{n}")
    body, skew = text[head.end() :], symmetry == "skew-symmetric"
    if head["entries"]:
        listed = _from_coordinates(_entries(body, int(head["entries"]), 2 + width), m, n)
    elif symmetry == "general":
        listed = _values(_entries(body, m * n, width or 1)).reshape(n, m).T
    else:  # the lower triangle, column by column
        values = _values(_entries(body, n * (n - 1 if skew else n + 1) // 2, width or 1))
        listed = np.zeros((n, n), values.dtype)
        listed.T[np.tri(n, k=-skew, dtype=bool).T] = values
    if symmetry == "general":
        return listed
    mirrored = -listed.T if skew else listed.T.conj() if symmetry == "hermitian" else listed.T
    if head["entries"]:
        mirrored = scipy.sparse.triu(mirrored, 1) + scipy.sparse.tril(mirrored, -1)
    else:
        mirrored = np.where(np.eye(n, dtype=bool), 0, mirrored)
    if ((listed != 0) * (mirrored != 0)).sum():
        raise ValueError(f"it is marked {symmetry}, but lists both triangles; mark it general")
    return listed + mirrored


def _values(columns: Floats) -> Numbers:
    """From no column (a pattern), one, or those of the real and the imaginary part."""
    columns = columns + 0.0  # SciPy reads -0 as 0, and a matrix's digest sees the sign
    if columns.shape[1] == 2:
        return np.ascontiguousarray(columns).view(np.complex128).ravel()
    return columns.ravel() if columns.shape[1] else np.ones(len(columns))


def _entries(body: str, count: int, width: int) -> Floats:
    rule = f"each line of entries must hold {width} number(s), as its banner says"
    try:
        with warnings.catch_warnings(action="ignore"):  # an all-zero matrix has no entries
            entries = np.loadtxt(io.BytesIO(body.encode()), comments="%", ndmin=2)
    except ValueError as error:
        raise ValueError(f"{rule}: {str(error).partition(';')[0]}") from None
    if len(entries) != count:
        raise ValueError(f"its header promises {count:,} entries, but it has {len(entries):,}")
    if entries.size != count * width:
        raise ValueError(rule)
    return entries.reshape(count, width)


def _from_coordinates(entries: Floats, m: int, n: int) -> Any:
    """Repeated positions add up, as in SciPy and MATLAB."""
    positions = entries[:, :2]
    valid = (positions == positions.round()) & (positions >= 1) & (positions <= (m, n))
    if not valid.all():
        i, j = positions[valid.all(axis=1).argmin()]
        raise ValueError(f"({i:g}, {j:g}) is no position in a {m}×{n} matrix; they count from 1")
    rows, columns = positions.T.astype(np.int64) - 1
    places, which = np.unique(rows * n + columns, return_inverse=True)
    values = _values(entries[:, 2:])
    sums = np.zeros(len(places), values.dtype)
    np.add.at(sums, which, values)  # in the file's order, on which the rounding depends
    return scipy.sparse.csr_array((sums, np.divmod(places, n)), (m, n))
