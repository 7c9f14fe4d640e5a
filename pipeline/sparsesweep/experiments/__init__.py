"""The built-in experiments: `support-stability` is the one defined in `support_stability.py`."""
