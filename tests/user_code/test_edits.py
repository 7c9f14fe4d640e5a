"""An edit never mixes old and new results."""

import importlib
import sys
from pathlib import Path

import numpy as np
import pytest
from sweep_helpers import contents, run, workflow
from typer.testing import CliRunner

import sparsesweep as ss
from sparsesweep.cli.commands import app
from sparsesweep.experiment.catalogue import resolve_experiment
from sparsesweep.experiment.user_code.snapshot import Snapshot

# Each: the experiment's file, its helper, and an edit to whichever has the text.
EDITS = [
    (
        "import helper\ntrial = lambda: getattr(helper, 'a' + 'b')()",
        "def ab(): return 1",
        "1",
        "222",
    ),
    ("import helper\nuse = lambda c: c.N\ntrial = lambda: use(helper)", "N = 1", "1", "2"),
    (
        "import pydantic\nclass C(pydantic.BaseModel):\n n: int = 1\ntrial = lambda: C().n",
        "",
        "1",
        "2",
    ),
    (
        "import dataclasses as d\n@d.dataclass\nclass C:\n"
        " n: list = d.field(default_factory=list)\ntrial = lambda: C().n",
        "",
        "=list",
        "=set",
    ),
    (
        "a = lambda: 1\nb = lambda: 2\nBEST = a\ntrial = lambda: (a(), b(), BEST())",
        "",
        "BEST = a",
        "BEST = b",
    ),
    ("from numpy.linalg import solve\ntrial = lambda: solve", "", "numpy", "scipy"),
    ("from math import sqrt\ntrial = lambda: sqrt", "", "math", "cmath"),
    ("def trial():\n import helper\n return helper.f()", "f = lambda: 1", "1", "2"),
    (
        "import importlib\ntrial = lambda: importlib.import_module('help' + 'er').N",
        "N = 1",
        "1",
        "2",
    ),
    (
        "from helper import f\ntrial = lambda: f()",
        "def f():\n import deep\nTOLERANCE = 1",
        "1",
        "2",
    ),
    ("def one(): return 1\ntrial = lambda: globals()['o' + 'ne']()", "", "1", "2"),
    ("import enum\nclass E(enum.Enum):\n A = 1\ntrial = lambda: E.A.value", "", "1", "2"),
    (
        "import numba\nf = numba.njit(fastmath=False)(lambda: 1)\ntrial = lambda: f()",
        "",
        "False",
        "True",
    ),
    (
        "import sparsesweep as ss\ntrial = ss.experiment(lambda k: k, check=lambda k: k > 1)",
        "",
        "1",
        "2",
    ),
    (
        "class C:\n def _s(s, v): s.v = 1\n p = property(None, _s)\n del _s\ntrial = lambda: C",
        "",
        "1",
        "2",
    ),
]


