"""The tolerances on which claims rest; all are relative. `solvers/tuning.py` has those of speed."""

TOLERANCE = 1e-9  # of feasibility, and of the duality gap
ROUNDING = 1e-11  # a smaller difference cannot be told from rounding
FACE_MISFIT = 1e-12  # equations that miss by more are those of another face
DUST = 1e-13  # a smaller entry of x is zero
CANCELLATION = 1e-5  # the gap is measured against at least this share of τ‖p‖_β
FLAT = 1e-6  # a smaller entry of Φv or v does not count as resolved
SINGULAR = 1e-11  # a smaller pivot of an LU or QR factor is zero
# A larger pivot of a Gram matrix shows independence, in double and in any precision.
CLEAR_PIVOT, CLEAR_ROUGH_PIVOT = 1e-8, 1e-3
