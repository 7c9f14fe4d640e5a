"""Compiles the recovery kernels, so that many workers do not all do it at once."""

import math

import numpy as np

from sparsesweep.recovery.certificates import certificate_path
from sparsesweep.recovery.identifiability import identifiability
from sparsesweep.recovery.recover import recover
from sparsesweep.recovery.solvers.newton.active_columns import ActiveColumns
from sparsesweep.recovery.solvers.newton.complement import cheaper_columns
from sparsesweep.recovery.solvers.tuning import COMPLEMENT_FROM


def warm_up() -> None:
    """Run an instance in double precision and one in single, and a complex one for groups."""
    Phi = np.random.default_rng(0).standard_normal((8, 24)).view(complex)
    certificate_path(Phi, np.arange(12) < 2, [2, math.inf])
    recover(Phi, Phi[:, 0] + Phi[:, 1], 0.1)
    for m, n in ((20, 30), (200, 300)):
        Phi = np.random.default_rng(0).standard_normal((m, n))
        x0 = 1.0 * (np.arange(n) < m // 4)
        certificate_path(Phi, x0, [1, 2, 3, math.inf])
        for alpha in (1, 3):
            recover(Phi, Phi @ x0, 0.2, alpha, start=recover(Phi, Phi @ x0, 0.1, alpha))
        for signal in (x0, np.arange(n) < m - 1):
            identifiability(Phi, signal)
    cheaper_columns(ActiveColumns(Phi), m - 1, COMPLEMENT_FROM)
