"""Dictionary learning as a scikit-learn transformer. Nothing else needs scikit-learn."""

from __future__ import annotations

import numbers
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep import dictionary as dl
from sparsesweep.core.arrays import Floats, count, nonnegative, positive
from sparsesweep.models.dictionaries import MAX_ATOMS

try:
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "sparsesweep.estimators needs scikit-learn 1.6 or later; "
        "install it with: pip install 'sparsesweep[sklearn]'"
    ) from error

__all__ = ["DictionaryLearner"]


class DictionaryLearner(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Minimise the mean over samples x of min_a ½‖x − aD‖₂² + alpha·‖a‖₁, over D with unit rows.

    This is `learn_dictionary` with samples and atoms in rows: X is n_samples×n_features, and D is
    n_components×n_features, by default square. `alpha` is λ, as in scikit-learn's
    `DictionaryLearning`. Learning starts from `dict_init`, or else from a search that
    `random_state` seeds. It ends when ‖grad F‖_F ≤ tol·F, or with a `ConvergenceWarning`.

    Fitting sets `components_` (D), `cost_`, `n_iter_`, `stop_reason_` and `unused_atoms_`.

    >>> X = ss.dictionary.SignalModel(k=1).draw(np.eye(4), n=200)[0].T
    >>> codes = DictionaryLearner(n_components=4, alpha=0.1).fit_transform(X)
    >>> codes.shape, int(np.count_nonzero(codes))
    ((200, 4), 200)
    """

    def __init__(
        self,
        n_components: int | None = None,
        alpha: float = 1.0,
        *,
        method: dl.Method = "batch",
        tol: float = 1e-4,
        max_iter: int = 1000,
        dict_init: ArrayLike | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.dict_init = dict_init
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn `components_` from the rows of X."""
        signals = validate_data(self, X, dtype=np.float64).T
        atoms = len(signals) if self.n_components is None else self.n_components
        atoms = count(atoms, "n_components", most=MAX_ATOMS)
        fit = dl.learn_dictionary(
            signals,
            atoms,
            positive(self.alpha, "alpha"),
            self._start((atoms, len(signals))),
            self._seed(),
            method=self.method,
            tolerance=nonnegative(self.tol, "tol"),
            max_iterations=count(self.max_iter, "max_iter", 0),
        )
        if not fit.converged:
            advice = (
                "lower alpha" if fit.stop_reason == "all codes zero" else "raise max_iter or tol"
            )
            message = f"Learning did not converge ({fit.stop_reason}); {advice}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.components_, self.cost_ = fit.dictionary.T, fit.cost
        self.stop_reason_, self.unused_atoms_ = fit.stop_reason, fit.unused_atoms
        self.n_iter_ = max(fit.iterations, 1)  # scikit-learn counts the pass that finds convergence
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Return the exact lasso codes of the rows of X, as n_samples×n_components."""
        signals = self._signals(X)
        codes: Floats = dl.sparse_code(self.components_.T, signals, self.alpha).T
        return codes

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Return the samples that the n_samples×n_components codes X stand for."""
        check_is_fitted(self)
        codes = check_array(X)
        if codes.shape[1] != (atoms := len(self.components_)):
            raise ValueError(f"X has {codes.shape[1]} columns, but there are {atoms} components")
        samples: Floats = codes @ self.components_
        return samples

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return minus the mean cost of the rows of X. A smaller alpha always costs less."""
        signals = self._signals(X)
        return -dl.cost(self.components_.T, signals, self.alpha)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _signals(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False).T

    def _start(self, shape: tuple[int, int]) -> Any:
        if self.dict_init is None:
            return None
        atoms = check_array(self.dict_init, input_name="dict_init")
        if atoms.shape != shape:
            raise ValueError(f"dict_init must have shape {shape}, an atom a row, not {atoms.shape}")
        return atoms.T

    def _seed(self) -> int:
        """A number is the `seed` of `learn_dictionary`, so that both give the same atoms."""
        if isinstance(self.random_state, numbers.Integral):
            return count(int(self.random_state), "random_state", 0)
        return int(check_random_state(self.random_state).randint(2**31))
