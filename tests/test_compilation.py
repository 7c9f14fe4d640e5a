"""The kernel cache on disk never serves stale code, nor that of another CPU or signature."""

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
# As when processes compile at the same time: none sees what the others have saved.
UNAWARE = """
from numba.core.caching import IndexDataCacheFile
IndexDataCacheFile._load_index = lambda self: {}
"""


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "sparsesweep"
    shutil.copytree(Path(ss.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in FILES.items():
        (package / name).write_text(source)
    return package


def result_and_cache_hits(package, code=CALL, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")} | variables
    command = [sys.executable, "-Bc", code]
    return subprocess.check_output(command, cwd=package.parent, env=variables, text=True).split()


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [("models/callee.py", "* x", "+ x", "13"), ("core/constants.py", "2", "3", "31")],
)
def test_an_edit_in_another_folder_is_noticed(package, file, old, new, expected):
    assert [result_and_cache_hits(package) for _ in range(2)] == [["21", "0"], ["21", "1"]]
    (package / file).write_text(FILES[file].replace(old, new))
    assert result_and_cache_hits(package) == [expected, "0"]


def test_other_cpus_and_signatures_do_not_replace_a_kernel(package):
    other_cpu = {"NUMBA_CPU_NAME": "generic"}
    fraction = CALL.replace("10", "0.25")
    assert result_and_cache_hits(package, UNAWARE + CALL) == ["21", "0"]
    assert result_and_cache_hits(package, UNAWARE + CALL, **other_cpu) == ["21", "0"]
    assert result_and_cache_hits(package, UNAWARE + fraction) == ["1.5", "0"]
    assert result_and_cache_hits(package) == ["21", "1"]
    assert result_and_cache_hits(package, **other_cpu) == ["21", "1"]


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_time(package):
    result_and_cache_hits(package)
    for file in (package.parent / "cache").rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert result_and_cache_hits(package) == ["21", "0"]

    # A file in the place of each folder stops root too.
    for folder in ("models", "theory"):
        (blocked := package / folder / "__pycache__").touch()
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert result_and_cache_hits(package, **nowhere) == ["21", "0"]
