import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sweep_helpers import assert_same_outcomes, run, workflow

import sparsesweep as ss
from sweepstore.backend import LocalBackend
from sweepstore.blocks import Block, commit_block, read_block
from sweepstore.layout import Layout, Schema
from sweepstore.output import Output, Status
from sweepstore.plans import read_layout, update_layout
from sweepstore.views import dataset

SCHEMA = Schema((2, 2), {"x": Output()}, {})
SWEEP = workflow(k=[1, 2, 3]) | {"block": {"k": 2, "trial": 2}}


def block_with(cells):
    block = Block.empty(SCHEMA)
    for cell, x in cells.items():
        block.status.flat[cell], block.arrays["x"].flat[cell] = Status.DONE, x
    return block


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    run(SWEEP, path := tmp_path_factory.mktemp("finished"))
    return path


@pytest.mark.parametrize("array", ["x", "status", "commit", "seconds"])
@pytest.mark.parametrize("damage", ["empty", "truncated", "flipped"])
def test_a_damaged_chunk_is_never_counted(finished, tmp_path, array, damage):
    chunk = Path(shutil.copytree(finished, tmp_path / "s"), array, "c/0/1")
    data = chunk.read_bytes()
    flipped = data[:-6] + bytes([data[-6] ^ 1]) + data[-5:]
    chunk.write_bytes({"empty": b"", "truncated": data[:-3], "flipped": flipped}[damage])
    results = ss.open_results(tmp_path / "s")
    assert results.status.values.tolist() == [[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]
    assert results.x.count() == 8


def test_a_rerun_mends_chunks_and_metadata(finished, tmp_path):
    store = shutil.copytree(finished, tmp_path / "s")
    shutil.copy(store / "x/c/0/0", store / "x/c/0/1")  # decodes well, but belongs elsewhere
    (store / "success/c/1/0").unlink()
    (store / "seconds/c/1/1").write_bytes(b"")
    (store / "zarr.json").write_bytes(b"")
    assert ss.open_results(store).x.count() == 4
    assert_same_outcomes(run(SWEEP, store), ss.open_results(finished))
    assert xr.open_zarr(store).load().seconds.count() == 12


def test_a_late_writer_adds_cells_and_replaces_none(tmp_path):
    backend = LocalBackend(tmp_path)
    commit_block(backend, SCHEMA, (0, 0), block_with({0: 1.0, 3: 4.0}), {})
    late = block_with({0: -1.0, 1: 2.0})
    late.status.flat[3] = Status.ERROR
    commit_block(backend, SCHEMA, (0, 0), late, {3: "stale"})
    stored = read_block(backend, SCHEMA, (0, 0))
    np.testing.assert_array_equal(stored.arrays["x"], [[1, 2], [np.nan, 4]])


def test_checksums_expose_exactly_the_cells_that_a_stale_chunk_erased(tmp_path):
    backend = LocalBackend(tmp_path)
    commit_block(backend, SCHEMA, (0, 0), block_with({0: 1.0}), {})
    stale = backend.get("x/c/0/0")
    commit_block(backend, SCHEMA, (0, 0), block_with({1: 0.0}), {})
    backend.put("x/c/0/0", stale)
    assert read_block(backend, SCHEMA, (0, 0)).status.tolist() == [[1, 0], [0, 0]]


@pytest.mark.filterwarnings("ignore:Consolidated metadata")  # filters are not thread-safe
def test_clients_that_race_to_extend_lose_no_value(tmp_path):
    def add(k):
        first = Layout({"k": (k,)}, k, SCHEMA, {}, {})
        update_layout(LocalBackend(tmp_path), lambda old: (old or first).including(first))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(1, 7)))
    assert sorted(read_layout(LocalBackend(tmp_path)).axes["k"]) == [1, 2, 3, 4, 5, 6]
    assert dict(xr.open_zarr(tmp_path).sizes) == {"k": 6, "trial": 6}


@pytest.mark.parametrize("lazy", [False, True])
def test_a_store_of_format_1_opens(monkeypatch, lazy):
    if lazy:
        monkeypatch.setattr(dataset, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(dataset, "LAZY_CHUNK_BYTES", 0)
    results = ss.open_results(Path(__file__).with_name("format-1.zarr"))
    assert (results.x.chunks is not None) is lazy
    assert results.alpha.values.tolist() == [1, 2, np.inf]
    assert results.status.values.tolist() == [[1, 2, 1], [1, 1, 0], [3, 3, 0]]
    np.testing.assert_array_equal(results.x[:2], [[10, np.nan, 12], [20, 21, np.nan]])
    assert results.pair[1, 1].values.tolist() == [2, 1]
    assert results.parity.flag_meanings == "even odd"
    np.testing.assert_array_equal(results.parity[1], [0, 1, np.nan])
    assert json.loads(results.attrs["errors"])[0]["cell"] == {"alpha": 1, "trial": 1}


def test_a_store_of_format_1_goes_on_growing(tmp_path):
    store = shutil.copytree(Path(__file__).with_name("format-1-own.zarr"), tmp_path / "s")
    before, code = ss.open_results(store), f"{Path(__file__).with_name('released.py')}:shifted"
    versions = json.loads(before.attrs["versions"])
    minor = lambda version: version.split(".")[:2]  # noqa: E731
    upgraded = (minor(versions["python"]), minor(versions["numpy"])) != (
        minor(sys.version),
        minor(np.__version__),
    )
    run(workflow(code, 3, k=[0, 1]), store, accept_changed_code=upgraded)
    grown = run(sweep := workflow(code, 5, k=[0, 1, 2]), store)
    xr.testing.assert_equal(grown.isel(k=slice(2), trial=slice(2)), before)
    assert_same_outcomes(grown, fresh := run(sweep, tmp_path / "new"))
    assert (grown.attrs["format_version"], fresh.attrs["format_version"]) == (1, 2)


def test_a_later_format_is_refused(finished, tmp_path):
    store = shutil.copytree(finished, tmp_path / "s")
    (store / "_plan/9.json").write_text('{"format_version": 3}')
    with pytest.raises(ValueError, match="format 3; upgrade"):
        ss.open_results(store)
