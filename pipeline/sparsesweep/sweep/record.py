"""What a store records about its sweep, and the refusal to mix two different sweeps."""

import importlib.metadata
import platform
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sparsesweep.experiment.user_code.format_1 import format_1_hash
from sparsesweep.experiment.user_code.snapshot import IN_MEMORY
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Layout, Schema, Value

LIBRARIES = ("sparsesweep", "numpy", "scipy", "numba", "cvxpy", "distributed", "zarr", "xarray")
ACCEPT = "if the stored results still hold, pass --accept-changed-code or accept_changed_code=True"


def describe_sweep(workflow: Workflow) -> dict[str, Any]:
    experiment = workflow.experiment
    versions = {name: importlib.metadata.version(name) for name in LIBRARIES}
    return {
        "experiment": experiment.name,
        "built_in": int(experiment.built_in),
        "defines_success": int(experiment.success is not None),
        "sampling_version": experiment.version,
        "seed": workflow.settings.seed,
        "code": [workflow.code.digest] if workflow.code else [],
        "fingerprint": workflow.code.fingerprint if workflow.code else {},
        "inputs": workflow.inputs,
        "input_shapes": {
            label: list(workflow.arrays[digest].shape) for label, digest in workflow.inputs.items()
        },
        "workflow": workflow.describe(),
        "versions": {"python": platform.python_version(), **versions},
    }


def merged_layout(
    old: Layout | None, workflow: Workflow, schema: Schema, accept_changed_code: bool
) -> Layout:
    """The plan that holds both the store's cells and the workflow's, or a refusal."""
    record, trials = describe_sweep(workflow), workflow.settings.trials
    if old is None:
        return Layout(workflow.axes, trials, schema, workflow.fixed, record)
    if found := _differences(old, workflow, record, accept_changed_code):
        raise ValueError(
            "The store holds a different sweep and is left untouched:\n"
            + "".join(f"  - {difference}\n" for difference in found)
            + "Use another store, or undo the change."
        )
    new = old.extended(workflow.axes, trials, schema.outputs)
    if code_changes(old.record, workflow):
        record["code"] = old.record["code"] + record["code"]
    else:
        record["code"] = old.record["code"]
        record["fingerprint"] = old.record.get("fingerprint", {}) | record["fingerprint"]
    if "accepted_shape" in old.record and not accept_changed_code:
        record["accepted_shape"] = old.record["accepted_shape"]
    elif workflow.code and (accept_changed_code or len(old.record["code"]) > 1):
        record["accepted_shape"] = list(old.shape)  # the cells that other code may have made
    for key in ("inputs", "input_shapes"):
        record[key] = old.record.get(key, {}) | record[key]
    record["versions"] = {
        name: _with_latest(old.record["versions"].get(name, version), version)
        for name, version in record["versions"].items()
    }
    if new == old:  # the recorded workflow is the last one that added cells
        record["workflow"] = old.record["workflow"]
    return replace(new, record=record)


def code_changes(record: Mapping[str, Any], workflow: Workflow) -> list[str]:
    """The parts of the user's code that differ from those that the store last saw."""
    if workflow.code is None:
        return []
    if "fingerprint" in record:
        return workflow.code.changes_since(record["fingerprint"])
    return [] if [format_1_hash(workflow.experiment)] == record["code"][-1:] else [IN_MEMORY]


def _with_latest(history: str, version: str) -> str:
    """Every version that has computed cells, such as "2.4.6, 2.5.0"."""
    return history if history.split(", ")[-1] == version else f"{history}, {version}"


def adopt_store(workflow: Workflow, layout: Layout) -> None:
    """Take over the store's order of dimensions, and its labels for matrices that it holds."""
    stored = layout.record["inputs"]
    labels = {digest: label for label, digest in stored.items()}
    renamed: dict[Value, Value] = {
        label: labels[digest]
        for label, digest in workflow.inputs.items()
        if label not in stored and digest in labels
    }
    workflow.inputs = {str(renamed.get(k, k)): digest for k, digest in workflow.inputs.items()}
    for name in (name for name, p in workflow.parameters.items() if p.takes_array):
        values = tuple(dict.fromkeys(renamed.get(v, v) for v in workflow.values(name)))
        if name in workflow.axes:
            workflow.axes[name] = values
        else:
            workflow.fixed[name] = values[0]
    for name in layout.axes:  # one value of a swept parameter is a part of the same grid
        if workflow.fixed.get(name) is not None:
            workflow.axes[name] = (workflow.fixed.pop(name),)
    for name, value in layout.fixed.items():
        if workflow.axes.get(name) == (value,):
            workflow.fixed[name] = workflow.axes.pop(name)[0]
    order = dict.fromkeys(name for name in (*layout.axes, *workflow.axes) if name in workflow.axes)
    workflow.axes = {name: workflow.axes[name] for name in order}


def _differences(
    old: Layout, workflow: Workflow, record: dict[str, Any], accept_changed_code: bool
) -> list[str]:
    def differs(what: str, there: object, here: object) -> str:
        return f"{what} is {there} in the store and {here} in the workflow"

    def setting(name: str, axes: Any, fixed: Any) -> Value:
        return "swept" if name in axes else "not given" if fixed.get(name) is None else fixed[name]

    if old.record["experiment"] != record["experiment"]:
        return [differs("the experiment", old.record["experiment"], record["experiment"])]
    if old.record["built_in"] != record["built_in"]:
        return [f"only one of the two is the built-in experiment {record['experiment']}"]
    found = [
        differs(f"the {key.replace('_', ' ')}", old.record[key], record[key])
        for key in ("sampling_version", "seed")
        if old.record[key] != record[key]
    ]
    for name in dict.fromkeys((*workflow.parameters, *old.axes, *old.fixed)):
        there, here = (
            setting(name, old.axes, old.fixed),
            setting(name, workflow.axes, workflow.fixed),
        )
        if there != here:
            hint = " (only a parameter that began as a list can grow)" * (here == "swept")
            found.append(differs(name, there, here) + hint)
    found += [
        f"the matrix in {label} has changed since it was stored"
        for label, digest in workflow.inputs.items()
        if old.record["inputs"].get(label, digest) != digest
    ]
    changes = []
    if parts := code_changes(old.record, workflow):
        where = "its functions, the data that they use, or Python's version"
        where = where if parts == [IN_MEMORY] else ", ".join(parts)
        changes.append(f"the code of {record['experiment']} has changed: {where}")
    then, now = old.record["versions"]["numpy"].split(", ")[-1], record["versions"]["numpy"]
    if then.split(".")[:2] != now.split(".")[:2]:
        changes.append(f"NumPy was {then} and is {now}, whose random draws may differ")
    if not accept_changed_code:
        found += [f"{change} ({ACCEPT})" for change in changes]
    return found
