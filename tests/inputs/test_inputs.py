import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from sparsesweep.files.matrices import load_matrix, load_vector

A = np.array([[0.5, -1.25, 3.0], [2.0, 0.0, -4.5], [0.0, 7.0, 1e-3], [1.0, 0.0, 0.0]])
CSV = "0.5,-1.25,3\n2,0,-4.5\n0,7,1e-3\n1,0,0\n"


def text_file(folder, text, name="a.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def save_v73(path, sparse=False):
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse:
            item, columns = file.create_group("A"), scipy.sparse.csc_array(A)
            item["data"] = columns.data
            item["ir"], item["jc"] = np.uint64(columns.indices), np.uint64(columns.indptr)
            item.attrs["MATLAB_sparse"] = np.uint64(len(A))
        else:
            item = file.create_dataset("A", data=A.T)
        item.attrs["MATLAB_class"] = np.bytes_("double")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, np.asfortranarray(A))),
        ("a.npy", lambda path: np.save(path, A.astype(">f8"))),
        ("a.npz", lambda path: np.savez_compressed(path, A)),
        ("a.npz", lambda path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(A))),
        ("a.npz", lambda path: scipy.sparse.save_npz(path, scipy.sparse.coo_matrix(A))),
        ("A.MAT", lambda path: scipy.io.savemat(path, {"A": A, "note": "words"})),
        ("a.mat", lambda path: scipy.io.savemat(path, {"A": A}, format="4")),
        ("a.mat", lambda path: scipy.io.savemat(path, {"A": scipy.sparse.csc_array(A)})),
        ("a.mat", save_v73),
        ("a.mat", lambda path: save_v73(path, sparse=True)),
        ("a.mtx", lambda path: scipy.io.mmwrite(path, A)),
        ("a.mtx", lambda path: scipy.io.mmwrite(path, scipy.sparse.coo_array(A))),
        ("a.txt", lambda path: np.savetxt(path, A, header="4 3")),
        ("a.csv", lambda path: pd.DataFrame(A).to_csv(path)),
        ("a.tsv", lambda path: pd.DataFrame(A).to_csv(path, sep="\t")),
        ("a.csv", lambda path: pd.DataFrame(A, columns=list("abc")).to_csv(path)),
        ("a.csv", lambda path: pd.DataFrame(A, list("wxyz"), list("abc")).to_csv(path, sep=";")),
    ],
)
def test_every_format_gives_the_same_matrix(tmp_path, name, save):
    save(tmp_path / name)
    loaded = load_matrix(tmp_path / name)
    np.testing.assert_array_equal(loaded, A, strict=True)
    assert loaded.flags.c_contiguous


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        "c1,c2,c3\n" + CSV,
        "Sensing matrix 2024,,\n,,\nc1,c2,c3\n" + CSV + "\n,,\n",
        "Matrix of run 7\n" + CSV.replace(",", "   "),
        CSV.replace(",", ";"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", " ").replace(".", ",").replace("1 0 0", "1,0 0 0"),
        CSV.replace(",", "\t"),
        CSV.replace(",", ", ").replace("\n", ",\n"),
        CSV.replace("-1", "−1").replace("1e-3", "1.0D-03"),
        "Größe,Höhe,Länge\n".encode("cp1252") + CSV.encode(),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    np.testing.assert_array_equal(load_matrix(text_file(tmp_path, text)), A)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no numbers"),
        ("a,b\n", "no row of numbers"),
        ("1,2,3\n4,5\n", "line 2 has 2 values"),
        ("1,,3\n4,5,6\n", "value 2 on line 1 is empty"),
        (",1,2\n3,4,5\n", "value 1 on line 1 is empty"),
        ("%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1 5\n", "3 number"),
        ("NA,NA\n4,5\n", "'NA'"),
        ("x,2\n4,5\n", "'x'"),
        ("1+2i,3i\n4,5\n", "not a finite real number"),
        ("#DIV/0!\n4\n", "#DIV/0!"),
        ("a,b,c\n1,2,\n3,4,\n", "column 'c' has no value"),
        ("1,234;5\n2;3\n", "thousands"),
        ("0,5\n-1,25\n3,0\n", "decimal comma, or two columns"),
        ("Signal\n0,5\n1,5E-03\n", "decimal comma, or two columns"),
        ("0,1,2\n" + CSV, "column numbers or data"),
        ("id,a\n1,0.5\n2,0.25\n3,4\n", "row numbers or data"),
        (CSV.encode("utf-16"), "not UTF-8"),
        ("%%MatrixMarket matrix array real general\n1 1\n1,5\n", "plain numbers"),
        ("%%MatrixMarket matrix coordinate real general\n9000000 9000000 0\n", "the limit"),
    ],
)
def test_ambiguous_or_damaged_text_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        load_matrix(text_file(tmp_path, text))


