"""A sweep's result equals a plain loop over the function."""

import decimal
import enum
import importlib
import pickle

import numpy as np
import pytest
from sweep_helpers import run, workflow

import sparsesweep as ss
from sparsesweep.sweep.status import list_errors
from sparsesweep.sweep.worker.collector import Collector

SOLVER = """
    import threading, types
    MAX_ITER, OPTIONS, UNSET, LOCK = 10, {"scale": 1}, object(), threading.Lock()
    CONFIG = types.SimpleNamespace(shift=0)
    class Method:
        damping = 0
    def step():
        return 0
    def solve(options=OPTIONS, config=CONFIG, start=UNSET):
        assert start is UNSET
        with LOCK:
            return options["scale"] * MAX_ITER + config.shift + Method.damping + step()
"""


def test_a_trial_sets_a_modules_variable(study):
    study.write(
        solver=SOLVER,
        mine="""
        import solver
        def trial(iters: int):
            solver.MAX_ITER = iters
            return solver.solve()
        """,
    )
    results = run(workflow("mine.py:trial", 1, iters=[1, 100, 1000]), "s")
    assert results.value.values.ravel().tolist() == [1, 100, 1000]


def test_a_script_with_all_that_it_has_set_and_a_pool(study):
    study.write(
        solver=SOLVER,
        script="""
        import decimal, multiprocessing, warnings
        import numpy as np
        import solver, sparsesweep as ss
        from solver import OPTIONS

        decimal.getcontext().prec = 80
        np.seterr(divide="raise")
        warnings.simplefilter("error", RuntimeWarning)
        solver.MAX_ITER, solver.CONFIG.shift, solver.Method.damping = 1000, 20, 3
        solver.step = lambda: 0.5

        def square(x):
            return x * x
        def by_name():
            return 7
        def raises(kind, function, *arguments):
            try:
                function(*arguments)
            except kind:
                return True
            return False

        def trial(scale: int):
            OPTIONS["scale"] = scale
            with multiprocessing.Pool(1) as pool:
                squares = sum(pool.map(square, [1, 2]))
            return {
                "solved": solver.solve(),
                "digits": len(str(decimal.Decimal(1) / 3)),
                "divide": raises(FloatingPointError, np.divide, 1.0, 0.0),
                "warning": raises(RuntimeWarning, np.sqrt, -1.0),
                "squares": squares,
                "named": globals()["by_" + "name"](),
            }

        def main():
            sweep = {"experiment": trial, "trials": 1, "parameters": {"scale": [2]}}
            cell = ss.run(sweep, "s", workers=1).squeeze()
            assert {name: cell[name].item() for name in trial(2)} == trial(2)
            print(cell.solved.item(), cell.digits.item())
        main()
        """,
    )
    assert (done := study.python("script.py")).stdout == "2023.5 82.0\n", done.stderr
    study.edit("script.py", '"trials": 1', '"trials": 2')
    study.edit("script.py", ".squeeze()", ".isel(trial=1, scale=0)")
    assert (done := study.python("script.py")).stdout == "2023.5 82.0\n", done.stderr
    study.edit("script.py", "= 1000,", "= 999,")
    assert "the code of trial has changed" in study.python("script.py").stderr


@pytest.mark.parametrize("remote", [False, True])
def test_modules_run_their_top_level_also_where_the_files_are_not(study, remote):
    study.write(
        kit___data="""
        from pathlib import Path
        import numpy as np
        def load():
            return [np.load(path) for path in Path(__file__).parent.glob("*.npy")][0]
        TABLE = load()
        def total():
            return TABLE.sum()
        """,
        kit___late="def one():\n    return 1",
        plugin_a="VALUE = 5",
        mine=f"""
        import decimal, importlib, multiprocessing, shutil
        import sparsesweep as ss
        from kit import data
        decimal.getcontext().prec = 50

        def leave():
            if {remote}:
                shutil.rmtree("kit")
                for name in ("mine", "plugin_a"):
                    shutil.move(name + ".py", name + ".gone")

        @ss.experiment(check=leave)
        def trial(plugin: str):
            from kit.late import one
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                spawned = pool.apply(one)
            value = importlib.import_module("plugin_" + plugin).VALUE
            return [decimal.getcontext().prec, data.total(), spawned, value]
        """,
    )
    np.save("kit/table.npy", [1, 2])
    with decimal.localcontext():
        results = run(workflow("mine.py", 1, plugin="a") | {"block": {}}, "s")
    assert results.value.values.tolist() == [[50, 3, 1, 5]], list_errors("s")


