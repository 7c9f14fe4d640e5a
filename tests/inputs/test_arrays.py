from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from sparsesweep.core.arrays import matrix

A = np.array([[1.0, 2.0, 0.0], [0.0, -3.0, 4.0]])


@pytest.mark.parametrize(
    "given",
    [
        A.astype(np.float32),
        A.astype(np.int8),
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        scipy.sparse.csr_array(A),
        pd.DataFrame(A).astype({0: bool}),
        pd.DataFrame(A).astype({0: "boolean", 1: "Int64", 2: "Float64"}),
        [[True, Fraction(2), 0], [0, Decimal(-3), 4]],
    ],
)
def test_real_numbers_of_any_type_become_float64(given):
    np.testing.assert_array_equal(matrix(given, "Phi"), A, strict=True)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64"), "<NA>|NaN"),
        (pd.DataFrame({"a": [True, False], "b": [1, np.nan]}), "NaN"),
        (pd.DataFrame({"a": ["1.5"], "b": [1.0]}), "holds '1.5'"),
        (pd.DataFrame({"a": [True], "b": [1j]}), "holds 1j"),
        ([[1, None]], "holds None"),
        ([[1, 10**400]], "too large"),
    ],
)
def test_other_entries_are_named(given, cause):
    with pytest.raises(ValueError, match=f"Phi .*({cause})"):
        matrix(given, "Phi")
