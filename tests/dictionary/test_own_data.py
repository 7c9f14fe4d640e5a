"""The experiment dictionary-fit, and the plot of the atoms."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep.experiments.dictionary_fit.data import prepared, source
from sparsesweep.experiments.dictionary_fit.figures import figures
from sparsesweep.experiments.dictionary_fit.trial import dictionary_fit

DRAWS = ss.Draws(0, 0)
SIGNALS = dl.SignalModel(1, snr=30).draw(dl.reference_dictionary("spherical", 6, 9), 200)[0]


@pytest.mark.parametrize(
    ("shape", "size"), [((67, 131), 8), ((8, 16), 8), ((30, 7), 3), ((1, 500), 12), ((90, 1), 5)]
)
@pytest.mark.parametrize("held_out", [0.01, 0.25, 0.99])
def test_no_pixel_is_both_trained_on_and_held_out(shape, size, held_out):
    data = source(None, None, np.arange(np.prod(shape)).reshape(shape), size)
    training, held = data.split(DRAWS, held_out, None)
    assert held.size
    assert not np.intersect1d(training, held).size
    assert len(set(training[0])) == training.shape[1] == data.training_signals(held_out)
    steps = np.arange(size) if 1 in shape else np.add.outer(shape[1] * np.arange(size), range(size))
    assert (training - training[0] == steps.reshape(-1, 1)).all()  # each is a true patch
    fewer, same = data.split(DRAWS, held_out, 1)
    assert (fewer.tolist(), same.tolist()) == (training[:, :1].tolist(), held.tolist())


def test_signals_are_split_whole_and_may_be_rows():
    training, held = source(SIGNALS, None, None, 8).split(DRAWS, 0.25, None)
    assert held.shape == (6, 50)
    assert sorted([*training[0], *held[0]]) == sorted(SIGNALS[0])
    np.testing.assert_array_equal(
        source(SIGNALS.T, "rows", None, 8).split(DRAWS, 0.25, None)[1], held
    )


def test_a_flat_patch_stays_zero_when_scaled():
    X = prepared(np.c_[np.full(9, 0.7), np.arange(9)], centre=True, unit_norm=True)
    assert np.linalg.norm(X, axis=0) == pytest.approx([0, 1], abs=1e-15)


@pytest.mark.parametrize("method", [{"lam": 0.1}, {"learning_method": "mod", "k": 1}])
def test_overfitting_shows_in_the_held_out_cost_alone(method):
    few, many = (dictionary_fit(DRAWS, signals=SIGNALS, p=9, samples=n, **method) for n in (5, 150))
    assert few["training_cost"] < 1.1 * many["training_cost"]  # both are nearly all λ‖a‖₁, or noise
    assert few["held_out_cost"] > 1.5 * many["held_out_cost"]
    assert (few["unused_atoms"] >= 4, many["unused_atoms"]) == (True, 0)


def test_a_sweep_on_an_image_file_and_its_figures(client, tmp_path):
    picture = (255 * ss.models.dead_leaves(48)).astype(np.uint8)
    Image.fromarray(picture).convert("RGBA").save(tmp_path / "photo.png")
    (tmp_path / "own.toml").write_text(
        'experiment = "dictionary-fit"\ntrials = 2\n[parameters]\nimage = "photo.png"\n'
        "patch_size = [3, 4, 60]\np = [4, 9]\nsamples = 300\nlam = 0.1\nmax_iterations = 5\n"
    )
    results = ss.run(tmp_path / "own.toml", tmp_path / "own.zarr", client, progress=False)
    assert (results.status.sel(patch_size=60) == 3).all()
    cell = ss.replay(tmp_path / "own.zarr", patch_size=4, p=9, trial=1)
    expected = dl.cost(cell["learned"], cell["held_out_signals"], 0.1)
    assert cell.stored["held_out_cost"] == pytest.approx(expected)
    mosaics = [ax.images[0].get_array().shape for ax in dict(figures(results))["atoms"].axes]
    assert mosaics == [(9, 9), (13, 13), (11, 11), (16, 16)]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"signals": SIGNALS.T, "lam": 1}, 'signals_in = "rows" or "columns"'),
        ({"signals": SIGNALS, "k": 1}, "batch needs the parameter lam"),
        ({"signals": SIGNALS, "lam": 1, "learning_method": "ksvd"}, "ksvd needs the parameter k"),
        ({"signals": SIGNALS, "lam": 1, "samples": 151}, "exceeds the 150 signals"),
        ({"image": np.ones((9, 9, 3)), "lam": 1}, "matrix of grey levels"),
        ({"image": np.ones((9, 9)), "lam": 1}, "two patches"),
        ({"lam": 1}, "exactly one of the parameters signals and image"),
    ],
)
def test_a_workflow_that_cannot_work_is_refused_at_once(tmp_path, parameters, message):
    workflow = {"experiment": "dictionary-fit", "trials": 1, "parameters": {"p": 3} | parameters}
    with pytest.raises(ValueError, match=message):
        ss.run(workflow, tmp_path / "never.zarr", workers=1, progress=False)


def test_atoms_are_drawn_row_by_row_each_to_its_own_scale():
    D = np.c_[np.arange(6), -10 * np.ones(6), np.zeros(6)]
    mosaic = ss.analysis.plot_atoms(D, (2, 3), ax=Figure().subplots()).images[0].get_array()
    assert mosaic.shape == (7, 9)
    np.testing.assert_allclose(mosaic[1:3, 1:4], [[0, 0.2, 0.4], [0.6, 0.8, 1]])
    assert (mosaic[1, 5], mosaic[4, 1]) == (-1, 0)
    rising = ss.analysis.plot_atoms(D, ax=Figure().subplots()).lines[0].get_ydata()
    np.testing.assert_allclose(rising / rising[-1], D[:, 0] / 5)
    with pytest.raises(ValueError, match="atoms are columns"):
        ss.analysis.plot_atoms(D.T, (2, 3))