def fingerprint(route):
    for name in ("mine", "helper"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    if route == "script":
        exec(Path("mine.py").read_text(), namespace := {"__name__": "__main__"})
    else:
        namespace = vars(importlib.import_module("mine"))
    return Snapshot(resolve_experiment(namespace["trial"], Path()))


@pytest.mark.parametrize("route", ["script", "module"])
@pytest.mark.parametrize(("mine", "helper", "old", "new"), EDITS, ids=range(len(EDITS)))
def test_an_edit_is_noticed_and_a_comment_is_not(study, route, mine, helper, old, new):
    study.write(mine=mine, helper=helper)
    before = fingerprint(route).fingerprint
    main = "\nif __name__ == '__main__':\n    trials = 9"
    study.write(mine=f'"""Words."""\n# More.\n{mine}{main}', helper=f"\n\n{helper}")
    assert fingerprint("script").changes_since(before) == []
    assert fingerprint("module").changes_since(before) == []
    study.edit("helper.py" if old in helper else "mine.py", old, new)
    assert fingerprint(route).changes_since(before)


def test_the_refusal_names_the_file(study):
    study.write(mine="import helper\ndef trial():\n return helper.f()", helper="f = lambda: 1")
    run(workflow("mine.py:trial", 2), "s")
    study.edit("helper.py", "1", "2")
    with pytest.raises(ValueError, match=r"has changed: helper\.py"):
        run(workflow("mine.py:trial", 4), "s")


def test_stored_cells_are_checked_and_timings_stay_usable(study):
    study.write(
        mine="""
        import time
        def trial(rng):
            return {"x": float(open("data.txt").read()) + rng.random(), "t": time.time_ns() % 10**9}
        """
    )
    Path("data.txt").write_text("0")
    run(workflow("mine.py:trial", 2), "s")
    run(workflow("mine.py:trial", 3), "s")
    Path("data.txt").write_text("10")
    before = contents("s")
    with pytest.raises(ValueError, match=r"no longer gives its results: at trial=\d, x is 0\."):
        run(workflow("mine.py:trial", 4), "s")
    assert contents("s") == before
    with pytest.warns(UserWarning, match="Not as stored: x"):
        replayed = CliRunner().invoke(app, "replay s trial=0 --experiment mine.py:trial")
    assert (replayed.exit_code, "(differs)" in replayed.stdout) == (1, True)

    run(workflow("mine.py:trial", 4), "s", accept_changed_code=True)
    assert run(workflow("mine.py:trial", 5), "s").x.values.astype(int).tolist() == [0, 0, 0, 10, 10]
    Path("data.txt").write_text("20")
    with pytest.raises(ValueError, match=r"x is 10\."):
        run(workflow("mine.py:trial", 6), "s")


def test_cells_that_were_wrongly_ruled_out_are_computed(study):
    study.write(
        mine="""
        import sparsesweep as ss
        @ss.experiment(check=lambda k: "too large" if k == 2 else None)
        def trial(k: int):
            if k >= 3:
                raise ss.NotApplicable
            return k
        """
    )
    sweep = workflow("mine.py", 1, k=[1, 2, 3, 4])
    assert run(sweep, "s").status.values.ravel().tolist() == [1, 3, 3, 3]
    assert ss.plan(sweep, "s").cells_to_do == 0
    study.edit("mine.py", 'check=lambda k: "too large" if k == 2 else None', "")
    study.edit("mine.py", ">= 3", ">= 4")
    results = run(sweep, "s", accept_changed_code=True)
    np.testing.assert_array_equal(results.value.values.ravel(), [1, 2, 3, np.nan])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("RNG = np.random.default_rng(0)\ntrial = lambda: RNG.random() < 1e-9", "made outside it"),
        (
            "get = functools.cache(np.random.default_rng)\ntrial = lambda: get(0).random()",
            "ran before",
        ),
        ("count = itertools.count()\ntrial = lambda: next(count)", "ran before"),
    ],
)
def test_state_that_outlives_a_trial_is_refused(study, source, message):
    study.write(mine=f"import functools, itertools\nimport numpy as np\n{source}")
    with pytest.raises(ValueError, match=message):
        run(workflow("mine.py:trial", 100), "s")
    assert not Path("s").exists()


def test_a_global_seed_does_not_repeat_trials(study):
    study.write(mine="import numpy as np\nnp.random.seed(0)\ntrial = lambda: np.random.rand()")
    run(workflow("mine.py:trial", 10), "s")
    assert np.unique(run(workflow("mine.py:trial", 20), "s").value).size == 20


@pytest.mark.parametrize(
    ("draw", "allowed"),
    [
        ("[rng.random() < 1e-9 for _ in k]", False),
        ("rng.random(len(k))", False),
        ("(lambda g: [g.random() for _ in k])(draws.rng('x'))", False),
        ("[draws.rng('x', size).random() for size in k]", True),
        ("rng.random(max(k))[[size - 1 for size in k]]", True),
    ],
)
def test_a_batch_cannot_draw_by_position(study, draw, allowed):
    study.write(
        mine=f"""
        import sparsesweep as ss
        @ss.experiment(batch="k")
        def trial(rng, draws, k: list[int]):
            return enumerate({draw})
        """
    )
    if allowed:
        assert run(workflow("mine.py", 1, k=[1, 2, 3]), "s").value.count() == 3
        return
    with pytest.raises(ValueError, match="one generator for each of its positions"):
        run(workflow("mine.py", 1, k=[1, 2, 3]), "s")
