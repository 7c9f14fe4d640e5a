"""Heuristics of speed. A poor value costs time or an answer; the proof keeps answers right."""

# Newton's method
REACH = 1.5  # the step from η to x, in steps of coordinate descent
MOST_STEPS, PATIENCE = 60, 5  # it gives up after so many steps that do not lower the error
PROVABLE, EXACT = 3e-10, 1e-13  # errors: from the first on a proof is tried; the second is final
NOISY = 1e-4  # below this error, rounding may be what ends the progress
LOOSEST_SOLVE, TIGHTEST_SOLVE = 0.1, 1e-4  # share of the error that a linear solve may leave
DAMPING, LOW_DAMPING, MOST_DAMPING = 1e-2, 1e-8, 1e-3  # share of the error, and its limits
SLOW_GAIN, LESS_CAUTION, LEAST_DAMPING = 0.1, 1e-3, 1e-15  # a slow step lowers it further
EXTRA_ENTRIES, ROOM_SHARE = 32, 0.5  # the groups may double, gain so many more, or fill this share
FEW, GAIN = 0.03, 0.6  # a step is idle if few groups want to enter and the error falls by less
LOST = 30.0  # it gives up at this error

# The gradient method
SHRINK, MOST_RISE = 0.5, 1.2  # λ stays above this share of the steepest slope, and below this rise
CROWDED, SLOWEST_SHRINK = 2.8, 0.9  # that share is at least so many times the unknowns for each row
LONGEST_STEP, OVERSHOOT = 1.5, 4.0  # in steps of coordinate descent; refused at this times the best
LARGE, SMALL = (
    1.6,
    0.5,
)  # of λ: from the first a group goes unpenalised, below the second it is noise
FAR, SETTLING = 0.65, 3  # that ends when λ need not fall by this; at least so many steps follow
NEAR_TAU, NEAR_BOUND = 0.05, 1.3  # it ends within this share of τ, and this multiple of λ
IDLE_ITERATIONS, SMALLEST_LAMBDA = 30, 1e-9  # or after so many that do not halve λ, or this low
FACE_FROM, FACE_EVERY = 0.05, 4.0  # for τ = 0: the share of the first λ, and the fall between tries

# Certificates and verdicts
ROOM = 1e-4  # how far p is moved off a bound, to show that it can be
STRICTNESS = 0.02  # how far inside its bounds a strict certificate is sought first

# The proximal method
ROUNDS, INNER_STEPS, INNER_ACCURACY = 60, 30, 0.1
FIRST_STRIDE, QUICK_STEPS, GROWTH, SLOW_GROWTH = 3.0, 8, 5.0, 2.0
LAGGING = 1e-2  # share of the larger error
WORST_CONDITION, MOST_FUTILE = 1e13, 12  # rounds that end unsolved, or beyond this condition number
SEARCH_STEPS, SEARCH_ACCURACY = 25, 0.1  # of the line search
STAND_IN = 1e-2  # for τ = 0, the share of y that sets the unit of r
POLISH_FROM = 1e-2  # the change in η, over a round, from which Newton's method is tried
DIVERGING = (
    3.0  # a multiplier may be a witness if it gains this many times what an optimal one does
)

# Linear systems. Costs are in microseconds, of which only the ratios matter.
CALL_COST, FACTOR_CALL_COST = 15.0, 50.0
DENSE_ENTRY_COST, SPARSE_ENTRY_COST, OPERATOR_ENTRY_COST = 2e-4, 2e-3, 2e-2
COPY_COST, FLOP_COST = 1.5e-3, 3e-5
MOST_FACTORED, MOST_COPIED = 6000, 2**25  # unknowns; entries of the active columns
MOST_ITERATIONS, REFINEMENTS, BUDGET = 1000, 8, 30_000  # for one solve; with a factor; in all
RIDGES = (1e-14, 1e-11, 1e-8)
FIT_ACCURACIES = (1e-2, 1e-11, 1e-8, 1e-8)  # the first shows cheaply that there is no exact fit
FIT_GAIN = 8  # by which a round must lower the residual
PROJECTION_STEPS = 100
