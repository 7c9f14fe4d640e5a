"""Run the Python blocks of the README and the docs: a page's in order, in an empty folder."""

import re
import sys
import textwrap
import types
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import sparsesweep as ss

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?P<skip> *<!-- not run -->\s*\n)? *```python\n(?P<code>.*?)^ *```", re.M | re.S
)


def runnable_source(page):
    """The page with all but its code blanked, so that tracebacks give the page's own lines."""
    text, source = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        if not block["skip"]:
            source += "\n" * (text.count("\n", 0, block.start("code")) - source.count("\n"))
            source += textwrap.dedent(block["code"])
    return source


@pytest.mark.parametrize("page", list(filter(runnable_source, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, client, tmp_path, monkeypatch):
    run = ss.run

    def run_on_the_shared_cluster(*arguments, **options):
        options.pop("workers", None)
        return run(*arguments, **{"client": client} | options)

    matplotlib.use("agg")
    monkeypatch.setattr(ss, "run", run_on_the_shared_cluster)
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    exec(compile(runnable_source(page), page, "exec"), vars(script))
    plt.close("all")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    links = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)]*)", re.sub(r"`[^`\n]*`", "", prose(page)))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
