"""Taking the finished cells of another store into a run's."""

from collections.abc import Callable

from sparsesweep.sweep.study.adoption import parameters_of
from sparsesweep.sweep.study.differences import Refusal, other_code, other_draws, other_experiment
from sparsesweep.sweep.study.record import describe_sweep
from sparsesweep.sweep.study.transfer import Era, Source, copy_cells
from sparsesweep.sweep.workflow.derived import CASE
from sparsesweep.sweep.workflow.loading import Workflow
from sweepstore.backend import Backend
from sweepstore.layout import Layout
from sweepstore.output import Status
from sweepstore.plans import find_layout


def check_reuse(
    other: Backend,
    old: Layout,
    stored: Layout | None,
    workflow: Workflow,
    accept_changed_code: bool,
) -> None:
    record = describe_sweep(workflow)
    gone = set(parameters_of(old)) - {CASE, *workflow.parameters}
    found = other_experiment(old.record, record) or [
        *other_draws(old, record),
        *(f"the experiment no longer has the parameter {name}" for name in gone),
        *([] if accept_changed_code else other_code(old.record, workflow)),
    ]
    if workflow.code and stored and _added(old, workflow) != _added(stored, workflow):
        found.append(
            "one of the two stores began before a parameter was added, so their draws differ"
        )
    if found:
        raise Refusal(f"The cells of {other.url} cannot be reused", found)


def reuse_cells(
    backend: Backend,
    plan: Callable[[Layout | None], Layout],
    other: Backend,
    old: Layout,
    code_changed: bool,
) -> None:
    stored = find_layout(backend)
    source = Source(other, old, plan(stored), older_than_target=code_changed)

    def lacks_an_output(era: Era) -> bool:
        """A built-in experiment's store tells old cells from new ones only as its outputs grow."""
        return bool(stored and old.record["built_in"] and stored.schema.outputs.keys() - era[1])

    copy_cells(backend, plan, [source], [Status.DONE], lacks_an_output)


def _added(layout: Layout, workflow: Workflow) -> set[str]:
    return {*layout.record.get("added", ()), *(workflow.parameters.keys() - parameters_of(layout))}
