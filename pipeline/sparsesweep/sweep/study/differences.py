"""What keeps two sweeps from sharing a store, each in a line that names it."""

import importlib.metadata
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.experiment.user_code.format_1 import format_1_hash
from sparsesweep.experiment.user_code.snapshot import IN_MEMORY
from sparsesweep.sweep.study.adoption import parameters_of, with_added
from sparsesweep.sweep.workflow.derived import CASE
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.layout import Layout, Value

ACCEPT = (
    "if the stored results still hold, pass --accept-changed-code or accept_changed_code=True; "
    "if some do not, name them with --redo"
)


class Refusal(ValueError):
    def __init__(self, heading: str, differences: Sequence[str], advice: str = "") -> None:
        super().__init__(heading, differences, advice)

    def __str__(self) -> str:
        heading, differences, advice = self.args
        return "\n".join([f"{heading}:", *(f"  - {line}" for line in differences), advice]).strip()


def code_changes(record: Mapping[str, Any], workflow: Workflow) -> list[str]:
    """The parts of the user's code that differ from those that the store last saw."""
    if workflow.code is None:
        return []
    if "fingerprint" in record:
        return workflow.code.changes_since(record["fingerprint"])
    return (
        []
        if [format_1_hash(workflow.experiment)] == (record.get("copying") or record["code"])[-1:]
        else [IN_MEMORY]
    )


def by_content(layout: Layout, name: str) -> NDArray[Any]:
    """A parameter's values, with each matrix's digest in place of its label."""
    values: NDArray[Any] = layout.values(name)
    digests: Mapping[Value, str] = layout.record["inputs"]
    if not digests:
        return values
    return np.array([digests.get(v, v) for v in values.flat], object).reshape(values.shape)


def case_parameters(layout: Layout) -> list[str]:
    """Those that the dimension of `cases` decides. An experiment may have its own `case`."""
    if "cases" not in layout.record["workflow"]:
        return []
    return [name for name, derived in layout.derived.items() if derived.reads == (CASE,)]


def repeated_cases(layout: Layout) -> list[str]:
    rows = zip(*(by_content(layout, name).flat for name in case_parameters(layout)), strict=True)
    first: dict[tuple[Value, ...], Value] = {}
    return [
        f"the cases {first[row]!r} and {label!r} are one point; write them alike"
        for row, label in zip(rows, layout.axes.get(CASE, ()), strict=False)
        if first.setdefault(row, label) != label
    ]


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


def other_parameters(old: Layout, workflow: Workflow) -> list[str]:
    def setting(name: str, layout: Layout) -> Value:
        if name in layout.axes or name in layout.derived:
            return "swept" if name in layout.axes else "given by a formula or by cases"
        return "not given" if layout.fixed.get(name) is None else layout.fixed[name]

    stored, asked = with_added(old, workflow), workflow.as_layout()
    names = dict.fromkeys((*workflow.parameters, *parameters_of(stored), *asked.axes))
    settings = ((name, setting(name, stored), setting(name, asked)) for name in names)
    return [_differs(name, there, here) for name, there, here in settings if there != here]


def can_be_reused(old: Layout, workflow: Workflow) -> bool:
    """Whether the workflow varies something that the store has fixed."""
    return bool(with_added(old, workflow).fixed.keys() & {*workflow.axes, *workflow.derived})
