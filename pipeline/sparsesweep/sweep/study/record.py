"""What a store records about its sweep, and the refusal to mix two different sweeps."""

import importlib.metadata
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sparsesweep.experiment.user_code.format_1 import format_1_hash
from sparsesweep.experiment.user_code.snapshot import IN_MEMORY
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Layout, Schema, Value

LIBRARIES = ("sparsesweep", "numpy", "scipy", "numba", "cvxpy", "distributed", "zarr", "xarray")
ACCEPT = (
    "if the stored results still hold, pass --accept-changed-code or accept_changed_code=True; "
    "if some do not, name them with --redo"
)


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
            if isinstance(p.default, Value)
        },
        "added": workflow.added,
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
    redo: str | None = None
    varying: set[str] = field(default_factory=set)  # outputs that a rehearsal has seen to vary


def merged_layout(old: Layout | None, workflow: Workflow, schema: Schema, intent: Intent) -> Layout:
    """The plan that holds both the store's cells and the workflow's, or a refusal."""
    record, asked = describe_sweep(workflow), workflow.as_layout(schema)
    record["varying"] = sorted({*record["varying"], *intent.varying})
    if old is None:
        return replace(asked, record=record)
    found = other_experiment(old.record, record) or [
        *other_draws(old, record),
        *_other_parameters(old, workflow),
        *other_inputs(old.record, record),
        *([] if intent.accept_changed_code else other_code(old.record, workflow)),
    ]
    try:
        new = old if found else _with_added(old, workflow).including(asked)
    except ValueError as difference:
        found.append(f"of the store and the workflow, {difference}")
    if found:
        raise Refusal(
            "The store holds a different sweep and is left untouched",
            found,
            "Use another store, or undo the change.",
        )
    code = current_code(old.record)
    if intent.renew or code_changes(old.record, workflow):
        versions = (r["versions"]["sparsesweep"].split(", ")[-1] for r in (old.record, record))
        then, now = (
            known or [version]
            for known, version in zip((code, record["code"]), versions, strict=True)
        )
        record["code"] = then + now
    else:
        record["code"] = code
        record["fingerprint"] = old.record.get("fingerprint", {}) | record["fingerprint"]
    if new == old:  # the recorded workflow is the last one that added cells
        record["workflow"] = old.record["workflow"]
    return replace(
        new,
        record=joined_records(old.record, record) | ({"redo": intent.redo} if intent.redo else {}),
    )


class Refusal(ValueError):
    def __init__(self, heading: str, differences: Sequence[str], advice: str = "") -> None:
        super().__init__(heading, differences, advice)

    def __str__(self) -> str:
        heading, differences, advice = self.args
        return "\n".join([f"{heading}:", *(f"  - {line}" for line in differences), advice]).strip()


def current_code(record: Mapping[str, Any]) -> list[str]:
    """Every version of the code, the present one last even while older cells are copied in."""
    present = record.get("copying", [])
    return [*record["code"], *(present if present != record["code"][-1:] else [])]


