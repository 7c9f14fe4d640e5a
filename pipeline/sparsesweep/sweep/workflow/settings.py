"""The text of a workflow: reading it and overriding it, before any experiment is known."""

import importlib.resources
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import Field

from sparsesweep.core.errors import unknown

MAX_FILE_BYTES = 16 * 2**20
MAX_TRIALS = 10**7
MAX_FIRST_TRIAL = 10**15
MAX_CASES = 10**5

Source = str | os.PathLike[str] | Mapping[str, Any]


class Settings(pydantic.BaseModel):
    """The top level of a workflow."""

    experiment: Any
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)]
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    first_trial: Annotated[int, Field(ge=0, le=MAX_FIRST_TRIAL)] = 0
    precision: Annotated[float, Field(gt=0, lt=0.5)] | None = None
    cases: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_CASES)] | None = None
    parameters: dict[str, Any] = {}
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    memory: Annotated[pydantic.ByteSize, Field(ge=10**8)] | None = None
    block: dict[str, Annotated[int, Field(ge=1)]] | None = None


def shipped_workflows() -> dict[str, Path]:
    folder = Path(str(importlib.resources.files("sparsesweep.workflows")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"), key=lambda path: path.stem)}


def workflow_path(source: str | os.PathLike[str]) -> Path:
    """The file of this name, or else the shipped workflow."""
    path, shipped = Path(source).expanduser(), shipped_workflows()
    if path.is_file():
        return path
    if (name := str(source).removesuffix(".toml")) in shipped:
        return shipped[name]
    if path.suffix or len(path.parts) > 1:
        raise FileNotFoundError(f"There is no workflow file {source}.")
    raise unknown("workflow", str(source), shipped)


def read_source(source: Source) -> tuple[dict[str, Any], Path]:
    """Return a workflow's entries and the folder to which its paths are relative."""
    if isinstance(source, Mapping):
        return dict(source), Path()
    if not isinstance(source, str | os.PathLike):
        raise ValueError(
            "A workflow is a shipped name, a path or a dict such as "
            '{"experiment": function, "trials": 100, "parameters": {...}}.'
        )
    path = workflow_path(source)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} is too large for a workflow; the limit is 16 MiB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text), path.parent
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # The line's repr shows what an editor hides, such as a no-break space.
        where = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(where[1]) - 1][:200] if where else None
        shown = f" in {line!r}" if line else ""
        if line and "\\" in line:
            shown += "; in a path, write / in place of \\"
        raise ValueError(f"{path} is not valid TOML: {error}{shown}") from None


def validate_settings(entries: Mapping[str, Any]) -> Settings:
    for key, value in entries.items():
        if key not in Settings.model_fields:
            error = unknown("workflow key", key, Settings.model_fields)
            raise ValueError(f"{error} An experiment's parameters go under [parameters].")
        if isinstance(value, bool):
            raise ValueError(f"{key} cannot be {str(value).lower()}.")
    try:
        return Settings(**entries)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise ValueError(f"The workflow needs `{key} = ...`, above [parameters].") from None
        raise ValueError(f"{key} = {first['input']!r}: {first['msg']}.") from None


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """Read `KEY=VALUE` from the command line, where shells make quotes and brackets awkward."""
    values = {}
    for assignment in assignments:
        key, found, text = assignment.partition("=")
        if not found or not text.strip():
            raise ValueError(f"Expected KEY=VALUE, not {assignment!r}.")
        is_label = key.strip() == "case" and "=" in text  # such as "m=20, n=50"
        values[key.strip()] = text.strip() if is_label else _parse_value(text.strip())
    return values


def _parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if text.startswith("{"):
            raise ValueError(f"Cannot read the range {text}: {error}") from None
    if "," in text or text.startswith("["):
        return [_parse_value(part.strip()) for part in text.strip("[]").split(",") if part.strip()]
    return text
