"""The campaign's experiment: no two cells agree, and none agrees with one of another `scale`."""

import os
import time

import sparsesweep as ss


@ss.experiment(
    shared=["scale", "pause"],
    outputs={"x": "a draw", "pair": ss.Output("two", shape={"i": 2}), "success": "a toss"},
)
def toss(rng, k: int, scale: int, pause: float):
    time.sleep(pause)
    print(f"computed by {os.getpid()}.")
    x = rng.random()
    return {"x": scale * x, "pair": scale * rng.random(2), "success": x < k / 4}
