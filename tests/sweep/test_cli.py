import functools
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import LocalCluster

import sparsesweep as ss

COMMAND = [sys.executable, "-c", "from sparsesweep.cli import main; main()"]
EXPERIMENT = """
import time

def nap(draws, k: int, pause: float = 0):
    time.sleep(pause * (draws.trial >= 3))
    return {"success": 6 / k > draws.trial}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nap.py").write_text(EXPERIMENT)
    (tmp_path / "nap.toml").write_text(
        'experiment = "nap.py:nap"\ntrials = 4\nblock = {trial = 4}\n[parameters]\nk = [2]\n'
    )
    return tmp_path


def cli(line, status=0):
    done = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, timeout=280)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def test_help_imports_no_heavy_library():
    code = "import sys, sparsesweep.cli; print({'numpy', 'dask', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_show_prints_a_workflow_that_can_be_saved(folder):
    assert "stability-figure4" in cli("list")
    (folder / "copy.toml").write_text(shown := cli("show demo"), encoding="utf-8")
    assert "inv_alpha" in shown
    assert cli("show copy.toml").startswith(shown.rstrip())


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_show_writes_utf8_whatever_the_locale(monkeypatch, encoding):
    monkeypatch.setenv("PYTHONIOENCODING", encoding)
    assert "x⁰" in subprocess.check_output([*COMMAND, "show", "demo"]).decode("utf-8")


def test_mistakes_get_one_clear_line(folder):
    assert "Did you mean 'demo'" in cli("run dmeo --store s", 2)
    assert "Did you mean 'trials'" in cli("run nap.toml --store s --set trails=2", 2)
    assert "needs a scheduler" in cli("run nap.toml --store s --detach", 2)
    assert "There is no store" in cli("status s", 2)
    assert not (folder / "s").exists()


def test_errors_are_named_and_set_the_exit_status():
    output = cli("run nap.toml --store s --set k=0,2 --no-figures", 1)
    assert "k=0 trial=0: ZeroDivisionError" in output
    assert "4 done, 0 pending, 4 errors" in cli("status s")


def test_run_then_replay(folder):
    sizes = "--set n=30 --set m=24 --set k=2,3 --set trials=2"
    output = cli(f"run stability-figure3 --store s.zarr --workers 1 {sizes}")
    figures = list((folder / "s-figures").glob("*.png"))
    assert figures
    assert all(str(figure) in output for figure in figures)

    cli("replay s.zarr k=3 alpha=Inf trial=1 --out cell.npz")
    cell = np.load("cell.npz")
    stored = ss.open_results("s.zarr").sel(k=3, alpha=np.inf, trial=1)
    assert ss.certificate(cell["Phi"], cell["x0"], np.inf).support_excess == stored.support_excess


def test_ctrl_c_keeps_the_finished_cells_of_an_unfinished_block(folder):
    (folder / "nap.py").write_text(
        EXPERIMENT.replace(
            "    time.sleep(",
            "    time.sleep(0.1)\n    open(f'{draws.trial}', 'w')\n    time.sleep(",
        )
    )
    line = "run nap.toml --store s --set pause=1000"
    # A shell starts background jobs with SIGINT ignored, and children inherit that.
    listening = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"stderr": subprocess.PIPE, "text": True, "preexec_fn": listening}
    with subprocess.Popen([*COMMAND, *line.split()], **options) as process:
        while process.poll() is None and not (folder / "3").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Run the same command again" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert ss.open_results("s").status.values.tolist() == [[1, 1, 1, 0]]


def test_detach_watch_and_cancel():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **loopback) as cluster:
        detach = f"run nap.toml --scheduler {cluster.scheduler_address} --detach"
        cli(f"{detach} --store quick")
        assert "4 pending" in cli("status quick")
        cluster.scale(1)
        assert "4 done" in cli("status quick --watch")

        cli(f"{detach} --store slow --set pause=1000")
        assert "Cancelled" in cli("cancel slow")
        assert "Last run: cancelled" in cli("status slow --watch", 1)
        assert "Nothing is running" in cli("cancel slow")