def joined_records(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    record = {key: value for key, value in old.items() if key not in ("copying", "redo")} | dict(
        new
    )
    for key in ("inputs", "input_shapes", "defaults", "added"):
        record[key] = old.get(key, {}) | new.get(key, {})
    record["varying"] = sorted({*old.get("varying", []), *new.get("varying", [])})
    record["versions"] = {
        name: _with_latest(old["versions"].get(name, version), version)
        for name, version in new["versions"].items()
    }
    return record | {"seed": old["seed"]}


def code_changes(record: Mapping[str, Any], workflow: Workflow) -> list[str]:
    """The parts of the user's code that differ from those that the store last saw."""
    if workflow.code is None:
        return []
    if "fingerprint" in record:
        return workflow.code.changes_since(record["fingerprint"])
    return [] if [format_1_hash(workflow.experiment)] == current_code(record)[-1:] else [IN_MEMORY]


def _with_latest(history: str, version: str) -> str:
    """Every version that has computed cells, such as "2.4.6, 2.5.0"."""
    return history if f", {history}".endswith(f", {version}") else f"{history}, {version}"


def adopt_store(workflow: Workflow, layout: Layout) -> None:
    """Take over the store's order of dimensions, and its labels for matrices that it holds."""
    adopt_defaults(workflow, layout)
    stored = layout.record["inputs"]
    labels = {digest: label for label, digest in stored.items()}
    in_cases = {value for case in workflow.cases.values() for value in case.values()}
    renamed: dict[Value, Value] = {
        label: labels[digest]
        for label, digest in workflow.inputs.items()
        if label not in stored and digest in labels and label not in in_cases
    }
    workflow.inputs = {str(renamed.get(k, k)): digest for k, digest in workflow.inputs.items()}
    for name in (name for name, p in workflow.parameters.items() if p.takes_array):
        if name in workflow.derived:
            continue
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
    workflow.derive()


def adopt_defaults(workflow: Workflow, layout: Layout) -> None:
    """A parameter that the store predates has had its default all along."""
    workflow.added |= layout.record.get("added", {})
    for name, parameter in workflow.parameters.items():
        if name not in parameters_of(layout) and isinstance(default := parameter.default, Value):
            workflow.added[name] = default if default is None else parameter.validate(default)


def parameters_of(layout: Layout) -> list[str]:
    return [*layout.axes, *layout.fixed, *layout.derived]


def _with_added(old: Layout, workflow: Workflow) -> Layout:
    added = {name: v for name, v in workflow.added.items() if name not in parameters_of(old)}
    return replace(old, fixed={**old.fixed, **added})


def _differs(what: str, there: object, here: object) -> str:
    return f"{what} is {there} in the store and {here} in the workflow"


def other_experiment(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    if old["experiment"] != new["experiment"]:
        return [_differs("the experiment", old["experiment"], new["experiment"])]
    if old["built_in"] != new["built_in"]:
        return [f"only one of the two is the built-in experiment {new['experiment']}"]
    if old["sampling_version"] != new["sampling_version"]:
        return [_differs("the sampling version", old["sampling_version"], new["sampling_version"])]
    return []


def other_draws(old: Layout, new: Mapping[str, Any]) -> list[str]:
    if any(series.seed == new["seed"] for series in old.draws.series):
        return []
    return [_differs("the seed", old.record["seed"], new["seed"]) + " (`merge` pools two seeds)"]


def other_inputs(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [
        f"the matrix in {label} has changed since it was stored"
        for label, digest in new["inputs"].items()
        if old["inputs"].get(label, digest) != digest
    ]


def other_code(old: Mapping[str, Any], workflow: Workflow) -> list[str]:
    changes = []
    if parts := code_changes(old, workflow):
        data = workflow.code.data if workflow.code else {}
        names = [name for name, now in data.items() if old.get("data", {}).get(name, now) != now]
        where = f"the value of {', '.join(names)}" if names else "its functions or Python's version"
        where = where if parts == [IN_MEMORY] else ", ".join(parts)
        changes.append(f"the code of {old['experiment']} has changed: {where}")
    then, now = old["versions"]["numpy"].split(", ")[-1], importlib.metadata.version("numpy")
    if then.split(".")[:2] != now.split(".")[:2]:
        changes.append(f"NumPy was {then} and is {now}, whose random draws may differ")
    return [f"{change} ({ACCEPT})" for change in changes]


def _other_parameters(old: Layout, workflow: Workflow) -> list[str]:
    def setting(name: str, layout: Layout) -> Value:
        if name in layout.axes or name in layout.derived:
            return "swept" if name in layout.axes else "given by a formula or by cases"
        return "not given" if layout.fixed.get(name) is None else layout.fixed[name]

    stored, asked = _with_added(old, workflow), workflow.as_layout()
    names = dict.fromkeys((*workflow.parameters, *parameters_of(stored), *asked.axes))
    settings = ((name, setting(name, stored), setting(name, asked)) for name in names)
    return [_differs(name, there, here) for name, there, here in settings if there != here]


def can_be_reused(old: Layout, workflow: Workflow) -> bool:
    """Whether the workflow varies something that the store has fixed."""
    return bool(_with_added(old, workflow).fixed.keys() & {*workflow.axes, *workflow.derived})
