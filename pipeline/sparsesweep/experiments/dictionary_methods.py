"""The four learning methods behind one call, for the experiments that offer them."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np

from sparsesweep import dictionary as dl
from sparsesweep.core.arrays import Floats
from sparsesweep.dictionary import GreedyMethod, Method

Learner = Literal[Method, GreedyMethod]
GREEDY = get_args(GreedyMethod)


def require_settings(method: Learner, lam: float | None, k: int | None) -> None:
    name, setting = ("k", k) if method in GREEDY else ("lam", lam)
    if setting is None:
        raise ValueError(f"The learning_method {method} needs the parameter {name}.")


def learn(
    method: Learner,
    X: Floats,
    p: int,
    lam: Any,
    k: Any,
    init: Floats | None,
    rng: np.random.Generator,
    max_iterations: int,
    tolerance: float,
    batch_size: int | None = None,
) -> dl.DictionaryFit | dl.GreedyFit:
    """K-SVD and MOD take k; the others take λ, the tolerance, and if online the batch size."""
    if method == "ksvd" or method == "mod":
        greedy = dl.ksvd if method == "ksvd" else dl.mod
        return greedy(X, p, k, rng, init=init, max_iterations=max_iterations)
    return dl.learn_dictionary(
        X,
        p,
        lam,
        init,
        rng,
        method=method,
        tolerance=tolerance,
        max_iterations=max_iterations,
        batch_size=batch_size if method == "online" else None,
    )


def code(D: Floats, X: Floats, lam: float | None, k: Any) -> Any:
    """Sparse codes by the lasso or, without λ, by OMP with k atoms."""
    return dl.omp_code(D, X, k) if lam is None else dl.sparse_code(D, X, lam, sparse=True)


def warm_up() -> None:
    dl.learn_dictionary(np.tri(3), 2, 0.1, np.eye(3, 2), method="online", max_iterations=1)
    dl.sparse_code(np.eye(2), np.eye(2), 0.1)
    dl.ksvd(np.tri(3), 2, 1, max_iterations=1)
