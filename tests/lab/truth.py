"""The campaign's workflow, and what its stores must hold."""

import shutil
from pathlib import Path

import xarray as xr

import sparsesweep as ss
from sparsesweep.sweep.status import list_errors
from sweepstore.output import Status

from .processes import Lab

WORKFLOW = """
experiment = "toss.py:toss"
trials = 20
block = { k = 4, trial = 5 }

[parameters]
k = [1, 2, 3, 4]
scale = 1
pause = 0.001
"""
OUTPUTS = ["x", "pair", "success"]
MOST_TRIALS = 160


class TossLab(Lab):
    """A new folder with the workflow `toss.toml`. Its processes all get `environment`."""

    def __init__(self, folder, **environment):
        folder.mkdir(parents=True)
        super().__init__(folder)
        self.environment = environment
        shutil.copy(Path(__file__).with_name("toss.py"), folder)
        (folder / "toss.toml").write_text(WORKFLOW)

    def start(self, command, inside=(), **environment):
        return super().start(command, inside, **self.environment | environment)

    def in_peace(self, store, **overrides):
        workflow = self.folder / "toss.toml"
        return ss.run(workflow, self.folder / store, overrides=overrides, workers=1, progress=False)


class Truth:
    """Undisturbed runs with other blocks, one for each `scale`."""

    def __init__(self, lab):
        grid = {"k": [1, 2, 3, 4, 5], "trials": MOST_TRIALS, "pause": 0}
        grid["block"] = {"k": 5, "trial": MOST_TRIALS}
        self._results = {n: lab.in_peace(f"truth{n}", **grid, scale=n) for n in (1, 2)}
        self.cells_checked = []  # by each check

    def check(self, store, scale=1):
        """Every cell that counts must be right, and every other empty. Return the store's cells."""
        found = ss.open_results(store)
        done = found.status == Status.DONE.value
        expected = self._results[scale].sel(k=found.k, trial=found.trial).where(done)
        xr.testing.assert_equal(*(r[OUTPUTS].reset_coords(drop=True) for r in (found, expected)))
        if (found.status == Status.ERROR.value).any():  # three strikes on one cell are blamed on it
            assert all("repeatedly" in message for _, message in list_errors(store))
        self.cells_checked.append(int(done.sum()))
        return found
