"""The guarantees as text: the hypotheses of Theorem 1, and then each result that applies."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparsesweep.dictionary.theory.theorems import Guarantees


def table(g: Guarantees) -> str:
    lines = [
        f"D° is {len(g.D0)}×{g.p}, k = {g.model.k}, λ = {g.lam:g}: "
        f"B = ‖D°‖₂ = {g.operator_norm:.4g}, Γ = ‖D°ᵀD° − Id‖_F = {g.gram_residual:.4g}",
        f"{'Hypothesis of Theorem 1':<56} {'left':>10}   {'right':<10} holds",
    ]
    lines += [
        f"({h.equation}) {h.statement:<51} {h.left:>10.4g} {h.relation} {h.right:<10.4g} "
        + ("yes" if h.holds else "NO")
        for h in g.hypotheses
    ]
    for part in _assumptions, _theorems, _proposition_2, _proposition_3, _lemma_11:
        lines += part(g)
    return "\n".join(lines)


def _assumptions(g: Guarantees) -> list[str]:
    law, lines = g.model.law, []
    if not g.model.is_k_sparse:
        lines.append(f"The {law} law breaks Assumption A: a signal has not exactly k atoms.")
    if not g.model.least_magnitude:
        lines.append(f"The {law} law breaks Assumption B: it sets no least magnitude.")
    if g.model.noise == "gaussian" and g.model.noise_level:
        lines.append("Gaussian noise breaks Assumption B: it is unbounded.")
    return lines


def _admissible(lams: tuple[float, float]) -> str:
    return "  It holds for {:.4g} < λ ≤ {:.4g}".format(*lams)


def _theorems(g: Guarantees) -> list[str]:
    admissible = []
    if g.lam_interval:
        limit = f", and by (27) for no r below {g.resolution_limit:.4g}."
        admissible.append(_admissible(g.lam_interval) + (limit if g.resolution_limit else "."))
    if g.radius_interval is None:
        failed = ", ".join(f"({h.equation})" for h in g.hypotheses if not h.holds)
        return [f"Theorems 1 and 2: No guarantee. Not met: {failed}.", *admissible]
    low, high = g.radius_interval
    first = f"Theorem 1: E F has a local minimum within r of D°, for {low:.4g} < r < {high:.4g}."
    return [first, *admissible, *_theorem_2(g, (low + high) / 2 if g.r is None else g.r)]


def _theorem_2(g: Guarantees, r: float) -> list[str]:
    needed = g.sample_size(r)
    budget = g.outlier_budget(r, 4 * needed) if needed else None
    if needed is None or budget is None:
        return [f"Theorem 2: No guarantee for r = {r:g}, which is outside that interval."]
    return [
        f"Theorem 2: so has F, with probability 0.9, for r = {r:.4g} and {needed:.3g} inliers.",
        f"  Four times as many withstand outliers of energy {budget.energy:.3g}, "
        f"or of summed norms {budget.norm_sum:.3g}.",
    ]


def _proposition_2(g: Guarantees) -> list[str]:
    if unmet := g.unmet_for_expectation:
        return [f"Proposition 2: No guarantee. Not met: {unmet}."]
    return [f"Proposition 2: E φ is higher at distance r than at D°, for {g.r_min:.4g} < r ≤ 0.15."]


def _proposition_3(g: Guarantees) -> list[str]:
    verdict = "No guarantee at this λ."
    if g.sign_lam_interval is None:
        return ["Proposition 3: No guarantee. No λ meets M_ε < λ (1 − 2μ_k) and λ ≤ a_min / 2."]
    if g.sign_radius is not None:
        verdict = f"every inlier's code has the true signs, for ‖D − D°‖_F < {g.sign_radius:.4g}."
    return [f"Proposition 3: {verdict}", _admissible(g.sign_lam_interval) + "."]


def _lemma_11(g: Guarantees) -> list[str]:
    if g.signs_proved is None:
        return []
    proved, tried = g.signs_proved
    return [f"Lemma 11: on D°, it proves the true signs of {proved:,} of {tried:,} drawn signals."]
