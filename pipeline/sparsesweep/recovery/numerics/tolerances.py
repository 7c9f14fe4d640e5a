"""The tolerances on which claims rest; all are relative. `solvers/tuning.py` has those of speed."""

TOLERANCE = 1e-9  # of feasibility, and of the duality gap
ROUNDING = 1e-11  # a smaller difference cannot be told from rounding
SUM_ERROR = 2e-15  # of a computed sum, as a share of the sum of its terms' sizes
# The most that this error may excuse: in the gap, in a bound on the value, and in one entry of η.
WORST_GAP, WORST_EFFECT, WORST_VIOLATION = 1e-6, 1e-5, 1e-2
DUST = 1e-13  # a smaller entry of x, or row of Φ, is zero
CANCELLATION = 1e-5  # the gap is measured against at least this share of τ‖p‖_β

# The extended support
SAFETY = 100  # a margin counts if it is this many times what the last refinement changed
TIE, NO_TIE = 1e-12, 1e-8  # a tie is taken as exact if no margin lies between these
TIE_SPREAD = 10  # a tie may also miss by this many times what the active columns miss by
FADED = 1e-14  # a smaller entry of Φ is a zero with a rounding error, as in cos(π/2)
FLAT = 1e-6  # a smaller entry of Φv or v does not count as resolved
UNBOUNDED = 1e4  # stands in for a bound on a multiplier that has none
CLEARLY_APART = 1e-2  # two solutions; a gap of ε lets groups turn by √ε

# Ranks
ZERO_SINGULAR_VALUE = 1e-15  # times √(m + n)
SINGULAR = 1e-11  # a larger pivot or singular value is not zero
# A larger pivot of a Gram matrix shows independence, in double and in any precision.
CLEAR_PIVOT, CLEAR_ROUGH_PIVOT = 1e-8, 1e-3
CLEAR_ROUGH_EIGENVALUE = 1e-5  # of a float32 Gram matrix, as a share of its diagonal
PROBE_MISS = 1e-8  # about the chance that a random probe overlooks a dependency
ILL_CONDITIONED = 1e8  # from here on, an error blames the condition number
