"""Greedy methods, AMP, basis pursuit, the lasso and users' own functions, on the same draws."""
