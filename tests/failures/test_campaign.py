"""All the faults, mixed. CAMPAIGN_FAULTS and CAMPAIGN_SEED set their number and their order."""

import math
import os
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import psutil
import pytest
import xarray as xr
from lab.campaign import Site, exists
from lab.hosts import Host, own_disk
from lab.processes import PATIENCE, is_alive, wait_for
from lab.relay import Relay
from lab.s3 import MotoServer
from lab.truth import TossLab, Truth

import sparsesweep as ss
from sweepstore.output import Status

FAULTS = int(os.environ.get("CAMPAIGN_FAULTS", "40"))
SEED = int(os.environ.get("CAMPAIGN_SEED", "0"))
PER_THOUSAND = {
    "freeze_trial": 150,
    "freeze_worker": 150,
    "kill_trial": 130,
    "freeze_client": 110,
    "freeze_scheduler": 110,
    "fill_disk": 70,
    "pause_s3": 70,
    "cut_s3": 45,
    "freeze_trial_for_good": 15,
    "freeze_worker_for_long": 15,
    "kill_worker": 15,
    "kill_client": 15,
    "kill_scheduler": 15,
    "second_client": 15,
    "replace_store": 15,
    "kill_merge": 15,
    "kill_reuse": 15,
    "kill_redo": 15,
    "kill_precision": 15,
}
WANTED = {fault: math.ceil(FAULTS * share / 1000) for fault, share in PER_THOUSAND.items()}
# Lanes run side by side, since most of a fault's time is spent waiting.
ON_DISK, ON_S3, STUDY_LANES = ["disk1", "disk2"], ["s3a", "s3b"], ["studies-disk", "studies-s3"]
LANES = {"fill_disk": ON_DISK, "pause_s3": ON_S3, "cut_s3": ON_S3}
KILLS_IN_A_ROW = 4
RUN = "run toss.toml --no-figures --workers 1 --store {store}"
# Each command, and about how many objects it writes.
STUDIES = {
    "kill_merge": ("merge first second --into {store}", 55),
    "kill_reuse": (f"{RUN} --reuse first --set trials=40", 70),
    "kill_redo": (f"{RUN} --redo k=2,3 --set trials=40", 90),
    "kill_precision": (f"{RUN} --set precision=0.2 --set trials=40", 90),
}
# A command that is killed just before its nth write to a store.
DOOMED = """
import itertools, os, sys
from sparsesweep.cli import main

countdown = itertools.count(int(sys.argv.pop(1)), -1)

def watch(event, arguments):
    on_disk = event in ("os.rename", "os.link") and str(arguments[0]).endswith(".partial")
    on_s3 = event == "http.client.send" and str(arguments[1]).startswith("b'PUT ")
    if (on_disk or on_s3) and not next(countdown):
        os.kill(os.getpid(), 9)

sys.addaudithook(watch)
main()
"""


