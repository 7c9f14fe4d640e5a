"""Creating and extending a store. The newest `_plan/N.json` is the truth about it."""

import secrets
from collections.abc import Callable
from dataclasses import replace

from sweepstore.backend import Backend
from sweepstore.history import note_change
from sweepstore.layout import Layout
from sweepstore.metadata import zarr_objects


def find_layout(backend: Backend) -> Layout | None:
    """The newest plan, or None where there is nothing yet. Anything else there is refused."""
    # Asked first: apart from a run's notes, a store's first file is its plan.
    occupied = any(not key.startswith("_runs/") for key in backend.keys(""))
    names = (key.removesuffix(".json") for key in backend.keys("_plan"))
    number = max((int(name) for name in names if name.isdecimal()), default=0)
    data = backend.get(f"_plan/{number}.json")
    if data is None:
        if occupied:
            raise ValueError(
                f"{backend.url} holds other files and is not a sweep store; it is left untouched."
            )
        return None
    try:
        return Layout.from_json(data)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"Cannot read {backend.url}/_plan/{number}.json: {error}.") from None


def read_layout(backend: Backend) -> Layout:
    if (layout := find_layout(backend)) is None:
        raise FileNotFoundError(f"There is no store at {backend.url}.")
    return layout


def update_layout(backend: Backend, change: Callable[[Layout | None], Layout]) -> Layout:
    """Apply `change` to the newest plan. A client that loses a race applies it to the winner's."""
    while True:
        old = find_layout(backend)
        new = change(old)
        if new == old:
            break
        if old is None:
            new = replace(new, schema=replace(new.schema, store_id=1 + secrets.randbelow(2**53)))
        new = replace(new, number=0 if old is None else old.number + 1)
        note_change(backend, old, new)
        if backend.create(f"_plan/{new.number}.json", new.to_json()):
            break
    return _publish(backend, new)


def _publish(backend: Backend, layout: Layout) -> Layout:
    """Bring the zarr metadata up to the newest plan, which also mends it after a kill."""
    while True:
        for key, data in zarr_objects(layout).items():
            if backend.get(key) != data:
                backend.put(key, data)
        if (newest := read_layout(backend)).number == layout.number:
            return layout
        layout = newest
