"""A user's experiment has every hook that a built-in one has."""

import numpy as np
import pytest
from typer.testing import CliRunner

import sparsesweep as ss
from sparsesweep.cli.commands import app

EXPERIMENT = '''
import sparsesweep as ss

def close(results, within=0.25):
    """The guess is near zero."""
    return results.error <= within

def figures(results):
    figure, (ax,) = ss.analysis.panels()
    ss.analysis.plot_curves(results.error.mean("trial"), "width", ax=ax)
    assert ax.get_xlabel() == "$w$"
    return {"../mine": figure}

@ss.experiment(success=close, figures=figures, symbols={"width": "$w$"})
def guess(rng, width: float):
    ss.for_replay(noise=(noise := rng.random(3)))
    if width > 5:
        raise OverflowError("too wide")
    return {"error": width * (1 + 0 * noise[0]), "first": noise[0]}
'''


@pytest.fixture
def printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "guess.py").write_text(EXPERIMENT)
    grid = "[parameters]\nwidth = [0.1, 1, 9]"
    (tmp_path / "guess.toml").write_text(f'experiment = "guess.py"\ntrials = 3\n{grid}')
    return CliRunner().invoke(app, "run guess.toml --store s.zarr --workers 1").stdout


def test_success_and_figures_reach_the_table_and_the_report(printed, tmp_path):
    assert "P(success)" in printed
    assert "The guess is near zero. Here within = 0.25." in printed
    assert (tmp_path / "s-figures" / "___mine.png").exists()
    assert CliRunner().invoke(app, "report s.zarr --experiment guess.py").exit_code == 0
    page = (tmp_path / "s-report" / "report.html").read_text()
    assert "The guess is near zero." in page
    assert "___mine" in page
    with pytest.raises(ValueError, match="your experiment"):
        ss.success_probability("s.zarr")


def test_a_trial_hands_its_instance_to_replay_even_if_it_then_raises(printed):
    cell = ss.replay("s.zarr", "guess.py", width=1, trial=2)
    assert cell["noise"][0] == cell.stored["first"]
    failed = ss.replay("s.zarr", "guess.py", width=9, trial=2)
    assert isinstance(failed.error, OverflowError)
    assert np.shape(failed["noise"]) == (3,)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="Did you mean 'figures'"):
        ss.experiment(figure=print)


def test_version():
    assert CliRunner().invoke(app, "--version").stdout == f"sparsesweep {ss.__version__}\n"
