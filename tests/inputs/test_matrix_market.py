import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from sparsesweep.files.matrices import load_matrix

BANNER = "%%MatrixMarket matrix "


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("layout", [np.array, scipy.sparse.coo_array])
@pytest.mark.parametrize("dtype", [float, int])
def test_what_scipy_writes_is_read_back(tmp_path, symmetry, layout, dtype):
    rng = np.random.default_rng(0)
    B = (9 * rng.normal(size=(5, 5)) * (rng.random((5, 5)) < 0.4)).astype(dtype)
    A = {"general": B[:3], "symmetric": B + B.T, "skew-symmetric": B - B.T}[symmetry]
    path, packed = tmp_path / "a.mtx", tmp_path / "a.mtx.gz"
    scipy.io.mmwrite(path, layout(A), symmetry=symmetry)
    packed.write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_array_equal(load_matrix(path), A)
    np.testing.assert_array_equal(load_matrix(packed), A)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (BANNER + "array INTEGER General\n1 2\n1\n1.5", [[1, 1.5]]),
        (BANNER + "array unsigned-integer general\n1 1\n7\n", [[7]]),
        (BANNER + "array real general\r\n% Voß\r\n\r\n 1 1 \r\n+1.5E+00\r\n\r\n", [[1.5]]),
        ("%MatrixMarket matrix coordinate real general\n1 2 1\n1 2 5\n", [[0, 5]]),
        (BANNER + "coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n", [[1, 1], [1, 0]]),
        (BANNER + "coordinate real general\n1 1 2\n1 1 2\n1 1 3\n", [[5]]),
        (BANNER + "coordinate real general\n1 2 0\n", [[0, 0]]),
    ],
)
@pytest.mark.parametrize("name", ["a.mm", "a.txt"])
def test_other_writers(tmp_path, name, text, rows):
    (tmp_path / name).write_bytes(text.encode())
    assert load_matrix(tmp_path / name).tolist() == rows


@pytest.mark.parametrize("head", ["general\n1 3", "symmetric\n2 2", "skew-symmetric\n3 3"])
def test_zeros_have_no_sign(tmp_path, head):
    (tmp_path / "a.mtx").write_text(f"{BANNER}array real {head}\n0\n-0\n-0\n")
    assert not np.signbit(load_matrix(tmp_path / "a.mtx")).any()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BANNER + "array real symmetric\n2 2\n1\n2\n", "promises 3 entries, but it has 2"),
        (BANNER + "array real general\n1 1\n1\n2\n", "promises 1 entries, but it has 2"),
        (BANNER + "array real general\n1 1\n1,5\n", "'1,5'"),
        (BANNER + "array real symmetric\n1 2\n1\n2\n", "marked symmetric, but is 1×2"),
        (BANNER + "array complex general\n1 1\n1\n", "must hold 2 number"),
        (BANNER + "coordinate real general\n1 1 1\n1 1 1 5\n", "3 number"),
        (BANNER + "coordinate real general\n2 2 1\n0 1 5\n", r"\(0, 1\) is no position"),
        (BANNER + "coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "both triangles"),
        (BANNER + "coordinate real general\n9000000 9000000 0\n", "the limit"),
        ("2 2 1\n1 1 5\n", "must start with a banner"),
    ],
)
def test_damage_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.mtx").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_matrix(tmp_path / "a.mtx")
