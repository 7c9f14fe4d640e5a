"""Coordinate descent on a sparse Φ, whose sweeps cost far less than a dense Gram matrix does.

It is quick if the atoms of the solution overlap little, and gives up once the active-set method
would be quicker. Nothing here is trusted.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsesweep.core.arrays import Floats, Indices
from sparsesweep.core.compilation import compiled
from sparsesweep.dictionary.lasso.guess import coordinate_step
from sparsesweep.dictionary.lasso.slopes import Bounds

_AIM = 1e-12  # times the largest correlation of y with a unit atom
_GAIN = 0.03  # by which sweeps over the support lower the error, before the next over all atoms
_FEW_NEW = 0.01  # as a share of the support: its sweeps then go on to the aim
_MEMORY, _SLOW = 6, 0.02  # so many sweeps are extrapolated if they leave this share of the error
_PASSES, _ENTRIES_PER_CUBE = 20, 0.03  # what the active-set method would cost, in entries read
_CALL = 2000  # what a sweep costs beside its entries
_SLOW_SWEEPS, _MOST_SWEEPS = 100, 20_000


def descend(atoms: Any, y: Floats, correlations: Floats, bounds: Bounds) -> Floats | None:
    """Return x for the rows of a `csr_array`, or None if that takes too long."""
    x, residual, everything = np.zeros(len(correlations)), y.copy(), np.arange(len(correlations))
    state = atoms.data, atoms.indices, atoms.indptr, x, residual, *bounds
    aim, entries = _AIM * np.abs(bounds.units * correlations).max(), np.diff(atoms.indptr)
    support, entries_read, sweeps = everything[:0], 0, 0
    while (error := _sweep(everything, *state)) > aim:
        before, support = np.count_nonzero(x[support]), x.nonzero()[0]
        is_growing = len(support) - before > _FEW_NEW * before
        goal, size = max(is_growing * _GAIN * error, aim / 2), int(entries[support].sum())
        budget = _PASSES * atoms.nnz + _ENTRIES_PER_CUBE * min(len(support), len(y)) ** 3
        entries_read += atoms.nnz
        while error > goal:
            history, first = [x[support]], error
            while len(history) <= _MEMORY and error > goal:
                error = _sweep(support, *state)
                history.append(x[support])
            entries_read, sweeps = entries_read + len(history) * size, sweeps + len(history)
            is_slow = error > max(goal, _SLOW * first)
            to_come = is_slow * _SLOW_SWEEPS * (size + _CALL)
            if entries_read + to_come > budget or sweeps > _MOST_SWEEPS:
                return None
            if is_slow:
                a = _extrapolated(np.array(history))
                push = (a - x[support]) @ atoms[support]
                penalty = bounds.each[support] @ (np.abs(a) - np.abs(x[support]))
                if push @ (push / 2 - residual) + penalty < 0:  # the cost falls
                    x[support] = a
                    residual -= push
    return x


def _extrapolated(history: Floats) -> Floats:
    """Anderson's method: the mean of the iterates whose mean step is least, with the last signs."""
    steps = np.diff(history, axis=0)
    products = steps @ steps.T
    if not np.isfinite(products).all():
        return np.asarray(history[-1])
    shares = np.linalg.lstsq(products, np.ones(len(steps)))[0]
    a = history[-1] + shares / shares.sum() @ (history[1:] - history[-1])
    return np.where(a * history[-1] > 0, a, 0)


@compiled
def _sweep(
    chosen: Indices,
    values: Floats,
    places: NDArray[np.integer],
    starts: NDArray[np.integer],
    x: Floats,
    residual: Floats,
    each: Floats,
    nonnegative: bool,
    units: Floats,
) -> float:
    """Update each chosen coefficient once, and return the largest change of Φx."""
    error = 0.0
    for j in chosen:
        entries, slope = range(np.uintp(starts[j]), np.uintp(starts[j + 1])), 0.0
        for i in entries:
            slope += values[i] * residual[np.uintp(places[i])]
        change = coordinate_step(x[j], slope, units[j] ** 2, each[j], nonnegative)
        if change != 0:
            x[j] += change
            for i in entries:
                residual[np.uintp(places[i])] -= change * values[i]
            error = max(error, abs(change) / units[j])
    return error
