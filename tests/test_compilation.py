"""The kernel cache on disk never serves stale code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sparsesweep as ss

HEAD = "from sparsesweep.core.compilation import compiled\n"
FILES = {
    "core/constants.py": "FACTOR = 2\n",
    "models/callee.py": HEAD + "from sparsesweep.core import constants\n"
    "@compiled\ndef scaled(x):\n    return constants.FACTOR * x\n",
    "theory/caller.py": HEAD + "from sparsesweep.models.callee import scaled\n"
    "@compiled\ndef kernel(x):\n    return scaled(x) + 1\n",
}
CALL = """
from sparsesweep.theory.caller import kernel
print(kernel(10), len(kernel.stats.cache_hits))
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [("models/callee.py", "* x", "+ x", "13"), ("core/constants.py", "2", "3", "31")],
)
def test_an_edit_in_another_folder_is_noticed(tmp_path, file, old, new, expected):
    package = tmp_path / "sparsesweep"
    shutil.copytree(Path(ss.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in FILES.items():
        (package / name).write_text(source)

    def result_and_cache_hits():
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-Bc", CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).split()

    assert [result_and_cache_hits() for _ in range(2)] == [["21", "0"], ["21", "1"]]
    (package / file).write_text(FILES[file].replace(old, new))
    assert result_and_cache_hits() == [expected, "0"]
