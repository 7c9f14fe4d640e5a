"""Which modules are the user's own, and the source that they were imported from."""

import dis
import functools
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from weakref import WeakKeyDictionary, WeakSet

import sweepstore
from sparsesweep.experiment.definition import Experiment

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parents[2]),
    *sweepstore.__path__,
)
_scripts: WeakSet[ModuleType] = WeakSet()
_sources: WeakKeyDictionary[ModuleType, bytes] = WeakKeyDictionary()


def is_outside_libraries(file: str | None) -> bool:
    if not file or not file.endswith(".py") or "site-packages" in file:
        return False
    return not any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)


def is_users_file(file: str | None) -> bool:
    """Not so a library that `pip --target` has put elsewhere."""
    if not is_outside_libraries(file):
        return False
    return not any(file in _installed_in(folder) for folder in sys.path if folder)


@functools.cache
def _installed_in(folder: str) -> frozenset[str]:
    records = () if "site-packages" in folder else Path(folder).glob("*.dist-info/RECORD")
    lines = (line for record in records for line in record.read_text("utf-8").splitlines())
    return frozenset(f"{folder}/{line.partition(',')[0]}" for line in lines)


def is_script(module: ModuleType) -> bool:
    """Whether a worker must not import it, because its top level starts the sweep."""
    return module.__name__ == "__main__" or module in _scripts


def is_users_module(module: ModuleType) -> bool:
    return is_users_file(vars(module).get("__file__")) and not is_script(module)


def note_scripts() -> None:
    """Mark the modules whose top level is running now."""
    for frame, _ in traceback.walk_stack(None):
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        if module and frame.f_code.co_name == "<module>" and vars(module) is frame.f_globals:
            _scripts.add(module)


def imported_source(module: ModuleType) -> bytes:
    """The text of the module as it is in memory, though its file may have been edited since."""
    path = Path(str(module.__file__))
    for text in (path.read_bytes() if path.is_file() else None, _sources.get(module)):
        if text is not None and _defines(text, module):
            _sources[module] = text
            return text
    raise ValueError(
        f"{path} has changed since it was imported, so workers would run other code than this "
        f"process does. Call importlib.reload on {module.__name__}, or restart Python."
    )


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The bytecode, with that of inner functions, less what depends on the text's layout."""
    for step in dis.get_instructions(code):
        if step.opname not in ("NOP", "EXTENDED_ARG"):
            yield step
        if isinstance(step.argval, CodeType):
            yield from instructions(step.argval)


def _defines(text: bytes, module: ModuleType) -> bool:
    """Whether the module's functions are those of the text."""
    if type(module.__loader__) is not SourceFileLoader:  # such as pytest's, which rewrites them
        return True
    try:
        whole = compile(text, str(module.__file__), "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    written: dict[str, list[object]] = {}
    for step in instructions(whole):
        if isinstance(step.argval, CodeType):
            written.setdefault(step.argval.co_qualname, []).append(_behaviour(step.argval))
    return all(
        _behaviour(code) in written[code.co_qualname]
        for code in _live_code(module)
        if code.co_filename == module.__file__ and code.co_qualname in written
    )


def _behaviour(code: CodeType) -> list[tuple[str, object]]:
    return [
        (s.opname, s.argval)
        for s in instructions(code)
        if not isinstance(s.argval, CodeType) and s.argval == s.argval
    ]


def _live_code(module: ModuleType) -> Iterator[CodeType]:
    values = list(vars(module).values())
    for kind in [value for value in values if isinstance(value, type)]:
        values += vars(kind).values() if kind.__module__ == module.__name__ else ()
    for value in values:
        inner = value.function if isinstance(value, Experiment) else value
        inner = getattr(inner, "__wrapped__", inner) if callable(inner) else None
        yield from (f.__code__ for f in (value, inner) if isinstance(f, FunctionType))
