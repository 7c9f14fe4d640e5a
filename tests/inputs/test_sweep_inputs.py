"""What a parameter receives from a complex or sparse file or array, and what is kept of it."""

import hashlib
from typing import Any, Literal

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.typing import NDArray

import sparsesweep as ss
from sparsesweep.sweep.worker.inputs import load_input, save_inputs
from sparsesweep.sweep.workflow.loading import load_workflow
from sweepstore.backend import open_backend
from sweepstore.errors import StoreError

Z = np.array([[1 + 2j, 0, 0], [0, 0, 3 - 0.5j]])
HUGE = sp.coo_array(([1.0, 1.0], ([0, 999_999], [999_999, 5])), (10**6, 10**6))


def loaded(annotation, given):
    """The argument, the digest and the kept matrix."""

    def trial(A: annotation): ...

    workflow = load_workflow({"experiment": trial, "trials": 1, "parameters": {"A": given}})
    ((digest, kept),) = workflow.arrays.items()
    return workflow.argument("A", workflow.fixed["A"]), digest, kept


def save_v73(path, matrix):
    def compound(values):
        return np.rec.fromarrays([values.real, values.imag], names=["real", "imag"])

    with h5py.File(path, "w", userblock_size=512) as file:
        if sp.issparse(matrix):
            item, columns = file.create_group("A"), sp.csc_array(matrix)
            item["data"] = compound(columns.data) if np.iscomplexobj(columns) else columns.data
            item["ir"], item["jc"] = np.uint64(columns.indices), np.uint64(columns.indptr)
            item.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
        else:
            item = file.create_dataset("A", data=compound(matrix.T))
        item.attrs["MATLAB_class"] = np.bytes_("double")


def save_hdf5(path, matrix):
    with h5py.File(path, "w") as file:
        file["A"] = matrix


EITHER = [
    ("a.mat", lambda path, A: scipy.io.savemat(path, {"A": A})),
    ("a.mat", lambda path, A: scipy.io.savemat(path, {"A": A}, format="4")),
    ("a.mat", lambda path, A: scipy.io.savemat(path, {"Problem": {"A": A, "id": 3}})),
    ("a.mat", save_v73),
    ("a.mtx", scipy.io.mmwrite),
]
DENSE = [
    ("a.npy", lambda path, A: np.save(path, np.asfortranarray(A, np.complex64))),
    ("a.npz", np.savez),
    ("a.txt", np.savetxt),
    ("a.txt", lambda path, A: np.savetxt(path, A, fmt="%8.3f")),
    ("a.csv.gz", lambda path, A: np.savetxt(path, A, delimiter=",")),
    ("a.csv", lambda path, A: pd.DataFrame(A).to_csv(path)),
    ("a.h5", save_hdf5),
]
SPARSE = [("a.npz", sp.save_npz)]


@pytest.mark.parametrize(
    ("name", "save", "form"),
    [(*way, np.array) for way in EITHER + DENSE]
    + [(*way, sp.coo_array) for way in EITHER + SPARSE],
)
def test_complex_files(tmp_path, name, save, form):
    save(path := tmp_path / name, form(Z))
    dense, digest, kept = loaded(np.ndarray, path)
    np.testing.assert_array_equal(dense, Z, strict=True)
    assert dense.flags.c_contiguous
    assert digest == loaded(np.ndarray, Z)[1] != loaded(np.ndarray, Z.conj())[1]
    assert sp.issparse(kept) == (form is sp.coo_array)

    sparse, digest, _ = loaded(sp.csr_array, path)
    np.testing.assert_array_equal(sparse.toarray(), Z, strict=True)
    assert digest == loaded(sp.csc_matrix, sp.lil_array(Z))[1] != loaded(sp.sparray, Z.conj())[1]
    np.testing.assert_array_equal(ss.load_matrix(path), Z, strict=True)


@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("form", [np.array, sp.coo_array])
def test_complex_triangles_in_matrix_market(tmp_path, symmetry, form):
    B = np.random.default_rng(0).integers(-2, 3, (5, 5, 2)) @ [1, 1j]
    A = B + {"symmetric": B.T, "skew-symmetric": -B.T, "hermitian": B.T.conj()}[symmetry]
    scipy.io.mmwrite(tmp_path / "a.mtx", form(A), symmetry=symmetry)
    np.testing.assert_array_equal(loaded(np.ndarray, tmp_path / "a.mtx")[0], A)