def test_rows_columns_and_small_integers(tmp_path):
    assert load_matrix(text_file(tmp_path, "1,2,3")).tolist() == [[1, 2, 3]]
    for text in ("a,b\n0,1\n1,0", "0,1.0\n1,0", "0, 1\n1, 0", "0;1\n1;0"):
        assert load_matrix(text_file(tmp_path, text)).tolist() == [[0, 1], [1, 0]]
    assert load_matrix(text_file(tmp_path, "1,-1\n1,1")).tolist() == [[1, -1], [1, 1]]
    for text in ("0,5\n0\n-1,25\n", "x\n0,5\n0\n-1,25\n", '"0,5"\n"0,0"\n"-1,25"\n'):
        assert load_vector(text_file(tmp_path, text)).tolist() == [0.5, 0, -1.25]
    mislabelled = "%%MatrixMarket matrix array integer general\n1 1\n1.5"
    assert load_matrix(text_file(tmp_path, mislabelled)).tolist() == [[1.5]]
    assert load_vector(text_file(tmp_path, "x\n0\n1.5\n0\n")).tolist() == [0, 1.5, 0]
    with pytest.raises(ValueError, match="one row or one column, but it is 4×3"):
        load_vector(text_file(tmp_path, CSV))


@pytest.mark.parametrize("suffix", ["mat", "npz"])
def test_a_file_with_several_arrays_asks_which(tmp_path, suffix):
    path, contents = tmp_path / f"a.{suffix}", {"A": A, "B": 2 * A}
    scipy.io.savemat(path, contents) if suffix == "mat" else np.savez(path, **contents)
    with pytest.raises(ValueError, match=f"which of A, B to use, as in a.{suffix}:A"):
        load_matrix(path)
    with pytest.raises(ValueError, match="no numeric array 'C'"):
        load_matrix(path, "C")
    np.testing.assert_array_equal(load_matrix(f"{path}:B"), 2 * A)
    np.testing.assert_array_equal(load_matrix(path, "A"), A)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.array([{}]), "never unpickled"),
        (A * 1j, "complex"),
        (A * np.nan, "NaN"),
        (np.ones((2, 2, 2)), "shape"),
    ],
)
def test_arrays_that_are_not_real_matrices(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=cause):
        load_matrix(tmp_path / "a.npy")


def test_oversized_arrays_are_refused_from_their_headers(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "a.npy")
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.coo_array((10**6, 10**6)))
    for name in ("a.npy", "a.npz", "sparse.npz"):
        with pytest.raises(ValueError, match="1000000×1000000 is too large; the limit"):
            load_matrix(tmp_path / name)


def test_a_cut_off_file_is_a_clear_error(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez(tmp_path / "a.npz", A)
    scipy.io.savemat(tmp_path / "a.mat", {"A": A}, do_compression=True)
    scipy.io.mmwrite(tmp_path / "a.mtx", A)
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for length in range(0, len(whole) - 8, 7):
            path.write_bytes(whole[:length])
            with pytest.raises(ValueError, match=f"cannot read .*{path.name}"):
                load_matrix(path)
