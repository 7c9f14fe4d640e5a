"""A store as an xarray dataset in which every cell has been verified."""

from __future__ import annotations

import itertools
import json
import math
import operator
import os
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from sweepstore.backend import open_backend, read_each
from sweepstore.blocks import Block, read_block, variables
from sweepstore.layout import Layout, Schema
from sweepstore.metadata import array_attributes, coordinate, flag_attributes, root_attributes
from sweepstore.plans import read_layout
from sweepstore.survey import errors

LISTED_ERRORS = 1000
IN_MEMORY_BYTES = 100 * 2**20
LAZY_CHUNK_BYTES = 16 * 2**20


def open_results(store: str | os.PathLike[str]) -> xr.Dataset:
    """Open a store, finished or not, as a dataset over the swept parameters and `trial`.

    `status` is 0 (pending), 1 (done), 2 (error) or 3 (not applicable), and outputs are NaN unless
    it is 1. A cell that fails its checksum is pending. Fixed parameters are scalar coordinates.
    The attribute `errors` lists the first 1000 errors as JSON. Above 100 MiB, reading is lazy.

    >>> ss.open_results("small.zarr").status.dims
    ('k', 'alpha', 'trial')
    """
    backend = open_backend(store)
    layout = read_layout(backend)
    first_errors = itertools.islice(errors(backend, layout), LISTED_ERRORS)
    listed = json.dumps([{"cell": cell, "message": text} for cell, text in first_errors])
    if math.prod(layout.shape) * layout.schema.bytes_per_cell <= IN_MEMORY_BYTES:
        arrays = _read_region(backend.url, layout.schema, tuple(slice(0, n) for n in layout.shape))
    else:
        arrays = _read_lazily(backend.url, layout)
    axes = {dim: coordinate(values) for dim, values in layout.axes.items()}
    fixed = {name: value for name, value in layout.fixed.items() if value is not None}
    dataset = xr.Dataset(
        {
            name: ((*layout.dims, *extra), arrays[name], array_attributes(layout, name))
            for name, (_, _, extra) in variables(layout.schema).items()
            if name != "commit"
        },
        coords={**axes, "trial": np.arange(layout.trials), **fixed},
        attrs=root_attributes(layout) | {"errors": listed},
    )
    for name, output in layout.schema.outputs.items():
        if not output.ordered:
            dataset[name] = _alphabetical(dataset[name], output.categories)
    unsorted = [
        dim for dim, axis in axes.items() if axis.dtype != object and (axis[1:] < axis[:-1]).any()
    ]
    return dataset.sortby(unsorted) if unsorted else dataset


def _alphabetical(codes: xr.DataArray, categories: tuple[str, ...]) -> xr.DataArray:
    """Renumber the categories, so that the codes do not depend on which worker came first."""
    ranks = np.argsort(np.argsort(categories))
    renumbered = xr.apply_ufunc(
        lambda code: np.interp(code, range(len(ranks)), ranks) + 0 * code,
        codes,
        dask="parallelized",
    )
    return codes.copy(data=renumbered.data).assign_attrs(flag_attributes(sorted(categories)))


def _read_region(url: str, schema: Schema, region: tuple[slice, ...]) -> dict[str, NDArray[Any]]:
    """Read a part of the grid that starts at a block's corner."""
    backend = open_backend(url)
    shape = tuple(part.stop - part.start for part in region)
    arrays = Block.empty(schema, shape).arrays
    blocks = [
        range(part.start // chunk, math.ceil(part.stop / chunk))
        for part, chunk in zip(region, schema.chunks, strict=True)
    ]
    for index, block in read_each(
        backend, lambda index: read_block(backend, schema, index), itertools.product(*blocks)
    ):
        offset = tuple(i - span.start for i, span in zip(index, blocks, strict=True))
        for name, array in arrays.items():
            target = array[schema.region(offset, shape)]
            target[...] = block.arrays[name][tuple(map(slice, target.shape))]
    return arrays


def _read_lazily(url: str, layout: Layout) -> dict[str, Any]:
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
    read = delayed(lambda region: _read_region(url, schema, region))
    regions = [read(region) for region in slices_from_chunks(chunks)]
    arrays = {}
    for name, (dtype, _, extra) in variables(schema).items():
        parts = np.empty([*map(len, chunks), *[1] * len(extra)], object)
        for i, shape in enumerate(itertools.product(*chunks)):
            values = delayed(operator.getitem)(regions[i], name)
            parts[np.unravel_index(i, parts.shape)] = dask.array.from_delayed(
                values, (*shape, *extra.values()), dtype
            )
        arrays[name] = dask.array.block(parts.tolist())
    return arrays
