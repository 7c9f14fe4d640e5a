"""Criteria of success and outputs in words, for tables and captions."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xarray as xr


def in_words(criterion: object, results: xr.Dataset, given: Mapping[str, Any] | None = None) -> str:
    """An output's description, or a function's docstring or formula; empty if nothing is known.

    A last sentence "With `keyword`, ..." is left out unless that keyword is set.
    """
    if isinstance(criterion, str):
        return _description(results, criterion) or f"The output named {criterion} is true."
    if not callable(criterion):
        return ""
    keywords = list(inspect.signature(criterion).parameters.values())[1:]
    values = {p.name: p.default for p in keywords if p.default is not p.empty} | dict(given or {})
    fixed = ", ".join(f"{name} = {v!s}" for name, v in values.items() if np.isscalar(v))
    paragraph = (inspect.getdoc(criterion) or "").split("\n\n")[0] * inspect.isroutine(criterion)
    words = " ".join(paragraph.replace("`", "").split()) or _formula(criterion)
    for unused in (name for name, value in values.items() if value is None):
        words = words.partition(f" With {unused},")[0]
    return f"{words} Here {fixed}.".strip() if fixed else words


def meaning(results: xr.Dataset, output: str) -> str:
    """For example "error: ‖x − x⁰‖₂."; empty if the output has no description."""
    description = _description(results, output)
    return description and f"{output}: {description}"


def _description(results: xr.Dataset, output: str) -> str:
    text = results[output].attrs.get("long_name", output) if output in results else output
    return "" if text == output else f"{text.rstrip('.')}."


def _formula(function: Callable[..., Any]) -> str:
    """For `lambda r: r.error < 0.1`, or a function that only returns that: "error < 0.1."."""
    try:
        tree = ast.parse("".join(inspect.findsource(function)[0]))
        line = function.__code__.co_firstlineno
    except (OSError, TypeError, SyntaxError, AttributeError):  # its source is not at hand
        return ""
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda | ast.FunctionDef) and node.lineno == line
    ]
    if len(found) != 1 or not found[0].args.args:
        return ""
    body = found[0].body
    if isinstance(body, list):
        if not isinstance(body[0], ast.Return) or body[0].value is None:
            return ""
        body = body[0].value
    return f"{ast.unparse(_WithoutDataset(found[0].args.args[0].arg).visit(body))}."


class _WithoutDataset(ast.NodeTransformer):
    """Turns `r.error` and `r["error"]` into `error`."""

    def __init__(self, dataset: str) -> None:
        self.dataset = dataset

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Attribute(ast.Name(owner), name) | ast.Subscript(
                ast.Name(owner), ast.Constant(str(name))
            ) if owner == self.dataset:
                return ast.Name(name)
        return self.generic_visit(node)
