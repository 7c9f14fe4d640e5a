"""Dictionary learning: the public function and its result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, Indices, count, matrix, nonnegative, one_of, positive
from sparsesweep.dictionary.learning.descent import descend
from sparsesweep.dictionary.learning.objective import Objective
from sparsesweep.dictionary.learning.online import learn_online
from sparsesweep.dictionary.learning.options import MAX_ITERATIONS, Method, Stop
from sparsesweep.dictionary.learning.search import search
from sparsesweep.dictionary.learning.starts import given_start
from sparsesweep.models.dictionaries import MAX_ATOMS, Seed

_MINI_BATCH = 256


@dataclass(frozen=True)
class DictionaryFit:
    dictionary: Floats  # m×p, with unit columns
    cost: float  # F_X
    gradient_norm: float  # Frobenius norm of the Riemannian gradient of F_X
    stop_reason: Stop
    iterations: int
    unused_atoms: Indices  # those that no signal's code uses, so that X says nothing about them

    @property
    def converged(self) -> bool:
        return self.stop_reason == "converged"


def learn_dictionary(
    X: ArrayLike,
    n_atoms: int,
    lam: float,
    init: ArrayLike | None = None,
    seed: Seed = 0,
    *,
    method: Method = "batch",
    tolerance: float = 1e-6,
    max_iterations: int = MAX_ITERATIONS,
    batch_size: int | None = None,
) -> DictionaryFit:
    """Minimise F_X(D) = mean over x of min_a ½‖x − Da‖₂² + λ‖a‖₁, over D with unit columns.

    X is m×n with signals in columns; D and `init` are m×n_atoms. With `init` this is plain
    descent from there, to a nearby local minimum. Without, a search on a subsample picks the
    start. It has converged when ‖grad F‖_F ≤ tolerance·F, whatever the scale of X and λ.

    `method` "batch" is Riemannian L-BFGS. "online" is the method of Mairal et al., on `batch_size`
    (256) signals at a time; its iterations are passes over X.

    >>> X, _ = ss.dictionary.SignalModel(k=1).draw(np.eye(4), n=200)
    >>> ss.dictionary.recovered_share(ss.learn_dictionary(X, 4, lam=0.1).dictionary, np.eye(4))
    1.0
    """
    X, lam = matrix(X, "X"), positive(lam, "lam")
    p, tolerance = count(n_atoms, "n_atoms", most=MAX_ATOMS), nonnegative(tolerance, "tolerance")
    one_of(method, "method", get_args(Method))
    limit = count(max_iterations, "max_iterations", 0)
    if batch_size is not None and method != "online":
        raise ValueError('batch_size applies only to method="online"')
    batch_size = count(_MINI_BATCH if batch_size is None else batch_size, "batch_size")
    rng = np.random.default_rng(seed)

    D = search(X, p, lam, rng) if init is None else given_start(init, (len(X), p), rng)
    objective = Objective(X, lam)
    if method == "batch":
        point, reason, iterations = descend(objective, objective(D), tolerance, limit)
    else:
        point, reason, iterations = learn_online(
            objective, objective(D), tolerance, limit, batch_size, rng
        )
    if point.cost > 0 and not point.curvature.any():
        reason = "all codes zero"  # λ is so large that F is flat here, and nothing was learned
    unused = np.flatnonzero(point.curvature.diagonal() == 0)
    return DictionaryFit(point.D, point.cost, point.gradient_norm, reason, iterations, unused)
