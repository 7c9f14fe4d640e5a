"""The pipeline: speed-up, overhead, trivial cells against peers, and ten million cells."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import psutil
from distributed import SchedulerPlugin

import sparsesweep as ss
from sparsesweep.sweep.cluster.connection import embedded_cluster
from sparsesweep.sweep.preparation import make_program
from sparsesweep.sweep.worker.sandbox import borrowed
from sparsesweep.sweep.workflow.loading import load_workflow

from .timing import heading, row
from .trivial_sweeps import VALUES, arithmetic, workflow

PEERS = ["xyzpy", "psweep", "pipefunc"]
CELLS_PER_TRIAL = len(VALUES) ** 2


def command(*arguments):
    """Run Python in a new process; return its output, the seconds and its own peak megabytes."""
    start, peak = time.perf_counter(), 0
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}  # peers draw progress bars
    process = psutil.Popen([sys.executable, *arguments], text=True, **pipes)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return process.communicate()[0], time.perf_counter() - start, peak / 1e6


def trivial_sweep(tool, cell, cells, folder=None):
    trials = cells // CELLS_PER_TRIAL
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (tool, cell, str(trials), folder or scratch)
        output, seconds, peak = command("-m", "benchmarks.trivial_sweeps", *arguments)
    added = (float(output.split()[-1]) - trials * sum(VALUES) ** 2) / cells
    assert added == (trials - 1) / 2 if cell == "arithmetic" else abs(added - 0.5) < 0.01
    return seconds, peak


def million_cells():
    columns = ("cell", "cells", "tool", "s", "× sparsesweep")
    heading("Trivial cells on two workers, saved as they finish, start-up included", *columns)
    # Two of the peers write a file for each cell, so only the fastest goes on to a million.
    peers = PEERS
    for cell, cells in [("arithmetic", 50_000), ("arithmetic", 10**6), ("seeded", 10**6)]:
        seconds = {tool: trivial_sweep(tool, cell, cells)[0] for tool in ("sparsesweep", *peers)}
        for tool, taken in seconds.items():
            row(cell, f"{cells:,}", tool, taken, taken / seconds["sparsesweep"])
        peers = [min(peers, key=seconds.get)]


def ten_million_cells():
    heading("Ten million trivial cells", "step", "s", "client's peak, MB")
    with tempfile.TemporaryDirectory() as folder:
        row("run, open and sum", *trivial_sweep("sparsesweep", "arithmetic", 10**7, folder))
        row(
            "the same with nothing to do",
            *trivial_sweep("sparsesweep", "arithmetic", 10**7, folder),
        )
        status = "from sparsesweep.cli import main; main()"
        output, *cost = command("-c", status, "status", f"{folder}/store")
        assert "10,000,000 done" in output
        row("status", *cost)


def paper_run(workers, overrides):
    """Seconds of the run, of its workers' time, and of that in trials. Kernels are loaded first."""
    program = make_program(load_workflow("stability-figure4", overrides), "support-stability")
    with embedded_cluster(workers, False) as client, tempfile.TemporaryDirectory() as folder:
        with ExitStack() as together:
            for _ in range(workers):
                together.enter_context(borrowed(program)).prepare(lambda: None)
        client.get_task_stream()
        results = ss.run("stability-figure4", folder, client, overrides=overrides, progress=False)
        spans = {}
        for task in client.get_task_stream():
            times = [step[end] for step in task["startstops"] for end in ("start", "stop")]
            if str(task["key"]).startswith("compute_block"):
                spans.setdefault(task["worker"], []).extend(times)
    assert (results.status == 1).all()
    wall = max(map(max, spans.values())) - min(map(min, spans.values()))
    return wall, sum(max(t) - min(t) for t in spans.values()), float(results.seconds.sum())


def paper_sweep(seconds_on_one_worker=110):
    full = ss.plan("stability-figure4", workers=1)
    trials = 2 * max(1, round(seconds_on_one_worker * full.shape["trial"] / full.seconds / 2))
    columns = ("workers", "s", "speed-up", "scheduling and storage, % of worker time")
    heading(f"stability-figure4 with {trials} matrices, first task to last", *columns)
    walls = []
    for workers in (1, 2):
        wall, worker_time, in_trials = paper_run(workers, {"trials": trials})
        walls.append(wall)
        row(workers, wall, walls[0] / wall, 100 * (1 - in_trials / worker_time))


def cost_of_a_task(trials=10):
    """Client, scheduler and workers share this process, so its CPU time bounds the scheduler's."""
    heading("One-cell tasks", "tasks", "most at the scheduler at once", "CPU ms a task")
    tasks, most = trials * CELLS_PER_TRIAL, 0
    with embedded_cluster(2, False) as client, tempfile.TemporaryDirectory() as folder:
        scheduler = client.cluster.scheduler

        class Watch(SchedulerPlugin):
            def transition(self, *args, **kwargs):
                nonlocal most
                most = max(most, len(scheduler.tasks))

        scheduler.add_plugin(Watch())
        start = time.process_time()
        ss.run(workflow(arithmetic, trials) | {"block": {}}, folder, client, progress=False)
        row(tasks, most, 1000 * (time.process_time() - start) / tasks)


def main():
    paper_sweep()
    million_cells()
    ten_million_cells()
    cost_of_a_task()
