"""The codes of LANES signals whose signs are guessed, one signal in each lane of a vector.

While a dictionary is learned, most signals keep their signs from one step to the next. Their
codes are then G_SS⁻¹(D_Sᵀx − λs), and solving these small systems side by side hides the delay
of each division.
"""

from sparsesweep.dictionary.lasso import simd
from sparsesweep.dictionary.lasso.active_set import Workspace
from sparsesweep.dictionary.lasso.simd import LANES, Pointer, load, multiply_add, store, zeros

LONGEST_GUESS = 31
# Entry (i, j) of the lower triangle is at i·SYSTEM_ROW + j·LANES. The last row is the right side.
SYSTEM_ROW = (LONGEST_GUESS + 1) * LANES
NOT_SOLVED = -1


@simd.inlined
def solve_guesses(
    s: Workspace,
    values: Pointer,
    atoms: Pointer,
    starts: Pointer,
    correlations: Pointer,
    lam: float,
) -> int:
    """Solve for the signs of `values`; return `at`, or NOT_SOLVED if a guess is too long.

    Coefficient j of a lane's signal is then s.system[at + j·LANES + lane]. Nothing is proved yet.
    """
    system, size = s.system, 0
    for lane in range(LANES):
        size = max(size, starts[lane + 1] - starts[lane])
    if not 0 < size <= LONGEST_GUESS:
        return NOT_SOLVED
    at = size * SYSTEM_ROW
    for lane in range(LANES):
        first, k = starts[lane], starts[lane + 1] - starts[lane]
        for i in range(k):
            atom = atoms[first + i]
            for j in range(i + 1):
                overlap = s.gram[atom * s.width + atoms[first + j]]
                system[i * SYSTEM_ROW + j * LANES + lane] = overlap
            shift = lam if values[first + i] > 0 else -lam
            system[at + i * LANES + lane] = correlations[lane * s.width + atom] - shift
        for i in range(k, size):  # a shorter guess is completed by the identity
            for j in range(i + 1):
                system[i * SYSTEM_ROW + j * LANES + lane] = 1.0 if i == j else 0.0
            system[at + i * LANES + lane] = 0.0

    for j in range(size):  # LDLᵀ, from the last row up so that column j is scaled in place
        pivot = simd.reciprocal(load(system, j * SYSTEM_ROW + j * LANES))
        for i in range(size, j, -1):
            factor = multiply_add(pivot, load(system, i * SYSTEM_ROW + j * LANES), zeros())
            minus_factor = multiply_add(-1.0, factor, zeros())
            for column in range(j + 1, min(i + 1, size)):
                entry = i * SYSTEM_ROW + column * LANES
                above = load(system, column * SYSTEM_ROW + j * LANES)
                store(system, entry, multiply_add(minus_factor, above, load(system, entry)))
            store(system, i * SYSTEM_ROW + j * LANES, factor)
    for i in range(size - 1, 0, -1):
        minus_a = multiply_add(-1.0, load(system, at + i * LANES), zeros())
        for j in range(i):
            entry, factor = at + j * LANES, load(system, i * SYSTEM_ROW + j * LANES)
            store(system, entry, multiply_add(minus_a, factor, load(system, entry)))
    return at
