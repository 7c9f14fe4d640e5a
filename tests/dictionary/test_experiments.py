import contextvars

import numpy as np
import pytest
from matplotlib.figure import Figure

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.experiment.instances import handed_over
from sparsesweep.experiment.seeds import Draws
from sparsesweep.experiments.dictionary_landscape.trial import dictionary_landscape
from sparsesweep.experiments.dictionary_recovery.figures import figures
from sparsesweep.experiments.dictionary_recovery.trial import OUTPUTS, check, dictionary_recovery

SMALL = {"m": 16, "k": 2, "samples": 2000, "lam": 0.1, "noise_level": 0.01}


def runs(trials, output, **parameters):
    return np.array([dictionary_recovery(Draws(0, t), **parameters)[output] for t in range(trials)])


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


@pytest.mark.parametrize(("dictionary", "ratio"), [("orthonormal", 0.27), ("dirac-hadamard", 0.56)])
def test_without_noise_the_error_is_proportional_to_lam(dictionary, ratio):
    for lam in 1e-4, 0.1:
        errors = runs(3, "error", dictionary=dictionary, m=32, k=3, samples=10_000, lam=lam)
        assert errors.mean() / lam == pytest.approx(ratio, rel=0.05)


@pytest.mark.parametrize(("level", "error"), [(0.001, 0.078), (0.03, 0.118), (0.2, 0.76)])
def test_error_against_noise(level, error):
    errors = runs(3, "error", m=32, k=3, samples=5000, lam=0.1, noise_level=level)
    assert errors.mean() == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "energy", "recovered"),
    [
        ("direction", 0.03, True),
        ("direction", 0.1, False),
        ("isotropic", 3, True),
        ("isotropic", 5, False),
    ],
)
def test_outliers_break_recovery(kind, energy, recovered):
    shares = runs(2, "recovered", **SMALL, outlier_kind=kind, outlier_energy=energy)
    assert ((shares == 1) == recovered).all()


def test_descent_is_not_held_up_by_atoms_that_fall_out_of_use():
    assert runs(
        20, "converged", **SMALL | {"k": 1, "samples": 50, "lam": 0.2}, start="random"
    ).all()


def with_instance(**parameters):
    context, instance = contextvars.copy_context(), {}
    context.run(handed_over.set, instance)
    return context.run(dictionary_recovery, Draws(0, 0), **parameters) | instance


def test_all_starts_and_methods_reach_the_same_minimum():
    cells = [
        with_instance(**SMALL, start=start, learning_method=method)
        for start in ("reference", "perturbed", "search")
        for method in ("batch", "online")
    ]
    for cell in cells:
        np.testing.assert_array_equal(cell["X"], cells[0]["X"])
        np.testing.assert_allclose(cell["learned"], cells[0]["learned"], atol=1e-4)
        assert cell["cost_above_reference"] < 0
    assert np.linalg.norm(cells[2]["init"] - cells[2]["D0"]) == pytest.approx(1)


def test_the_landscape_in_a_case_that_meets_theorem_1():
    case = {"m": 64, "k": 1, "samples": 20_000, "lam": 0.25, "noise_level": 0.05, "steps": 4}
    near, far = (dictionary_landscape(Draws(0, 0), **case, r=r) for r in (0.03, 0.15))
    assert near["expected_rise_bound"] == pytest.approx(1.7578125e-06)
    assert near["expected_rise"] == pytest.approx(0.75 * 0.03**2 / 128, rel=1e-3)
    assert (near["minimum_guaranteed"], near["signs_guaranteed"], near["signs_recovered"]) == (
        1,
        1,
        1,
    )
    assert (far["minimum_guaranteed"], far["signs_guaranteed"]) == (0, 0)
    assert near["rise_upper_bound"] < 0 < far["rise_upper_bound"] < far["random_rise"]


def test_cells_that_do_not_exist_and_files_that_do_not_fit():
    cell = {"dictionary": "dirac-hadamard", "m": 4, "p": None, "k": 2, "low": 1, "high": 2}
    cell |= {"outliers": None, "outlier_energy": None, "start": "reference", "start_radius": 1}
    cell |= {"noise_level": 0, "snr": 10, "learning_method": "batch", "lam": 0.1}
    assert check(**cell) is None
    assert check(**cell | {"k": 5, "learning_method": "mod"}) == "k exceeds m"
    with pytest.raises(ValueError, match="noise_level or snr"):
        check(**cell | {"noise_level": 0.1})
    assert check(**cell | {"k": 9}) == "k exceeds p"
    assert "power of two" in check(**cell | {"m": 6})
    with pytest.raises(ValueError, match="m = 3 rows"):
        check(**cell | {"dictionary": np.eye(3)})
    with pytest.raises(ValueError, match="column 1 of the given dictionary is zero"):
        check(**cell | {"dictionary": np.diag([1, 0, 1, 1])})


