import pytest

from sparsesweep.sweep.cluster.connection import embedded_cluster


@pytest.fixture(scope="session")
def client():
    """A Dask client with one real worker, on loopback."""
    with embedded_cluster(1, dashboard=False) as client:
        yield client
