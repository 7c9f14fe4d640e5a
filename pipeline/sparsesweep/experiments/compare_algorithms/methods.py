"""The contenders: each is a function from one instance to its answer."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import sparsesweep as ss
from sparsesweep.core.operators import Array, MatrixLike
from sparsesweep.experiments import recovery_instances as instances

SOLVED, INFEASIBLE = "solved", "infeasible"  # the stop reasons of convex problems; both are proved
OFFERED = ("k", "lam", "noise_norm", "rng")  # to a user's function, after Φ and y


@dataclass(frozen=True)
class Instance:
    Phi: MatrixLike
    y: Array
    k: int  # non-zero entries of x⁰
    w: Array
    regulariser: ss.L1 | ss.GroupL1
    alpha: float
    tau_ratio: float
    lam: float | None
    draws: ss.Draws


class Answer(NamedTuple):
    x: Array
    iterations: int | None = None
    stop_reason: str | None = None


Method = Callable[[Instance], Answer]


def _greedy(name: str, given: Instance) -> Answer:
    return _answer(getattr(ss.algorithms, name)(given.Phi, given.y, given.k))


def _amp(given: Instance) -> Answer:
    return _answer(ss.algorithms.amp(given.Phi, given.y))


def _basis_pursuit(given: Instance) -> Answer:
    tau = given.tau_ratio * ss.recovery.norm(given.w, given.alpha)
    Phi = instances.by_loss(given.Phi)(given.alpha)
    try:
        found = ss.recover(Phi, given.y, tau, given.alpha, regulariser=given.regulariser)
    except ss.InfeasibleError:
        return Answer(np.zeros(given.Phi.shape[1]), stop_reason=INFEASIBLE)
    return Answer(found.x, stop_reason=SOLVED)


def _lasso(given: Instance) -> Answer:
    assert given.lam is not None
    found = ss.lasso(given.Phi, given.y, given.lam, regulariser=given.regulariser)
    return Answer(found.x, stop_reason=SOLVED)


def _answer(found: ss.algorithms.Estimate) -> Answer:
    return Answer(found.x, found.iterations, found.stop_reason)


BUILT_IN: dict[str, Method] = {
    "basis-pursuit": _basis_pursuit,
    "lasso": _lasso,
    "amp": _amp,
    **{
        name: partial(_greedy, name.replace("-", "_"))
        for name in ("omp", "niht", "htp", "cosamp", "subspace-pursuit")
    },
}


def wanted_arguments(name: object, function: Any) -> tuple[str, ...]:
    """Check a user's function, and return those of `OFFERED` that it names and leaves open."""
    if not isinstance(name, str) or not name.strip() or name.lower() in BUILT_IN:
        raise ValueError(f"an algorithm needs a name other than {', '.join(BUILT_IN)}: {name!r}")
    if not callable(function):
        raise TypeError(f"the algorithm {name!r} must be a function, not {function!r}")
    signature, fixed = inspect.signature(function), getattr(function, "keywords", {})
    wanted = tuple(word for word in OFFERED if word in signature.parameters and word not in fixed)
    try:
        signature.bind("Phi", "y", **dict.fromkeys(wanted))
    except TypeError as error:
        raise TypeError(
            f"the algorithm {name!r} must take Phi and y, and then only arguments with defaults "
            f"or called {', '.join(OFFERED)}: {error}"
        ) from None
    return wanted


def own(function: Callable[..., Any], wanted: tuple[str, ...], given: Instance) -> Answer:
    """Call a user's function. It gets its own Φ, since many normalise it in place."""
    offered = {
        "k": given.k,
        "lam": given.lam,
        "noise_norm": float(np.linalg.norm(given.w)),
        "rng": given.draws.rng("algorithm", *given.Phi.shape, given.k),
    }
    arguments = {word: offered[word] for word in wanted if offered[word] is not None}
    with np.errstate(over="ignore", invalid="ignore"):  # divergence is an outcome
        found = function(copy.deepcopy(given.Phi), given.y.copy(), **arguments)
    if isinstance(found, ss.algorithms.Estimate):
        return _answer(found)
    x, n = getattr(found, "x", found), given.Phi.shape[1]
    if isinstance(x, tuple) or np.shape(x) not in ((n,), (n, 1), (1, n)):
        what = type(x).__name__ if x is None or isinstance(x, tuple) else f"shape {np.shape(x)}"
        raise ValueError(f"an algorithm must return x, with {n} entries, but it returned {what}")
    x = np.asarray(x).ravel()
    return Answer(
        x, getattr(found, "iterations", None), None if np.isfinite(x).all() else "diverged"
    )


def warm_up() -> None:
    """Compile the kernels for real instances."""
    ss.recovery.warm_up()
    Phi = np.random.default_rng(0).standard_normal((20, 30))
    y = Phi[:, :3].sum(axis=1)
    for method in BUILT_IN.values():
        method(Instance(Phi, y, 3, 0 * y, ss.L1(), 2, 1, 1.0, ss.Draws(0, 0)))
