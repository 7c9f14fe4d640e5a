"""Joining several stores of one experiment in a new one."""

from __future__ import annotations

import functools
import hashlib
import itertools
import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

import sparsesweep as ss
from sparsesweep.experiment.catalogue import recorded_experiment
from sparsesweep.experiment.seeds import SPARSE_MARK
from sparsesweep.sweep.study.adoption import known_digest, parameters_of
from sparsesweep.sweep.study.comparison import close, stored_outputs
from sparsesweep.sweep.study.differences import (
    Refusal,
    case_parameters,
    other_experiment,
    repeated_cases,
)
from sparsesweep.sweep.study.record import code_labels, current_code, joined_records
from sparsesweep.sweep.study.transfer import Source, cached_reader, copy_cells
from sparsesweep.sweep.worker.inputs import load_input, save_inputs
from sparsesweep.sweep.workflow.loading import MAX_CELLS
from sweepstore.backend import Backend, open_backend
from sweepstore.complex_parts import joined
from sweepstore.layout import Index, Layout, Schema, Value, cell_name
from sweepstore.output import Status
from sweepstore.plans import find_layout, read_layout, update_layout
from sweepstore.runs import RunNotes
from sweepstore.trials import Trials

if TYPE_CHECKING:
    import xarray as xr

Store = str | os.PathLike[str]


def merge(stores: Iterable[Store], into: Store) -> xr.Dataset:
    """Copy the cells of `stores` into a new store, and return its results. They stay untouched.

    Fixed parameters that differ become dimensions, and other seeds become further trials. A cell
    that several hold counts once, and it is an error if they disagree on it. Merging again
    resumes, or adds what the stores have gained.

    >>> ss.merge(["small.zarr"], "copy.zarr").status.equals(results.status)
    True
    """
    merge_stores(stores, into)
    return ss.open_results(into)


def merge_stores(stores: Iterable[Store], into: Store) -> None:
    if isinstance(stores, str | os.PathLike) or not (backends := list(map(open_backend, stores))):
        raise ValueError("Give a list of the stores to merge.")
    backend, as_stored = open_backend(into), list(map(read_layout, backends))
    identities = sorted(set(map(_identity, backends)))
    earlier = find_layout(backend)
    _check_target(backend, earlier, backends, identities)
    layouts = [
        _with_dense_digests(source, layout, as_stored)
        for source, layout in zip(backends, as_stored, strict=True)
    ]
    for (first, a), (second, b) in itertools.combinations(zip(backends, layouts, strict=True), 2):
        if found := _differences(a, b):
            raise Refusal(f"{second.url} cannot be merged with {first.url}", found)
    union = _union(_with_same_labels(layouts))
    union = replace(union, record={**union.record, "merged": identities})

    def plan(old: Layout | None) -> Layout:
        if old is None:
            return union
        if (old.axes.keys(), old.fixed) != (union.axes.keys(), union.fixed) or _differences(
            old, union
        ):
            raise ValueError(
                f"{backend.url} has other dimensions or code by now. Merge into a new store."
            )
        record = joined_records(old.record, union.record) | {"code": current_code(old.record)}
        return replace(old.including(union), record=record)

    target = plan(earlier)
    if found := repeated_cases(target):
        raise Refusal("The stores cannot be merged", found)
    superseded = {label for layout in layouts for label in code_labels(layout)[:-1]} - {
        code_labels(target)[-1]
    }
    sources = [
        Source(source, layout, target, older_than_target=code_labels(layout)[-1] in superseded)
        for source, layout in zip(backends, layouts, strict=True)
    ]
    _refuse_disagreement(target, sources + ([Source(backend, earlier, target)] if earlier else []))
    notes = RunNotes.start(backend)
    try:
        copy_cells(notes.backend, plan, sources, set(Status) - {Status.PENDING})
        for source, layout in zip(sources, as_stored, strict=True):
            for label, digest in source.layout.record["inputs"].items():
                matrix = load_input(source.backend, layout.record["inputs"][label])
                save_inputs(notes.backend, {digest: matrix})
        update_layout(notes.backend, plan)
    except BaseException as error:
        error.add_note("Run the same command again to go on.")
        raise
    notes.end("merged")


