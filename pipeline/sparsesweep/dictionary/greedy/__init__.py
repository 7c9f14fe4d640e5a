"""Codes of at most k atoms, found by OMP, and the two methods that learn from them: K-SVD, MOD."""
