import gc

import pytest

from sparsesweep.sweep.cluster.connection import embedded_cluster


def pytest_collection_finish():
    """What has been imported stays, so no later search for garbage needs to visit it."""
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def client():
    """A Dask client with one real worker, on loopback."""
    with embedded_cluster(1, dashboard=False) as client:
        yield client
