"""Argument checks, operators, compilation, garbage and errors. It imports nothing else of ours."""
