"""What a script has done to its modules reaches the workers, and what is idle refuses nothing."""

import importlib
import sys
from pathlib import Path

import pytest
from sweep_helpers import run, workflow

import sparsesweep as ss
from sparsesweep.experiment.user_code.snapshot import Snapshot


def test_a_package_run_as_a_script_equals_its_loop(study):
    study.write(
        kit_____init__="",
        kit___config="import sys\nTOL, SCALE = 1.0, float(sys.argv[1])",
        kit___late="def one():\n    return 1",
        kit___solver="""
        import dataclasses, functools
        import cvxpy as cp, numpy as np
        from . import config
        A = np.random.default_rng().random(3)
        def solve(tol=config.TOL, A=A):
            return tol + A.sum() + solve.shift
        solve.shift = 0
        @dataclasses.dataclass
        class Options:
            tol: float = config.TOL
            class Inner:
                tol = 1
        scaled = (lambda scale: lambda: scale)(config.TOL * config.SCALE)
        cost = functools.singledispatch(lambda x: 1)
        y, z = cp.Parameter(), cp.Variable()
        problem = cp.Problem(cp.Minimize(cp.abs(z - y) + cp.square(z)))
        def least(value):
            y.value = value
            return problem.solve()
        """,
        kit___study="""
        import functools
        import cvxpy as cp, sparsesweep as ss
        from numpy.random import rand
        from . import config
        config.TOL = 2.0
        from .solver import Options, cost, least, scaled, solve
        solve.shift, Options.Inner.tol, LIMIT_a = 10, 3, 7
        cost.register(int, lambda x: 2)
        x = cp.Variable()
        class Mine(Options):
            twice = functools.cached_property(lambda self: 2 * self.tol)

        def trial():
            from .late import one
            own = [cp.Variable() for _ in range(400)]
            return [
                solve(), Mine().twice, Options.Inner.tol, scaled(), cost(1), least(3.0), one(),
                globals()["LIMIT_" + "a"], len(Options.__subclasses__()), rand() < 1,
                x.id in {variable.id for variable in own},
            ]
        expected = trial()
        found = ss.run({"experiment": trial, "trials": 2}, "s", workers=1).value.values
        print(abs(found - expected).max() < 1e-6 or (found, expected))
        """,
    )
    assert (done := study.python("-m", "kit.study", "5")).stdout == "True\n", done.stderr


def test_a_module_imported_for_its_effect_is_imported_by_the_workers(study):
    study.write(settings="import sklearn\nsklearn.set_config(working_memory=7)")
    source = "import settings, sklearn\ntrial = lambda: sklearn.get_config()['working_memory']"
    with importlib.import_module("sklearn").config_context():
        exec(source, script := {"__name__": "__main__"})
    assert run(workflow(script["trial"], 1), "s").value.item() == 7


@pytest.mark.parametrize(
    ("script", "helper", "afterwards"),
    [
        ("trial = lambda: helper.f()", "import time\nSTART = time.time_ns()\nf = lambda: 1", ""),
        ("trial = lambda: helper.f(1)", "import functools\nf = functools.partial(max, 2)", ""),
        (
            "import argparse\nargs = argparse.Namespace(x=1, workers=@)\ntrial = lambda: args.x",
            "",
            "",
        ),
        ("CONFIG = {'noise': 1, 'trials': @}\ntrial = lambda: CONFIG['noise']", "", ""),
        ("N = @\nworkflow = lambda: N\ntrial = lambda table=None: table.eval('a')", "", ""),
        (
            "import scipy.sparse\nA = scipy.sparse.eye_array(2).tocsr()\ntrial = lambda: A",
            "",
            "abs(A)",
        ),
        (
            "import functools\nclass C:\n p = functools.cached_property(lambda s: 1)\n"
            "c = C()\ntrial = lambda: c.p",
            "",
            "trial()",
        ),
    ],
)
def test_what_a_trial_does_not_use_is_no_change(study, script, helper, afterwards):
    study.write(helper=helper)
    prints = []
    for number in "12":
        sys.modules.pop("helper", None)
        exec(f"import helper\n{script}".replace("@", number), names := {"__name__": "__main__"})
        prints.append(Snapshot(ss.experiment(names["trial"])).fingerprint)
        exec(afterwards, names)
        prints.append(Snapshot(ss.experiment(names["trial"])).fingerprint)
    assert prints == prints[:1] * 4


def test_a_changed_variable_is_named(study):
    def trial(trials):
        exec(f"CONFIG = {{'trials': {trials}}}\ntrial = lambda: CONFIG['trials']", names := {})
        return names["trial"]

    run(workflow(trial(1), 1), "s")
    with pytest.raises(ValueError, match="has changed: the value of CONFIG"):
        run(workflow(trial(2), 2), "s")


def test_stored_cells_are_checked_when_the_workflow_asks_only_for_others(study):
    study.write(mine="def trial(k: int):\n    return float(open('data').read())")
    Path("data").write_text("1")
    run(workflow("mine.py:trial", 1, k=[1]), "s")
    Path("data").write_text("2")
    with pytest.raises(ValueError, match=r"at k=1 trial=0, value is 1\.0 there and 2\.0 now"):
        run(workflow("mine.py:trial", 1, k=[2]), "s")
