"""An experiment whose cells all differ, so that one in the wrong place is noticed."""

import os
import signal
import time

import numpy as np

import sparsesweep as ss


def misbehave(trial):
    if trial == 0:
        raise ZeroDivisionError("no luck")
    if trial == 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    if trial == 2:
        sum(range(10**15))  # holds the GIL
    hoard = []
    while trial == 3:
        hoard.append(np.ones(2_000_000))
        time.sleep(0.01)


@ss.experiment(shared=["pause"], outputs={"x": "a draw", "pair": ss.Output("two", shape={"i": 2})})
def noise(rng, draws, k: int, matrix: np.ndarray, pause: float):
    time.sleep(pause)
    if k == 1 and "FAULTY_HOST" in os.environ:
        misbehave(draws.trial)
    print("computed", k, draws.trial)
    return {"x": rng.random(), "pair": matrix @ rng.random(3)}
