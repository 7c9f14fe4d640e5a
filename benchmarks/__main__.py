"""Run every benchmark, or those named: `python -m benchmarks [NAME ...]`."""

import importlib
import sys

NAMES = [
    "certificates",
    "recover",
    "regularisers",
    "zoo",
    "dictionary",
    "ksvd",
    "lasso",
    "scale",
    "studies",
]
NAMES += ["algorithms"]  # last, since a process that has started JAX must not fork

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        if name not in NAMES:
            sys.exit(f"There is no benchmark {name!r}; choose from {', '.join(NAMES)}.")
        importlib.import_module(f"benchmarks.{name}").main()
