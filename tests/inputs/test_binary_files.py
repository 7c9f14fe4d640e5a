import gzip
import struct
import zipfile
import zlib

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from sparsesweep.files.checks import memory_limit
from sparsesweep.files.matrices import load_matrix

A = np.array([[0.5, -1.25, 3.0], [2.0, 0.0, -4.5], [0.0, 7.0, 1e-3], [1.0, 0.0, 0.0]])
SUITESPARSE = {"name": "HB/a", "id": 7, "A": scipy.sparse.csc_array(A), "aux": {"B": 2 * A}}


def save_v73(path, sparse=False, name="A", array=A):
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse:
            item, columns = file.create_group(name), scipy.sparse.csc_array(array)
            item["jc"] = np.uint64(columns.indptr)
            if columns.nnz:
                item["data"], item["ir"] = columns.data, np.uint64(columns.indices)
            item.attrs["MATLAB_sparse"] = np.uint64(len(array))
        else:
            item = file.create_dataset(name, data=array.T)
        item.attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("#refs#/a", data=[1.0]).attrs["MATLAB_class"] = np.bytes_("double")


def save_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def element(kind, data):
    """One tagged element of a v5 .mat file."""
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def save_with_object(path, arrays):
    """Put a string first, as MATLAB stores it: a stub, and its data in a nameless array."""

    def variable(matlab_class, *parts):
        return element(14, element(6, struct.pack("<II", matlab_class, 0)) + b"".join(parts))

    def nameless_bytes():
        shape = element(5, struct.pack("<ii", 1, 8))
        return variable(9, shape, element(1, b""), element(2, bytes(8)))

    stub = variable(
        17, *(element(1, text) for text in (b"s", b"MCOS", b"string")), nameless_bytes()
    )
    scipy.io.savemat(path, arrays, do_compression=True)
    saved = path.read_bytes()
    path.write_bytes(saved[:128] + stub + saved[128:] + nameless_bytes())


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
        ("a.mat", lambda path: save_v73(path, sparse=True, name="Problem/A")),
        ("a.mat", lambda path: save_with_object(path, {"A": A})),
        ("a.mat", lambda path: scipy.io.savemat(path, {"A": A, "options": {"tolerance": 0.1}})),
        ("a.mat", lambda path: scipy.io.savemat(path, {"Problem": SUITESPARSE})),
        ("a.mat", lambda path: np.savetxt(path, A)),
        ("a.h5", lambda path: save_hdf5(path, {"run/A": A, "run/seed": 7, "note": "words"})),
        ("a.h5", save_v73),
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


@pytest.mark.parametrize("suffix", ["mat", "npz", "h5"])
def test_a_file_with_several_arrays_asks_which(tmp_path, suffix):
    path, contents = tmp_path / f"a.{suffix}", {"A": A, "B": 2 * A}
    savers = {"mat": scipy.io.savemat, "h5": save_hdf5, "npz": lambda to, a: np.savez(to, **a)}
    savers[suffix](path, contents)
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
        (A * np.nan, "NaN"),
        (np.ones((2, 2, 2)), "shape"),
    ],
)
def test_arrays_that_are_no_finite_matrices(tmp_path, array, cause):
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
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("A", (10**6, 10**6), float, chunks=True)
    huge = scipy.sparse.csc_array((10**6, 10**6))
    scipy.io.savemat(tmp_path / "a.mat", {"A": huge}, do_compression=True)
    scipy.io.savemat(tmp_path / "struct.mat", {"Problem": {"A": huge}}, do_compression=True)
    for name in ("a.npy", "a.npz", "sparse.npz", "a.h5", "a.mat", "struct.mat"):
        with pytest.raises(ValueError, match="1000000×1000000 is too large; the limit"):
            load_matrix(tmp_path / name)


def test_a_cut_off_file_is_a_clear_error(tmp_path):
    np.save(tmp_path / "a.npy", A)
    np.savez(tmp_path / "a.npz", A)
    scipy.io.savemat(tmp_path / "a.mat", {"A": A}, do_compression=True)
    scipy.io.mmwrite(tmp_path / "a.mtx", A)
    (tmp_path / "a.mtx.gz").write_bytes(gzip.compress((tmp_path / "a.mtx").read_bytes()))
    for path in list(tmp_path.iterdir()):
        whole = path.read_bytes()
        for length in range(0, len(whole) - 8, 7):
            path.write_bytes(whole[:length])
            with pytest.raises(ValueError, match=f"cannot read .*{path.name}"):
                load_matrix(path)


def test_fields_and_groups_are_named_by_their_paths(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"Problem": SUITESPARSE, "n": 3})
    save_hdf5(tmp_path / "a.hdf5", {"run/A": A, "run/B": 2 * A})
    for name in ("a.mat:Problem.aux.B", "a.hdf5:run/B", "a.hdf5:/run/B"):
        np.testing.assert_array_equal(load_matrix(f"{tmp_path}/{name}"), 2 * A)
    with pytest.raises(ValueError, match=r"which of n, Problem\.id, Problem\.A, Problem\.aux\.B"):
        load_matrix(tmp_path / "a.mat", "Problem")


def test_an_all_zero_sparse_array_in_v73(tmp_path):
    save_v73(tmp_path / "a.mat", sparse=True, array=0 * A)
    np.testing.assert_array_equal(load_matrix(tmp_path / "a.mat"), np.zeros((4, 3)), strict=True)


def test_the_bytes_behind_a_matlab_object_are_no_matrix(tmp_path):
    save_with_object(tmp_path / "a.mat", {})
    with pytest.raises(ValueError, match="no numeric array"):
        load_matrix(tmp_path / "a.mat")


def test_hdf5_of_unknown_orientation_is_refused(tmp_path):
    save_hdf5(tmp_path / "a.mat", {"A": A})
    save_hdf5(tmp_path / "octave.h5", {"A/value": A.T})
    with h5py.File(tmp_path / "octave.h5", "a") as file:
        file["A"].attrs["OCTAVE_NEW_FORMAT"] = 1
    for name in ("a.mat", "octave.h5"):
        with pytest.raises(ValueError, match="save it with -v7"):
            load_matrix(tmp_path / name)


def test_a_struct_too_large_to_unpack_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"Problem": {"A": np.zeros((300, 300))}}, do_compression=True)
    unpacked = len(zlib.decompress(path.read_bytes()[136:])) - 8
    monkeypatch.setattr("sparsesweep.files.matlab.memory_limit", lambda: 30_000)
    with pytest.raises(ValueError, match=f"structs take {unpacked:,} bytes; the limit here is 10,"):
        load_matrix(path)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/\n", {"memory.max": 5000}),
        ("0::/job/step\n", {"job/memory.max": 5000, "job/step/memory.max": "max"}),
        ("4:memory:/docker/1f\n", {"memory/memory.limit_in_bytes": 5000}),
        ("5:cpu:/\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": 5000}),
    ],
)
def test_the_memory_limit_is_the_containers(tmp_path, membership, limits):
    assert memory_limit(tmp_path) > 10**8
    files = {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in limits.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 5000


def test_a_path_that_is_no_file_says_why(tmp_path):
    for path, cause in [(tmp_path, "is a folder"), ("data\new.npy", "backslash"), ("a", "no such")]:
        with pytest.raises(FileNotFoundError, match=cause):
            load_matrix(path)
