"""Matrix Market text. SciPy's reader pads a cut-off symmetric array, and reads 1,5 as 1."""

import io
import re
import warnings

import numpy as np

from sparsesweep.core.arrays import Floats
from sparsesweep.files.checks import check_size

_HEAD = re.compile(
    r"\s*%+ *MatrixMarket\s+matrix\s+(?P<layout>coordinate|array)"
    r"\s+(?P<field>real|double|(unsigned-)?integer|pattern|complex)"
    r"\s+(?P<symmetry>general|symmetric|skew-symmetric|hermitian)\b.*+(\s*+%.*+)*+"
    r"\s+(?P<rows>\d+)[ \t]+(?P<columns>\d+)([ \t]+(?P<entries>\d+))?[ \t]*(\n|$)",
    re.IGNORECASE,
)


def parse_matrix_market(text: str) -> Floats:
    head = _HEAD.match(text)
    if head is None or (head["layout"].lower() == "coordinate") != bool(head["entries"]):
        raise ValueError(
            "it must start with a banner such as '%%MatrixMarket matrix coordinate real general', "
            "then the numbers of rows, columns and, for 'coordinate', entries"
        )
    m, n = int(head["rows"]), int(head["columns"])
    check_size((m, n))
    field, symmetry = head["field"].lower(), head["symmetry"].lower()
    if field == "complex":
        raise ValueError("the array is complex; only real values are supported")
    if symmetry != "general" and m != n:
        raise ValueError(f"it is marked {symmetry}, but is {m}×{n}")
    body, skew = text[head.end() :], symmetry == "skew-symmetric"
    if head["entries"]:
        entries = _entries(body, int(head["entries"]), 2 if field == "pattern" else 3)
        listed = _from_coordinates(entries, m, n)
    elif symmetry == "general":
        listed = _entries(body, m * n, 1).reshape(n, m).T
    else:  # the lower triangle, column by column
        values = _entries(body, n * (n - 1 if skew else n + 1) // 2, 1)
        listed = np.zeros((n, n))
        listed.T[np.tri(n, k=-skew, dtype=bool).T] = values.ravel()
    if symmetry == "general":
        return listed
    mirrored = -listed.T if skew else listed.T.copy()
    np.fill_diagonal(mirrored, 0)
    if np.logical_and(listed, mirrored).any():
        raise ValueError(f"it is marked {symmetry}, but lists both triangles; mark it general")
    return listed + mirrored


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


def _from_coordinates(entries: Floats, m: int, n: int) -> Floats:
    """Repeated positions add up, as in SciPy and MATLAB."""
    positions = entries[:, :2]
    valid = (positions == positions.round()) & (positions >= 1) & (positions <= (m, n))
    if not valid.all():
        i, j = positions[valid.all(axis=1).argmin()]
        raise ValueError(f"({i:g}, {j:g}) is no position in a {m}×{n} matrix; they count from 1")
    matrix = np.zeros((m, n))
    rows, columns = positions.T.astype(np.intp) - 1
    np.add.at(matrix, (rows, columns), entries[:, 2] if entries.shape[1] == 3 else 1.0)
    return matrix
