import functools

import pytest
import xarray as xr

import sparsesweep as ss

from .processes import Lab, write_workflow
from .s3 import MotoServer, S3Server

__all__ = ["lab", "s3", "undisturbed"]


class Undisturbed:
    """A run in peace, with other blocks, over a grid that holds those of all the tests."""

    def __init__(self, folder):
        write_workflow(folder)
        grid = {"k": list(range(1, 9)), "trials": 200, "pause": 0, "block": {"k": 8, "trial": 200}}
        self.results = ss.run(
            folder / "noise.toml", folder / "store", overrides=grid, workers=1, progress=False
        )

    def assert_equals(self, store, k=3, trials=10):
        """The store holds exactly the cells k = 1 to `k` for so many trials, all of them right."""
        expected = self.results.isel(k=slice(k), trial=slice(trials))
        xr.testing.assert_equal(_outcomes(_opened(store)), _outcomes(expected))

    def finished_cells(self, store):
        """The cells that count so far, which must be right, as {(k, trial): seconds}."""
        found = _opened(store)
        done, expected = found.status == 1, self.results.sel(k=found.k, trial=found.trial)
        for output in ("x", "pair"):
            xr.testing.assert_equal(
                _outcomes(found)[output], _outcomes(expected.where(done))[output]
            )
        return found.seconds.to_series().dropna().to_dict()

    def assert_kept(self, earlier, store):
        """Timings differ from call to call, so equal ones show that no cell was computed again."""
        assert earlier
        assert earlier.items() <= self.finished_cells(store).items()


def _opened(store):
    return store if isinstance(store, xr.Dataset) else ss.open_results(store)


def _outcomes(results):
    return results[["status", "x", "pair"]].reset_coords(drop=True)


@functools.cache  # one run for all the folders that import the fixture
def _undisturbed(factory_folder):
    (folder := factory_folder / "undisturbed").mkdir()
    return Undisturbed(folder)


@pytest.fixture
def undisturbed(tmp_path_factory):
    return _undisturbed(tmp_path_factory.getbasetemp())


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path)
    yield lab
    lab.close()


@pytest.fixture(params=[MotoServer, pytest.param(S3Server, marks=pytest.mark.slow)])
def s3(lab, monkeypatch, request):
    server = request.param(lab, monkeypatch)
    yield server
    server.stop()
