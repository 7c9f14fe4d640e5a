import doctest
import importlib
import sys

import numpy as np
import pytest
from sklearn.decomposition import sparse_encode
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import sparsesweep as ss
from sparsesweep import dictionary as dl
from sparsesweep import estimators
from sparsesweep.estimators import DictionaryLearner

D0 = dl.reference_dictionary("spherical", 8, 12)
SIGNALS, CODES = dl.SignalModel(1, snr=30).draw(D0, 300)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks():
    check_estimator(DictionaryLearner())


def test_it_is_learn_dictionary_with_samples_in_rows():
    learner = DictionaryLearner(12, 0.1, random_state=3).fit(SIGNALS.T)
    fit = ss.learn_dictionary(SIGNALS, 12, 0.1, seed=3, tolerance=learner.tol)
    np.testing.assert_array_equal(learner.components_, fit.dictionary.T)
    assert learner.score(SIGNALS.T) == pytest.approx(-fit.cost)
    codes = learner.transform(SIGNALS.T)
    theirs = sparse_encode(SIGNALS.T, learner.components_, algorithm="lasso_lars", alpha=0.1)
    np.testing.assert_allclose(codes, theirs, atol=1e-8)
    np.testing.assert_allclose(learner.inverse_transform(codes), SIGNALS.T, atol=0.15)
    assert learner.set_output(transform="pandas").transform(SIGNALS.T).shape == (300, 12)


def test_a_grid_search_over_a_pipeline_finds_the_number_of_atoms():
    signs = np.sign(CODES.sum(axis=0))  # linear in the true codes, but not in the signals
    pipeline = make_pipeline(DictionaryLearner(alpha=0.1), RidgeClassifier())
    search = GridSearchCV(pipeline, {"dictionarylearner__n_components": [3, 12]}, cv=2)
    search.fit(SIGNALS.T, signs)
    assert (search.best_params_["dictionarylearner__n_components"], search.best_score_) == (12, 1)


def test_a_fit_that_learns_nothing_warns_and_lists_its_unused_atoms():
    with pytest.warns(ConvergenceWarning, match="lower alpha"):
        learner = DictionaryLearner(3, alpha=10).fit(SIGNALS.T)
    assert learner.unused_atoms_.tolist() == [0, 1, 2]
    learner = DictionaryLearner(3, 0.1, dict_init=np.eye(3)).fit(np.diag([1, 0, 1]))
    assert learner.unused_atoms_.tolist() == [1]


@pytest.mark.parametrize(
    "bad", [{"n_components": 0}, {"alpha": 0}, {"tol": -1}, {"max_iter": 0.5}, {"dict_init": D0}]
)
def test_errors_use_the_estimators_names(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must"):
        DictionaryLearner(**{"n_components": 12} | bad).fit(SIGNALS.T)


def test_the_example_runs():
    assert doctest.testmod(estimators, extraglobs={"ss": ss}) == (0, 3)


def test_without_scikit_learn_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "sparsesweep.estimators")
    with pytest.raises(ImportError, match=r"sparsesweep\[sklearn\]"):
        importlib.import_module("sparsesweep.estimators")
