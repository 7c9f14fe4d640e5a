"""The active-set Newton method for 1 < α < ∞, which needs a start nearby."""
