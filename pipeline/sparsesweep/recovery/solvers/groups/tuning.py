"""Heuristics of speed. A poor value costs time or an answer; the proof keeps answers right."""

# Newton's method
REACH = 2.0  # the step from η to x, in steps of coordinate descent
MOST_STEPS, PATIENCE = 60, 4  # it gives up after so many steps that do not lower the error
PROVABLE, EXACT = 1e-10, 1e-13  # errors: from the first on a proof is tried; the second is final
NOISY = 1e-6  # below this error, rounding may be what ends the progress
LOOSEST_SOLVE, TIGHTEST_SOLVE = 0.1, 1e-4  # share of the error that a linear solve may leave
DAMPING, LEAST_DAMPING, MOST_DAMPING = 1e-2, 1e-8, 1e-3  # share of the error, and its limits
EXTRA_ENTRIES, ROOM_SHARE = 32, 0.5  # the groups may double, gain so many more, or fill this share

# The homotopy in λ
FIRST_SHRINK, SHRINK, STEADY_SHRINK = 0.6, 0.4, 0.03  # the last, once few groups enter
FEW = 0.03  # share of the active groups
HOMOTOPY_STEPS, LOST = 80, 30.0  # it gives up after these, or at this error
NEAR_TAU, SMALLEST_LAMBDA = 1.2, 1e-9  # it ends at this multiple of τ, or this share of the first λ
FACE_FROM, HOLDING = 0.05, 0.8  # residual from which to try τ = 0, on groups that keep this share
STRICTNESS = 0.02  # how far inside its bounds a strict certificate is sought first
RETRIES = 12  # of that search, each time closer to the bounds

# The proximal method
ROUNDS, INNER_STEPS, INNER_ACCURACY = 60, 30, 0.1
FIRST_STRIDE, LONGEST_STRIDE, QUICK_STEPS, GROWTH, SLOW_GROWTH = 3.0, 1e7, 8, 5.0, 2.0
SEARCH_STEPS, SEARCH_ACCURACY = 25, 0.1  # of the line search
POLISH_FROM = 1e-2  # the change in η, over a round, from which Newton's method is tried
DIVERGING = 1.5  # a multiplier that grows by this factor in a round may be a witness

# Linear systems. Costs are in microseconds, of which only the ratios matter.
CALL_COST, FACTOR_CALL_COST = 15.0, 50.0
DENSE_ENTRY_COST, SPARSE_ENTRY_COST, OPERATOR_ENTRY_COST = 4e-4, 2e-3, 2e-2
COPY_COST, FLOP_COST = 1.5e-3, 3e-5
MOST_FACTORED, MOST_COPIED = 6000, 2**25  # unknowns; entries of the active columns
MOST_ITERATIONS, REFINEMENTS, BUDGET = 1000, 8, 30_000  # for one solve; with a factor; in all
RIDGES = (1e-14, 1e-11, 1e-8)
FIT_ACCURACY, FIT_ROUNDS = 1e-8, 4
PROJECTION_STEPS = 100
