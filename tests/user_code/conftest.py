import subprocess
import sys
import textwrap

import pytest


class Study:
    """A researcher's folder. Scripts run as they would from a shell."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, **modules):
        for name, text in modules.items():
            path = self.folder / f"{name.replace('___', '/', 1)}.py"
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(text))

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def python(self, *arguments):
        command = [sys.executable, "-B", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=100)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield Study(tmp_path)
    for name, module in list(sys.modules.items()):
        place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), "")
        if str(place).startswith(str(tmp_path)):
            del sys.modules[name]