class Studies:
    """Commands that move or discard cells, each killed a few times and then left to finish."""

    def __init__(self, lab, place, truth, random):
        self.lab, self.place, self.truth, self.random = lab, place, truth, random
        self.sources = [lab.folder / "first", lab.folder / "second"]
        lab.in_peace("first"), lab.in_peace("second", first_trial=20)
        self.adaptive = lab.in_peace("adaptive", precision=0.2, trials=40)
        self.events = Counter()

    def go_through(self, deck, hits):
        while left := Counter(deck) - hits:
            number = self.events["stores"] = self.events["stores"] + 1
            assert number < 10 + 2 * len(deck), f"These never hit: {left}"
            fault = self.random.choice(list(left))
            kills = min(KILLS_IN_A_ROW, left[fault])
            hits[fault] += self._kill_and_finish(fault, f"{self.place}/{fault}{number}", kills)

    def _kill_and_finish(self, fault, store, kills):
        command, writes = STUDIES[fault]
        line, killed = command.format(store=store), 0
        before = ss.merge(self.sources, store).load() if fault == "kill_redo" else None
        while killed < kills:
            moment = self.random.randrange(1, writes // (killed + 1))  # less is left each time
            doomed = self.lab.start([sys.executable, "-c", DOOMED, str(moment), *line.split()])
            if doomed.wait(PATIENCE) != -signal.SIGKILL:
                doomed.finish()
                break
            killed += 1
            if exists(store):
                self.truth.check(store)
        else:
            self.lab.command(line).finish()

        found = self.truth.check(store)
        if fault == "kill_precision":
            xr.testing.assert_equal(found.status, self.adaptive.status)
        else:
            assert found.status.shape == (4, 40)
            assert (found.status == Status.DONE.value).all()
        if before is not None:  # timings tell which cells were computed again
            assert ((found.seconds != before.seconds) == found.k.isin([2, 3])).all()
        return killed


def deal(dice):
    """Each lane's faults, in their order."""
    decks = {name: [] for name in ON_DISK + ON_S3 + STUDY_LANES}
    for fault, count in WANTED.items():
        lanes = STUDY_LANES if fault in STUDIES else LANES.get(fault, 2 * ON_DISK + ON_S3)
        for name in islice(cycle(dice.sample(lanes, len(lanes))), count):
            decks[name].append(fault)
    return {name: dice.sample(deck, len(deck)) for name, deck in decks.items()}


def working_in(folder):
    """The processes of the campaign, orphans too: all inherit a folder of its own."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if Path(process.info["cwd"] or "/").is_relative_to(folder) and is_alive(process)
    ]


@pytest.fixture
def cleanup(lab):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def lanes(lab, monkeypatch, cleanup):
    """Four clusters, each with a disk or a way to S3 of its own, and two lanes of studies."""

    def new_lab(name, **environment):
        cleanup.callback((new := TossLab(lab.folder / "labs" / name, **environment)).close)
        return new

    def dice(name):
        return random.Random(f"{SEED} {name}")

    s3_port = int(MotoServer(lab, monkeypatch).endpoint.rpartition(":")[2])
    truth, lanes = Truth(new_lab("truth")), {}
    for name, place in zip(STUDY_LANES, [lab.folder, "s3://sweeps/studies"], strict=True):
        lanes[name] = Studies(new_lab(name), place, truth, dice(name))
    for name in ON_DISK:
        (disk := lab.folder / name).mkdir()
        lanes[name] = Site(new_lab(name), Host(lab, own_disk(disk)).path(disk), truth, dice(name))
    for name in ON_S3:
        cleanup.callback((relay := Relay(s3_port)).stop)
        behind_relay = new_lab(name, AWS_ENDPOINT_URL=relay.endpoint)
        lanes[name] = Site(behind_relay, f"s3://sweeps/{name}", truth, dice(name), relay)
    return lanes


@pytest.mark.slow
def test_a_campaign_of_mixed_faults(lab, lanes):
    started, decks = time.monotonic(), deal(random.Random(SEED))
    hits = {name: Counter() for name in lanes}
    with ThreadPoolExecutor(len(lanes)) as pool:
        ends = {pool.submit(lanes[n].go_through, decks[n], hits[n]): n for n in lanes}
        for end in as_completed(ends):
            print(ends[end], "ended:", end.exception() or dict(lanes[ends[end]].events), flush=True)
    total, checks = sum(hits.values(), Counter()), lanes[ON_DISK[0]].truth.cells_checked
    print(f"Seed {SEED}: {total.total()} faults in {time.monotonic() - started:.0f} s")
    for fault in WANTED:
        on_s3 = sum(hits[name][fault] for name in hits if "s3" in name)
        print(f"{total[fault]:6} {fault}, {on_s3} of them on S3")
    print(f"{len(checks)} checks, of {sum(checks)} finished cells in all")
    for end in ends:
        end.result()
    assert total == WANTED

    for site in map(lanes.get, ON_DISK + ON_S3):
        assert working_in(site.lab.folder)
        for process in (*site.workers, site.scheduler):
            assert process.poll() is None, process.output
            process.kill_9()
    wait_for(lambda: not working_in(lab.folder / "labs"), "every process to end", 10, pause=0.5)
