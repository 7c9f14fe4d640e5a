"""A store as an xarray dataset in which every cell has been verified."""

from __future__ import annotations

import itertools
import json
import math
import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from sweepstore.backend import Backend, open_backend, read_each
from sweepstore.blocks import Block, read_block, variables
from sweepstore.complex_parts import imaginary_name, join
from sweepstore.history import History, read_history
from sweepstore.layout import Layout, Schema
from sweepstore.metadata import (
    array_attributes,
    coordinate,
    flag_attributes,
    labels,
    root_attributes,
)
from sweepstore.plans import read_layout
from sweepstore.views.survey import errors

LISTED_ERRORS = 1000
_VERSIONS = "_code_version"
IN_MEMORY_BYTES = 100 * 2**20
LAZY_CHUNK_BYTES = 16 * 2**20


def open_results(store: str | os.PathLike[str]) -> xr.Dataset:
    """Open a store, finished or not, as a dataset over the swept parameters and `trial`.

    `status` is 0 (pending), 1 (done), 2 (error), 3 (not applicable) or 4 (not needed), and outputs
    are NaN unless it is 1. A cell that fails its checksum is pending.
    Fixed parameters are scalar coordinates.
    The attribute `errors` lists the first 1000 errors as JSON. Above 100 MiB, reading is lazy.
    If a change of code added or removed an output `x`, the coordinate `_lacks_x` marks the finished
    cells that never had it.

    >>> ss.open_results("small.zarr").status.dims
    ('k', 'alpha', 'trial')
    """
    backend = open_backend(store)
    layout = read_layout(backend)
    first_errors = itertools.islice(errors(backend, layout), LISTED_ERRORS)
    listed = json.dumps([{"cell": cell, "message": text} for cell, text in first_errors])
    dataset = read_dataset(backend, layout).assign_attrs(errors=listed)
    axes = {dim: dataset[dim].values for dim in layout.dims}
    unsorted = [
        dim
        for dim, axis in axes.items()
        if axis.dtype.kind in "biuf" and not np.array_equal(axis, np.sort(axis), equal_nan=True)
    ]
    return dataset.sortby(unsorted) if unsorted else dataset


def read_dataset(backend: Backend, layout: Layout) -> xr.Dataset:
    """The cells in the store's own order."""
    history = read_history(backend, layout)
    if math.prod(layout.shape) * layout.schema.bytes_per_cell <= IN_MEMORY_BYTES:
        whole = tuple(slice(0, length) for length in layout.shape)
        arrays = _read_region(backend.url, layout.schema, history, whole)
    else:
        arrays = _read_lazily(backend.url, layout, history)
    axes = {dim: coordinate(values) for dim, values in layout.axes.items()}
    fixed = {name: value for name, value in layout.fixed.items() if value is not None}
    gaps = {
        _gap(name): (layout.dims, arrays[_gap(name)], _gap_attributes(layout, name, periods))
        for name, periods in history.lacking.items()
    }
    indexes = {dim: pd.Index(axis, axis.dtype) for dim, axis in axes.items()}  # pandas guesses
    dataset = xr.Dataset(
        {
            name: ((*layout.dims, *extra), arrays[name], array_attributes(layout, name))
            for name, (_, _, extra) in variables(layout.schema).items()
            if name != "commit"
        },
        coords={**indexes, "trial": layout.draws.labels, **fixed, **labels(layout), **gaps},
        attrs=root_attributes(layout),
    )
    for name, output in layout.schema.outputs.items():
        if not output.ordered:
            dataset[name] = _alphabetical(dataset[name], output.categories)
        if (part := imaginary_name(name)) in dataset:
            both = xr.apply_ufunc(
                join, dataset[name], dataset[part], dask="parallelized", output_dtypes=[complex]
            )
            dataset = dataset.drop_vars(part).assign({name: dataset[name].copy(data=both.data)})
    if history.mixes_code and "code_version" not in dataset.variables:  # format 1 allows that name
        meaning = {"long_name": "position of the cell's code in the attribute `code`"}
        dataset["code_version"] = layout.dims, arrays[_VERSIONS], meaning
    return dataset