def _identity(backend: Backend) -> str:
    return hashlib.sha256(backend.get("_plan/0.json") or b"").hexdigest()[:16]


def _check_target(
    backend: Backend, earlier: Layout | None, sources: Sequence[Backend], identities: list[str]
) -> None:
    for source in sources:
        if PurePath(_real(backend.url)).is_relative_to(_real(source.url)):
            raise ValueError(f"A merge leaves {source.url} untouched; merge into a new store.")
    if earlier and not set(earlier.record.get("merged", [None])) <= set(identities):
        raise ValueError(
            f"{backend.url} holds another sweep and is left untouched; merge into a new store."
        )


def _real(url: str) -> str:
    return url if "://" in url else os.path.realpath(url)


def _with_dense_digests(backend: Backend, layout: Layout, others: Sequence[Layout]) -> Layout:
    """To a built-in experiment, a sparse matrix is the dense one that another store has for it."""
    if not layout.record["built_in"]:
        return layout
    inputs = {
        label: known_digest(digest, load_input(backend, digest), others)
        if digest.endswith(SPARSE_MARK)
        else digest
        for label, digest in layout.record["inputs"].items()
    }
    return replace(layout, record={**layout.record, "inputs": inputs})


def _differences(first: Layout, other: Layout) -> list[str]:
    a, b = first.record, other.record
    if other_experiment(a, b):
        kinds = (
            f"{r['experiment']}, version {r['sampling_version']}{' (built in)' * r['built_in']}"
            for r in (a, b)
        )
        return [f"the experiments are {' and '.join(kinds)}"]
    found = []
    if "fingerprint" in a and "fingerprint" in b:
        found = [
            f"the code differs: {k}"
            for k, v in a["fingerprint"].items()
            if b["fingerprint"].get(k, v) != v
        ]
    elif not a["built_in"] and a["code"][-1:] != b["code"][-1:]:
        found = [
            "the code differs, or one was made by release 0.1.0 and has not been extended since"
        ]
    found += [
        f"the matrix in {k} differs" for k, v in a["inputs"].items() if b["inputs"].get(k, v) != v
    ]
    for name in first.fixed.keys() & other.fixed.keys():
        ours, theirs = a["inputs"].get(first.fixed[name]), b["inputs"].get(other.fixed[name])
        if ours and theirs and ours != theirs and first.fixed[name] != other.fixed[name]:
            found.append(f"the matrix given as {name} differs")
    kinds_differ = set(case_parameters(first)) ^ set(case_parameters(other))
    if names := ", ".join(sorted(kinds_differ | first.derived.keys() ^ other.derived.keys())):
        found.append(
            f"they do not give {names} by the same means; `run --reuse` can take their cells"
        )
    built_in = recorded_experiment(a)
    for group in built_in.one_of if built_in else a.get("one_of", ()):
        if (
            len(
                {name for s in (first, other) for name in group if s.fixed.get(name, 0) is not None}
            )
            > 1
        ):
            found.append(f"they give different ones of {' and '.join(group)}")
    if not a["built_in"] and a.get("added", {}) != b.get("added", {}):
        found.append("one began before a parameter was added, so their draws differ")
    return found


def _with_same_labels(layouts: Sequence[Layout]) -> list[Layout]:
    """One matrix gets one label, and a parameter that a store predates gets its default."""
    labels = {v: k for layout in reversed(layouts) for k, v in layout.record["inputs"].items()}
    defaults = {k: v for layout in layouts for k, v in layout.record.get("defaults", {}).items()}
    names = {name for layout in layouts for name in parameters_of(layout)}
    same = []
    for layout in layouts:
        renamed: dict[Value, Value] = {k: labels[v] for k, v in layout.record["inputs"].items()}
        axes = {dim: tuple(renamed.get(v, v) for v in axis) for dim, axis in layout.axes.items()}
        fixed = {name: renamed.get(value, value) for name, value in layout.fixed.items()}
        for name in names - set(parameters_of(layout)):
            if name not in defaults:
                raise ValueError(f"Only some of the stores have the parameter {name}.")
            fixed[name] = defaults[name]
        same.append(replace(layout, axes=axes, fixed=fixed))
    return same


