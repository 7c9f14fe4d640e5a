"""Whether a cell, computed again, has the outputs that it had."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from sweepstore.blocks import Block
from sweepstore.complex_parts import joined
from sweepstore.layout import Schema

# Another CPU or BLAS rounds differently, and a solver's residual is then noise of its own size.
RELATIVE, ABSOLUTE = 1e-6, 1e-9

Outputs = Mapping[str, Any]


def stored_outputs(block: Block, schema: Schema, within: Sequence[int]) -> dict[str, Any]:
    stored = {}
    for name, output in schema.outputs.items():
        value = block.arrays[name][*within]
        is_category = output.categories and not np.isnan(value)
        stored[name] = output.categories[int(value)] if is_category else value
    return joined(stored)


def differing(old: Outputs, new: Outputs, varying: Collection[str] = ()) -> list[str]:
    """The outputs of `old` that `new` does not reproduce."""
    return [name for name in old if name not in varying and not _agree(old[name], new.get(name))]


def close(a: Any, b: Any) -> Any:
    return np.isclose(a, b, RELATIVE, ABSOLUTE, equal_nan=True)


def _agree(old: Any, new: Any) -> bool:
    if isinstance(old, str) or isinstance(new, str):
        return isinstance(old, str) and isinstance(new, str) and old == new
    a, b = (np.asarray(np.nan if value is None else value, complex) for value in (old, new))
    if a.ndim != b.ndim:
        return bool(np.isnan(a).all() and np.isnan(b).all())
    if a.shape != b.shape:  # the store pads arrays with NaN
        shape = np.maximum(a.shape, b.shape)
        a, b = (
            np.pad(x, [(0, n) for n in shape - x.shape], constant_values=np.nan) for x in (a, b)
        )
    return bool(close(a, b).all())
