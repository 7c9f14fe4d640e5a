"""Argument checks, compilation and errors. It imports nothing else of ours."""