def _union(layouts: Sequence[Layout]) -> Layout:
    first = layouts[0]
    names = dict.fromkeys(name for layout in layouts for name in layout.axes)
    differing = [
        k for k in first.fixed if k not in names and len({s.fixed[k] for s in layouts}) > 1
    ]
    dims = [*differing, *names]
    largest = max(layouts, key=lambda layout: math.prod(layout.shape))
    chunks = dict(zip(largest.dims, largest.schema.chunks, strict=True))
    record = functools.reduce(joined_records, (s.record for s in reversed(layouts)), first.record)
    newest = max((current_code(layout.record) for layout in layouts), key=len)
    record = {**record, "code": newest[-1:]}
    # The first seed's trials come first and in order, so that they keep their numbers.
    series = [series for layout in layouts for series in layout.draws.series]
    seeds = list(dict.fromkeys(s.seed for s in series))
    series.sort(key=lambda s: (seeds.index(s.seed), s.first))
    union = Layout(
        dict.fromkeys(dims, ()),
        0,
        Schema(tuple(chunks.get(dim, 1) for dim in (*dims, "trial")), {}, {}),
        {name: value for name, value in first.fixed.items() if name not in dims},
        record,
    ).with_draws(Trials().including(Trials(tuple(series))))
    try:
        union = functools.reduce(Layout.including, layouts, union)
    except ValueError as difference:
        raise ValueError(f"The stores cannot be merged: {difference}.") from None
    if (cells := math.prod(union.shape)) > MAX_CELLS:
        raise ValueError(f"The merged grid has {cells:,} cells; the limit is {MAX_CELLS:,}.")
    workflow = dict(record["workflow"])
    swept = {dim: list(axis) for dim, axis in union.axes.items() if dim in workflow["parameters"]}
    workflow["parameters"] = workflow["parameters"] | swept
    own = union.draws.series[0]
    workflow |= {"trials": own.length} | (
        {"first_trial": own.first} if own.first or "first_trial" in workflow else {}
    )
    return replace(union, record=record | {"workflow": workflow})


def _refuse_disagreement(target: Layout, sources: Sequence[Source]) -> None:
    holders: dict[Index, list[Source]] = {}
    for source in sources:
        for index in source.blocks():
            holders.setdefault(index, []).append(source)
    built_in = recorded_experiment(target.record)
    varying = {*target.record["varying"], *(built_in.varying if built_in else ())}
    schema, read = target.schema, cached_reader(sources)
    for index, (first, *others) in holders.items():
        seen = [(first, first.fetch(index, schema, read))] if others else []
        for source in others:
            new = source.fetch(index, schema, read)
            for earlier, old in seen:
                both = (old.block.status == Status.DONE.value) & (
                    new.block.status == Status.DONE.value
                )
                if not both.any():
                    continue
                theirs, ours = joined(old.block.arrays), joined(new.block.arrays)
                for name in (schema.outputs.keys() & ours.keys()) - varying:
                    known = both & earlier.has(name, old) & source.has(name, new)
                    agree = close(theirs[name], ours[name])
                    for within in np.argwhere(known & ~agree.reshape(*both.shape, -1).all(-1))[:1]:
                        cell = target.cell(np.multiply(index, schema.chunks) + within)
                        where = cell_name(cell)
                        a, b = (stored_outputs(f.block, schema, within)[name] for f in (old, new))
                        raise ValueError(
                            f"At {where}, {name} is {a} in {earlier.backend.url} and {b} in "
                            f"{source.backend.url}. Nothing is merged. `replay` shows which is "
                            "right, and `run --redo` mends the other."
                        )
            seen.append((source, new))
