"""A writer belongs to the store that it began on."""

import shutil
import signal

import pytest
from sweep_helpers import contents, run, workflow

import sparsesweep as ss
from sweepstore.backend import LocalBackend
from sweepstore.errors import StoreError, StoreGoneError
from sweepstore.runs import RunNotes, all_runs


@pytest.mark.parametrize("replaced", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_suspended_run_stops_and_leaves_no_trace(lab, replaced):
    old = lab.run("--set trials=100")
    old.wait_to_compute(12)
    old.send_signal(signal.SIGSTOP)
    shutil.rmtree(store := lab.folder / "store")
    if replaced:
        lab.run("--set pause=0 --set trials=2").finish()
    before = contents(store)
    old.send_signal(signal.SIGCONT)
    assert "was deleted, moved or replaced" in old.finish(2)
    assert contents(store) == before


def test_a_run_of_the_old_code_adds_nothing_after_a_change(lab):
    old = lab.run("--set trials=100")
    old.wait_to_compute(8)
    old.send_signal(signal.SIGSTOP)
    source = lab.folder / "noise.py"
    source.write_text(source.read_text().replace('"x": rng.random()', '"x": -rng.random()'))
    lab.run("--set trials=1 --accept-changed-code").finish()
    before = contents(lab.folder / "store")
    old.send_signal(signal.SIGCONT)
    assert "new code" in old.finish(2)
    assert contents(lab.folder / "store") == before


def test_a_worker_left_over_from_an_ended_run_cannot_undo_a_redo(tmp_path):
    run(workflow(k=1), tmp_path)
    (ended,) = all_runs(backend := LocalBackend(tmp_path))
    run(workflow(k=1), tmp_path, redo={})
    assert ended.ending == "finished"
    with pytest.raises(StoreGoneError):
        RunNotes.join(backend, ended.name).backend.put("x/c/0", b"")


def test_no_write_lands_even_past_the_check(tmp_path):
    notes = RunNotes.start(LocalBackend(tmp_path / "s"))
    shutil.rmtree(tmp_path / "s")
    with pytest.raises(StoreGoneError):
        LocalBackend(tmp_path / "s", staging=f"_runs/{notes.name}").put("x/c/0", b"")
    assert not (tmp_path / "s").exists()


def test_chunks_of_another_store_never_count(tmp_path):
    for name, p in (("a", 0), ("b", 1)):
        run(workflow(k=1, p=p) | {"block": {"trial": 4}}, tmp_path / name)
    for array in ("x", "success", "commit", "status"):
        shutil.copy(tmp_path / "a" / array / "c/0", tmp_path / "b" / array / "c/0")
    assert not ss.open_results(tmp_path / "b").status.any()


def test_a_note_zeroed_by_a_power_cut_is_a_silent_run(tmp_path):
    notes = RunNotes.start(LocalBackend(tmp_path))
    (tmp_path / "_runs" / notes.name / "alive").write_bytes(bytes(18))
    assert notes.silence > 3600


def test_a_disk_without_hard_links_is_named(tmp_path, monkeypatch):
    def link(*paths):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr("os.link", link)
    with pytest.raises(StoreError, match="no hard links"):
        run(workflow(k=1), tmp_path)
    monkeypatch.undo()
    assert run(workflow(k=1), tmp_path).x.count() == 4
