"""The manual as a site."""

import importlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sparsesweep as ss
from sparsesweep.sweep import shipped_workflows

ROOT = Path(__file__).parents[1]


@pytest.fixture
def website(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"docs.website.{name}")


def test_a_docstring_keeps_its_formulas_terms_and_example(website):
    docstring = (
        "Minimise |J|*x_I if a<b,\nfor `x_0`.\n\n    y = Φx\n\n"
        "seed   Enters each\n       draw.\ntrials  How many.\n\n>>> 1\n1"
    )
    assert website("reference").as_markdown(docstring).split("\n\n") == [
        r"Minimise \|J\|\*x\_I if a\<b, for `x_0`.",
        "```text\ny = Φx\n```",
        "`seed`\n: Enters each draw.",
        "`trials`\n: How many.",
        "```pycon\n>>> 1\n1\n```",
    ]


def test_the_citation_has_the_packages_version():
    assert f"\nversion: {ss.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_gallery_says_how_many_trials_it_ran(website, tmp_path, monkeypatch):
    gallery, path = website("gallery"), shipped_workflows()["noisy-figure2"]
    monkeypatch.setattr(gallery, "shipped_workflows", lambda: {path.stem: path})
    monkeypatch.setattr(gallery, "SECONDS_PER_WORKFLOW", 0)
    gallery.write_gallery(tmp_path, tmp_path / "stores", workers=1)
    page = (tmp_path / "noisy-figure2.md").read_text(encoding="utf-8")
    trials = tomllib.loads(path.read_text(encoding="utf-8"))["trials"]
    assert f"Drawn from 6 of the workflow's {trials} trials" in page
    images = re.findall(r"\{figure\} (\S+)", page)
    assert images
    assert all((tmp_path / image).is_file() for image in images)


@pytest.mark.slow
def test_the_site_is_complete_and_loads_nothing_from_other_hosts(website, tmp_path):
    pytest.importorskip("myst_parser", reason="needs the extra docs")
    command = [sys.executable, "-m", "docs.website", "--no-runs", "--build", str(tmp_path)]
    subprocess.run(command, cwd=ROOT, check=True)
    html, reference = tmp_path / "docs" / "html", website("reference")
    pages = {page.stem: page.read_text(encoding="utf-8") for page in html.rglob("*.html")}
    assert {*shipped_workflows(), *(page.stem for page in ROOT.glob("docs/*.md"))} <= set(pages)
    for space in reference.namespaces():
        for name in reference.public_names(space):
            assert f'.{name}"' in pages[space.__name__] or f"sparsesweep.{name}" in pages
    loads = re.compile(r'(?:\bsrc=|<link[^>]*href=|url\(|@import )["\']?(?:https?:)?//')
    styles = [file.read_text(encoding="utf-8") for file in html.rglob("*.css")]
    assert not any(map(loads.search, [*pages.values(), *styles]))
