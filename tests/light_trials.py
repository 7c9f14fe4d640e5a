"""Trials that many processes load.

A trial's process imports the module that defines it. That of a test would bring pytest, xarray and
SciPy along, which takes five times as long as the rest of its start.
"""

import math
import os
import signal
import time
from pathlib import Path

import numpy as np

import sparsesweep as ss

NOT_UTF8 = os.fsdecode(b"caf\xe9.npy")
WORDS = ["not converged", "not_converged", " not  converged", NOT_UTF8]


def mixed(p: int | None, rule: str | float | None):
    if rule == 2:
        raise OSError(f"cannot read {NOT_UTF8}")
    return {"success": p == 2, "size": p or -1, "why": WORDS[[None, 10, 2, 7].index(p)]}


def misbehave(fault):
    if fault == "raise":
        raise ZeroDivisionError("no luck")
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "exit":
        os._exit(3)
    if fault == "hang":
        sum(range(10**15))  # holds the GIL
    if fault == "eat":
        hoard = np.ones(50_000_000)
        time.sleep(20)
        del hoard


def single(draws, k: int, fault: str):
    if (k, draws.trial) == (2, 1):
        misbehave(fault)
    return {"value": k + draws.trial}


@ss.experiment(batch=["k"])
def batched(draws, k: list[int], fault: str):
    for position in reversed(range(len(k))):
        yield position, single(draws, k[position], fault)


def spectrum(draws, k: int):
    """The eigenvalues are ±√k and, where k < 0, some zeros. Trial 2 has no value."""
    matrix = np.pad([[0.0, 1], [k, 0]], (0, int(k < 0)))
    roots = np.linalg.eigvals(matrix)
    roots = roots[np.argsort(-(roots.real + roots.imag))]
    return {} if draws.trial == 2 else {"roots": roots, "z": roots[0] + draws.trial}


def number_in_file(path):
    @ss.experiment(outputs={"z": "what the file says"})
    def read():
        with open(path) as file:
            return {"z": complex(text) if "j" in (text := file.read()) else float(text)}

    return read


def sum_of_squares(rng, A: np.ndarray):
    return {"total": np.sum(np.asarray(A) * A), "draw": rng.random()}


@ss.experiment(shared="k", check=lambda k: "negative" if k < 0 else None)
def transition(rng, k: int):
    return rng.random() < 1 / (1 + math.exp((k - 40) / 2))


def logistic_study(rng, copy: int, k: int):
    return rng.random() < 1 / (1 + math.exp(k - 2.3))


def slow_failures(draws, folder: str):
    if draws.rng("coin").random() >= 0.5:
        Path(folder, f"asleep-{os.getpid()}").touch()
        time.sleep(600)
    return True


def words(draws, size: int):
    if draws.trial == 1:
        raise OSError(f"no {size}")
    return {"word": "ab"[size % 2], "ramp": np.arange(size)}


def from_file(rng):
    with open("value") as file:
        return {"x": float(file.read()), "clock": time.time_ns() % 10**9}


def scaled_sum(scale):
    def trial(Phi: np.ndarray):
        return scale * Phi.sum()

    return trial


def case_itself(case: int, m: int, p: float | None = None):
    return case


@ss.experiment(shared=["pause"])
def nap(rng, draws, pause: float, fails: bool = False):
    time.sleep(pause)
    if fails and pause and draws.trial % 5 == 0:
        raise ValueError(f"trial {draws.trial}")
    if log := os.environ.get("NAP_LOG"):
        with open(log, "a") as file:
            print(os.getpid(), pause, draws.trial, file=file)
    return {"x": rng.random(), "path": rng.random(2 + bool(pause) * (draws.trial // 16))}
