"""Instances for every regulariser, with cvxpy's own statement of them and a check by hand."""

import math
import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import sparsesweep as ss
from sparsesweep.recovery.numerics.norms import conjugate, norm

KINDS = [
    "weighted",
    "unpenalised",
    "nonnegative",
    "nonnegative-weighted",
    "groups",
    "labels",
    "complex",
    "complex-groups",
    "complex-nonnegative",
    "joint",
    "complex-joint",
]


@dataclass
class Case:
    Phi: np.ndarray
    x0: np.ndarray
    noise: np.ndarray
    labels: np.ndarray  # from 0, by row of x
    weights: np.ndarray
    nonnegative: bool
    regulariser: object

    @property
    def members(self):
        return [np.flatnonzero(self.labels == g) for g in range(len(self.weights))]

    def sizes(self, x):
        return np.array([norm(x[rows], 2) for rows in self.members])

    def slack(self, p):
        """w_g less the size of η_g, against w_g or, if that is 0, the most it could be."""
        eta = self.Phi.conj().T @ p
        unit = np.where(self.weights > 0, self.weights, self.sizes(self.Phi.T) * norm(p, 2))
        reach = eta.real if self.nonnegative else self.sizes(eta)
        return (self.weights - reach) / np.where(unit > 0, unit, 1)

    def slope(self, v):
        """The derivative of R at x⁰ along v."""
        sizes = self.sizes(self.x0)
        return sum(
            w * (np.vdot(self.x0[rows], v[rows]).real / size if size else norm(v[rows], 2))
            for rows, w, size in zip(self.members, self.weights, sizes, strict=True)
        )


def draw(kind, m, n, k, seed, Phi=None):
    """k counts entries, roughly."""
    rng, is_complex, nonnegative = np.random.default_rng(seed), "complex" in kind, "nonneg" in kind

    def normal(*shape):
        return rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if is_complex else 0)

    if Phi is None:
        Phi = normal(m, n)
    elif is_complex:
        Phi = (
            Phi
            * np.exp(2j * np.pi * rng.random((m, 1)))
            * (1 if nonnegative else 1j ** np.arange(n))
        )
    labels = np.arange(n) // (3 if "groups" in kind else 1)
    if kind == "labels":
        labels = np.unique(rng.integers(0, n // 2, n), return_inverse=True)[1]
    count = labels.max() + 1
    weights = np.ones(count)
    if "weighted" in kind or kind in ("labels", "unpenalised"):
        weights = rng.uniform(0.5, 2, count)
    if kind in ("labels", "unpenalised", "nonnegative-weighted"):
        weights[rng.permutation(count)[: 1 + m // 20]] = 0
    columns = (3,) if "joint" in kind else ()
    x0 = abs(normal(n)) if nonnegative else normal(n, *columns)
    x0[~np.isin(labels, rng.permutation(count)[: math.ceil(k * count / n)])] = 0
    grouped = kind == "labels" or "groups" in kind
    regulariser = ss.GroupL1(labels, weights) if grouped else ss.L1(weights, nonnegative)
    return Case(Phi, x0, normal(m, *columns), labels, weights, nonnegative, regulariser)


def check_recovery(case, y, tau, alpha, found, tolerance=1e-8):
    """The optimality conditions, from the data alone."""
    value = case.weights @ case.sizes(found.x)
    dual = np.vdot(y, found.p).real - tau * norm(found.p, conjugate(alpha))
    assert found.x.shape == case.x0.shape
    assert norm(y - case.Phi @ found.x, alpha) <= tau + tolerance * norm(y, alpha)
    assert case.slack(found.p).min() >= -tolerance
    assert abs(value - dual) <= tolerance * value
    assert not case.nonnegative or (found.x.dtype == float and found.x.min() >= 0)


def check_witness(case, v, strict=True):
    assert norm(case.Phi @ v, 2) <= 1e-10 * norm(abs(case.Phi) @ abs(v), 2)
    assert case.slope(-v) < (0 if strict else 1e-8 * norm(v, 1))
    assert not case.nonnegative or (v[case.x0 == 0] <= 0).all()


def check_subgradient(case, p, tolerance=1e-8):
    value = case.weights @ case.sizes(case.x0)
    assert case.slack(p).min() >= -tolerance
    assert abs(np.vdot(p, case.Phi @ case.x0).real - value) <= tolerance * max(value, 1)


def check_certificate(case, found, tolerance=1e-8):
    if not found.identifiable:
        return check_witness(case, found.v)
    check_subgradient(case, found.p, tolerance)
    if found.norm:
        bound = -case.slope(-found.v) / norm(case.Phi @ found.v, found.alpha)
        assert abs(bound / norm(found.p, conjugate(found.alpha)) - 1) <= tolerance
    assert abs(case.slack(found.p)[found.certain_support]).max(initial=0) <= tolerance
    return None


def check_verdict(case, found):
    if found.identifiable:
        check_subgradient(case, found.p)
    if not found.unique:
        check_witness(case, found.v, strict=not found.identifiable)


def cvxpy_value(case, y, tau, alpha):
    """min R(x), stated with cvxpy's complex variables and one norm for each group."""
    is_complex = np.iscomplexobj(y) and not case.nonnegative
    x = cp.Variable(case.x0.shape, complex=is_complex, nonneg=case.nonnegative)
    sizes = [cp.norm(cp.vec(x[rows], order="F"), 2) for rows in case.members]
    r = cp.vec(case.Phi @ x - y, order="F")
    fit = cp.norm(cp.abs(r), alpha) <= tau if tau else r == 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return cp.Problem(cp.Minimize(case.weights @ cp.hstack(sizes)), [fit]).solve(cp.CLARABEL)
