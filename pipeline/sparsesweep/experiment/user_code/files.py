"""Importing the file that a workflow names."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from sparsesweep.experiment.user_code.modules import is_users_file

# What the last such file brought in: its folder on sys.path, and modules with their texts.
_folders: list[str] = []
_loaded: dict[str, tuple[Path, bytes]] = {}


def import_file(path: Path) -> ModuleType:
    """Run the file as it is now. Like a script, it can import its neighbours."""
    path = path.resolve()
    _forget_other_files(path.parent)
    if str(path.parent) not in sys.path:
        _folders.append(str(path.parent))
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    name = "experiment_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    before, no_bytecode = set(sys.modules) - {name}, sys.dont_write_bytecode
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.dont_write_bytecode = True  # cached bytecode misses an edit within the same second
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        sys.dont_write_bytecode = no_bytecode
        for new in sys.modules.keys() - before:
            file = Path(getattr(sys.modules[new], "__dict__", {}).get("__file__") or "")
            if path.parent in file.parents and is_users_file(str(file)) and file.is_file():
                _loaded[new] = file, file.read_bytes()
    return module


def _forget_other_files(folder: Path) -> None:
    """Two studies may each have a `helpers.py`, and one may have been edited since."""
    stale = (
        folder not in file.parents or not file.is_file() or file.read_bytes() != text
        for file, text in _loaded.values()
    )
    if any(stale):
        for name in _loaded:
            sys.modules.pop(name, None)
        sys.path[:] = [entry for entry in sys.path if entry not in _folders]
        _loaded.clear()
        _folders.clear()
