"""Reference dictionaries, whose atoms are columns of norm 1."""

from __future__ import annotations

import math
from typing import Literal, get_args

import numpy as np
import scipy.fft
import scipy.linalg
from numpy.typing import ArrayLike

from sparsesweep.core.arrays import Floats, count, matrix, one_of

Family = Literal["orthonormal", "dirac-hadamard", "dirac-dct", "spherical"]
Seed = int | np.random.Generator
MAX_ATOMS = 2**14  # the Gram matrix then takes 2 GB


def atom_count(family: Family, m: int, p: int | None = None) -> int:
    """Return p, by default m for an orthonormal family and else 2m; raise if there is none such.

    >>> ss.models.atom_count("dirac-dct", m=5)
    10
    """
    one_of(family, "family", get_args(Family))
    m = count(m, "m")
    full = m if family == "orthonormal" else 2 * m
    p = count(full if p is None else p, "p", most=MAX_ATOMS)
    if family == "dirac-hadamard" and m & (m - 1):
        raise ValueError(f"dirac-hadamard needs m to be a power of two, not {m}")
    if family != "spherical" and p > full:
        raise ValueError(f"{family} has at most {full} atoms for m = {m}, not p = {p}")
    return p


def reference_dictionary(family: Family, m: int, p: int | None = None, seed: Seed = 0) -> Floats:
    """Return an m×p dictionary with unit atoms.

    "orthonormal" is a random rotation and "spherical" has independent uniform atoms. The other
    two put the identity beside a second orthonormal basis. A smaller p keeps the first atoms.

    >>> ss.dictionary.reference_dictionary("dirac-hadamard", m=4)[:, 5]
    array([ 0.5, -0.5,  0.5, -0.5])
    """
    p, m = atom_count(family, m, p), int(m)
    rng = np.random.default_rng(seed)
    if family == "spherical":
        return random_directions(rng, p, m).T
    if family == "orthonormal":
        Q, R = np.linalg.qr(rng.standard_normal((p, m)).T)
        return normalise(Q * np.sign(np.diag(R)))
    if family == "dirac-hadamard":
        basis = scipy.linalg.hadamard(m) / math.sqrt(m)
    else:
        basis = scipy.fft.idct(np.eye(m), axis=0, norm="ortho")
    return normalise(np.hstack([np.eye(m), basis])[:, :p])


def random_directions(rng: np.random.Generator, n: int, m: int) -> Floats:
    """Return n independent unit vectors of length m, as rows."""
    directions = rng.standard_normal((n, m))
    directions /= np.sqrt(np.einsum("ij,ij->i", directions, directions))[:, None]
    return directions


def normalise(D: ArrayLike, name: str = "D") -> Floats:
    """Return a copy of D with columns of norm 1. Those that have it to rounding keep every bit.

    >>> ss.dictionary.normalise([[3], [4]]).ravel()
    array([0.6, 0.8])
    """
    D = matrix(D, name)
    _, exponents = np.frexp(np.abs(D).max(axis=0))  # scaled exactly, so that no square overflows
    norms = np.ldexp(np.linalg.norm(np.ldexp(D, -exponents), axis=0), exponents)
    if not norms.all():
        raise ValueError(f"column {norms.argmin()} of {name} is zero, so it cannot be an atom")
    return D / np.where(np.abs(norms - 1) < 1e-14, 1.0, norms)
