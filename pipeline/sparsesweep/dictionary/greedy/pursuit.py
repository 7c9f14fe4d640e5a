"""OMP for many short, real signals on one dictionary of unit atoms.

Let q₀, q₁, … be the chosen atoms, made orthogonal, and r the residual. Choosing d_j at step i gives

    Dᵀq_i = Dᵀd_j − Σ_t (q_tᵀd_j / ‖q_t‖²)·Dᵀq_t,      Dᵀr ← Dᵀr − (d_jᵀr / ‖q_i‖²)·Dᵀq_i,

which is one pass over the atoms, and the same pass finds the next j. `algorithms.omp` takes these
steps for one long signal, real or complex; a few dozen entries need explicit vector registers.
"""

import numpy as np

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.batches import Coder
from sparsesweep.dictionary.lasso.signal_loops import Atoms, Codes, correlate
from sparsesweep.dictionary.lasso.simd import (
    WIDE_LANES,
    index_of_largest,
    load_wide,
    multiply_add,
    padded,
    row,
    store,
    track_largest,
    zeros_wide,
)

_NEGLIGIBLE = 1e-13  # a correlation, over the first one, that rounding could explain
_DEPENDENT = 1e-13  # likewise an atom's squared distance from those chosen
_TILE = 32  # signals that are correlated at once


def pursue(coder: Coder, signals: Floats, k: int) -> Codes:
    """Code each row of `signals` with k atoms, or with fewer if no further one would help."""
    return Codes(*_pursue_each(coder.lasso.columns, coder.gram, signals, k))


@compiled
def _pursue_each(
    columns: Floats, gram: Floats, signals: Floats, k: int
) -> tuple[Floats, Atoms, Indices]:
    n, width = len(signals), len(gram)
    values, atoms, starts = np.empty(n * k), np.empty(n * k, np.int32), np.zeros(n + 1, np.intp)
    correlations = padded(_TILE, width)  # Dᵀr, for a tile of signals
    projections = padded(k, width)  # row t is Dᵀq_t
    # [i, t] is q_tᵀd_j / ‖q_t‖² for the j of step i; [t, t] is 1 / ‖q_t‖²
    shares = np.empty((k, k))
    for i in range(n):
        if i % _TILE == 0:
            correlate(columns, signals, i, min(i + _TILE, n), correlations)
        u, Q = row(correlations, i % _TILE), row(projections, 0)
        a, support = row(values, starts[i]), row(atoms, starts[i])
        leaders = zeros_wide()
        for block in range(0, width, WIDE_LANES):
            leaders = track_largest(leaders, load_wide(u, block), block)
        j = index_of_largest(leaders)
        steps, floor = 0, _NEGLIGIBLE * abs(u[j])
        while abs(u[j]) > floor:
            column, share = row(gram, j), row(shares, steps)
            squared_length = column[j]
            for t in range(steps):
                share[t] = Q[t * width + j] * shares[t, t]
                squared_length -= share[t] * Q[t * width + j]
            if squared_length <= _DEPENDENT:
                break
            share[steps] = 1 / squared_length
            weight = u[j] * share[steps]
            a[steps], support[steps] = weight, j
            steps += 1
            if steps == k:
                break
            leaders = zeros_wide()
            for block in range(0, width, WIDE_LANES):
                q = load_wide(column, block)
                for t in range(steps - 1):
                    q = multiply_add(-share[t], load_wide(Q, t * width + block), q)
                correlation = multiply_add(-weight, q, load_wide(u, block))
                store(Q, (steps - 1) * width + block, q)
                store(u, block, correlation)
                leaders = track_largest(leaders, correlation, block)
            j = index_of_largest(leaders)
        # From the weights of the q_t to the coefficients of the atoms.
        for later in range(steps - 1, 0, -1):
            for t in range(later):
                a[t] -= shares[later, t] * a[later]
        starts[i + 1] = starts[i] + steps
    return values[: starts[n]], atoms[: starts[n]], starts
