import numpy as np
from scipy import stats

from sparsesweep import Draws


def test_a_stream_depends_on_values_and_not_on_their_spelling():
    def first(draws, *key):
        return draws.rng(*key).random()

    reference = first(Draws(0, 3), "Phi", 1, 2)
    assert reference == first(Draws(0, 3), "Phi", 1.0, np.int64(2))
    others = [("Phi", 2, 1), ("Phi", 12), ("x0", 1, 2), ("Phi", "1", 2)]
    values = [first(Draws(0, 3), *key) for key in others]
    values += [first(draws, "Phi", 1, 2) for draws in (Draws(1, 3), Draws(0, 4), Draws(3, 0))]
    assert len({reference, *values}) == 8


def test_neighbouring_trials_and_spawned_streams_are_independent():
    draws = np.array(
        [[rng.random() for rng in Draws(0, trial).rng("a").spawn(2)] for trial in range(4000)]
    )
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    assert stats.pearsonr(draws[:, 0], draws[:, 1]).pvalue > 0.01
    assert stats.pearsonr(draws[1:, 0], draws[:-1, 0]).pvalue > 0.01
