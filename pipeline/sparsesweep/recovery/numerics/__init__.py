"""Norms, factors, scales and the tolerances on which claims rest. These know no problem."""
