"""The source files that an experiment loads, found by following its import statements."""

import ast
import hashlib
import importlib.util
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from types import FunctionType, ModuleType

from sparsesweep.experiment.user_code.modules import (
    imported_source,
    instructions,
    is_script,
    is_users_file,
    is_users_module,
)

MAX_DATA_BYTES = 16 * 2**20
IMPORTS_BY_NAME = {"import_module", "__import__", "iter_modules", "walk_packages"}


@dataclass(frozen=True)
class Source:
    path: Path  # a package without a file counts as an empty __init__.py
    text: bytes

    @property
    def is_package(self) -> bool:
        return self.path.name == "__init__.py"

    def tree(self) -> ast.Module:
        """What runs on import: no comments, docstrings or `if __name__ == "__main__"` block."""
        try:
            tree = ast.parse(self.text)
        except (SyntaxError, ValueError):  # a neighbour that may never be imported
            return ast.Module([], [])
        for node in ast.walk(tree):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [kept for line in body for kept in _run_on_import(line)]
        return tree

    def syntax_hash(self) -> str:
        return hashlib.sha256(ast.dump(self.tree()).encode()).hexdigest()


def gather_sources(modules: Iterable[str], functions: Iterable[FunctionType]) -> dict[str, Source]:
    """The user's files behind these modules and a script's functions, and all that they import."""
    sources: dict[str, Source] = {}
    waiting, tried = list(modules), set()
    for function in functions:
        if IMPORTS_BY_NAME & (words := _words_in(function)):
            waiting += _neighbours(Path(function.__globals__.get("__file__", "")).parent, "", words)
    while waiting:
        if (name := waiting.pop()) in tried:
            continue
        tried.add(name)
        if source := _source(name):
            sources[name] = source
            waiting += _imports(name, source)
    for name, source in list(sources.items()):
        folder = source.path.parents[source.is_package]
        while (name := name.rpartition(".")[0]) and name not in sources:
            sources[name], folder = Source(folder / "__init__.py", b""), folder.parent
    return sources


def label(name: str, source: Source) -> str:
    """Such as "lab/solvers.py": the same wherever the folder is."""
    return "/".join(source.path.parts[-1 - name.count(".") - source.is_package :])


def data_files(sources: Iterable[Source]) -> dict[Path, bytes]:
    """Small files below a module's folder that it names or globs, and so may read when imported."""
    found, room = {}, MAX_DATA_BYTES
    for source in sources:
        home = source.path.parent
        words = {
            w
            for w in _strings(source.tree())
            if w and not w.startswith(("/", "**")) and ".." not in w
        }
        folders = [home, *(home / word for word in words if os.path.isdir(home / word))]
        for folder, word in itertools.product(folders, words):
            is_pattern = re.fullmatch(r"[\w/-]*\*[\w-]*\.\w+", word)
            for path in sorted(folder.glob(word)) if is_pattern else [folder / word]:
                if path not in found and os.path.isfile(path) and path.stat().st_size <= room:
                    found[path] = path.read_bytes()
                    room -= len(found[path])
    return found


def settings_modules(functions: Iterable[FunctionType]) -> list[ModuleType]:
    """The user's modules that a script imports for their effect alone: they define nothing."""
    values = {id(v): v for function in functions for v in function.__globals__.values()}.values()
    modules = (
        value for value in values if isinstance(value, ModuleType) and is_users_module(value)
    )
    defines = (ast.FunctionDef, ast.ClassDef)
    return [
        module
        for module in modules
        if not hasattr(module, "__path__")
        and os.path.isfile(str(module.__file__))
        and not any(
            isinstance(node, defines)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
            for node in ast.walk(Source(Path(), Path(str(module.__file__)).read_bytes()).tree())
        )
    ]


def _source(name: str) -> Source | None:
    if module := sys.modules.get(name):
        if is_script(module) or not is_users_file(vars(module).get("__file__")):
            return None
        return Source(Path(str(module.__file__)).absolute(), imported_source(module))
    top, *below = name.split(".")
    with suppress(ImportError, ValueError, KeyError):  # found without importing anything
        spec = importlib.util.find_spec(top)
        for part in below:
            spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
        if spec and is_users_file(spec.origin):
            path = Path(str(spec.origin)).absolute()
            script = getattr(sys.modules["__main__"], "__file__", "")
            return None if path == Path(script).absolute() else Source(path, path.read_bytes())
    return None


def _imports(name: str, source: Source) -> Iterator[str]:
    package, tree = name if source.is_package else name.rpartition(".")[0], source.tree()
    yield from filter(None, [name.rpartition(".")[0]])
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
        elif getattr(node, "attr", getattr(node, "id", None)) in IMPORTS_BY_NAME:
            yield from _neighbours(source.path.parent, package, _strings(tree))


def _neighbours(folder: Path, package: str, words: Iterable[str]) -> Iterator[str]:
    """What a computed import may mean: a file beside the code, or in a folder that it names."""
    named = [word.strip(".") for word in words if word.replace(".", "").isidentifier()]
    for prefix in ("", *named):
        yield from filter(None, [prefix])
        for path in folder.joinpath(*prefix.split(".")).glob("*.py"):
            if path.stem.isidentifier() and not path.stem.startswith("__"):
                yield ".".join(filter(None, (package, prefix, path.stem)))


def _words_in(function: FunctionType) -> set[str]:
    return {step.argval for step in instructions(function.__code__) if isinstance(step.argval, str)}


def _strings(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str) and len(value) < 200]


def _run_on_import(line: ast.stmt) -> list[ast.stmt]:
    if isinstance(line, ast.If) and ast.unparse(line.test) == "__name__ == '__main__'":
        return line.orelse
    return [] if isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant) else [line]
