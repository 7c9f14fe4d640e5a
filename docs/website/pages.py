"""The README and docs/, laid out as in the repository so that their links hold in both."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)")
_LANGUAGES = {".py": "python", ".toml": "toml"}


def write(path: Path, *paragraphs: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n\n".join(filter(None, paragraphs)) + "\n", encoding="utf-8")


def fenced(code: str, language: str) -> str:
    return f"```{language}\n{code.rstrip()}\n```"


def literal(text: str) -> str:
    """Markdown that shows `text` as it is, apart from its `code`."""
    return re.sub(r"(`[^`]+`)|([\\*_<\[{|&#`])", lambda found: found[1] or f"\\{found[2]}", text)


def contents(pages: Iterable[str], caption: str = "") -> str:
    """Entries of the side bar."""
    options = [":hidden:", *([f":caption: {caption}"] if caption else [])]
    return fenced("\n".join([*options, "", *pages]), "{toctree}")


def write_pages(source: Path) -> None:
    """The side bar follows the README's table of pages; pages that it lacks come last."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pages = [page.relative_to(ROOT).as_posix() for page in sorted(ROOT.glob("docs/*.md"))]
    listed = re.findall(r"^\| \[[^]]+\]\((docs/[^)#]+)\)", readme, flags=re.M)
    for page in ["README.md", "CHANGELOG.md", *pages]:
        text = (ROOT / page).read_text(encoding="utf-8")
        for target in _LOCAL_LINK.findall(text):
            _copy_linked((ROOT / page).parent / target, source)
        if page != "README.md":
            write(
                source / page,
                text.replace("README.md)", "index.md)").replace("README.md#", "index.md#"),
            )
    _write_examples(source)
    write(
        source / "index.md",
        readme,
        contents(dict.fromkeys([*listed, *pages]), "Manual"),
        contents(["gallery/index", "examples", "reference/index", "CHANGELOG"], "Look up"),
    )


def _copy_linked(file: Path, source: Path) -> None:
    """An image, or a file to download. Sphinx reports those that are missing."""
    file = file.resolve()
    if file.is_file() and file.suffix != ".md" and file.is_relative_to(ROOT):
        (copy := source / file.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def _write_examples(source: Path) -> None:
    """A page that stands for the folder examples/."""
    files = sorted(file for file in (ROOT / "examples").iterdir() if file.suffix in _LANGUAGES)
    sections = (
        f"## `{file.name}`\n\n" + fenced(file.read_text(encoding="utf-8"), _LANGUAGES[file.suffix])
        for file in files
    )
    write(source / "examples.md", "# Examples", "The files of the folder `examples/`.", *sections)