def test_two_studies_with_helpers_of_one_name(study):
    for name, value in (("one", 1), ("two", 2)):
        trial = "import helpers\ndef trial():\n    return helpers.VALUE"
        study.write(**{f"{name}___mine": trial, f"{name}___helpers": f"VALUE = {value}"})
        assert run(workflow(f"{name}/mine.py:trial", 1), f"{name}.zarr").value.item() == value


def test_a_file_edited_after_its_import_never_runs_in_its_place(study):
    study.write(mine="def trial():\n    return 1")
    module = importlib.import_module("mine")
    study.edit("mine.py", "1", "2")
    with pytest.raises(ValueError, match=r"mine\.py has changed since it was imported"):
        run(workflow(module.trial, 1), "s")
    trial = importlib.reload(module).trial
    ss.plan(workflow(trial, 1))
    study.edit("mine.py", "2", "3")  # as while a script goes from one sweep to the next
    assert run(workflow(trial, 1), "s").value.item() == trial() == 2


def test_a_module_that_starts_its_own_sweep_counts_as_a_script(study):
    study.write(
        mine="""
        import sparsesweep as ss
        def two():
            return 2
        def trial():
            return two()
        results = ss.run({"experiment": trial, "trials": 1}, "s", workers=1, progress=False)
        """
    )
    assert importlib.import_module("mine").results.value.item() == 2


@pytest.mark.parametrize(
    "argument",
    ["interval=(0, 1)", "interval: list[int]", "interval: tuple[float, float] | None = None"],
)
def test_several_values_for_one_cell_are_not_swept(study, argument):
    study.write(mine=f"def trial({argument}):\n    return 1")
    with pytest.raises(ValueError, match="interval of trial takes several values at once"):
        run(workflow("mine.py:trial", 1), "s")


def test_values_that_a_float_cannot_hold(tmp_path):
    masked = np.ma.array([1, 999, 3], mask=[0, 1, 0])
    values = [2**53, masked[1:2].mean(), 2**60, 2**53 + 1, 10**400, np.int64(-(2**53) - 1)]

    def trial(draws, x_dim_0: int):
        if draws.trial > len(values):
            return {"x": [1, 2]}
        if draws.trial == len(values):
            raise OSError("caf\udce9")
        return {"n": values[draws.trial], "a": masked, "b": list(masked)}

    with pytest.warns(UserWarning, match="5 cells"):
        results = run(workflow(trial, 8, x_dim_0=1), tmp_path)
    np.testing.assert_array_equal(results.n[:3], [2**53, np.nan, 2**60])
    np.testing.assert_array_equal([results.a[0], results.b[0]], [[1, np.nan, 3]] * 2)
    *rounded, name, clash = (message for _, message in list_errors(tmp_path))
    assert all("output 'n' holds an integer" in message for message in rounded)
    assert r"caf\udce9" in name
    assert "'x_dim_0'" in clash


def test_a_users_own_strings_leave_the_trials_process_as_plain_ones():
    Word = enum.StrEnum("Word", ["done"])
    rows = Collector({}, False, []).take(iter([(0, {Word.done: Word.done}, 0.0)]), 1)
    assert b"Word" not in pickle.dumps(rows)
    assert rows.columns == {"done": ["done"]}