def test_a_sweep_on_a_dictionary_from_a_file(tmp_path):
    D0 = dl.reference_dictionary("dirac-dct", 12, 18)
    np.savetxt(tmp_path / "atoms.csv", 3 * D0, delimiter=",")
    (tmp_path / "own.toml").write_text(
        'experiment = "dictionary-recovery"\ntrials = 3\n[parameters]\ndictionary = "atoms.csv"\n'
        "k = [2, 19]\nsamples = 800\nlam = 0.1\nmax_iterations = [1, 500]\nkeep_dictionary = true\n"
    )
    store = tmp_path / "own.zarr"
    results = ss.run(tmp_path / "own.toml", store, workers=1, progress=False)
    assert (results.status.sel(k=19) == 3).all()

    table = ss.success_probability(results, max_error=[1e-3, 0.5]).sel(k=2)
    assert table.probability.sel(max_iterations=500).values.tolist() == [0, 1]
    stopped_early = table.sel(max_iterations=1, max_error=1e-3)
    assert (stopped_early.trials, stopped_early.lower, stopped_early.upper) == (0, 0, 1)

    cell = {"k": 2, "max_iterations": 500, "trial": 1}
    again = ss.replay(store, **cell)
    np.testing.assert_allclose(again["D0"], D0)
    np.testing.assert_allclose(again["D0"] @ again["coefficients"], again["X"], atol=1e-14)
    np.testing.assert_allclose(again["learned"], results.learned.sel(cell), atol=1e-12)

    ax = Figure().subplots()
    assert ss.analysis.plot_dictionary_error(results.sel(max_iterations=500), "k", ax=ax) is ax
    assert ax.lines[0].get_ydata()[0] == np.median(results.error.sel(k=2, max_iterations=500))
    ss.analysis.save_figures(results, tmp_path / "figures")
    assert {path.stem for path in (tmp_path / "figures").glob("*.p*")} == {"error", "success"}


def test_ksvd_is_judged_after_its_iterations_and_figures_admit_a_head_start(client, tmp_path):
    parameters = {"m": 8, "k": 2, "samples": 200, "law": "gaussian", "snr": 30}
    parameters |= {"learning_method": "ksvd", "greedy_iterations": 2, "max_iterations": [1, 2]}
    workflow = {"experiment": "dictionary-recovery", "trials": 2, "parameters": parameters}
    results = ss.run(workflow, tmp_path, client, progress=False)
    assert ss.success_probability(results).trials.values.tolist() == [0, 2]
    for start, admitted in ("reference", True), ("random", False):
        for _, figure in figures(results.assign_coords(start=start)):
            caption = " ".join(word for text in figure.texts for word in text.get_text().split())
            assert ("started from the true dictionary" in caption) == admitted


def test_a_store_from_before_an_output_was_added_grows_and_replays(client, tmp_path):
    workflow = {"experiment": "dictionary-recovery", "parameters": SMALL | {"samples": 50}}
    with pytest.MonkeyPatch.context() as earlier:
        earlier.delitem(OUTPUTS, "unused_atoms")
        ss.run(workflow | {"trials": 1}, tmp_path, client, progress=False)
    results = ss.run(workflow | {"trials": 2}, tmp_path, client, progress=False)
    assert results.unused_atoms.isnull().values.tolist() == [True, False]
    assert ss.replay(tmp_path, trial=0).differences == []


@pytest.mark.parametrize("law", ["gaussian", "spike-and-slab", "compressible"])
def test_the_experiments_claim_nothing_for_a_law_beyond_the_theory(law):
    case = {"dictionary": "orthonormal", "m": 64, "k": 1, "samples": 300, "lam": 0.1, "law": law}
    assert dictionary_recovery(Draws(0, 0), **case, max_iterations=1)["guaranteed_radius"] is None
    found = dictionary_landscape(Draws(0, 0), **case, r=0.001, steps=0)
    assert (found["signs_guaranteed"], found["minimum_guaranteed"]) == (False, False)
    assert (found["expected_rise"] is None) == (law != "gaussian")
    assert (found["expected_rise_bound"] is None) == (law != "gaussian")


def test_the_landscape_workflow_and_its_figure(tmp_path):
    smaller = {"trials": 2, "samples": 500, "r": [0.03, 0.05, 0.3]}
    results = ss.run(
        "dictionary-landscape", tmp_path / "s.zarr", overrides=smaller, workers=1, progress=False
    )
    ax = ss.analysis.plot_landscape(results, ax=Figure().subplots())
    assert "Proposition 2: its bound" in [text.get_text() for text in ax.get_legend().texts]
    _, _, bound, _ = ax.lines  # the search, Propositions 1 and 2, and zero
    np.testing.assert_allclose(bound.get_ydata(), [1 / 512, 1 / 512, np.nan])
    ss.analysis.save_figures(results, tmp_path)
    assert (tmp_path / "landscape.png").exists()


@pytest.mark.slow
def test_error_against_samples(tmp_path):
    error = ss.run("dictionary-samples", tmp_path / "s.zarr", progress=False).error.mean("trial")
    for name, expected in ("orthonormal", -0.51), ("dirac-hadamard", -0.52):
        assert slope(error.samples, error.sel(dictionary=name)) == pytest.approx(expected, abs=0.02)
    assert error.sel(dictionary="spherical", samples=128_000) == pytest.approx(0.055, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "probability"),
    [
        ({"outlier_kind": "direction", "outlier_energy": 0.05}, 0.65),
        ({"outlier_energy": 3.5}, 0.5),
        *(
            ({"k": 4, "lam": 0.2, "start": "random", "samples": samples}, probability)
            for samples, probability in [(100, 0), (200, 0.35), (400, 0.85), (3200, 1)]
        ),
    ],
)
def test_transitions(changes, probability):
    """The expected shares come from an independent implementation, and have their own error."""
    share = (runs(40, "recovered", **SMALL | changes) == 1).mean()
    assert share == pytest.approx(probability, abs=0.25 if 0 < probability < 1 else 0.075)
