"""OMP and the other rivals of ℓ1, one a file, and the pieces that they share."""
