"""The zarr metadata and coordinates, which are derived from the newest plan."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweepstore.blocks import CODEC, variables
from sweepstore.layout import Layout, Value
from sweepstore.output import Status


def coordinate(values: Sequence[Value]) -> NDArray[Any]:
    """An axis as an array: numbers if all its values are, otherwise text."""
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    return np.array([str(value) for value in values], dtype=object)


def root_attributes(layout: Layout) -> dict[str, str | int]:
    """Strings and integers only, which zarr and netCDF both keep; the rest is JSON text."""
    attributes = {"format_version": layout.format_version, "fixed": layout.fixed, **layout.record}
    return {
        key: value if isinstance(value, str | int) else json.dumps(value)
        for key, value in attributes.items()
    }


def array_attributes(layout: Layout, name: str) -> dict[str, Any]:
    if output := layout.schema.outputs.get(name):
        description, flags = output.description, output.categories
    else:
        description = {"seconds": "computing time", "commit": "checksum"}.get(name, "")
        flags = tuple(status.name.lower() for status in Status if name == "status")
    return {"long_name": description or name, **flag_attributes(flags)}


def flag_attributes(meanings: Sequence[str]) -> dict[str, Any]:
    """The CF conventions' description of a categorical variable."""
    words = " ".join("_".join(meaning.split()) or "_" for meaning in meanings)
    return {"flag_values": list(range(len(meanings))), "flag_meanings": words} if meanings else {}


def zarr_objects(layout: Layout) -> dict[str, bytes]:
    """Every object but the data chunks, in an order that is safe to write: the root comes last."""
    import zarr  # slow to import, and only a client that publishes a plan needs it
    from zarr.codecs import ZstdCodec

    objects: dict[str, Any] = {}
    root = zarr.create_group(objects, attributes=root_attributes(layout))
    axes = {dim: coordinate(values) for dim, values in layout.axes.items()}
    for dim, values in (axes | {"trial": np.arange(layout.trials)}).items():
        root.create_array(
            dim,
            shape=values.shape,
            chunks=(2**17 if dim == "trial" else 2**12,),
            dtype=str if values.dtype == object else values.dtype,
            dimension_names=[dim],
            config={"write_empty_chunks": True},
        )[:] = values
    for name, (dtype, fill, extra) in variables(layout.schema).items():
        root.create_array(
            name,
            shape=(*layout.shape, *extra.values()),
            chunks=(*layout.schema.chunks, *(layout.schema.tiles[dim] for dim in extra)),
            dtype=dtype,
            fill_value=fill,
            compressors=ZstdCodec(level=CODEC.level, checksum=CODEC.checksum),
            dimension_names=[*layout.dims, *extra],
            attributes=array_attributes(layout, name),
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(objects)
    order = sorted(objects, key=lambda key: (key == "zarr.json", key.endswith("zarr.json")))
    return {key: objects[key].to_bytes() for key in order}