def _gap(output: str) -> str:
    """No parameter or output starts with an underscore, and netCDF allows no blank here."""
    return f"_lacks_{output}".replace(" ", ".")


def _gap_attributes(layout: Layout, output: str, periods: Sequence[int]) -> dict[str, str]:
    """Outputs that are lacking in the same period of the code are lacking in the same cells."""
    stored = list(layout.schema.outputs)
    return {"lacks": output, "periods": json.dumps(periods), "outputs": json.dumps(stored)}


def _alphabetical(codes: xr.DataArray, categories: tuple[str, ...]) -> xr.DataArray:
    """Renumber the categories, so that the codes do not depend on which worker came first."""
    ranks = [sorted(categories).index(word) for word in categories]
    renumbered = xr.apply_ufunc(
        lambda code: np.interp(code, range(len(ranks)), ranks) + 0 * code,
        codes,
        dask="parallelized",
    )
    return codes.copy(data=renumbered.data).assign_attrs(flag_attributes(sorted(categories)))


def _read_region(
    url: str, schema: Schema, history: History, region: tuple[slice, ...]
) -> dict[str, NDArray[Any]]:
    """Read a part of the grid that starts at a block's corner."""
    backend = open_backend(url)
    shape = tuple(part.stop - part.start for part in region)
    arrays = Block.empty(schema, shape).arrays
    arrays |= {_gap(name): np.zeros(shape, bool) for name in history.lacking}
    arrays |= {_VERSIONS: np.empty(shape)} if history.mixes_code else {}
    blocks = [
        range(part.start // chunk, math.ceil(part.stop / chunk))
        for part, chunk in zip(region, schema.chunks, strict=True)
    ]
    for index, block in read_each(
        backend, lambda index: read_block(backend, schema, index), itertools.product(*blocks)
    ):
        offset = tuple(i - span.start for i, span in zip(index, blocks, strict=True))
        gaps = {_gap(name): cells for name, cells in history.cells_lacking(block, index).items()}
        version = {_VERSIONS: history.code_versions(block, index)} if _VERSIONS in arrays else {}
        for name, values in (block.arrays | gaps | version).items():
            target = arrays[name][schema.region(offset, shape)]
            target[...] = values[tuple(map(slice, target.shape))]
    return arrays


def _read_lazily(url: str, layout: Layout, history: History) -> dict[str, Any]:
    import dask.array
    from dask.array.core import normalize_chunks, slices_from_chunks
    from dask.delayed import delayed

    schema = layout.schema
    # Whole blocks are grouped, over the parameters first, so that a chunk holds whole trials.
    room = LAZY_CHUNK_BYTES // (math.prod(schema.chunks) * schema.bytes_per_cell)
    sizes = []
    for length, chunk in zip(layout.shape, schema.chunks, strict=True):
        blocks = max(1, min(room, math.ceil(length / chunk)))
        sizes.append(blocks * chunk)
        room //= blocks
    chunks = normalize_chunks(tuple(sizes), layout.shape)
    read = delayed(lambda region: _read_region(url, schema, history, region))
    regions = [read(region) for region in slices_from_chunks(chunks)]
    kinds = variables(schema)
    kinds |= {_gap(name): ("bool", False, {}) for name in history.lacking}
    kinds |= {_VERSIONS: ("<f8", math.nan, {})} if history.mixes_code else {}
    arrays = {}
    for name, (dtype, _, extra) in kinds.items():
        parts = np.empty([*map(len, chunks), *[1] * len(extra)], object)
        for i, shape in enumerate(itertools.product(*chunks)):
            values = delayed(operator.getitem)(regions[i], name)
            parts[np.unravel_index(i, parts.shape)] = dask.array.from_delayed(
                values, (*shape, *extra.values()), dtype
            )
        arrays[name] = dask.array.block(parts.tolist())
    return arrays
