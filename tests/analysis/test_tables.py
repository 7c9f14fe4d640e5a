"""What is printed after a run, LaTeX tables, and suggested names."""

import numpy as np
import pytest
from made_up_results import results

import sparsesweep as ss
from sparsesweep.cli.commands import _present
from sparsesweep.core.errors import unknown

ALGORITHMS = [f"rival {i}" for i in range(30)]


def rivals():
    """The i-th algorithm succeeds up to k = 2i, so the first never does."""
    k = np.arange(1, 81)
    success = k[:, None, None] <= 2 * np.arange(30)[:, None] + np.zeros(5)
    return results(success, k=k, algorithm=ALGORITHMS)


def test_each_curve_gets_its_crossing():
    table = ss.analysis.crossing_table(rivals(), max_rows=10)
    assert (table.attrs["along"], table.algorithm.tolist()) == ("k", ALGORITHMS)
    np.testing.assert_array_equal(table.crossing, [np.nan, *np.arange(2.5, 60, 2)])
    assert table["P first"].tolist() == [0] + [1] * 29
    assert not table["P last"].any()
    assert ss.analysis.crossing_table(rivals().isel(algorithm=0)).empty
    assert len(ss.analysis.crossing_table(rivals().isel(algorithm=5))) == 1


def test_no_word_is_thinned_away():
    table = ss.analysis.summary_table(rivals())
    assert (set(table.algorithm), len(table)) == (set(ALGORITHMS), 90)


def test_a_run_and_its_report_show_the_crossings(tmp_path, capsys):
    data = rivals().isel(algorithm=[3, 20])
    _present(str(ss.export(data, tmp_path / "s.nc")), None)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("The k at which P(success) passes 0.5")
    assert [line.split()[1:5] for line in lines[2:4]] == [
        ["3", "6.5", "6", "7"],
        ["20", "40.5", "40", "41"],
    ]
    assert "<td>rival 20</td><td>40.5</td>" in ss.report(data, tmp_path)[-1].read_text()


def test_derived_values_stand_beside_the_swept_ones():
    data = rivals().isel(k=[0, 3, 9], algorithm=[1, 2])
    data = data.assign_coords(
        m=("algorithm", [10, 20]), n=50, trial_seed=("trial", [0, 0, 1, 1, 1])
    )
    data = data.assign_coords(lam=data.m / data.k)
    table = ss.analysis.summary_table(data)
    assert table.columns.tolist()[:5] == ["k", "algorithm", "m", "lam", "trials"]
    assert table.lam.tolist() == (table.m / table.k).tolist()
    assert ss.analysis.crossing_table(data).columns.tolist()[:3] == ["algorithm", "m", "crossing"]


def test_latex_escapes_text_and_gives_probabilities(tmp_path):
    words = ["[a_b] & 50%", "\\input{x}\n\n$#", "α<~^|"]
    data = results(np.ones((3, 2)), my_name=words).assign_coords(n=9, note="a\nb")
    data = data.assign_coords(lam=("my_name", [-1.5e-7, np.inf, 2]))
    lines = ss.export(data, tmp_path / "t.tex").read_text().splitlines()
    assert lines[:3] == ["% n = 9", "% note = a b", r"\begin{tabular}{lrrrrrr}"]
    assert lines[4] == r"my\_name & lam & probability & lower & upper & successes & trials \\"
    assert [
        line.removesuffix(r" & $1$ & $0.1581$ & $1$ & $2$ & $2$ \\") for line in lines[6:9]
    ] == [
        r"{}[a\_b] \& 50\% & $-1.5 \times 10^{-7}$",
        r"{\textbackslash}input\{x\} \$\# & $\infty$",
        r"\ensuremath{\alpha}\ensuremath{<}{\textasciitilde}{\textasciicircum}\textbar{} & $2$",
    ]


def test_latex_gives_means_if_nothing_is_a_success(tmp_path):
    data = results([[2, 5, 9]], [[1, 1, 2]], k=[7]).rename(success="error")
    text = ss.export(data, tmp_path / "t.tex").read_text()
    assert "k & mean error & errors" in text
    assert "$7$ & $3.5$ & $1$" in text


def test_a_latex_table_has_a_size_limit(tmp_path):
    with pytest.raises(ValueError, match=r"at most 500 rows.* 2,400"):
        ss.export(rivals(), tmp_path / "t.tex")
    assert not list(tmp_path.iterdir())


NAMES = ["k", "n", "rho", "lam", "delta", "start", "steps", "seed", "noise_level", "trials", "Phi"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(far, None) for far in ("snr", "x", "sigma", "beta", "size", "tol", "sparsity", "")],
        *[("K", "k"), ("phi", "Phi"), ("nn", "n"), ("roh", "rho"), ("lan", "lam")],
        *[("lambda", "lam"), ("noise", "noise_level"), ("trails", "trials"), ("strat", "start")],
    ],
)
def test_only_a_close_name_is_suggested(typed, meant):
    message = str(unknown("parameter", typed, NAMES))
    assert f"Did you mean {meant!r}" in message if meant else "Did you mean" not in message


@pytest.mark.parametrize("seeds", [[0] * 8, [0] * 4 + [1] * 4])
def test_the_corners_of_a_merged_store_change_no_estimate(seeds):
    """One source has the odd k at n = 1, and the other the even k at n = 2."""
    k, n, seeds = np.arange(1, 9)[:, None], np.array([1, 2])[:, None, None], np.array(seeds)
    held = (k % 2 == n % 2) & (seeds == (n - 1) * seeds.max())
    data = results(np.broadcast_to(k < 2 + np.arange(8) % 4, held.shape), held, n=[1, 2], k=k[:, 0])
    data = data.assign_coords(trial_seed=("trial", seeds))
    data.attrs = {"merged": "[]", "trials_per_block": 3}
    source = data.sel(n=2, k=[2, 4, 6, 8]).isel(trial=seeds == seeds.max())
    for find in (ss.crossing, ss.fit_transition):
        found, alone = find(data, "k").sel(n=2), find(source, "k")
        assert found.drop_vars("pending").equals(alone.drop_vars("pending"))
    assert len(ss.analysis.summary_table(data)) == 8
