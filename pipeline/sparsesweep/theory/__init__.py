"""Curves that theory predicts for Gaussian matrices."""
