"""Matrices and vectors from the user's files."""
