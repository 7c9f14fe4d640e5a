"""The zarr metadata and coordinates, which are derived from the newest plan."""

import json
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweepstore.blocks import CODEC, variables
from sweepstore.layout import Layout, Value
from sweepstore.output import Status, as_text

_WARNING_FILTERS = threading.Lock()  # workers in one process would undo each other's filters


def coordinate(values: Sequence[Value]) -> NDArray[Any]:
    """An axis as an array: numbers, with NaN for None, where that loses nothing; else objects."""
    if all(isinstance(value, int | float) for value in values):
        return np.array(values)
    if all(v is None or (type(v) in (int, float) and float(v) == v) for v in values):
        return np.array(values, dtype=float)
    return np.array(values, dtype=object)


def labels(layout: Layout) -> dict[str, tuple[tuple[str, ...], NDArray[Any]]]:
    """The dimensions and the values of each coordinate that is no axis and no fixed value."""
    found = {}
    for name, derived in layout.derived.items():
        sizes = {
            d: n for d, n in zip(layout.axes, derived.shape, strict=True) if d in derived.reads
        }
        found[name] = tuple(sizes), coordinate(derived.values).reshape(tuple(sizes.values()))
    if any((s.seed, s.first) != (layout.record["seed"], s.label) for s in layout.series):
        _, seeds, numbers = layout.draws.at(np.arange(layout.trials))
        found |= {"trial_seed": (("trial",), seeds), "trial_number": (("trial",), numbers)}
    return found


def root_attributes(layout: Layout) -> dict[str, str | int]:
    """Strings and integers only, which zarr and netCDF both keep; the rest is JSON text."""
    attributes = {"format_version": layout.format_version, "fixed": layout.fixed, **layout.record}
    attributes["trials_per_block"] = layout.schema.chunks[-1]
    if layout.series:  # then a trial's number does not tell its block
        attributes["trial_ranges"] = [(series.label, series.length) for series in layout.series]
    return {
        key: value if isinstance(value, str | int) else json.dumps(value)
        for key, value in attributes.items()
    }


def array_attributes(layout: Layout, name: str) -> dict[str, Any]:
    if output := layout.schema.outputs.get(name):
        description, flags = output.description, output.categories
    else:
        description = {"seconds": "computing time", "commit": "checksum"}.get(name, "")
        used = [s for s in Status if s != Status.NOT_NEEDED or "precision" in layout.record]
        flags = tuple(status.name.lower() for status in used if name == "status")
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
    axes["trial"] = layout.draws.labels
    others = {name: label for name, label in labels(layout).items() if label[0]}
    for name, (dims, values) in ({d: ((d,), axis) for d, axis in axes.items()} | others).items():
        root.create_array(
            name,
            shape=values.shape,
            chunks=(2**17 if dims == ("trial",) else 2**12,) if len(dims) == 1 else values.shape,
            dtype=str if values.dtype == object else values.dtype,
            dimension_names=dims,
            config={"write_empty_chunks": True},
        )[:] = np.frompyfunc(as_text, 1, 1)(values) if values.dtype == object else values
    listed = {"coordinates": " ".join(others)} if others else {}
    for name, (dtype, fill, extra) in variables(layout.schema).items():
        root.create_array(
            name,
            shape=(*layout.shape, *extra.values()),
            chunks=(*layout.schema.chunks, *(layout.schema.tiles[dim] for dim in extra)),
            dtype=dtype,
            fill_value=fill,
            compressors=ZstdCodec(level=CODEC.level, checksum=CODEC.checksum),
            dimension_names=[*layout.dims, *extra],
            attributes=array_attributes(layout, name) | listed,
        )
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata")
        zarr.consolidate_metadata(objects)
    order = sorted(objects, key=lambda key: (key == "zarr.json", key.endswith("zarr.json")))
    return {key: objects[key].to_bytes() for key in order}
