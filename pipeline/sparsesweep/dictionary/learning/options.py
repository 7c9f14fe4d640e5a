"""The choices and outcomes of learning, which an experiment can name without loading a kernel."""

from typing import Literal

Stop = Literal["converged", "iteration limit", "no progress", "all codes zero"]
Method = Literal["batch", "online"]
GreedyMethod = Literal["ksvd", "mod"]
MAX_ITERATIONS = 10_000
GREEDY_ITERATIONS = 80
