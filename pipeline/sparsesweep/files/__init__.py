"""Matrices and vectors from the user's files: `matrices` picks the reader, one module a format."""
