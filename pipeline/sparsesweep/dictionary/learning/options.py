"""The choices and outcomes of learning, which an experiment can name without loading a kernel."""

from typing import Literal

Stop = Literal["converged", "iteration limit", "no progress", "all codes zero"]
Method = Literal["batch", "online"]
MAX_ITERATIONS = 10_000
