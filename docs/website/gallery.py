"""The gallery: each shipped workflow with its figures, from a few seconds of trials."""

import hashlib
import itertools
import json
import tomllib
from pathlib import Path
from typing import Any

import xarray as xr
from docs.website.pages import ROOT, contents, fenced, literal, write

import sparsesweep as ss
from sparsesweep.sweep import annotated_workflow, shipped_workflows

FIRST_TRIALS = 6  # the fewest whose 95% interval can exclude ½; their time decides how many follow
SECONDS_PER_WORKFLOW = 15
PAPER = ROOT / "docs" / "paper" / "probabilities.nc"
IN_THE_PAPER = {"stability-figure3": "figure3", "stability-figure4": "figure4"}


def write_gallery(folder: Path, stores: Path | None, workers: int | None) -> None:
    """A page for each workflow, and an index. With no folder for `stores`, nothing is run."""
    cards = []
    for name, path in shipped_workflows().items():
        text = path.read_text(encoding="utf-8")
        images, note = _figures(name, tomllib.loads(text), folder / name, stores, workers)
        links = [image.relative_to(folder).as_posix() for image in images]
        reference = annotated_workflow(name).removeprefix(text.rstrip()).strip()
        write(
            folder / f"{name}.md",
            f"# {name}",
            _description(text),
            fenced(f"sparsesweep run {name} --store {name}.zarr", "sh"),
            "## Figures",
            note,
            *(
                fenced(f":alt: {link}\n:target: ../_images/{Path(link).name}", f"{{figure}} {link}")
                for link in links
            ),
            "## Workflow",
            fenced(text, "toml"),
            "## Parameters and outputs",
            fenced("\n".join(line[2:] for line in reference.splitlines()), "text"),
        )
        thumbnail = f"![]({links[0]})" if links else ""
        cards.append(f"- [{thumbnail}**{name}**]({name}.md)\\\n  {_description(text)}")
    write(
        folder / "index.md",
        "# Gallery",
        "The shipped workflows. `sparsesweep show NAME > mine.toml` copies one, to start your own.",
        "\n".join([":::{container} gallery", *cards, ":::"]),
        contents(shipped_workflows()),
    )


def _description(text: str) -> str:
    """The comment with which a workflow starts."""
    comments = itertools.takewhile(lambda line: line.startswith("#"), text.splitlines())
    return literal(" ".join(line.lstrip("# ") for line in comments))


def _figures(
    name: str, workflow: dict[str, Any], folder: Path, stores: Path | None, workers: int | None
) -> tuple[list[Path], str]:
    """The images, and a note on where they come from."""
    if name in IN_THE_PAPER:
        paths = [p for p in ss.analysis.save_figures(PAPER, folder) if p.stem == IN_THE_PAPER[name]]
        note = "Drawn from the probabilities of [the full run](../docs/paper.md)."
    elif stores is None:
        paths, note = [], "This site was built without the gallery's runs."
    else:
        results = _short_run(name, workflow, stores, workers)
        paths = ss.analysis.save_figures(results, folder)
        note = "Drawn from the whole workflow."
        if (trials := results.sizes["trial"]) < workflow["trials"]:
            note = (
                f"Drawn from {trials} of the workflow's {workflow['trials']} trials, as with "
                f"`--set trials={trials}`. The whole run gives smoother figures."
            )
    # Sphinx puts all images into one folder.
    return [p.rename(p.with_stem(f"{name}-{p.stem}")) for p in paths if p.suffix == ".png"], note


def _short_run(
    name: str, workflow: dict[str, Any], stores: Path, workers: int | None
) -> xr.Dataset:
    """Resume the workflow's store. An edited workflow, which that may refuse, gets a new one."""
    settings = json.dumps(workflow | {"trials": None}, sort_keys=True)
    store = stores / f"{name}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}.zarr"
    print(f"Gallery: {name}", flush=True)

    def run(trials: int) -> xr.Dataset:
        overrides = {"trials": min(trials, workflow["trials"])}
        return ss.run(name, store, overrides=overrides, workers=workers, progress=False)

    results = run(FIRST_TRIALS)
    seconds = float(results["seconds"].isel(trial=slice(FIRST_TRIALS)).sum())
    affordable = int(FIRST_TRIALS * SECONDS_PER_WORKFLOW / seconds)
    return run(affordable) if affordable > FIRST_TRIALS else results
