"""Which algorithm recovers x⁰ from y = Φx⁰ + w? All see the same Φ, x⁰ and w."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

import sparsesweep as ss
from sparsesweep.core.operators import Array, MatrixLike
from sparsesweep.experiments import recovery_instances as instances
from sparsesweep.experiments.compare_algorithms import methods, scores
from sparsesweep.experiments.compare_algorithms.figures import figures
from sparsesweep.experiments.recovery_ratios import LABELS, Delta, Rho, shape, sparsity

_FINITE = Field(allow_inf_nan=False)
Lam = Annotated[float, _FINITE, Field(gt=0, description="λ of the lasso, ½‖y − Φx‖² + λ‖x‖₁")]
Alpha = Annotated[float, Field(ge=1, description="basis pursuit bounds ‖Φx − y‖_α; 1 to inf")]
TauRatio = Annotated[float, _FINITE, Field(ge=0, description="that bound, over ‖w‖_α")]
SYMBOLS = (
    instances.SYMBOLS
    | LABELS
    | {"k": "sparsity $k$", "lam": "λ", "result_snr": "SNR of x (dB)", "mse": "‖x − x⁰‖²/n"}
)


def compare_algorithms(own: Mapping[str, Callable[..., Any]]) -> ss.Experiment:
    """Return the experiment `compare-algorithms`, with `own` functions as more algorithms.

    Each is called as `function(Phi, y)`, and also gets those of these arguments that it names:
    `k`, the non-zero entries of x⁰; `lam`; `noise_norm`, ‖w‖₂; and `rng`. It returns x, or an
    object with `.x`. A store notices an edit to them, as to any experiment of your own.

    >>> mine = ss.compare_algorithms({"ridge": lambda Phi, y: np.linalg.pinv(Phi) @ y})
    >>> parameters = {"n": 40, "m": 20, "k": [2, 4], "algorithm": ["omp", "ridge"]}
    >>> workflow = {"experiment": mine, "trials": 100, "parameters": parameters}
    """
    if not isinstance(own, Mapping):
        raise TypeError('give a dict of names and functions, such as {"mine": my_function}')
    wanted = {name: methods.wanted_arguments(name, function) for name, function in own.items()}
    added = {name: partial(methods.own, own[name], wanted[name]) for name in sorted(own)}

    def trial(
        draws: ss.Draws,
        *,
        algorithm: str,
        matrix: instances.Matrix = "gaussian",
        n: instances.Columns | None = None,
        m: instances.Rows | None = None,
        delta: Delta | None = None,
        correlation: instances.Correlation = 0.5,
        degree: instances.Degree = 8,
        taps: instances.Taps | None = None,
        k: list[instances.Sparsity] | None = None,
        rho: list[Rho] | None = None,
        signal: instances.Signal | None = None,
        decay: instances.Decay = 2.0,
        group_size: instances.GroupSize | None = None,
        noise: ss.models.Noise = "gaussian",
        noise_level: instances.Level | None = None,
        snr: instances.SNR | None = None,
        impulses: instances.Impulses = 0.05,
        regulariser: instances.Regulariser = "l1",
        alpha: Alpha = 2.0,
        tau_ratio: TauRatio = 1.0,
        lam: Lam | None = None,
    ) -> Iterator[tuple[int, dict[str, Any] | Exception]]:
        """Recover x⁰ from y = Φx⁰ + w by one of several algorithms, which see the same draws."""
        m, n = shape(matrix, m, n, delta)
        Phi = instances.draw_phi(draws, matrix, m, n, correlation, degree, taps)
        signals = instances.draw_x0(draws, Phi, regulariser, group_size, signal, decay)
        R = instances.make_regulariser(regulariser, group_size)
        method = (methods.BUILT_IN | added)[algorithm]
        ks = k or [sparsity(m, None, share, group_size) for share in rho or []]

        # Supports are nested, so if basis pursuit returns x⁰ alone, it does for every smaller k.
        # No other algorithm has that property, nor has this one with noise or a compressible x⁰.
        carries_down, is_implied = algorithm == "basis-pursuit" and signal != "compressible", False
        for cell in reversed(range(len(ks))):
            x0, entries = signals(ks[cell]), ks[cell] * (group_size or 1)
            w = instances.draw_w(draws, Phi @ x0, noise, noise_level, snr, impulses)
            y = Phi @ x0 + w
            ss.for_replay(Phi=Phi, x0=x0, w=w, y=y)
            given = methods.Instance(Phi, y, entries, w, R, alpha, tau_ratio, lam, draws)
            try:
                if is_implied and not w.any():
                    answer = methods.Answer(x0, stop_reason=methods.SOLVED)
                else:
                    answer = method(given)
                    is_implied = carries_down and not w.any() and _is_unique(Phi, x0, answer.x, R)
            except Exception as error:  # the cells of other k may still succeed
                yield cell, error
                continue
            ss.for_replay(x=answer.x)
            yield cell, scores.scores(answer, x0, signals.order[:entries])

    trial.__annotations__["algorithm"] = Literal[(*methods.BUILT_IN, *added)]
    return ss.experiment(
        trial,
        name="compare-algorithms",
        batch=("k", "rho"),
        one_of=[("k", "rho")],
        outputs=scores.outputs,
        success=scores.success,
        check=check,
        memory=memory,
        warm_up=methods.warm_up,
        figures=figures,
        symbols=SYMBOLS,
    )


def _is_unique(Phi: MatrixLike, x0: Array, x: Array, R: ss.L1 | ss.GroupL1) -> bool:
    """Whether x⁰ is proved to be the only solution of basis pursuit, which returned x."""
    try:
        return np.allclose(x, x0) and ss.identifiability(Phi, x0, regulariser=R).unique
    except ss.UnprovedError:
        return False


def check(
    algorithm: str,
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    delta: float | None,
    degree: int,
    taps: int | None,
    k: int | None,
    rho: float | None,
    signal: str | None,
    group_size: int | None,
    noise_level: float | None,
    snr: float | None,
    regulariser: str,
    lam: float | None,
) -> str | None:
    if noise_level is not None and snr is not None:
        raise ValueError("give either noise_level or snr, not both")
    if algorithm == "lasso" and lam is None:
        raise ValueError("the lasso needs the parameter lam")
    m, n = shape(matrix, m, n, delta)
    k = sparsity(m, k, rho, group_size)
    no_signal = instances.check_x0(n, k, regulariser, group_size, None, signal)
    return no_signal or instances.check_phi(matrix, m, n, degree, taps)


def memory(
    algorithm: str,
    matrix: instances.MatrixOrName,
    m: int | None,
    n: int | None,
    delta: float | None,
    alpha: float,
) -> int:
    needs_array = algorithm == "basis-pursuit" and alpha != 2
    size = instances.dense_memory if needs_array else instances.memory
    return size(matrix, *shape(matrix, m, n, delta))


built_in = compare_algorithms({})
