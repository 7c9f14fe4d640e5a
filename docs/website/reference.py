"""The API reference: every public name with its docstring, which is written for `help()`."""

import dataclasses
import enum
import functools
import importlib
import inspect
import pkgutil
import re
import textwrap
import typing
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from docs.website.pages import contents, fenced, literal, write

import sparsesweep as ss

_TERM = re.compile(
    r"^(\w[\w, ]*?) {2,}(?=\S)", re.M
)  # of a line such as "seed   Enters each draw."
_COMMENTED_FIELD = re.compile(r"^    ([a-zA-Z]\w*): .*?  # (?!type:|noqa)(.*)", re.M)


def namespaces() -> list[ModuleType]:
    """The package, the folders that it offers, and the modules beside them, such as estimators."""
    folders = filter(inspect.ismodule, public_names(ss).values())
    files = (found.name for found in pkgutil.iter_modules(ss.__path__) if not found.ispkg)
    modules = (importlib.import_module(f"sparsesweep.{name}") for name in files if name[0] != "_")
    return list(dict.fromkeys([ss, *folders, *modules]))


def public_names(space: ModuleType) -> dict[str, Any]:
    """Those of the stub, and the plots that `ss.analysis` offers for the built-in experiments."""
    names = {*space.__all__, *(dir(space) if space is ss.analysis else ())}
    return {name: getattr(space, name) for name in sorted(names, key=str.casefold)}


def write_reference(folder: Path) -> None:
    """A page for each namespace. A function that several offer is described in the first."""
    homes: dict[int, str] = {}
    rows = ["| Namespace | Holds |", "|---|---|"]
    for space in namespaces():
        entries, links = [], []
        for name, item in public_names(space).items():
            if inspect.ismodule(item):
                continue
            if not callable(item) or id(item) not in homes:
                homes[id(item)] = f"{space.__name__}.{name}"
                entries.append(_entry(name, item))
            links.append(f"{{any}}`{name} <{homes[id(item)]}>`")
        about = inspect.getdoc(space) or ""
        write(
            folder / f"{space.__name__}.md",
            f"# {space.__name__}" + ": the main names" * (space is ss),
            fenced("", f"{{py:module}} {space.__name__}"),
            as_markdown(about),
            " · ".join(links),
            *entries,
        )
        summary = literal(" ".join(about.partition("\n\n")[0].split()))
        rows.append(f"| [{space.__name__}]({space.__name__}.md) | {summary} |")
    write(
        folder / "index.md",
        "# API reference",
        "The examples follow `import numpy as np` and `import sparsesweep as ss`. In them, "
        "`results` is a small support-stability sweep over `k` and `alpha`, kept in `small.zarr`.",
        "\n".join(rows),
        contents(space.__name__ for space in namespaces()),
    )


def _entry(name: str, item: Any) -> str:
    if typing.get_origin(item) is typing.Literal:
        choices = ", ".join(f"`{choice!r}`" for choice in typing.get_args(item))
        return _directive("type", name, f"One of {choices}.")
    if inspect.isclass(item) and not typing.get_origin(item):
        return _class_entry(name, item)
    if callable(item) and not typing.get_origin(item):
        return _directive("function", name + _signature(item), _described(item))
    return _directive("data", name, fenced(textwrap.fill(repr(item), 88), "python"))


def _class_entry(name: str, kind: type) -> str:
    about = as_markdown(inspect.cleandoc(kind.__doc__ or ""))
    if issubclass(kind, BaseException):
        return _directive("exception", name, about)
    if issubclass(kind, enum.Enum):
        return _directive("class", name, about, ", ".join(f"`{m.name} = {m.value}`" for m in kind))
    has_own_signature = dataclasses.is_dataclass(kind) or "__init__" in vars(kind)
    return _directive("class", name + _signature(kind) * has_own_signature, about, *_members(kind))


def _members(kind: type) -> Iterator[str]:
    if dataclasses.is_dataclass(kind):
        for name, comment in _COMMENTED_FIELD.findall(inspect.getsource(kind)):
            yield f"`{name}`\n: {literal(comment)}"
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property | functools.cached_property):
            yield _directive("property", name, _described(member))
        elif inspect.isfunction(member) and member.__module__ == kind.__module__:
            yield _directive("method", name + _signature(member), _described(member))


def _described(item: Any) -> str:
    return as_markdown(inspect.getdoc(item) or "")


def _directive(kind: str, signature: str, *paragraphs: str) -> str:
    fence = ":" * (4 if kind == "class" else 3)  # a class's encloses those of its members
    return "\n\n".join([f"{fence}{{py:{kind}}} {signature}", *filter(None, paragraphs), fence])


class _Verbatim(str):
    """An annotation that a signature shows without quotes."""

    __repr__ = str.__str__


def _signature(item: Any) -> str:
    def as_written(annotation: Any) -> Any:
        if annotation is inspect.Signature.empty:
            return annotation
        text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
        return _Verbatim(re.sub(r"\b(?:sparsesweep|sweepstore|collections)[\w.]*\.", "", text))

    signature = inspect.signature(item)
    parameters = [
        parameter.replace(annotation=as_written(parameter.annotation))
        for name, parameter in signature.parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    returned = signature.empty if inspect.isclass(item) else as_written(signature.return_annotation)
    text = str(signature.replace(parameters=parameters, return_annotation=returned))
    return re.sub(r"<[^<>]+>", "...", text)  # a default that has no literal


def as_markdown(docstring: str) -> str:
    """Paragraphs are prose, unless they are examples, indented formulas or terms in a column."""
    prose, prompt, example = docstring.partition(">>> ")
    blocks = []
    for paragraph in filter(str.strip, prose.split("\n\n")):
        if paragraph.startswith(" "):
            blocks.append(fenced(textwrap.dedent(paragraph), "text"))
        elif _TERM.search(paragraph):
            blocks += _definitions(paragraph)
        else:
            blocks.append(_prose(paragraph))
    return "\n\n".join([*blocks, fenced(prompt + example, "pycon")] if prompt else blocks)


def _definitions(paragraph: str) -> Iterator[str]:
    """A term starts its line, and the lines that continue its meaning are indented."""
    for item in re.split(r"\n(?=\S)", paragraph):
        if term := _TERM.match(item):
            yield f"`{term[1]}`\n: {_prose(item[term.end() :])}"
        else:
            yield _prose(item)


def _prose(text: str) -> str:
    return literal(" ".join(text.split()))
