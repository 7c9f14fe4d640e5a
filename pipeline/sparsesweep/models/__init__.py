"""What trials draw: matrices, signals, noise and reference dictionaries."""