@pytest.mark.parametrize(
    "annotation",
    [NDArray[Any], NDArray[np.complex64], NDArray[np.float64 | np.complex128], NDArray[np.number]],
)
def test_dtypes_that_admit_complex_values(annotation):
    table = pd.DataFrame({"a": [True], "b": [2j]})
    np.testing.assert_array_equal(loaded(annotation, table)[0], [[1, 2j]], strict=True)


@pytest.mark.parametrize(
    "annotation",
    [NDArray[np.float64], NDArray[np.floating[Any]], Literal["a"] | NDArray[np.int8 | np.float32]],
)
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_real_dtypes_refuse_complex_values(annotation, form):
    with pytest.raises(ValueError, match="Parameter A: A is complex"):
        loaded(annotation, form(Z))


@pytest.mark.parametrize("form", ["coo", "csr", "csc", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("dtype", [float, np.float32, np.int8, bool])
def test_a_sparse_matrix_has_the_digest_of_its_values(form, dtype):
    rng = np.random.default_rng(1)
    values = (3 * rng.normal(size=40)).round(1).astype(dtype)  # with zeros and repeated positions
    given = sp.coo_array((values, rng.integers(0, 6, (2, 40))), (6, 7)).asformat(form)
    expected = given.toarray().astype(float)
    dense, digest, kept = loaded(np.ndarray, given)
    assert digest == hashlib.sha256(b"(6, 7)" + expected.tobytes()).hexdigest()
    assert kept.nnz == np.count_nonzero(expected)
    np.testing.assert_array_equal(dense, expected, strict=True)

    sparse, digest, _ = loaded(getattr(sp, f"{form}_array"), given)
    assert sparse.format == form
    np.testing.assert_allclose(sparse.toarray(), expected, rtol=1e-6, strict=True)
    assert digest == loaded(sp.spmatrix, sparse.toarray())[1]


def test_a_union_receives_what_was_given_and_cannot_change_it():
    either, given = np.ndarray | sp.csc_array, sp.csr_array(Z)
    assert type(loaded(either, Z)[0]) is np.ndarray
    received = loaded(either, given)[0]
    assert type(received) is sp.csc_array
    with pytest.raises(ValueError, match="read-only"):
        received *= 2
    assert given.data.flags.writeable


@pytest.mark.parametrize(("name", "save"), EITHER + SPARSE)
@pytest.mark.parametrize("dtype", [float, bool])
def test_a_huge_sparse_file_is_never_made_dense(tmp_path, name, save, dtype):
    save(path := tmp_path / name, HUGE.astype(dtype))
    assert (loaded(sp.csr_array, path)[0] != HUGE).nnz == 0
    with pytest.raises(ValueError, match=r"cannot be made dense.*scipy\.sparse"):
        loaded(np.ndarray, path)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (sp.csr_array([[np.nan]]), "NaN or inf"),
        (sp.coo_array((10**12, 2)), "too large"),
        (np.ones(3), "must be a non-empty matrix"),
    ],
)
def test_what_cannot_be_received_sparse(given, cause):
    with pytest.raises(ValueError, match=cause):
        loaded(sp.csr_array, given)


@pytest.mark.parametrize("annotation", [np.ndarray, sp.csr_array])
def test_a_damaged_copy_is_noticed_and_restored(tmp_path, annotation):
    _, digest, kept = loaded(annotation, sp.csr_array(Z))
    save_inputs(backend := open_backend(tmp_path), {digest: kept})
    whole = (file := tmp_path / f"_inputs/{digest}.npz").read_bytes()
    for damaged in (whole[:100], whole.replace(np.float64(3).tobytes(), bytes(8))):
        file.write_bytes(damaged)
        with pytest.raises(StoreError, match="damaged"):
            load_input(backend, digest)
        save_inputs(backend, {digest: kept})
        np.testing.assert_array_equal(load_input(backend, digest).toarray(), Z)
