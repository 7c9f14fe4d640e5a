import pytest
from sweep_helpers import run


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Runs a workflow into a store of the test's own folder."""
    monkeypatch.chdir(tmp_path)
    return lambda store, workflow, **options: run(workflow, store, **options)
