"""A workflow file with its experiment's parameters and outputs appended as comments."""

import inspect
import math
import textwrap

from sparsesweep.experiment.parameters import REQUIRED, read_parameters
from sparsesweep.sweep.workflow.grid import inspect_grid
from sparsesweep.sweep.workflow.loading import load_workflow
from sparsesweep.sweep.workflow.settings import workflow_path


def annotated_workflow(name: str) -> str:
    workflow = load_workflow(name)
    experiment, grid = workflow.experiment, inspect_grid(workflow)
    summary = (inspect.getdoc(experiment.function) or "").partition("\n\n")[0]
    lines = [
        f"{math.prod(workflow.shape):,} cells of {experiment.name}. {summary}",
        "",
        "Parameters",
    ]
    for parameter in read_parameters(experiment).values():
        facts = [parameter.description, parameter.admits]
        if parameter.default is not REQUIRED and parameter.default is not None:
            facts.append(f"default {parameter.default}")
        for group in (group for group in experiment.one_of if parameter.name in group):
            facts.append(f"or give {' or '.join(n for n in group if n != parameter.name)}")
        lines.append(f"  {parameter.name}: {'; '.join(filter(None, facts))}")
    lines += ["", "Outputs"] if grid.outputs else []
    for output_name, output in grid.outputs.items():
        facts = [output.description, ", ".join(output.categories)]
        lines.append(f"  {output_name}: {'; '.join(filter(None, facts))}")
    wrapped = (textwrap.wrap(line, 98, subsequent_indent="      ") or [""] for line in lines)
    comments = "\n".join(f"# {part}".rstrip() for parts in wrapped for part in parts)
    return f"{workflow_path(name).read_text(encoding='utf-8-sig').rstrip()}\n\n{comments}"
