"""The interior-point method for every α, which needs no start."""
