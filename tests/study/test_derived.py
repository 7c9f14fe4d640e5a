"""Formulas and cases."""

import math

import numpy as np
import pytest
import xarray as xr
from sweep_helpers import assert_same_outcomes, coin, workflow

import sparsesweep as ss
from sparsesweep.sweep.workflow.loading import load_workflow

CASES = [{"k": 1, "n": 4}, {"n": 6.0, "k": 5}]


def test_a_formula_gives_the_draws_of_its_values_and_grows(sweep):
    formulas = {"k": {"formula": "ceil(0.07 * n)"}, "p": {"formula": "sqrt(k / n)"}}
    sweep("s", workflow(n=[200], **formulas))
    results = sweep("s", workflow(n=[100, 200], **formulas))
    assert results.k.values.tolist() == [7, 14]
    assert xr.open_zarr("s").x.sortby("n").k.values.tolist() == [7, 14]
    plain = sweep("plain", workflow(n=100, k=7, p=math.sqrt(0.07)))
    np.testing.assert_array_equal(results.x.sel(n=100), plain.x)
    assert ss.replay("s", coin, n=100, trial=1)["x"] == plain.x[1]
    with pytest.raises(ValueError, match="k is 14 in one and 15 in the other"):
        sweep("s", workflow(n=200, **formulas | {"k": {"formula": "ceil(0.07 * n) + 1"}}))


def test_cases_are_one_dimension_that_grows_by_value(sweep):
    sweep("s", workflow(p=[0.2, 0.4]) | {"cases": CASES[1:]})
    results = sweep("s", workflow(p=[0.2, 0.4]) | {"cases": [*CASES, {"k": 9, "n": 4}]})
    assert results.x.dims == ("case", "p", "trial")
    assert (results.k.values.tolist(), results.n.values.tolist()) == ([5, 1, 9], [6, 4, 4])
    assert results.status.max(["p", "trial"]).values.tolist() == [1, 1, 3]
    plain = sweep("plain", workflow(k=1, n=4, p=[0.2, 0.4]))
    np.testing.assert_array_equal(results.x.sel(case="k=1, n=4"), plain.x)
    for case in ({"k": 1}, {"case": 1}, {"case": "k=1, n=4"}):
        assert ss.replay("s", coin, p=0.4, trial=2, **case)["x"] == plain.x[1, 2]


def test_derived_parameters_merge(sweep):
    asked = workflow(p={"formula": "k / n"}, k=[1, 2])
    for n in (4, 8):
        sweep(str(n), asked, overrides={"n": n})
    whole = sweep("whole", asked, overrides={"n": [4, 8]})
    assert_same_outcomes(ss.merge(["4", "8"], "c").transpose(*whole.x.dims), whole)
    for name, case in zip("ab", CASES, strict=True):
        sweep(name, workflow(p={"formula": "1 / n"}) | {"cases": [case]})
    whole = sweep("cases", workflow(p={"formula": "1 / n"}) | {"cases": CASES})
    assert_same_outcomes(ss.merge(["a", "b"], "ab"), whole)


@pytest.mark.parametrize(
    "derived",
    [{"k": {"formula": "m // 4"}, "m": [8, 12]}, {"m": {"formula": "4 * k"}, "k": [2, 3]}],
)
def test_batches_take_derived_values_on_either_side(sweep, derived):
    shared = {"n": 20, "alpha": [1, 2]}
    results = sweep("s", workflow("support-stability", 3, **shared, **derived))
    plain = sweep("plain", workflow("support-stability", 3, **shared, m=12, k=3))
    np.testing.assert_allclose(results.norm[1], plain.norm)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("9 ** 9 ** 9 ** 9", "math range error"),
        ("'x' * 10 ** 9", "'x' is not a number"),
        ("n << 10 ** 9", "not plain arithmetic"),
        ("__import__('os').getpid()", "Unknown function"),
        ("n.real", "not plain arithmetic"),
        ("[n for n in (1, 2)]", "not plain arithmetic"),
        ("n ^ 2", r"with \*\*"),
        ("nn / 2", "Did you mean 'n'"),
        ("n / 3", r"at n = 8: .* Use round"),
        ("sqrt(-n)", "at n = 8"),
        ("1 / 0", "division by zero"),
        ("k + 1", "cycle: k -> k"),
        ("2 n", "cannot read"),
        ("-" * 499 + "1", "k"),
        ("1+" * 300 + "1", "at most 500"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_formulas_are_refused(formula, message):
    with pytest.raises(ValueError, match=message):
        load_workflow(workflow(k={"formula": formula}))


@pytest.mark.parametrize(
    ("cases", "parameters", "message"),
    [
        ([{"kk": 1}], {}, "Did you mean 'k'"),
        ([{"k": 1}, {"n": 3}], {}, "each case one value of k"),
        ([{"k": [1, 2]}], {}, "each case one value of k"),
        ([{"k": 1}], {"k": 2}, "set by every case"),
        ([{"k": "x"}], {}, "Parameter k"),
        ([], {}, "cases"),
    ],
)
def test_bad_cases_are_refused(cases, parameters, message):
    with pytest.raises(ValueError, match=message):
        load_workflow(workflow(**parameters) | {"cases": cases})


def test_a_parameter_may_be_called_precision():
    loaded = load_workflow(workflow(lambda precision=1: 0), {"precision": 0.1})
    assert (loaded.fixed, loaded.settings.precision) == ({"precision": 0.1}, None)
