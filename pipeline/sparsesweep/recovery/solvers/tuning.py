"""Heuristics of speed. A poor value costs time or an answer; the proof keeps answers right."""

SINGLE_FROM = 40_000  # entries; a smaller matrix stays in the cache, and float32 gains nothing
OVERHEAD = 1e6  # the fixed cost of an iteration, in flops

# Newton's method
MAX_STEPS, CONVERGED = 60, 1e-10
# Below the first error, η is updated only where it exceeds WATCHED; in full at the second.
UPDATE_BELOW, REFRESH_BELOW, WATCHED = 0.15, 3e-3, 0.75
NOISY, IDLE_GAIN, MOST_IDLE = 1e-6, 2, 6  # below this error, so many idle steps end the search
POLISHING_STEPS = 6  # more, if the margins are narrow
SLOW_FROM, SLOW_GAIN = 6, 4  # from this step on, a smaller gain lowers the floor on the slopes
FIRST_FLOOR, FLOOR_DROP, LAST_FLOOR = 1e-3, 10, 1e-11  # the first is within reach of float32
JAMMED_FROM, DIVERGED = 9, 20  # give up on a full J after this step, or on this rise in the error
LOOSEST_SOLVE, TIGHTEST_SOLVE = 0.05, 1e-3  # share of the error that a linear solve may leave
LEAST_NORM_ACCURACIES = (1e-4, 1e-11)  # only float32 needs the first
INWARD_ACCURACY = 1e-4  # of the step from a certificate to a strict one
SHRINK, CAUTIOUS_GROWTH, GROWTH = -0.5, 0.7, 4.0  # limits on the change in ν
RESIDUAL_NOISE = 1e-14  # of y − Φx, as a share of y
EXTRA_ENTRIES = 32  # J may double in one step, and gain this many columns more
CURVE_STEPS, CURVE_ACCURACY = 50, 0.1  # of the search for a point on the curve of the loss
NEAR_ZERO_TAU = 1e-4  # share of ‖y‖ that stands in for τ = 0
SMALL_FACE, LARGE_FACE = 0.5, 0.95  # share of m at which that gives up, for a small and a large Φ

# Its linear systems
RIDGES = {4: (2e-7, 1e-5, 1e-3), 8: (1e-14, 1e-12, 1e-9)}  # by the bytes of one entry
WORN = 0.75  # share of occupied slots below which a factor is renewed
SPARE_SLOTS = 128
PASSES_PER_PRODUCT = 4  # a product with a thin matrix costs as much as with so many vectors
FACTOR_COST, SLOTS_PER_COST = 4, 22  # a factor costs these iterations, and one more per so many
OUTLIER, OUTLIER_COST = 2.0, 2  # a weight that has changed by this factor costs these iterations
# The system off J is used if that is at most this share of J, for at least so many α.
COMPLEMENT_SHARE, COMPLEMENT_FROM = 0.55, 16
PENALTY = 1e3  # the weight of its equations, against the mean
STALLED, STALLED_FACTORS = 20, 4  # a solve may take these iterations, and the cost of these factors

# Continuation. Steps in α are measured in log(α − 1), which is symmetric between α and β.
LONGEST_STEP, WALKING_STEP, MOST_EXTRAPOLATION = 1.0, 0.7, 1.5
NEAR = 0.06  # a distance in 1/α that needs no waypoint
LIKELY_GROWTH, WALK_OVERHEAD, WALK_SHARE = 1.7, 2e7, 0.45  # of J; in flops; of a cold start
DRIFT, MARGINS = 1.7, (0.15, 0.6)  # |η| moves by DRIFT·√(distance in 1/α) at most; limits on that
WORKING_BUDGET = 1.5  # what working sets may cost, as a share of the whole problem
PIVOTS, PIVOTS_PER_ROW = 60, 0.5  # the simplex method gives up where a cold start is as quick

# The interior-point method.
MAX_ITERATIONS, SHORTEST_STEP, LEAST_GAP = 80, 1e-8, 1e-20
# A start whose μ is too small shows by a rise in μ or by short steps. A larger one is safe.
MOST_RISE, BOOSTS = 1e4, (1.0, 1e6, 1e12, 1e18)
WARM_GAP = 0.1  # of a start beside the solution of a nearby problem
NARROWINGS = 2  # tries at narrowing the problem by such a start
TELLING_GAP = 1e-6  # a narrowed problem's iterations are cheap, and are only read from here on
FAR_START = 100  # the first bound on |η| is at least this share of what the start violates
TO_BOUNDARY = 0.995
SINGLE_UNTIL, SINGLE_STEP = 2e-4, 0.1  # float32 serves down to this gap, or this step length
REFINEMENTS = 3  # in double precision, of a witness that was found in single
SINGLE_RIDGES, DOUBLE_RIDGES = (0.0,), (0.0, 1e-14, 1e-12, 1e-9, 1e-6)

# Reading the active sets from its iterates
FIRST_TRY, RETRY_GAIN, STEADY_HEAD_START = 1e-2, 30, 10  # gaps at which Newton's method takes over
FIRST_VERTEX = 100  # over the squared number of pairs: the gap from which a vertex may show
STEADY_GAP, LAST_GAP = 1e-7, 1e-11  # for sets that are not square: if unchanged, and in any case
HELD_MULTIPLIER, HELD_SLACK, SMALL_SLACK, LEAST_SLACK = 0.5, 0.3, 1e-2, 1e-16
FINAL_GAP = 1e-14  # at which an answer with an open extended support is taken
MOST_SURPLUS = 2  # columns and rows that may be changed to make a system square
SMALL_TAU, ZOOM_GAP, LARGE_ENTRY = 1e-2, 1e-6, 1e3  # of ‖y‖; a gap; in units of μ
BIASES = (1.0, 1e2, 1e-2, 1e4, 1e-4, 1e-6)  # of multipliers against slacks, for cvxpy's answers
# Tolerance, share of the step to the boundary, and regularisation, without which Clarabel can fail.
CLARABEL_SETTINGS = ((1e-9, 0.99, 1e-8), (1e-13, 0.9, 1e-7), (1e-13, 0.6, 1e-6))
