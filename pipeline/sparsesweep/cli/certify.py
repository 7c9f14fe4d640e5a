"""A readable verdict on one matrix and one signal."""

from __future__ import annotations

import math
import os
import textwrap
from collections.abc import Sequence

import numpy as np

import sparsesweep as ss
from sparsesweep.core import arrays
from sparsesweep.core.arrays import Floats, Indices


def certify_files(
    matrix: str | os.PathLike[str],
    signal: str | os.PathLike[str],
    alphas: Sequence[float | str] = (1, 2, math.inf),
) -> tuple[str, bool]:
    """Say whether x⁰ is identifiable and, for each α, its extended support and safe noise level.

    Return the text, and whether every α was proved.
    """
    losses = [ss.recovery.checked_alpha(alpha) for alpha in alphas]
    Phi = ss.load_matrix(matrix)
    x0 = arrays.vector(
        ss.load_vector(signal), os.fspath(signal), Phi.shape[1], f"column of {matrix}"
    )
    verdict = ss.identifiability(Phi, x0)
    lines = [
        f"Φ is {Phi.shape[0]}×{Phi.shape[1]}, and x⁰ has sparsity {np.count_nonzero(x0)}.",
        _indices("Support (indices from 0)", np.flatnonzero(x0)),
    ]
    if not verdict.identifiable:
        lines.append("Identifiable: no. Another x with the same Φx has a smaller ℓ1 norm.")
        return "\n".join(lines), True
    which = "the only solution" if verdict.unique else "one of several solutions"
    lines.append(f"Identifiable: yes, x⁰ is {which} of basis pursuit.")
    answers = ss.certificate_path(Phi, x0, losses, return_errors=True)
    for alpha, found in zip(losses, answers, strict=True):
        lines += ["", f"α = {alpha:g}".replace("inf", "∞")]
        if isinstance(found, ss.Certificate):
            lines += [*_support(found), f"  safe noise: {_safe_noise(Phi, x0, found)}"]
        else:
            lines.append(textwrap.fill(f"  no answer: {found}", 100, subsequent_indent="    "))
    return "\n".join(lines), all(isinstance(found, ss.Certificate) for found in answers)


def _support(found: ss.Certificate) -> list[str]:
    if found.least_excess == found.support_excess:
        return [
            _indices("  extended support", found.extended_support),
            f"  support excess: {found.support_excess}",
        ]
    return [
        _indices("  extended support, for certain", found.certain_support),
        _indices("  extended support, at most", found.extended_support),
        f"  support excess: {found.least_excess} to {found.support_excess} (open to rounding)",
    ]


def _indices(label: str, indices: Indices | None) -> str:
    listed = ", ".join(map(str, [] if indices is None else indices)) or "empty"
    return textwrap.fill(f"{label}: {listed}", 100, subsequent_indent="    ")


def _safe_noise(Phi: Floats, x0: Floats, found: ss.Certificate) -> str:
    if not x0.any():
        return "any; the solution is 0 whenever ‖w‖ ≤ τ"
    if not found.regular:
        return "no guarantee, as the instance is not regular"
    if found.alpha not in (1, 2, math.inf):
        return "known for α = 1, 2 and ∞ only"
    safe = ss.recovery.ClosedForm(Phi, x0, found).constants
    return (
        f"‖w‖ < {safe.max_noise:.6g}\n"
        f"  the support is the extended one if ‖w‖ < {safe.c1:.6g}·τ and τ ≤ {safe.max_tau:.6g}"
    )
