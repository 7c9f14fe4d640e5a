"""A readable verdict on one matrix and one signal."""

from __future__ import annotations

import math
import os
import textwrap
from collections.abc import Sequence

import numpy as np

import sparsesweep as ss
from sparsesweep.core.arrays import Indices, Numbers, vector_or_columns
from sparsesweep.files.labels import load_labels
from sparsesweep.recovery.closed_form import lacks_closed_form
from sparsesweep.recovery.regularisers import Regulariser

File = str | os.PathLike[str]


def certify_files(
    matrix: File,
    signal: File,
    alphas: Sequence[float | str] = (1, 2, math.inf),
    *,
    nonnegative: bool = False,
    weights: File | None = None,
    groups: int | File | None = None,
) -> tuple[str, bool]:
    """Say whether x⁰ is identifiable and, for each α, its extended support and safe noise level.

    `groups` is their size, or a file of labels. Return the text, and whether every α was proved.
    """
    losses = [ss.recovery.checked_alpha(alpha) for alpha in alphas]
    if nonnegative and groups is not None:
        raise ValueError("groups cannot be nonnegative; give --groups or --nonnegative, not both")
    Phi = ss.load_matrix(matrix)
    (m, n), costs = Phi.shape, None if weights is None else ss.load_vector(weights)
    x0 = vector_or_columns(ss.load_matrix(signal), os.fspath(signal), n, f"column of {matrix}")
    regulariser: Regulariser = ss.L1(costs, nonnegative)
    if groups is not None:
        regulariser = ss.GroupL1(
            groups if isinstance(groups, int) else load_labels(groups, n), costs
        )
    verdict = ss.identifiability(Phi, x0, regulariser=regulariser)
    group_of, names, _, _ = regulariser.grouping(n)
    support = np.unique(names[group_of[x0.reshape(n, -1).any(axis=1)]])
    counted = "" if groups is None else ", in groups"
    shared = "" if x0.ndim == 1 else f", which its {x0.shape[1]} columns share"
    listed = "indices from 0" if groups is None else "groups" + " from 0" * isinstance(groups, int)
    lines = [
        f"Φ is {m}×{n}, and x⁰ has sparsity {len(support)}{counted}{shared}.",
        _indices(f"Support ({listed})", support),
    ]
    if not verdict.identifiable:
        plain = weights is None and groups is None and x0.ndim == 1
        size = "ℓ1 norm" if plain else "value of the regulariser"
        lines.append(f"Identifiable: no. Another x with the same Φx has a smaller {size}.")
        return "\n".join(lines), True
    which = "the only solution" if verdict.unique else "one of several solutions"
    lines.append(f"Identifiable: yes, x⁰ is {which} of basis pursuit.")
    answers = ss.certificate_path(Phi, x0, losses, regulariser=regulariser, return_errors=True)
    for alpha, found in zip(losses, answers, strict=True):
        lines += ["", f"α = {alpha:g}".replace("inf", "∞")]
        if isinstance(found, ss.Certificate):
            lines += [*_support(found), f"  safe noise: {_safe_noise(Phi, x0, regulariser, found)}"]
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


def _safe_noise(Phi: Numbers, x0: Numbers, regulariser: Regulariser, found: ss.Certificate) -> str:
    if not x0.any():
        return "any; the solution is 0 whenever ‖w‖ ≤ τ"
    if reason := lacks_closed_form(np.iscomplexobj(Phi), x0, regulariser):
        return f"not known for {reason}"
    if not found.regular:
        return "no guarantee, as the instance is not regular"
    if found.alpha not in (1, 2, math.inf):
        return "known for α = 1, 2 and ∞ only"
    safe = ss.recovery.ClosedForm(Phi, x0, found, regulariser).constants
    return (
        f"‖w‖ < {safe.max_noise:.6g}\n"
        f"  the support is the extended one if ‖w‖ < {safe.c1:.6g}·τ and τ ≤ {safe.max_tau:.6g}"
    )
