import numpy as np
import pytest
import scipy.optimize

import sparsesweep as ss
from sparsesweep.experiments.phase_transition.trial import phase_transition
from sparsesweep.experiments.recovery_instances import draw_phi, draw_x0
from sparsesweep.experiments.recovery_ratios import shape


def workflow(trials, **parameters):
    return {"experiment": "phase-transition", "trials": trials, "parameters": parameters}


@pytest.mark.parametrize("trial", range(4))
def test_bisection_agrees_with_basis_pursuit_in_every_cell(trial):
    draws, ks = ss.Draws(0, trial), list(range(0, 21, 2))
    verdicts = dict(phase_transition(draws, n=40, m=20, k=ks))
    recovered = []
    Phi = draw_phi(draws, "gaussian", 20, 40)
    for k in ks:
        x0 = draw_x0(draws, Phi)(k)
        x = scipy.optimize.linprog(np.ones(80), A_eq=np.hstack((Phi, -Phi)), b_eq=Phi @ x0).x
        recovered.append(np.allclose(x[:40] - x[40:], x0))
    assert 1 < sum(recovered) < len(ks)
    assert [verdicts[cell]["success"] for cell in range(len(ks))] == recovered


def test_an_unproved_cell_is_an_error_only_if_no_other_settles_it(monkeypatch):
    def identifiability(Phi, x0, *_, **__):
        if (k := np.count_nonzero(x0)) in (3, 7, 8):  # the search begins at 8
            raise ss.UnprovedError
        return ss.Identifiability(k < 3, k < 3, None, None)

    monkeypatch.setattr(ss, "identifiability", identifiability)
    cells = sorted(phase_transition(ss.Draws(0, 0), n=40, m=20, k=list(range(12))))
    verdicts = [cell["success"] if isinstance(cell, dict) else None for _, cell in cells]
    assert verdicts == [True] * 3 + [None] + [False] * 8


@pytest.mark.parametrize(("delta", "m"), [(0.07, 7), (0.29, 29), (0.145, 15), (0.575, 58)])
def test_delta_gives_the_nearest_row_count(delta, m):
    assert shape("gaussian", None, 100, delta) == (m, 100)


def test_ratios_and_counts_name_the_same_cells(client, tmp_path):
    ratios = workflow(10, n=40, delta=0.5, rho=[0.1, 0.4, 0.9])
    counts = workflow(10, n=40, m=20, k=[2, 8, 18])
    a, b = (
        ss.run(w, tmp_path / f"{i}.zarr", client=client) for i, w in enumerate((ratios, counts))
    )
    np.testing.assert_array_equal(a.success, b.success)
    assert 0 < a.success.sel(rho=0.4).mean() < 1
    with pytest.raises(ValueError, match="either m or delta"):
        ss.run(workflow(1, n=40, m=20, delta=0.5, k=1), tmp_path / "both.zarr", client=client)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("delta", "published"),
    [(0.1, 0.18943), (0.25, 0.26738), (0.5, 0.38569), (0.75, 0.53371), (0.9, 0.67817)],
)
def test_crossing_is_that_of_donoho_and_tanner(delta, published, client, tmp_path):
    rho = {"start": 0.1, "stop": 0.8, "step": 0.01}
    results = ss.run(
        workflow(100, n=1000, delta=delta, rho=rho), tmp_path / "s.zarr", client=client
    )
    assert float(ss.crossing(results, "rho").crossing) == pytest.approx(published, abs=0.01)
