import pytest

import sparsesweep as ss


@pytest.fixture
def sweep(client, tmp_path, monkeypatch):
    """Runs a workflow into a store of the test's own folder."""
    monkeypatch.chdir(tmp_path)
    return lambda store, workflow, **options: ss.run(
        workflow, store, client, progress=False, **options
    )
