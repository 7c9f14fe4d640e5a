"""Sparse recovery of one instance: plain functions on arrays."""
