"""HDF5 files: plain ones, and MATLAB's v7.3, which stores a dense array transposed."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from sparsesweep.files.checks import check_size, check_sparse_size, choose
from sparsesweep.files.matlab import NUMERIC_CLASSES, choose_variable


def read_hdf5(file: Path, name: str | None) -> Any:
    with h5py.File(file, "r") as contents:
        items: dict[str, Any] = {}
        contents.visititems(items.__setitem__)
        if any("MATLAB_class" in item.attrs for item in items.values()):
            variables = {
                path.replace("/", "."): item
                for path, item in items.items()
                if _is_matlab_array(item) and not path.startswith("#")  # the contents of cells
            }
            return _matlab_array(variables[choose_variable(file, variables, name)])
        # Octave's -hdf5 transposes too, and other writers of .mat files may or may not.
        from_octave = any("OCTAVE_NEW_FORMAT" in item.attrs for item in items.values())
        if from_octave or file.suffix.lower() == ".mat":
            raise ValueError("it is HDF5, but not MATLAB's v7.3; save it with -v7")
        names = [path for path, item in items.items() if _is_plain_array(item)]
        return _values(items[choose(file, names, name and name.lstrip("/"))])


def _is_plain_array(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.dtype.kind in "biufc" and bool(item.shape)


def _is_matlab_array(item: Any) -> bool:
    return np.bytes_(item.attrs.get("MATLAB_class", b"")).decode() in NUMERIC_CLASSES


def _matlab_array(item: Any) -> Any:
    if "MATLAB_empty" in item.attrs:
        raise ValueError("the array is empty")
    if "MATLAB_sparse" not in item.attrs:
        return _values(item).T
    shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
    check_sparse_size(shape)
    if "data" not in item:  # MATLAB leaves out the entries of an all-zero array
        return scipy.sparse.csc_array(shape)
    return scipy.sparse.csc_array(tuple(_values(item[key]) for key in ("data", "ir", "jc")), shape)


def _values(dataset: Any) -> Any:
    check_size(dataset.shape)
    values = dataset[()]
    return values["real"] + 1j * values["imag"] if dataset.dtype.names else values
