"""What a store records about its sweep, and how a further run adds to that."""

import importlib.metadata
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sparsesweep.sweep.study.adoption import with_added
from sparsesweep.sweep.study.differences import (
    Refusal,
    code_changes,
    other_code,
    other_draws,
    other_experiment,
    other_inputs,
    other_parameters,
    repeated_cases,
)
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Layout, Schema, Value

LIBRARIES = ("sparsesweep", "numpy", "scipy", "numba", "cvxpy", "distributed", "zarr", "xarray")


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
        "data": workflow.code.data if workflow.code else {},
        "defaults": {
            name: p.default
            for name, p in workflow.parameters.items()
            if isinstance(p.default, Value) and p.default == p.default  # JSON has no NaN
        },
        "added": workflow.added,
        "one_of": [list(group) for group in experiment.one_of],
        "varying": sorted(experiment.varying),
        **({"precision": workflow.settings.precision} if workflow.settings.precision else {}),
        "inputs": workflow.inputs,
        "input_shapes": {
            label: list(workflow.arrays[digest].shape) for label, digest in workflow.inputs.items()
        },
        "workflow": workflow.describe(),
        "versions": {"python": platform.python_version(), **versions},
    }


@dataclass
class Intent:
    """What a run says about the code, beside its workflow."""

    accept_changed_code: bool = False
    renew: bool = False  # whether its cells count as made by new code, even if none has changed
    varying: set[str] = field(default_factory=set)  # outputs that a rehearsal has seen to vary


def merged_layout(old: Layout | None, workflow: Workflow, schema: Schema, intent: Intent) -> Layout:
    """The plan that holds both the store's cells and the workflow's, or a refusal."""
    record, asked = describe_sweep(workflow), workflow.as_layout(schema)
    record["varying"] = sorted({*record["varying"], *intent.varying})
    if old is None:
        return replace(asked, record=record)
    found = other_experiment(old.record, record) or [
        *other_draws(old, record),
        *other_parameters(old, workflow),
        *other_inputs(old.record, record),
        *([] if intent.accept_changed_code else other_code(old.record, workflow)),
    ]
    try:
        new = old if found else with_added(old, workflow).including(asked)
    except ValueError as difference:
        found.append(f"the store and the workflow disagree: {difference}")
    else:
        found += repeated_cases(replace(new, record=joined_records(old.record, record)))
    if found:
        raise Refusal(
            "The store holds a different sweep and is left untouched",
            found,
            "Use another store, or undo the change.",
        )
    code = current_code(old.record)
    if intent.renew or code_changes(old.record, workflow):
        then, now = code_labels(old), record["code"] or [record["versions"]["sparsesweep"]]
        record["code"] = then + ([f"{now[0]}.{len(then)}"] if now[0] in then else now)
    else:
        record["code"] = code
        record["fingerprint"] = old.record.get("fingerprint", {}) | record["fingerprint"]
    if new == old:  # the recorded workflow is the last one that added cells
        record["workflow"] = old.record["workflow"]
    return replace(new, record=joined_records(old.record, record))


def current_code(record: Mapping[str, Any]) -> list[str]:
    """Every version of the code, the present one last even while older cells are copied in."""
    present = record.get("copying", [])
    return [*record["code"], *(present if present != record["code"][-1:] else [])]


def code_labels(layout: Layout) -> list[str]:
    """The same, with the release's number for a built-in experiment that was never redone."""
    return current_code(layout.record) or layout.record["versions"]["sparsesweep"].split(", ")[-1:]


def joined_records(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    record = {key: value for key, value in old.items() if key != "copying"} | dict(new)
    for key in ("inputs", "input_shapes", "defaults", "added"):
        record[key] = old.get(key, {}) | new.get(key, {})
    record["varying"] = sorted({*old.get("varying", []), *new.get("varying", [])})
    record["versions"] = {
        name: _with_latest(old["versions"].get(name, version), version)
        for name, version in new["versions"].items()
    }
    return record | {"seed": old["seed"]}


def _with_latest(history: str, version: str) -> str:
    """Every version that has computed cells, such as "2.4.6, 2.5.0"."""
    return history if f", {history}".endswith(f", {version}") else f"{history}, {version}"
