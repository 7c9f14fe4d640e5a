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
    """An axis as an array: numbers, with NaN for None, where that loses nothing; else objects."""
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    if all(v is None or (type(v) in (int, float) and float(v) == v) for v in values):
        return np.array(values, dtype=float)
    return np.array(values, dtype=object)


def as_text(value: object) -> str:
    """Text that any file can hold. The bytes of a file name that are not UTF-8 are escaped."""
    return str(value).encode(errors="backslashreplace").decode()


def root_attributes(layout: Layout) -> dict[str, str | int]:
    """Strings and integers only, which zarr and netCDF both keep; the rest is JSON text."""
    attributes = {"format_version": layout.format_version, "fixed": layout.fixed, **layout.record}
    attributes["trials_per_block"] = layout.schema.chunks[-1]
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


def flag_attributes(words: Sequence[str]) -> dict[str, Any]:
    """The CF conventions' description of a categorical variable, and its exact words as JSON."""
    meanings: list[str] = []
    for word in words:
        meaning = "_".join(as_text(word).split()) or "_"  # CF separates them by blanks
        while meaning != word and (meaning in words or meaning in meanings):
            meaning += "_"
        meanings.append(meaning)
    attributes = {
        "flag_values": list(range(len(words))),
        "flag_meanings": " ".join(meanings),
        "flag_words": json.dumps(list(words)),
    }
    return attributes if words else {}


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
        )[:] = [*map(as_text, values)] if values.dtype == object else values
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
